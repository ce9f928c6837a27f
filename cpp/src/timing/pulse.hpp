#pragma once
// The filter that follows the interval of one drifting train. Gaps count in `Drifting::period`s.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "support/simd.hpp"
#include "timesep/parameters.hpp"
#include "timing/features.hpp"
#include "timing/knob.hpp"

namespace timesep {

/// What a train's intervals so far say of the next. Intervals are logs.
struct Pulse {
  float next = 0.0F;      ///< The predicted interval.
  float mean = 0.0F;      ///< A running mean.
  float latest = 0.0F;    ///< The latest interval, with any outlying part taken off.
  float change = 0.0F;    ///< From the one before.
  float excess = 0.0F;    ///< That outlying part.
  float variance = 0.0F;  ///< Squared scale of the prediction's error.
  std::int32_t intervals = 0;
  std::int32_t regular = 0;  ///< Regular intervals in a row.

  /// Index into `Drifting::habits`.
  [[nodiscard]] int mood() const { return regular == 0 ? 0 : regular < 3 ? 1 : 2; }
};

class PulseFilter {
 public:
  static constexpr float kMostBeats = 7.0F;  ///< Longest gap in a train, in its own intervals.

  /// The density of a gap, split by how it may have come about.
  struct Reading {
    float beat;   ///< A whole number of intervals.
    float pause;  ///< Off the beat.
    float beats;
    float error;    ///< In the log interval.
    float stretch;  ///< Variance of that error over `Pulse::variance`.
  };

  PulseFilter(const Drifting& drifting, double step);

  [[nodiscard]] bool rhythmic() const { return rhythmic_; }
  [[nodiscard]] float end(const Pulse& pulse) const { return habits_[rhythmic_ ? pulse.mood() : 2].end; }
  /// The longest gap worth scoring.
  [[nodiscard]] float longest(const Pulse& pulse) const {
    if (!rhythmic_) return 12.0F * fast_exp(pulse.next);
    return pulse.intervals == 0 ? longest_first_ : (kMostBeats + 0.3F) * fast_exp(pulse.next);
  }

  [[nodiscard]] TIMESEP_INLINE float first_density(float gap) const {
    const float error = fast_log(gap) * inverse_spread_;
    return gap > shortest_ ? student(error * error) * inverse_spread_ / gap : 0.0F;
  }

  [[nodiscard]] TIMESEP_INLINE static float loose_density(float inverse_interval, float gap) {
    return inverse_interval * fast_exp(-std::min(gap * inverse_interval, 40.0F));
  }

  [[nodiscard]] TIMESEP_INLINE Reading read(const Pulse& pulse, float inverse_interval, float gap) const {
    constexpr float kRounder = 12582912.0F;
    const Odds habits = habits_[pulse.mood()];
    const float ratio = std::max(gap * inverse_interval, 1e-6F);
    const float beats = std::min(std::max((ratio + 0.05F + kRounder) - kRounder, 1.0F), kMostBeats);
    const float inverse_beats = 1.0F / beats;
    const float error = fast_log(ratio * inverse_beats);
    // The mean of n intervals, each of which keeps the share `gain` of every error before it.
    const float stretch =
        (1.0F + gain_ * (beats - 1.0F) * (1.0F + gain_ * (2.0F * beats - 1.0F) * (1.0F / 6))) * inverse_beats;
    const float precision = 1.0F / (pulse.variance * stretch);
    const float chance = beats > 1.0F ? habits.skip * fast_exp((beats - 2.0F) * log_again_) : habits.regular;
    const float off = 1.0F + ratio * ratio * kPauseShape;
    const float scale = gap > shortest_ ? inverse_interval : 0.0F;
    return {scale * chance * student(error * error * precision) * std::sqrt(precision) / ratio,
            scale * habits.pause * 2.0F * kPauseShape * ratio / (off * off), beats, error, stretch};
  }

  /// Moves `pulse` on by one gap.
  void update(Pulse& pulse, float gap) const;

 private:
  static constexpr float kPauseShape = 1.0F / (2.0F * 2.0F);  ///< Half of the pauses last under two intervals.
  struct Odds {
    float regular, skip, pause, end;
  };

  std::array<Odds, 3> habits_;
  float inverse_spread_, longest_first_, shortest_, variance_, jitter_, gain_, momentum_, jump_, log_again_;
  bool rhythmic_;
};

}  // namespace timesep
