#pragma once
#include <cmath>
#include <span>

#include "support/require.hpp"

namespace timesep {

inline void require_sorted(std::span<const double> times) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    require(std::isfinite(times[i]), "times[", i, "] is ", times[i], "; drop the events that have no finite time");
    require(i == 0 || times[i] >= times[i - 1], "times[", i, "] is earlier than the time before it; sort the times");
  }
}

}  // namespace timesep
