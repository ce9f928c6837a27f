#pragma once
// The model of a source as a path through directions, and of the pieces that it is made of.
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "timing/features.hpp"
#include "timing/path_constants.hpp"

namespace timesep {

inline constexpr std::size_t kMostAxes = 6;  ///< Identifying features that a path follows; any more only help trains.
inline constexpr std::int32_t kNoPiece = -1;

/// A measurement of a path: a stray event, or the median of a few events of a train, whose errors are not independent.
struct Fix {
  double time;
  float share;                    ///< Of one event's variance, what is left in the median.
  float wild;                     ///< Probability that it lies much further from the path than most.
  float log_clutter = 0.0F;       ///< Log density of clutter at its values.
  float secant = 1.0F;            ///< Of its elevation.
  float heading = 0.0F;           ///< How far the array has swung by then, on the first axis,
  float heading_variance = 0.0F;  ///< and the variance of that.
};

/// What a source is made of: a whole train, or a burst from one direction, which may be one stray event.
struct Piece {
  double start = 0.0;
  double end = 0.0;
  std::int32_t count = 1;  ///< Of events.
  std::int32_t first_fix = 0;
  std::int32_t fixes = 0;
  std::int32_t first_overlap = 0;
  std::int32_t overlaps = 0;
  std::int32_t first_neighbour = 0;
  std::int32_t neighbours = 0;
  std::int32_t train = -1;  ///< Counts the pieces that are trains.
  float first_pace = NAN;   ///< The log of the interval as it starts and ends. NaN if it has no rhythm.
  float last_pace = NAN;
  float pace = NAN;            ///< And on the whole.
  bool diffuse = false;        ///< Whether its events come from all over, so that it has no fixes and is on no path.
  float jitter = 0.0F;         ///< Of a steady train, over its interval; 0 for others.
  float evidence = 0.0F;       ///< Log likelihood ratio of its intervals to those of clutter.
  float log_clutter = 0.0F;    ///< Log rate of clutter of its size as it starts.
  std::int32_t owner = kFree;  ///< The source that it is pinned to.
  bool sought = true;          ///< If not, it only goes with pieces that are.

  static constexpr int kSizes = 6;
  [[nodiscard]] bool clock() const { return jitter > 0.0F && jitter < paths::kClockJitter; }
  /// 0 for a train, and for a burst one more than the octave of its count.
  [[nodiscard]] int size() const {
    return train >= 0 ? 0 : std::min<int>(std::bit_width(static_cast<unsigned>(count)), kSizes - 1);
  }
};

/// A train that is going on as a later one starts. If the search has only dealt one animal's clicks to both, those of
/// each fall into the gaps of the other.
struct Overlap {
  std::int32_t piece;
  float clashes;  ///< The later train's events that come too close to one of its own for that.
};

/// A piece of some source that comes shortly before another piece, from nearly the same direction.
struct Neighbour {
  std::int32_t piece;
  float cost;  ///< Nats for a source that takes the later piece and not this one.
};

/// A change of heading, on the first axis.
struct Swing {
  double start, end, change;
  double error = paths::kSweepError;  ///< Of its change, as a share.
};

/// A feature that identifies. A source's value has a rate, which forgets over `PathModel::memory`.
struct Axis {
  double turn = 0.0;
  double low = 0.0;  ///< Where most values lie.
  double range = 1.0;
  double least_scatter = 0.0;
  double most_scatter = 0.0;
  double scatter = 1.0;  ///< Of one event about the path.
  double rate = 0.0;     ///< Deviation of the rate.
  double drift = 0.0;    ///< Mean of the rate, as behind a ship that passes all its sources.
  double wander = 0.0;   ///< Variance that the value gains per unit time, besides.
  bool moves = true;     ///< If not, it is a signature, which has no rate.
  bool azimuth = false;  ///< Whether it turns faster overhead.
  double ahead = 0.0;    ///< Where the caller's angle is 0.
  double passing = 0.0;  ///< 0, or nearly 1 behind a ship: how much slower bearings change ahead and astern than abeam.

  /// The factor on a rate at this value: (1 - passing cos^2 bearing) / (1 - passing / 2). The bearing of a source that
  /// is passed in a straight line changes as sin^2.
  [[nodiscard]] float sweep(float value) const {
    if (passing == 0.0) return 1.0F;
    const auto half = static_cast<float>(0.5 * turn);
    const float off = 2.0F * std::abs(wrap(value - static_cast<float>(ahead), half)) / half;
    const float sine_squared = off * off * (3.0F - 2.0F * off);  // To within 0.01.
    return static_cast<float>((1.0 - passing * (1.0F - sine_squared)) / (1.0 - 0.5 * passing));
  }
};

/// A feature that does not identify, but is more alike across a pause than between sources.
struct Cue {
  double turn = 0.0;
  double scatter = 1.0;
  double wander = 0.0;
};

/// A source after some of its pieces.
struct Path {
  struct State {
    float value = 0.0F, rate = 0.0F;
    float variance = -1.0F, covariance = 0.0F, rate_variance = 0.0F;  ///< Negative until a value has been seen.
    float error = 0.0F;                                               ///< Of the last fix, in deviations.
  };
  std::int32_t last = kNoPiece;   ///< The piece that starts latest,
  std::int32_t busy = kNoPiece;   ///< the piece that ends latest,
  std::int32_t train = kNoPiece;  ///< and the train that does.
  bool directed = false;          ///< Whether any piece has had a fix.
  float agility = 1.0F;           ///< Its own variance of rates over the usual, which a near source has more of.
  float extent = 1.0F;            ///< The same for its scatter, which a subgroup has more of.
  std::int32_t paced = kNoPiece;  ///< The latest piece with enough events to have a pace.
  float pace = 0.0F;              ///< The mean of its trains' paces,
  float pace_events = 0.0F;       ///< and the events that this rests on.
  std::int32_t owner = kFree;     ///< That of its latest pinned piece.
  double time = 0.0;              ///< Of the states,
  float secant = 1.0F;            ///< and the secant
  float heading = 0.0F;           ///< and the heading then.
  float heading_variance = 0.0F;
  std::array<State, kMostAxes> states;
};

/// The log likelihood ratio of a source's pieces, against their being clutter, is the sum over pieces of
///
///     log f(silence before it) + evidence - log (rate of clutter)
///         + sum over its first fixes of log (p(direction | the path so far) / density of clutter there)
///         + log ratios of its pace and cues, given those of the source's last train
///         - the costs of its neighbours that the source has left to others
///
/// The first piece may start at any time and in any direction. A source also pays for its birth; see `Joiner`.
class PathModel {
 public:
  using Sources = std::span<const std::vector<std::int32_t>>;
  static constexpr int kGapBins = 20;
  static constexpr int kAll = std::numeric_limits<int>::max();

  struct Gain {
    double total = 0.0;
    double identity = 0.0;  ///< The part that says that the piece is this source's, and not another's.
  };

  std::vector<Piece> pieces;  ///< In order of their starts.
  std::vector<Fix> fixes;
  std::vector<Overlap> overlaps;
  std::vector<Neighbour> neighbours;  ///< Those of each piece, the latest first.
  std::vector<Swing> swept;           ///< The steps in which trains sweep round.
  std::vector<Measurement> values;    ///< By fix, then axis.
  std::vector<Axis> axes;
  std::vector<Cue> cues;
  std::vector<Measurement> heads, tails;  ///< By piece, then cue.
  std::int32_t trains = 0;
  double events = 0.0;
  double span = 1.0;  ///< Of all events,
  double gap = 1.0;   ///< and the typical gap between them.

  std::int32_t least_count = 1;  ///< Events that a piece needs to teach how sources move.
  double log_span = 0.0;
  double blind_birth = 0.0;  ///< Nats more for a source that starts with no direction.
  bool further = false;      ///< As in `Sought`.
  double memory = 1.0;
  double moment = 1.0;  ///< The time in which a typical source moves by its scatter.
  /// Log density of a source's next piece, by whether that is a train: after a silence in each bin, and at any
  /// moment while the source is busy.
  std::array<std::array<float, kGapBins>, 2> log_silence = {};
  std::array<float, 2> log_overlap = {};
  std::array<float, Piece::kSizes> log_size = {};  ///< Of a source's bursts.

  [[nodiscard]] const Measurement& value(std::int32_t fix, std::size_t axis) const {
    return values[fix * axes.size() + axis];
  }

  /// Adds a piece to `path`, with at most `most` of its fixes.
  Gain take(Path& path, std::int32_t piece, int most = kAll) const;
  /// Whether the piece is so far from the path that it need not be scored.
  [[nodiscard]] bool out_of_reach(const Path& path, std::int32_t piece) const;
  /// How many events of `later` one animal could not have made beside those of `earlier`.
  [[nodiscard]] double clashes(std::int32_t earlier, const Piece& later) const;
  /// Whether they are pinned to different sources, or one is as steady as a clock and the other does not keep its pace.
  /// A clock that has made no train for long has stopped, so it makes no stray events either.
  [[nodiscard]] bool at_odds(const Path& path, std::int32_t piece) const;
  /// Adds a fix to `path`, and returns the log density of its values. That is cautious, with heavy tails and a wider
  /// scatter, unless it is for `fitting`: heavy tails would collapse onto the values that repeat.
  float follow(Path& path, std::int32_t fix, bool fitting = false) const;
  [[nodiscard]] float cue_ratio(std::size_t cue, const Piece& before, const Piece& after) const;
  [[nodiscard]] int bin_of(double silence) const;
  [[nodiscard]] double width_of(int bin) const;

  /// Measures the scatter of each position from pairs of fixes, before any source is known.
  void measure_scatter();
  /// Starting values, for sources that move by their scatter in the time `moment`.
  void start(double first_moment);
  /// Refits all the above to `sources`, each of which lists its pieces in order. The other pieces are clutter, which
  /// is given this `share` of their rate.
  void maximise(Sources sources, double share);

 private:
  [[nodiscard]] double shortest() const;
  [[nodiscard]] Gain link(const Path& path, const Piece& piece) const;
  [[nodiscard]] double closeness(const Path& path, std::int32_t fix) const;
  [[nodiscard]] double exclusion(const Path& path, const Piece& piece) const;
  void advance(Path& path, const Fix& fix) const;
  [[nodiscard]] float spread_of_rates(const Path& path, std::size_t axis) const;
  float correct(Path& path, std::size_t axis, float error, float noise, float redundancy) const;
  [[nodiscard]] Path within(const Piece& busy, std::int32_t fix) const;
  [[nodiscard]] double flank_intensity(std::int32_t piece) const;
  void maximise_clutter(Sources sources, double share);
  void maximise_silences(Sources sources);
  void maximise_drift(Sources sources);
  void maximise_motion(Sources sources);
  void maximise_cues(Sources sources);
  void find_neighbours(Sources sources);
};

}  // namespace timesep
