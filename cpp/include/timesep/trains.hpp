#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "timesep/separate.hpp"

namespace timesep {

/// An unbroken run of events.
struct Train {
  std::int64_t first = 0;  ///< Its first and last event.
  std::int64_t last = 0;
  std::int64_t count = 0;
  double mean = 0.0;  ///< Of its regular intervals; NaN if it has no rhythm.
  double std = 0.0;
  double miss = 0.0;
  std::int32_t source = -1;  ///< The steady source, or a count from 0 by first event. -1 if none claims the train.
  float confidence = 1.0F;   ///< Probability that it follows the right train of its source, or rightly follows none.
};

/// Describes the trains of `labelling`, and gives each to a source.
///
/// Drifting trains are joined across pauses by their extrapolated features and intervals, into as few sources as
/// those allow, or into `sources`. A brief fragment that overlaps every source goes to none.
[[nodiscard]] std::vector<Train> find_sources(const Events& events, const Parameters& parameters,
                                              const Labelling& labelling, std::optional<std::size_t> sources = {},
                                              const Control& control = {});

}  // namespace timesep
