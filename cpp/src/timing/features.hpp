#pragma once
// The filter that follows one feature along one track.
#include <array>
#include <cmath>

#include "support/simd.hpp"
#include "timesep/parameters.hpp"

namespace timesep {

/// A source's present value of a feature, as far as it is known.
struct Level {
  float mean = 0.0F;
  float variance = -1.0F;  ///< Negative until a value has been seen.
};
using Levels = std::array<Level, kMostFeatures>;

/// Student's t with four degrees of freedom, at an error whose square over the scale's is `u`, times the scale.
TIMESEP_INLINE float student(float u) {
  const float base = 1.0F + 0.25F * u;
  return 0.375F / (base * base * std::sqrt(base));
}

/// A Kalman filter for a random walk seen in noise, with outliers.
struct LevelFilter {
  float noise;  ///< A variance.
  double wander;
  float outliers;
  float turn;

  explicit LevelFilter(const Feature& feature)
      : noise(static_cast<float>(feature.noise * feature.noise)),
        wander(feature.wander),
        outliers(static_cast<float>(feature.outliers)),
        turn(static_cast<float>(feature.turn)) {}

  [[nodiscard]] TIMESEP_INLINE float wrap(float difference) const {
    constexpr float kRounder = 12582912.0F;
    return difference - turn * ((difference * (turn > 0.0F ? 1.0F / turn : 0.0F) + kRounder) - kRounder);
  }

  [[nodiscard]] TIMESEP_INLINE float drift(double gap) const { return static_cast<float>(std::min(wander * gap, 1e6)); }

  /// Density of `value` under the source, over its density among all events, whose inverse is `rarity`.
  /// The tails are those of a t with seven degrees of freedom.
  [[nodiscard]] TIMESEP_INLINE float fit(float mean, float variance, float value, float rarity) const {
    const float error = wrap(value - mean);
    const float inverse = 1.0F / variance;
    const float base = 1.0F + error * error * inverse * (1.0F / 7);
    return (1.0F - outliers) * 0.385F * std::sqrt(inverse) * rarity / ((base * base) * (base * base));
  }

  /// Likelihood ratio of `value`, a time `gap` after `level` was known. It is 1 if either is missing.
  [[nodiscard]] TIMESEP_INLINE float ratio(const Level& level, double gap, float value, float rarity) const {
    const float ratio = outliers + fit(level.mean, std::abs(level.variance) + drift(gap) + noise, value, rarity);
    return level.variance >= 0.0F && !std::isnan(value) ? ratio : 1.0F;
  }

  void update(Level& level, double gap, float value, float rarity) const {
    if (level.variance < 0.0F) {
      if (!std::isnan(value)) level = {value, noise};
      return;
    }
    level.variance += drift(gap);
    if (std::isnan(value)) return;
    const float own = fit(level.mean, level.variance + noise, value, rarity);
    const float trust = own / (own + outliers);
    const float gain = level.variance / (level.variance + noise);
    const float shift = gain * wrap(value - level.mean);
    level.mean = wrap(level.mean + trust * shift);
    // A doubtful value widens the filter, so that it recovers if the level itself came from an outlier.
    level.variance += (1.0F - trust) * (trust * shift * shift + level.variance) - trust * gain * level.variance;
    level.variance = std::min(level.variance, 1e6F);
  }
};

}  // namespace timesep
