#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include "timing/scene.hpp"
#include "timing/search.hpp"

namespace timesep {

/// The distribution of a steady source's gaps. With n the likeliest number of intervals in a gap d,
///
///     f(d) = max((1 - q) q^(n-1) Normal(d; n mean, n std^2),  kSilence L / (L + d)^2),   L = kSilenceLength mean.
///
/// The second term lets a source fall silent and come back.
class Renewal {
 public:
  static constexpr double kSilence = 1e-4;
  static constexpr double kSilenceLength = 30.0;
  static constexpr int kAnyPhase = -1;  ///< A staggered source has not yet shown where in its cycle it is.

  /// A gap read as whole intervals.
  struct Reading {
    double score;
    double intervals;  ///< 0 for a silence.
    double error;
    int phase;  ///< Of the first of the intervals.
  };

  Renewal(const Source& source, double step, bool plain);

  [[nodiscard]] int phases() const { return static_cast<int>(offsets_.size() / 2); }
  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double std() const { return std_; }
  /// Below this gap an event is out of the question, and the source surely still waits.
  [[nodiscard]] double earliest() const { return earliest_; }
  /// Above this gap the source has timed out.
  [[nodiscard]] double timeout() const { return timeout_; }

  [[nodiscard]] Reading read(double gap, int phase) const {
    if (plain_) return {peak_ - 0.5 * (gap - mean_) * (gap - mean_) * precision_, 1.0, gap - mean_, 0};
    return phase == kAnyPhase ? or_silence(read_any(gap), gap) : or_silence(read_from(gap, phase), gap);
  }

  /// Log probability that a gap is longer than `gap`.
  [[nodiscard]] TIMESEP_INLINE double survival(double gap, int phase) const {
    if (gap < earliest_ || plain_) return 0.0;
    const auto [intervals, error, stretch] = nearest(gap, phase == kAnyPhase ? longest_phase_ : phase);
    const double survival = (intervals - 1.0) * log_miss_ + tail(error * inverse_std_, stretch);
    return survival > log_silence_ ? survival : std::max(survival, log_silence_ + fade(gap));
  }

  /// Log density of the source's first event, `gap` after the window opens.
  [[nodiscard]] double first(double gap) const { return plain_ ? 0.0 : survival(gap, kAnyPhase) + log_rate_; }
  /// Roughly, the log probability that its first event is still to come.
  [[nodiscard]] double unheard(double gap) const {
    if (plain_) return 0.0;
    return survival(gap, kAnyPhase) + fast_log(static_cast<float>(std::max(1.0 - gap * rate_, 0.1)));
  }

 private:
  static constexpr double kTailWidth = 6.0;
  static constexpr double kTailSteps = 8.0;

  struct Nearest {
    double intervals;
    double error;
    double stretch;  ///< The variance of that error, over `std` squared.
  };

  [[nodiscard]] Nearest nearest(double gap, int phase) const {
    if (offsets_.size() > 2) return nearest_staggered(gap, phase);
    const auto intervals = static_cast<double>(static_cast<std::int64_t>(std::clamp(gap * inverse_ + 0.5, 1.0, 1e15)));
    return {intervals, gap - intervals * mean_, intervals};
  }

  // Of an error of so many jitters. Most lie far between two beats, and need no root.
  [[nodiscard]] double tail(double jitters, double stretch) const {
    if (jitters * jitters >= kTailWidth * kTailWidth * stretch) return jitters < 0.0 ? tail_.front() : tail_.end()[-2];
    const double place = ((stretch == 1.0 ? jitters : jitters / std::sqrt(stretch)) + kTailWidth) * kTailSteps;
    const auto below = static_cast<int>(place);
    return tail_[below] + (place - below) * (tail_[below + 1] - tail_[below]);
  }

  [[nodiscard]] Reading read_from(double gap, int phase) const {
    const auto [intervals, error, stretch] = nearest(gap, phase);
    const double misfit = 0.5 * error * error * precision_;
    if (stretch == 1.0 && intervals == 1.0) return {peak_ - misfit, 1.0, error, phase};
    return {peak_ + (intervals - 1.0) * log_miss_ - misfit / stretch - 0.5 * fast_log(static_cast<float>(stretch)),
            intervals, error, phase};
  }

  [[nodiscard]] Reading or_silence(const Reading& beats, double gap) const {
    if (beats.score < silence_ && gap > 1.5 * mean_) {
      const double score = silence_ + 2.0 * fade(gap);
      if (score > beats.score) return {score, 0.0, 0.0, kAnyPhase};
    }
    return {beats.score, beats.intervals, beats.error, beats.phase};  // A copy of the whole would stall.
  }

  [[nodiscard]] double fade(double gap) const {
    return -fast_log(static_cast<float>(std::min(1.0 + gap * inverse_ / kSilenceLength, 1e30)));
  }

  [[nodiscard]] Nearest nearest_staggered(double gap, int phase) const;
  [[nodiscard]] Reading read_any(double gap) const;

  std::vector<double> offsets_;    ///< Times of the events of two cycles,
  std::vector<double> stretches_;  ///< and their variances over `std` squared.
  double mean_, inverse_, std_, precision_, peak_, log_miss_, rate_, log_rate_, silence_, log_silence_, earliest_,
      timeout_;
  double inverse_std_;
  /// Log probability that an event was missed or is still to come, by deviations from when it was due.
  std::array<float, static_cast<int>(2 * kTailWidth * kTailSteps) + 2> tail_;
  int longest_phase_;
  bool plain_;
  bool loose_;  ///< Whether each interval has a jitter of its own.
};

/// Steady sources as a model of the search. Its look-ahead is each source's survival up to the next event.
template <class State>
class SteadyModel {
 public:
  struct Track {
    double time = 0.0;
    std::int32_t last = -1;
    std::int16_t source = 0;
    std::int8_t phase = 0;
    bool woken = false;  ///< Whether its last event ended a silence.
    [[no_unique_address]] State features = {};
  };
  static constexpr double kBestWait = 0.0;
  /// Nats of the cost of ending a silence that are deferred to the next event. A crowded beam would else never find it
  /// again.
  static constexpr double kDeferred = 3.5;
  static constexpr bool kFeatures = std::is_same_v<State, FeatureStates>;

  SteadyModel(const Parameters& parameters, Scene& scene, const Extent& extent)
      : parameters_(parameters), scene_(scene), features_(parameters, scene), horizon_(extent.horizon) {
    plain_ = parameters.plain();
    for (const Source& source : parameters.sources()) renewals_.emplace_back(source, parameters.step, plain_);
    clutter_ = plain_ ? kImpossible : std::log(std::max(parameters.clutter.rate, 1e-30 / horizon_));
  }

  [[nodiscard]] std::size_t initial_tracks() const { return renewals_.size(); }
  [[nodiscard]] std::size_t most_tracks() const { return 0; }
  [[nodiscard]] Track initial(std::size_t k, std::int32_t event) const {
    return {scene_.time(event), -1, static_cast<std::int16_t>(k), 0};
  }

  double clutter(std::int32_t event) {
    now_ = scene_.time(event);
    // The end of the events and a silence are alike, since a stream cannot tell them apart.
    closing_ = event + 1 == scene_.size() || scene_.time(event + 1) - now_ > horizon_;
    next_ = closing_ ? now_ : scene_.time(event + 1);
    if (scene_.constant_clutter()) return clutter_;
    scene_.prepare(event + 1);
    return plain_ ? clutter_ : std::log(std::max(scene_.clutter_rate(parameters_, event), 1e-30 / horizon_));
  }
  [[nodiscard]] double birth(std::int32_t /*event*/) const { return kImpossible; }
  [[nodiscard]] Track born(std::int32_t /*event*/) const { return {}; }

  [[nodiscard]] Prospect prospect(const Track& track, std::int32_t event) const {
    const Renewal& renewal = renewals_[track.source];
    const double gap = now_ - track.time;
    double take = kImpossible;
    if (track.last < 0) {
      if (scene_.pin(event) != kNoSource) take = renewal.first(gap);
    } else if (gap >= renewal.earliest()) {
      const auto reading = renewal.read(gap, track.phase);
      take = reading.score + (reading.intervals == 0.0 ? kDeferred : 0.0) - (track.woken ? kDeferred : 0.0);
      if constexpr (kFeatures) take += features_.score(track.features, gap, event);
    }
    return {.take = take,
            .wait = track.last < 0 ? renewal.unheard(next_ - track.time) : wait(track, event),
            .overdue = gap > renewal.timeout()};
  }

  [[nodiscard]] Choice choice(const Track& track, std::int32_t /*event*/) const {
    return {track.last, track.source, track.phase};
  }

  void take(Track& track, std::int32_t event) const {
    const Renewal& renewal = renewals_[track.source];
    track.woken = false;
    if (renewal.phases() > 1 || now_ - track.time > 1.5 * renewal.mean()) {
      const auto reading = renewal.read(now_ - track.time, track.phase);
      track.woken = track.last >= 0 && reading.intervals == 0.0;
      const bool lost = renewal.phases() > 1 && (track.last < 0 || track.woken);
      track.phase = lost ? Renewal::kAnyPhase : (reading.phase + std::llround(reading.intervals)) % renewal.phases();
    }
    if constexpr (kFeatures) features_.update(track.features, now_ - track.time, event);
    track.time = now_;
    track.last = event;
  }

  [[nodiscard]] double wait(const Track& track, std::int32_t /*event*/) const {
    const Renewal& renewal = renewals_[track.source];
    const bool recalled = track.woken && (closing_ || next_ - track.time > 2.5 * renewal.mean());
    return renewal.survival(next_ - track.time, track.phase) - (recalled ? kDeferred : 0.0);
  }

  [[nodiscard]] std::uint64_t key(const Track& track) const {
    return hash_of((static_cast<std::uint64_t>(track.last + 1) << 16U) + (track.woken ? 1U << 15U : 0U) +
                   track.source * 64 + track.phase + 1 + key_of(track.features));
  }

 private:
  const Parameters& parameters_;
  Scene& scene_;
  FeatureModel features_;
  std::vector<Renewal> renewals_;
  double horizon_;
  double clutter_;
  double now_ = 0.0;
  double next_ = 0.0;
  bool closing_ = false;
  bool plain_;
};

[[nodiscard]] Extent extent_of(std::span<const Source> sources, const Parameters& parameters);

/// The M-step: moves the steady sources towards the values that make `expectations` likeliest.
void maximise_sources(Parameters& parameters, const Scene& scene, std::span<const Expectation> expectations);

}  // namespace timesep
