// The reflections of trains that can be tied to their clicks.
#include <algorithm>
#include <array>
#include <cmath>

#include "clicks/train.hpp"
#include "support/statistics.hpp"
#include "timesep/click_trains.hpp"

namespace timesep {
namespace {

using clicks::ClickTrain;

// Tuned on real sperm whales and simulated reefs.
constexpr std::size_t kFewest = 4;         // Events in a train that can show a lock, and as few as can make an animal.
constexpr std::ptrdiff_t kLongestLag = 4;  // Intervals.
constexpr double kSteadier = 0.25;  // A copy's lag changes by less than this share of the usual change in its interval,
constexpr double kLoosest = 0.02;   // and than this share of the interval itself.
constexpr double kTightest = 0.003;  // Of an interval, by which the time of a faint copy may be off in any case.
constexpr double kPrecision = 2e-4;  // Of an interval. Changes below this are errors of measurement, and show no lock.
constexpr double kLocked = 0.4;      // Share of its events, while both trains last, that keep the lag twice running.

double tolerance_of(const ClickTrain& train) {
  std::vector<double> gaps = train.intervals(), changes;
  for (std::size_t k = 1; k < gaps.size(); ++k) changes.push_back(std::abs(gaps[k] - gaps[k - 1]));
  const double change = quantile(changes, 0.5), interval = quantile(gaps, 0.25);
  if (change < kPrecision * interval) return 0.0;
  const double error = std::min(kTightest * interval, change / 2);  // More would tie any two steady trains.
  return std::clamp(kSteadier * change, error, kLoosest * interval);
}

void tie(const ClickTrain& late, const ClickTrain& early, double tolerance, std::vector<std::int64_t>& origins) {
  const std::ptrdiff_t first = late.before(early.times.front()) + 2;
  const std::ptrdiff_t end = std::min(late.before(early.times.back()) + 1, std::ssize(late.times));
  std::vector<std::array<std::ptrdiff_t, 2>> pairs;
  for (std::ptrdiff_t k = first; k < end; ++k) {
    const std::ptrdiff_t next = early.before(late.times[k]);
    for (std::ptrdiff_t last = next - 1; last >= std::max<std::ptrdiff_t>(next - kLongestLag, 0); --last) {
      const double lag = late.times[k] - early.times[last];
      const std::ptrdiff_t middle = early.nearest(late.times[k - 1] - lag);
      const double then = late.times[k - 1] - early.times[middle];
      const std::ptrdiff_t start = early.nearest(late.times[k - 2] - then);
      if (std::max(std::abs(then - lag), std::abs(late.times[k - 2] - early.times[start] - then)) >= tolerance)
        continue;
      pairs.insert(pairs.end(), {{k - 2, start}, {k - 1, middle}, {k, last}});
      break;
    }
  }
  const double fewest = std::min(3.0, static_cast<double>(late.times.size()) - 2);  // All of the shortest train.
  if (static_cast<double>(pairs.size()) < 3 * std::max(fewest, kLocked * static_cast<double>(end - first))) return;
  // Where `early` has missed a click, an earlier one of an even stretch may pass for it.
  std::vector<double> lags, gaps = early.intervals();
  for (const auto& [copy, origin] : pairs) lags.push_back(late.times[copy] - early.times[origin]);
  const double usual = quantile(lags, 0.5), reach = quantile(gaps, 0.25) / 2;
  for (const auto& [copy, origin] : pairs) {
    const double lag = late.times[copy] - early.times[origin];
    if (lag > 0 && std::abs(lag - usual) < reach) origins[late.events[copy]] = early.events[origin];
  }
}

}  // namespace

std::vector<std::int64_t> copied_events(std::span<const double> times, std::span<const std::int64_t> trains) {
  const std::vector<ClickTrain> found = clicks::click_trains(times, trains, kFewest);
  std::vector<std::int64_t> origins(times.size(), -1);
  for (const ClickTrain& late : found) {
    const double tolerance = tolerance_of(late);
    for (const ClickTrain& early : found) {
      const bool together = early.times.front() < late.times.back() && late.times.front() < early.times.back();
      if (together && &early != &late) tie(late, early, tolerance, origins);
    }
  }
  return origins;
}

}  // namespace timesep
