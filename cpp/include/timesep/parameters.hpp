#pragma once
// What is known about the events and their sources. Times, intervals and rates share one unit, which is the caller's.
#include <array>
#include <cstddef>
#include <span>
#include <variant>
#include <vector>

namespace timesep {

inline constexpr std::size_t kMostSources = 128;  ///< Steady sources, or drifting trains at one time.
inline constexpr std::size_t kMostFeatures = 16;
inline constexpr std::size_t kMostStagger = 32;

/// A view of events, in time order.
struct Events {
  std::span<const double> times;          ///< Finite and ascending; ties are allowed.
  std::span<const double> features = {};  ///< One row for each event, one column for each `Feature`. NaN is skipped.
  std::span<const double> log_odds = {};  ///< Log likelihood ratio of a real event to noise. Empty if all are real.
};

/// A source whose intervals are independent draws from one normal distribution.
struct Source {
  double mean = 1.0;
  double std = 0.1;
  double miss = 0.01;                ///< Probability that an event goes undetected.
  std::vector<double> stagger = {};  ///< Intervals that the source cycles through, in place of `mean`.
  bool known_rhythm = false;         ///< Whether `fit` leaves `mean`, `std` and `stagger` as they are.
  bool known_miss = false;
  int echo_of = -1;  ///< Another source, if this one is only its reflection.
};

/// Sources that keep their rhythm throughout, though they may fall silent for a while.
struct Steady {
  std::vector<Source> sources;
  /// The model of the thesis as published: no misses, clutter or silences, and no terms for the window's ends.
  bool plain = false;
};

/// What a drifting train does after an event. What is left of 1 is the probability of a regular interval.
struct Habits {
  double skip = 0.05;   ///< One or more events go undetected.
  double pause = 0.02;  ///< The next event is off the beat.
  double end = 0.03;
};

/// Trains that are born, wander, skip, pause and end. Each follows its own log interval and that interval's scale.
struct Drifting {
  double period = 1.0;    ///< Typical interval of a train.
  double spread = 0.7;    ///< Scale of a new train's log interval about log `period`.
  double scale = 0.04;    ///< Typical scale of the error in predicting a log interval.
  double gain = 0.7;      ///< Weight of the latest interval against the train's running mean.
  double momentum = 0.0;  ///< Weight of the latest change of interval.
  double jump = 0.5;      ///< Share of an outlying change that lasts.
  double birth = 0.05;    ///< New trains per unit time.
  double again = 0.4;     ///< Probability that a missed event is followed by another.
  /// After 0, 1 or 2, and more regular intervals in a row: trouble comes in bursts.
  std::array<Habits, 3> habits = {{{0.15, 0.08, 0.12}, {0.08, 0.04, 0.06}, {0.03, 0.01, 0.02}}};
  double price = 1.0;    ///< Mean score of a link, plus log `period`. It guides the look-ahead only.
  bool storms = true;    ///< Whether clutter may for a while swamp all else, as in rain.
  bool rhythmic = true;  ///< If false, intervals are exponential and only features tell trains apart.
};

/// Events of no source. Their rate is `rate`, plus `noise` over the event's odds, plus a burst after every event.
struct Clutter {
  static constexpr std::array<double, 4> kBurstLengths = {0.02, 0.2, 2.0, 20.0};
  double rate = 0.0;
  double noise = 0.0;
  std::array<double, 4> bursts = {};  ///< Clutter that each event brings on, for each of `kBurstLengths`.
  double gap = 1.0;                   ///< The unit of `kBurstLengths`: a typical gap between events.
};

/// A value that comes with each event and wanders slowly for each source, such as a bearing.
struct Feature {
  double origin = 0.0;  ///< All the other fields, save `wander`'s time, count from `origin` in `unit`s.
  double unit = 1.0;
  double turn = 0.0;  ///< A full turn, if the feature is an angle.
  double noise = 0.1;
  double least_noise = 1e-3;
  double wander = 0.0;     ///< Variance that a source's value gains per unit time.
  double outliers = 0.05;  ///< Share of a source's values that look like anybody's. At 1, `fit` leaves it be.
  bool telling = true;     ///< If false the feature is ignored, until `fit` finds it useful.
  std::vector<double> knots = {0.0};        ///< Ascending values, between which `log_density` is interpolated.
  std::vector<double> log_density = {0.0};  ///< Of the values of all events.
  std::vector<double> edges = {};           ///< Ascending bounds between bins of values.
  std::vector<double> clutter = {1.0};      ///< Density of clutter over that of all events, in each bin.
};

struct Parameters {
  std::variant<Steady, Drifting> model;
  Clutter clutter = {};
  std::vector<Feature> features = {};
  double step = 0.0;         ///< Tick of the clock, which sets a floor on every jitter.
  double echo_jitter = 0.0;  ///< Change in an echo's lag from one event to the next; 0 looks for no echoes.
};

}  // namespace timesep
