#pragma once
// The filter that follows the interval of one drifting train. Gaps count in the unit that the filter is given.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "support/simd.hpp"
#include "timesep/parameters.hpp"
#include "timing/features.hpp"

namespace timesep {

/// What a train's intervals so far say of the next. Intervals are logs.
struct IntervalState {
  float next = 0.0F;      ///< The predicted interval.
  float mean = 0.0F;      ///< A running mean.
  float latest = 0.0F;    ///< The latest interval, with any outlying part taken off.
  float change = 0.0F;    ///< From the one before.
  float excess = 0.0F;    ///< That outlying part.
  float variance = 0.0F;  ///< Squared scale of the prediction's error.
  std::int32_t intervals = 0;
  std::int32_t regular = 0;  ///< Regular intervals in a row.

  /// Index into `Drifting::habits`.
  [[nodiscard]] int regularity() const { return regular == 0 ? 0 : regular < 3 ? 1 : 2; }
};

class IntervalFilter {
 public:
  static constexpr float kMostBeats = 7.0F;  ///< Longest gap in a train, in its own intervals.

  /// The density of a gap, split by how it may have come about.
  struct Reading {
    float beat;   ///< A whole number of intervals.
    float pause;  ///< Off the beat.
    float beats;
    float error;    ///< In the log interval.
    float stretch;  ///< Variance of that error over `IntervalState::variance`.

    [[nodiscard]] TIMESEP_INLINE float density() const { return beat + pause; }
  };
  /// All that `read` needs of a state.
  struct Forecast {
    float inverse_interval, variance, regular, skip, pause;
  };

  IntervalFilter(const Drifting& drifting, double step, double unit);

  [[nodiscard]] bool rhythmic() const { return rhythmic_; }
  [[nodiscard]] float end(const IntervalState& state) const { return habits_[rhythmic_ ? state.regularity() : 2].end; }
  /// The longest gap worth scoring.
  [[nodiscard]] float longest(const IntervalState& state) const {
    if (state.intervals == 0) return longest_first_;
    return (rhythmic_ ? kMostBeats + 0.3F : 12.0F) * fast_exp(state.next);
  }

  [[nodiscard]] TIMESEP_INLINE float first_density(float gap) const {
    const float error = (fast_log(gap) - log_period_) * inverse_spread_;
    return gap > shortest_ ? student(error * error) * inverse_spread_ / gap : 0.0F;
  }

  [[nodiscard]] TIMESEP_INLINE static float poisson_density(float inverse_interval, float gap) {
    return inverse_interval * fast_exp(-std::min(gap * inverse_interval, 40.0F));
  }

  [[nodiscard]] TIMESEP_INLINE Forecast forecast(const IntervalState& state) const {
    const Odds& odds = habits_[state.regularity()];
    return {fast_exp(-state.next), state.variance, odds.regular, odds.skip, odds.pause};
  }

  /// With r the gap in predicted intervals, n the nearest whole number, and t Student's density:
  ///
  ///     beat  = P(n) t(log(r / n); variance stretch(n)) / gap,     P(1) = regular, P(n) = skip (1 - again) again^(n-2)
  ///     pause = P(pause) 2 c r / (1 + c r^2)^2 / interval
  [[nodiscard]] TIMESEP_INLINE Reading read(const Forecast& forecast, float gap) const {
    const float ratio = bounded(gap * forecast.inverse_interval, 1e-3F, 100.0F);
    const float beats = bounded(rounded(ratio + 0.05F), 1.0F, kMostBeats);
    const float inverse_beats = 1.0F / beats;
    const float error = fast_log(ratio * inverse_beats);
    // The mean of n intervals, each of which keeps the share `gain` of every error before it.
    const float stretch =
        (1.0F + gain_ * (beats - 1.0F) * (1.0F + gain_ * (2.0F * beats - 1.0F) * (1.0F / 6))) * inverse_beats;
    const float variance = forecast.variance * stretch;
    // Student's t, and again^(beats - 2) by its binary digits, with as few divisions and branches as will do.
    const float base = variance + 0.25F * error * error;
    const float student = 0.375F * variance * variance / (base * base * std::sqrt(base) * ratio);
    const auto extra = static_cast<std::int32_t>(beats) - 2;
    const float again = (1.0F + static_cast<float>(extra & 1) * (again_ - 1.0F)) *
                        (1.0F + static_cast<float>((extra >> 1) & 1) * (again_ * again_ - 1.0F)) *
                        (1.0F + static_cast<float>((extra >> 2) & 1) * (again_ * again_ * again_ * again_ - 1.0F));
    const float skipped = bounded(beats - 1.0F, 0.0F, 1.0F);
    const float chance = skipped * forecast.skip * again + (1.0F - skipped) * forecast.regular;
    const float off = 1.0F + ratio * ratio * kPauseShape;
    const float scale = forecast.inverse_interval * static_cast<float>(gap > shortest_);
    return {scale * chance * student, scale * forecast.pause * 2.0F * kPauseShape * ratio / (off * off), beats, error,
            stretch};
  }

  /// Moves `state` on by one gap. A pause only widens the scale. After a beat, whose log interval is x,
  ///
  ///     next = mean + gain (x - mean) + momentum (x - latest) + jump excess
  ///
  /// where x is without its `excess`, the part of its error that is too large for Student's t to believe.
  void update(IntervalState& state, float gap) const;

 private:
  static constexpr float kPauseShape = 1.0F / (2.0F * 2.0F);  ///< Half of the pauses last under two intervals.
  struct Odds {
    float regular, skip, pause, end;
  };

  std::array<Odds, 3> habits_;
  float log_period_, inverse_spread_, longest_first_, shortest_, variance_, jitter_, gain_, momentum_, jump_, again_;
  bool rhythmic_;
};

}  // namespace timesep
