#pragma once
// What is known about the events and their sources. Times, intervals and rates share one unit, which is the caller's.
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace timesep {

inline constexpr std::size_t kMostSources = 128;  ///< Steady sources, or drifting trains at one time.
inline constexpr std::size_t kMostFeatures = 16;
inline constexpr std::size_t kMostStagger = 32;
inline constexpr std::size_t kMostClasses = 8;

inline constexpr std::int32_t kNoSource = -1;
inline constexpr std::int32_t kFree = -2;

/// A view of events, in time order.
struct Events {
  std::span<const double> times;          ///< Finite and ascending; ties are allowed.
  std::span<const double> features = {};  ///< One row for each event, one column for each `Feature`. NaN is skipped.
  std::span<const double> log_odds = {};  ///< Log likelihood ratio of a real event to noise. Empty if all are real.
  /// What the user has pinned each event to: a source, counted from 0, `kNoSource` or `kFree`. Empty if all are free.
  std::span<const std::int32_t> fixed = {};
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
  /// The deviation of each interval of the stagger over `std`, where they differ, as in a coda and its pause.
  std::vector<double> jitters = {};
  double echo_lag = 0.0;  ///< Of a reflection, which tells it from its emitter; 0 if it is not known.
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

/// A class of trains that are born, wander, skip, pause and end. Each follows its own log interval and that interval's
/// scale.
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
  bool rhythmic = true;  ///< If false, intervals are exponential and only features tell trains apart.
};

/// Steady sources and classes of drifting train side by side, such as an echosounder, usual clicks and buzzes.
struct Mixed {
  std::vector<Source> sources;
  std::vector<Drifting> classes;
};

/// Events of no source. At an event whose odds of being real are o, their rate is
///
///     gains[band] * (rate + noise / o + sum over lengths L and earlier events of bursts[L] exp(-age / L) / L)
///
/// where the band is the octave of the rate of the last few events. So clutter may cluster, and may swamp all else
/// for a while, as rain does. The gains apply only if there are bursts.
struct Clutter {
  static constexpr std::array<double, 4> kBurstLengths = {0.02, 0.2, 2.0, 20.0};
  static constexpr std::size_t kBands = 11;
  double rate = 0.0;
  double noise = 0.0;
  std::array<double, 4> bursts = {};  ///< Clutter that each event brings on, for each of `kBurstLengths`.
  double gap = 1.0;                   ///< The unit of `kBurstLengths`, and the middle band: a typical gap.
  std::array<double, kBands> gains = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  double dead_time = 0.0;  ///< After each event, in which the detector is deaf.
  double off_time = 0.0;   ///< For which a recorder on a duty cycle is off,
  double on_time = 0.0;    ///< and on.
};

/// What a feature says of a source.
enum class Kind {
  kOther,      ///< Such as the spectrum. It helps to follow a rhythm, and makes no source without one.
  kLevel,      ///< As `kOther`, and a reflection has less of it.
  kPosition,   ///< A direction or a delay: where the source is. It follows a path.
  kSignature,  ///< Such as a radar's carrier: what the source is.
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
  Kind kind = Kind::kOther;
  std::vector<double> cells = {};         ///< At each knot, the spacing of the values, if they lie on a lattice.
  std::vector<double> regression = {};    ///< Weights of the earlier features, whose sum is taken off this one.
  double recent = 0.0;                    ///< Share of clutter whose value is near those of the last few events,
  double bandwidth = 1.0;                 ///< and how near.
  double echo_shift = 0.0;                ///< An echo's value less its click's,
  double echo_noise = 1.0;                ///< and the scale of that difference.
  std::vector<double> shares = {};        ///< Of all events, in each bin. Empty if they are equal.
  double relative_noise = 0.0;            ///< Further noise, as a share of the caller's value.
  std::vector<double> placeholders = {};  ///< The caller's values that stand for a missing one.
  int elevation = -1;  ///< If it is an azimuth, the feature that is the elevation. Overhead, an azimuth says little.

  /// Whether it can tell sources apart by itself.
  [[nodiscard]] bool identifies() const { return kind == Kind::kPosition || kind == Kind::kSignature; }
};

inline constexpr int kMostArrivals = 3;

/// How events are echoed. Each train follows its own lags, whose jitter is `Parameters::echo_jitter`.
struct Echoes {
  double lag = 0.0;     ///< The typical lag,
  double spread = 0.0;  ///< and the scale of a train's first lag about it. 0 stands for `Clutter::gap`.
  double onset = 0.1;   ///< Probability that an event has an echo, if its train has no lag yet,
  double share = 0.7;   ///< and if it has one.
  int arrivals = 1;     ///< Lags that a train may follow at once, as from the surface and the bottom.
};

struct Parameters {
  std::variant<Steady, Drifting, Mixed> model;
  Clutter clutter = {};
  std::vector<Feature> features = {};
  double step = 0.0;         ///< Tick of the clock, which sets a floor on every jitter.
  double echo_jitter = 0.0;  ///< Change in an echo's lag from one event to the next; 0 looks for no echoes.
  Echoes echoes = {};
  /// Whether events are first sorted into gates by the features that identify, as a radar's pulses can be. Timing is
  /// then searched only within a gate that holds several trains. The model must be one class of `Drifting` train.
  bool gated = false;
  /// Whether the trains were tested against the clutter when these were fitted, as a recording's are. Paths then see
  /// only the clutter that has a direction. A source needs a train that copies no other; a few events from one
  /// direction will do.
  bool screened = false;

  /// The steady sources and the classes of drifting train, whichever kind of model holds them.
  [[nodiscard]] std::span<const Source> sources() const;
  [[nodiscard]] std::span<Source> sources();
  [[nodiscard]] std::span<const Drifting> classes() const;
  [[nodiscard]] std::span<Drifting> classes();
  /// Whether the model is the thesis's as published.
  [[nodiscard]] bool plain() const;
};

/// Parameters that hold from one event on, until the next segment begins.
struct Segment {
  std::size_t first = 0;
  Parameters parameters;
};

}  // namespace timesep
