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
[[nodiscard]] Joined join(PathModel& model, std::optional<std::size_t> wanted, const Control& control);

}  // namespace timesep
