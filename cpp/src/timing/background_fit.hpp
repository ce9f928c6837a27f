#pragma once
// The M-steps of what both models share: clutter and features.
#include <span>

#include "timing/lattice.hpp"
#include "timing/scene.hpp"

namespace timesep {

/// Refits the rates of clutter, and its density in each feature.
void maximise_clutter(Parameters& parameters, const Scene& scene, std::span<const Expectation> expectations);

/// Refits each feature's noise, wander and outliers to the trains of `decisions`, and finds whether it is telling.
void maximise_features(Parameters& parameters, const Scene& scene, std::span<const Decision> decisions);

}  // namespace timesep
