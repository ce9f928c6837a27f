#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "timesep/separate.hpp"

namespace timesep {

/// What a train sounds like.
enum class TrainKind : std::int8_t {
  kNone,     ///< It has no rhythm.
  kUsual,    ///< An animal's usual clicks.
  kBuzz,     ///< Far faster than the usual clicks of its source.
  kPattern,  ///< It repeats a cycle of intervals, as codas do.
  kClock,    ///< As steady as a clock, as an echosounder is.
};

/// Which trains make sources. Faster ones that follow on from these go with them, as buzzes; others have no source.
struct Sought {
  double shortest = 0.0;  ///< Mean interval.
  double longest = std::numeric_limits<double>::infinity();
  bool clocks = true;  ///< Whether those that are as steady as a clock do.
  /// The first source needs less proof than further ones. Set this if it has been found and rejected.
  bool further = false;
};

/// An unbroken run of events, or a stray event that lies on a source's path.
struct Train {
  std::int64_t first = 0;  ///< Its first and last event.
  std::int64_t last = 0;
  std::int64_t count = 0;
  double mean = 0.0;  ///< Of its regular intervals; NaN if it has no rhythm.
  double std = 0.0;
  double miss = 0.0;
  std::int32_t source = -1;  ///< The steady source, or a count from 0 by first event. -1 if none claims the train.
  float confidence = 1.0F;   ///< Probability that it follows the right train of its source, or rightly follows none.
  TrainKind kind = TrainKind::kNone;
};

/// Describes the trains of `labelling`, and gives each to a source.
///
/// A source is a path through the features that identify, and makes one train at a time. Trains that no such feature
/// ties go to the fewest sources that cover them at a like pace. There are `sources` of them, if the events allow. A
/// brief fragment that overlaps every source goes to none. After the trains come the stray events that paths claim,
/// and the echoes of `labelling` that prove to be their click itself, listed by another part of the array.
/// Sources that events are pinned to keep their numbers, and the others follow.
[[nodiscard]] std::vector<Train> find_sources(const Events& events, const Parameters& parameters,
                                              const Labelling& labelling, std::optional<std::size_t> sources = {},
                                              const Control& control = {}, const Sought& sought = {});

/// The same, for a labelling whose parameters change along the way. `features` describe those of all the events.
[[nodiscard]] std::vector<Train> find_sources(const Events& events, std::span<const Segment> segments,
                                              std::span<const Feature> features, const Labelling& labelling,
                                              std::optional<std::size_t> sources = {}, const Control& control = {},
                                              const Sought& sought = {});

}  // namespace timesep
