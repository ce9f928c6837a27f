#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "timesep/parameters.hpp"

namespace timesep {

/// The events, among those that pass for echoes, that are their click itself as a second part of a line array lists it.
///
/// A plane wave takes `baseline |cos bearing|` from one part to the other, whoever made it, while a reflection's lag
/// depends on depth and range. So one baseline must give the lags in most directions, and in too many for chance.
/// A bearing's zero is taken to lie along the array, and `step` is the tick of the clock.
[[nodiscard]] std::vector<std::int64_t> second_listings(const Events& events, std::span<const Feature> features,
                                                        std::span<const std::int64_t> echo_of, double step);

}  // namespace timesep
