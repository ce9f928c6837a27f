#pragma once
// Every value that a caller gives is checked here, so that all interfaces give the same errors.
#include "timesep/separate.hpp"

namespace timesep {

void check(const Events& events, std::size_t features);
void check(std::span<const Feature> features);
void check(const Parameters& parameters);
/// Also refuses a search of `events` events that could not finish.
void check(const Pruning& pruning, const Parameters& parameters, std::size_t events);

}  // namespace timesep
