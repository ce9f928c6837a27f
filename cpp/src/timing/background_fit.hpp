#pragma once
// The M-steps of what all models share: clutter and features.
#include <span>

#include "timing/lattice.hpp"
#include "timing/scene.hpp"

namespace timesep {

/// The integral over a scene of each term of the clutter's rate, by band.
///
/// The detector's dead time and the recorder's off time are left out. So is most of any long silence.
struct Exposure {
  static constexpr std::size_t kTerms = 5;  ///< A constant, then each length of burst.
  std::array<std::array<double, kTerms>, Clutter::kBands> terms = {};
  double span = 0.0;  ///< The time in which trains may be born.

  Exposure(const Scene& scene, const Clutter& clutter);
  /// Expected clutter in one band, before its gain.
  [[nodiscard]] double expected(const Clutter& clutter, std::size_t band) const;
  [[nodiscard]] double expected(const Clutter& clutter) const;
};

/// Refits the rates of clutter, and its density in each feature.
void maximise_clutter(Parameters& parameters, const Scene& scene, const Exposure& exposure,
                      std::span<const Expectation> expectations);

/// Refits each feature's noise, wander and outliers to the trains of `decisions`, and finds whether it is telling.
void maximise_features(Parameters& parameters, const Scene& scene, std::span<const Decision> decisions);

}  // namespace timesep
