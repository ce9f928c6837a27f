#pragma once
#include <vector>

#include "timing/paths.hpp"

namespace timesep {

/// Gives each lane to the source that it runs beside. `sources` list their pieces in order.
///
/// The animals of a subgroup spread into lanes where they pass close by, and a coarse lattice spreads one animal so.
/// A lane starts on its source's path, one of the two ends on the other's, and their trains seldom overlap.
void merge_lanes(const PathModel& model, std::vector<std::vector<std::int32_t>>& sources);

}  // namespace timesep
