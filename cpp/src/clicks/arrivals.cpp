#include <algorithm>
#include <cmath>

#include "clicks/train.hpp"
#include "support/statistics.hpp"
#include "timesep/click_trains.hpp"

namespace timesep {

std::vector<double> times_on_one_channel(std::span<const double> times, std::span<const std::int64_t> sources,
                                         std::span<const double> delays, std::size_t channels) {
  constexpr std::ptrdiff_t kAround = 2;  // Clicks each way whose median delay is taken.
  require(channels > 0 && delays.size() == times.size() * channels, "there are ", delays.size(), " delays for ",
          times.size(), " events on ", channels, " channels");
  const auto column_of = [&](std::int64_t event) {
    const auto row = delays.subspan(event * channels, channels);
    return std::min<std::size_t>(std::ranges::find(row, 0.0) - row.begin(), channels - 1);
  };
  std::vector<double> moved(times.begin(), times.end());
  for (const clicks::ClickTrain& source : clicks::click_trains(times, sources, 1)) {
    std::vector<std::size_t> counts(channels);
    for (const std::int64_t event : source.events) ++counts[column_of(event)];
    const std::size_t home = std::ranges::max_element(counts) - counts.begin();
    for (std::size_t column = home + 1; column < channels; ++column) {
      std::vector<double> when, known;
      for (const std::int64_t event : source.events) {
        if (column_of(event) != home || !std::isfinite(delays[event * channels + column])) continue;
        when.push_back(times[event]);
        known.push_back(delays[event * channels + column]);
      }
      for (const std::int64_t event : source.events) {
        if (known.empty() || column_of(event) != column) continue;
        const std::ptrdiff_t next = std::ranges::lower_bound(when, times[event]) - when.begin();
        std::vector near(known.begin() + std::max<std::ptrdiff_t>(next - kAround - 1, 0),
                         known.begin() + std::min(next + kAround, std::ssize(known)));
        moved[event] -= quantile(near, 0.5);
      }
    }
  }
  return moved;
}

}  // namespace timesep
