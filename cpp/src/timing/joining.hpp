#pragma once
#include <optional>
#include <vector>

#include "timesep/control.hpp"
#include "timing/paths.hpp"

namespace timesep {

struct Joined {
  std::vector<std::vector<std::int32_t>> sources;  ///< The pieces of each in order, and these by their first.
  std::vector<float> confidence;                   ///< By piece: that it follows the right one of its source.
};

/// Fits `model`, and gives its pieces to sources, of which there are `wanted` if the pieces allow.
///
/// Every piece is in one chain, if only by itself. A chain with the score s is a source at odds of exp(s - birth), so
/// the likelihood is the product over chains of 1 + exp(s - birth). Sweeps through time raise that by moving a piece,
/// swapping the tails of two chains, which also joins and splits them, and merging a stretch of one into
/// another.
[[nodiscard]] Joined join(PathModel& model, std::optional<std::size_t> wanted, const Control& control);

}  // namespace timesep
