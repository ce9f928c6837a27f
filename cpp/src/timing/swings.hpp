#pragma once
// A ship's turn swings its array, and with it every bearing at once.
#include <span>
#include <vector>

#include "timing/paths.hpp"

namespace timesep {

/// The steps in which a train, with these `times` and `values` of `feature`, sweeps round far faster than its noise.
[[nodiscard]] std::vector<Swing> sweeps_of(std::span<const double> times, std::span<const double> values,
                                           const Feature& feature);

/// The array may have swung where the whole pattern of directions shifts; or, with too few sources for a pattern,
/// while trains sweep round.
[[nodiscard]] std::vector<Swing> likely_swings(const PathModel& model);

/// Adds `swing` to the heading of each fix, or with a `sign` of -1 takes it away again.
void turn(PathModel& model, const Swing& swing, double sign);

}  // namespace timesep
