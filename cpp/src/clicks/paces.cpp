#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/parallel.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"
#include "timesep/click_trains.hpp"
#include "timesep/windows.hpp"

namespace timesep {
namespace {

// Tuned on real sperm whales and simulated reefs.
constexpr double kLayer = 0.6;  // Share of a layer's sounds that the next keeps.
constexpr double kFewest = 5.0;
constexpr double kSlowest = 4.0;                     // Seconds.
constexpr double kSamePace = 1.4, kOtherPace = 4.5;  // Ratios of intervals.
constexpr double kSecondPace = 4.0;                  // Deviations by which any pace but the first must stand out.
constexpr double kLengthDb = 8.0;  // A sound that is e times as long as most stands out as if so much louder.

double ratio(const Rhythm& a, const Rhythm& b) { return std::max(a.period / b.period, b.period / a.period); }

void check_measure(std::span<const double> measure, std::size_t events) {
  require(measure.size() == events && std::ranges::all_of(measure, [](double x) { return std::isfinite(x); }),
          "give a finite level and length for each of the ", events, " events");
}

// Adds the times of ever fewer sounds, but not of all: those with the highest `measure`.
void add_layers(std::span<const double> times, std::span<const double> measure,
                std::vector<std::vector<double>>& layers) {
  check_measure(measure, times.size());
  std::vector<std::size_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t event) { return measure[event]; });
  for (int depth = 1; times.size() * std::pow(kLayer, depth) >= kFewest; ++depth) {
    order.resize(times.size() * std::pow(kLayer, depth));
    std::vector<double>& layer = layers.emplace_back(order.size());
    std::ranges::transform(order, layer.begin(), [&](std::size_t event) { return times[event]; });
    std::ranges::sort(layer);
  }
}

}  // namespace

std::vector<Rhythm> find_paces(std::span<const double> times, std::span<const double> levels,
                               std::span<const double> lengths, const Control& control) {
  require(std::ranges::all_of(times, [](double time) { return std::isfinite(time); }), "a time is not finite");
  std::vector<std::vector<double>> layers;
  if (times.size() >= kFewest) layers.emplace_back(times.begin(), times.end());
  add_layers(times, levels, layers);
  add_layers(times, lengths, layers);
  std::vector<Rhythm> runs(layers.size()), paces;
  parallel_for(layers.size(), control,
               [&](std::size_t layer, const Worker&) { runs[layer] = find_rhythms(layers[layer], 0.0)[1]; });
  if (!runs.empty()) runs.push_back(runs.front());  // All sounds are the first layer by either measure.
  std::erase_if(runs, [](const Rhythm& run) { return run.period >= kSlowest; });
  std::vector<std::pair<double, Rhythm>> voted;
  for (const Rhythm& run : runs) {
    double votes = run.excess;
    for (const Rhythm& other : runs) votes += ratio(run, other) < kSamePace ? other.excess * other.excess : 0.0;
    voted.emplace_back(votes, run);
  }
  std::ranges::stable_sort(voted, std::greater(), [](const auto& one) { return one.first; });
  for (const auto& one : voted) {
    const bool known =
        std::ranges::any_of(paces, [&](const Rhythm& old) { return ratio(one.second, old) <= kOtherPace; });
    if (!known && one.second.excess > (paces.empty() ? 0.0 : kSecondPace)) paces.push_back(one.second);
  }
  return paces;
}

std::vector<std::int64_t> strongest_sounds(std::span<const double> levels, std::span<const double> lengths,
                                           std::size_t count) {
  check_measure(levels, lengths.size());
  check_measure(lengths, levels.size());
  if (levels.empty()) return {};
  const double usual = quantile(std::vector(lengths.begin(), lengths.end()), 0.5);
  const auto merit = [&](std::int64_t event) {
    return levels[event] + kLengthDb * std::max(lengths[event] - usual, 0.0);
  };
  std::vector<std::int64_t> order(levels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), merit);
  order.resize(std::min(count, order.size()));
  std::ranges::sort(order);
  return order;
}

}  // namespace timesep
