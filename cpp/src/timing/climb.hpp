#pragma once
#include <algorithm>
#include <utility>

namespace timesep {

/// A pattern search on a log scale: multiplies or divides `value` by `stride`, within its bounds, for as long as
/// `score()` rises above `best`, which it keeps up to date.
template <class Score>
void climb(double& value, double stride, double least, double most, double& best, const Score& score) {
  constexpr double kLeastGain = 0.01;
  for (const double factor : {stride, 1.0 / stride}) {
    bool moved = false;
    while (true) {
      const double before = std::exchange(value, std::clamp(value * factor, least, std::max(least, most)));
      const double trial = value == before ? best : score();
      if (!(trial > best + kLeastGain)) {
        value = before;
        break;
      }
      best = trial;
      moved = true;
    }
    if (moved) return;
  }
}

}  // namespace timesep
