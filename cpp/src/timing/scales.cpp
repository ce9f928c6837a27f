// The unit, the knots and the bins that a feature starts with.
#include <algorithm>
#include <cmath>

#include "support/require.hpp"
#include "timesep/windows.hpp"

namespace timesep {

Feature scaled_feature(std::span<const double> ordered) {
  constexpr std::size_t kKnots = 96, kBins = 8;  // Guesses.
  require(!ordered.empty() && std::ranges::none_of(ordered, [](double value) { return std::isnan(value); }) &&
              std::ranges::is_sorted(ordered),
          "give one or more values of the feature, ascending and without NaN");
  const std::size_t count = ordered.size(), last = count - 1;
  const double spread = (ordered[last - count / 10] - ordered[count / 10]) / 2.5, range = ordered[last] - ordered[0];
  Feature feature{.unit = spread > 0.0 ? spread : range > 0.0 ? range : 1.0, .knots = {}};
  const auto scaled = [&](double value) { return std::clamp(value / feature.unit, -1e6, 1e6); };
  const auto add = [&](std::vector<double>& values, std::size_t rank) {
    if (values.empty() || scaled(ordered[rank]) > values.back()) values.push_back(scaled(ordered[rank]));
  };
  for (std::size_t k = 0; k < kKnots; ++k) add(feature.knots, (k * last + (kKnots - 1) / 2) / (kKnots - 1));
  for (std::size_t k = 1; k < kBins; ++k) add(feature.edges, k * count / kBins);
  std::size_t below = 0;
  for (const double edge : feature.edges) {
    const std::size_t next = std::ranges::lower_bound(ordered, edge, {}, scaled) - ordered.begin();
    feature.shares.push_back(static_cast<double>(next - below) / static_cast<double>(count));
    below = next;
  }
  feature.shares.push_back(static_cast<double>(count - below) / static_cast<double>(count));
  feature.log_density.assign(feature.knots.size(), 0.0);
  feature.clutter.assign(feature.shares.size(), 1.0);
  return feature;
}

}  // namespace timesep
