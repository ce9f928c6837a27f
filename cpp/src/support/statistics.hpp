#pragma once
#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

namespace timesep {

/// The value that this share of `values` lie below. Reorders them; there must be some.
auto quantile(std::ranges::random_access_range auto&& values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

/// The scale of Student's t with four degrees of freedom about `centre`, from the median distance to it.
inline double robust_scale(std::vector<double> values, double centre) {
  for (double& value : values) value = std::abs(value - centre);
  return quantile(values, 0.5) / 0.741;
}

}  // namespace timesep
