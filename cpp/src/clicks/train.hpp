#pragma once
#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "support/require.hpp"
#include "timing/checks.hpp"

namespace timesep::clicks {

/// The events of one train, in time order.
struct ClickTrain {
  std::vector<std::int64_t> events;
  std::vector<double> times;

  /// How many come before `time`.
  [[nodiscard]] std::ptrdiff_t before(double time) const {
    return std::ranges::lower_bound(times, time) - times.begin();
  }
  /// The place of the nearest to `time`, of two or more.
  [[nodiscard]] std::ptrdiff_t nearest(double time) const {
    const std::ptrdiff_t next = std::clamp<std::ptrdiff_t>(before(time), 1, std::ssize(times) - 1);
    return next - (time - times[next - 1] < times[next] - time ? 1 : 0);
  }
  [[nodiscard]] std::vector<double> intervals() const {
    std::vector<double> gaps;
    for (std::size_t k = 1; k < times.size(); ++k) gaps.push_back(times[k] - times[k - 1]);
    return gaps;
  }
};

/// The trains that have `fewest` events or more. `trains` has each event's, or -1.
inline std::vector<ClickTrain> click_trains(std::span<const double> times, std::span<const std::int64_t> trains,
                                            std::size_t fewest) {
  check(Events{times}, 0);
  require(trains.size() == times.size(), "there are ", trains.size(), " trains for ", times.size(), " events");
  std::map<std::int64_t, ClickTrain> by_number;
  for (std::int64_t event = 0; event < std::ssize(times); ++event) {
    by_number[trains[event]].events.push_back(event);
    by_number[trains[event]].times.push_back(times[event]);
  }
  std::vector<ClickTrain> found;
  for (auto& [number, train] : by_number) {
    if (number >= 0 && train.times.size() >= fewest) found.push_back(std::move(train));
  }
  return found;
}

}  // namespace timesep::clicks
