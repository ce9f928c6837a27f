#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <optional>

#include "clicks/train.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"
#include "timesep/click_trains.hpp"

namespace timesep {
namespace {

using clicks::ClickTrain;

// Tuned on a real ship, and on simulated ticks.
constexpr std::size_t kFewestTicks = 8, kFewestKnocks = 48;
constexpr std::size_t kBeats = 16;     // Events each way over which the wander of the phase is measured.
constexpr double kTickWander = 0.003;  // Of the interval.
constexpr double kDiffusion = 2.0;     // An animal's phase wanders more than this times as far over those as over one.
constexpr double kAlike = 0.7;         // From click to click, an animal's level changes by more dB than this,
constexpr double kFitful = 3.0;        // and by fewer than this.
constexpr double kOnTheBeat = 3.0;     // Deviations within which a sound is on a clock's beat.
constexpr double kInStep = 0.8;        // The length of the mean of a train's phases, if it is in step with a clock.
constexpr double kLikePace = 1.0;  // The log ratio of intervals within which trains are a loose clock's lesser knocks.

/// How far, in seconds, events lie from where those `lag` places to either side put them.
double wander(std::span<const double> times, std::span<const double> beats, std::size_t lag) {
  std::vector<double> errors;
  for (std::size_t k = lag; k + lag < times.size(); ++k) {
    const double share = (beats[k] - beats[k - lag]) / (beats[k + lag] - beats[k - lag]);
    errors.push_back(std::abs(times[k] - std::lerp(times[k - lag], times[k + lag], share)));
  }
  return quantile(errors, 0.7);
}

std::optional<Clock> as_clock(const ClickTrain& train, std::span<const double> levels, std::span<const double> gaps) {
  const std::size_t count = train.times.size();
  if (count < kFewestTicks) return {};
  std::vector<double> paces = train.intervals(), changes, beats = {0.0};
  if (std::ranges::min(paces) < 1e-9) return {};
  const double shortest = quantile(paces, 0.2);
  for (double& pace : paces) pace /= std::max(std::round(pace / shortest), 1.0);
  const double period = quantile(paces, 0.5);
  for (std::size_t k = 1; k < count; ++k) {
    beats.push_back(beats.back() + std::max(std::round((train.times[k] - train.times[k - 1]) / period), 1.0));
    changes.push_back(std::abs(levels[train.events[k]] - levels[train.events[k - 1]]));
  }
  const double near = wander(train.times, beats, 1);
  const double far = wander(train.times, beats, std::min(kBeats, (count - 1) / 3));
  const double change = quantile(changes, 0.5), tick = kTickWander * period;
  const std::size_t pulsed = std::ranges::count_if(train.events, [&](auto event) { return !std::isnan(gaps[event]); });
  const bool ticks = far < tick && !(change > kAlike && 2 * pulsed > count);
  const bool knocks = count >= kFewestKnocks && change > kFitful;
  if (far > kDiffusion * near + tick / 10 || !(ticks || knocks)) return {};
  return Clock{period, near, 1 - (count - 1) / beats.back(), train.times.front(), train.times.back()};
}

}  // namespace

Clocks find_clocks(std::span<const double> times, std::span<const std::int64_t> trains, std::span<const double> levels,
                   std::span<const double> pulse_gaps) {
  std::vector<ClickTrain> found = clicks::click_trains(times, trains, 1);
  require(levels.size() == times.size() && pulse_gaps.size() == times.size() &&
              std::ranges::all_of(levels, [](double level) { return std::isfinite(level); }),
          "give a finite level, and a pulse gap or NaN, for each of the ", times.size(), " events");
  std::ranges::stable_sort(found, std::greater(), [](const ClickTrain& train) { return train.times.size(); });
  Clocks all{{}, std::vector<std::int64_t>(times.size(), -1)};
  for (const ClickTrain& train : found) {
    const std::size_t taken = std::ranges::count_if(train.events, [&](auto event) { return all.labels[event] >= 0; });
    const auto clock = 2 * taken < train.events.size() ? as_clock(train, levels, pulse_gaps) : std::nullopt;
    if (!clock) continue;
    const auto beats = [&](double time) { return (time - train.times[train.nearest(time)]) / clock->period; };
    const auto claim = [&](std::int64_t event) {
      if (all.labels[event] < 0) all.labels[event] = std::ssize(all.clocks);
    };
    for (std::int64_t event = 0; event < std::ssize(times); ++event) {
      const double at = beats(times[event]), off = at - std::clamp<double>(std::round(at), -1.0 * kBeats, kBeats);
      if (std::abs(off) < kOnTheBeat * clock->jitter / clock->period + kTickWander) claim(event);
    }
    for (const ClickTrain& other : found) {
      std::complex<double> sum;
      for (const double time : other.times) sum += std::exp(std::complex(0.0, 2 * std::numbers::pi * beats(time)));
      std::vector<double> gaps = other.intervals();
      const bool knocks = clock->jitter > kTickWander * clock->period && !gaps.empty() &&
                          std::abs(std::log(quantile(gaps, 0.2) / clock->period + 1e-30)) < kLikePace;
      if (knocks || std::abs(sum) > kInStep * other.times.size()) std::ranges::for_each(other.events, claim);
    }
    all.clocks.push_back(*clock);
  }
  return all;
}

}  // namespace timesep
