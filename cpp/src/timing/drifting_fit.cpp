// Starting values and the M-step of the drifting model.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "timing/checks.hpp"
#include "timing/drifting.hpp"

namespace timesep {
namespace {

constexpr int kTerms = 3;  // Gain, momentum and jump.
using Vector = std::array<double, kTerms>;

// What one replay of the trains shows.
struct Tally {
  std::array<std::array<double, 4>, 3> outcomes = {};  // By mood: regular, skip, pause, end.
  double skipped = 0.0;
  double links = 0.0;
  double score = 0.0;
  double births = 0.0;
  double weight = 0.0;
  double log_variance = 0.0;
  std::array<Vector, kTerms> normal = {};  // Weighted least squares for the prediction.
  Vector moment = {};
  std::array<double, 3> periods = {};  // Weight, sum and sum of squares of the trains' log intervals.

  void add_beat(const Pulse& pulse, const PulseFilter::Reading& reading) {
    const double surprise = reading.error * reading.error / pulse.variance;
    const double trust = 5.0 / (4.0 + surprise);
    const Vector terms = {pulse.latest - pulse.mean, pulse.change, pulse.excess};
    for (int a = 0; a < kTerms; ++a) {
      moment[a] += trust / pulse.variance * terms[a] * (pulse.next + reading.error - pulse.mean);
      for (int b = 0; b < kTerms; ++b) normal[a][b] += trust / pulse.variance * terms[a] * terms[b];
    }
    // Young tracks keep much of the starting scale, so their errors count beside their state.
    log_variance += std::log(pulse.variance) + 1.75 * (trust * surprise - 1.0);
    weight += 1.0;
  }
};

Tally replay(const Drifting& drifting, const Parameters& parameters, const Scene& scene,
             std::span<const Decision> decisions) {
  const PulseFilter filter(drifting, parameters.step);
  const FeatureModel features(parameters, scene);
  Tally tally;
  std::vector<Pulse> pulses(decisions.size());
  std::vector<Levels> levels(features.empty() ? 0 : decisions.size());
  std::vector<bool> open(decisions.size());
  for (std::int32_t event = 0; event < std::ssize(decisions); ++event) {
    const Choice& choice = decisions[event].choice;
    if (choice.source < 0) continue;
    open[event] = true;
    if (choice.previous < 0) {
      tally.births += 1.0;
      if (!features.empty()) features.update(levels[event], 0.0, event);
      continue;
    }
    open[choice.previous] = false;
    const double elapsed = scene.time(event) - scene.time(choice.previous);
    const auto gap = static_cast<float>(elapsed / drifting.period);
    Pulse& pulse = pulses[event] = pulses[choice.previous];
    tally.links += 1.0;
    if (!features.empty()) {
      tally.score += features.score(levels[choice.previous], elapsed, event);
      features.update(levels[event] = levels[choice.previous], elapsed, event);
    }
    if (!drifting.rhythmic) {
      tally.score += std::log(PulseFilter::loose_density(std::exp(-pulse.next), gap));
      tally.outcomes[2][0] += 1.0;
    } else if (pulse.intervals > 0) {
      const auto reading = filter.read(filter.forecast(pulse), gap);
      const double density = reading.density() + 1e-30;
      const double on_beat = reading.beat / density;
      tally.score += std::log(density);
      tally.outcomes[pulse.mood()][reading.beats > 1.0F ? 1 : 0] += on_beat;
      tally.outcomes[pulse.mood()][2] += 1.0 - on_beat;
      tally.skipped += on_beat * (reading.beats - 1.0F);
      if (reading.beats == 1.0F && on_beat > 0.5) tally.add_beat(pulse, reading);
    }
    filter.update(pulse, gap);
  }
  for (std::size_t event = 0; event < decisions.size(); ++event) {
    if (!open[event]) continue;
    const Pulse& pulse = pulses[event];
    tally.outcomes[drifting.rhythmic ? pulse.mood() : 2][3] += 1.0;
    // Each train is one draw from the spread of periods, however long it is, but a brief one may be chance.
    const double weight = std::pow(std::min(pulse.intervals, 15), 2);
    for (int power = 0; power < 3; ++power) tally.periods[power] += weight * std::pow(pulse.mean, power);
  }
  return tally;
}

// Ridge regression towards the default weights, by Gauss-Seidel, which keeps each within its bounds.
void fit_prediction(Drifting& drifting, const Tally& tally) {
  constexpr double kRidge = 10.0;
  constexpr Vector kLeast = {-0.5, -0.5, -0.5};
  constexpr Vector kMost = {1.1, 0.6, 1.0};
  const Drifting usual;
  const Vector prior = {usual.gain, usual.momentum, usual.jump};
  Vector weights = {drifting.gain, drifting.momentum, drifting.jump};
  for (int sweep = 0; sweep < 20; ++sweep) {
    for (int a = 0; a < kTerms; ++a) {
      const double explained = std::inner_product(weights.begin(), weights.end(), tally.normal[a].begin(), 0.0);
      const double slope = tally.moment[a] - explained + kRidge * (prior[a] - weights[a]);
      weights[a] = std::clamp(weights[a] + slope / (tally.normal[a][a] + kRidge), kLeast[a], kMost[a]);
    }
  }
  drifting.gain = weights[0];
  drifting.momentum = weights[1];
  drifting.jump = weights[2];
  if (tally.weight >= 3.0) drifting.scale = std::clamp(std::exp(0.5 * tally.log_variance / tally.weight), 1e-4, 0.15);
}

void fit_habits(Drifting& drifting, const Tally& tally) {
  const double kPriorLinks = 100.0;
  const Drifting usual;
  double skips = 0.0;
  for (std::size_t mood = 0; mood < drifting.habits.size(); ++mood) {
    const auto [regular, skip, pause, end] = tally.outcomes[mood];
    const double total = regular + skip + pause + end + kPriorLinks;
    const Habits& prior = usual.habits[mood];
    drifting.habits[mood] = {(skip + kPriorLinks * prior.skip) / total, (pause + kPriorLinks * prior.pause) / total,
                             (end + kPriorLinks * prior.end) / total};
    skips += skip;
  }
  drifting.again = std::min((tally.skipped - skips + 5.0 * usual.again) / (tally.skipped + 5.0), 0.7);
}

}  // namespace

void maximise(Drifting& drifting, const Parameters& parameters, const Scene& scene,
              std::span<const Decision> decisions) {
  if (drifting.birth == 0.0) return;
  Tally tally;
  for (int round = 0; round < 3; ++round) {
    tally = replay(drifting, parameters, scene, decisions);
    fit_prediction(drifting, tally);
    fit_habits(drifting, tally);
  }
  const double span = std::max(scene.time(scene.size() - 1) - scene.time(0), drifting.period);
  drifting.birth = 1.0F * (tally.births + 0.1) / span;
  if (tally.links < 3.0) return;
  const auto [weight, sum, squares] = tally.periods;
  const double centre = sum / weight;
  drifting.spread = std::clamp(std::sqrt(std::max(squares / weight - centre * centre, 0.0)), 0.2, 1.5);
  drifting.period *= std::exp(centre);
  drifting.price = tally.score / tally.links + centre;
}

// The period is where three evenly spaced events are most in excess of three whose spacing is a little off.
Parameters guess_drifting(std::span<const double> times, double step) {
  constexpr int kBins = 96;
  constexpr double kBinWidth = 0.25;
  constexpr std::size_t kLags = 24;
  constexpr std::size_t kCrowd = 16;
  check(Events{times}, 0);
  const auto sample = times.first(std::min<std::size_t>(times.size(), 4096));
  std::vector<double> gaps;
  for (std::size_t k = 1; k < sample.size(); ++k) {
    if (sample[k] > sample[k - 1]) gaps.push_back(sample[k] - sample[k - 1]);
  }
  std::ranges::sort(gaps);
  const double gap = gaps.empty() ? 1.0 : gaps[gaps.size() * 2 / 3];

  std::array<double, kBins> even = {};
  std::array<double, kBins> uneven = {};
  for (std::size_t lag = 1; lag <= kLags; ++lag) {
    std::size_t third = 0;
    for (std::size_t second = lag; second + 1 < sample.size(); ++second) {
      const double interval = sample[second] - sample[second - lag];
      if (interval <= 10.0 * step || interval > 60.0 * gap) continue;
      const double expected = sample[second] + interval;
      while (third > 0 && sample[third - 1] > expected - 0.15 * interval) --third;
      while (third < sample.size() && sample[third] <= expected - 0.15 * interval) ++third;
      if (third + kCrowd < sample.size() && sample[third + kCrowd] < expected + 0.15 * interval) continue;
      const double place = fast_log(static_cast<float>(interval / gap)) / kBinWidth + kBins / 2.0;
      const int bin = std::clamp(static_cast<int>(place), 0, kBins - 1);
      for (std::size_t k = third; k < sample.size() && sample[k] < expected + 0.15 * interval; ++k) {
        (std::abs(sample[k] - expected) < 0.05 * interval ? even : uneven)[bin] += 1.0;
      }
    }
  }
  double period = gap;
  double best = 2.5;
  for (int bin = 1; bin + 1 < kBins; ++bin) {
    const double hits = even[bin] + 0.5 * (even[bin - 1] + even[bin + 1]);
    const double misses = uneven[bin] + 0.5 * (uneven[bin - 1] + uneven[bin + 1]);
    const double excess = (hits - 0.5 * misses) / std::sqrt(0.5 * (hits + misses) + 4.0);
    if (excess <= best) continue;
    best = excess;
    period = gap * std::exp((bin + 0.5 - kBins / 2.0) * kBinWidth);
  }
  if (best == 2.5) period = 2.5 * gap;
  // EM sheds clutter far more readily than trains that it has made of clutter, so it starts with plenty.
  Parameters guess{.model = Drifting{.period = period, .birth = 0.02 / gap, .storms = false},
                   .clutter = {.rate = 0.15 / gap, .bursts = {0.04, 0.04, 0.04, 0.04}, .gap = gap},
                   .step = step};
  check(guess);
  return guess;
}

}  // namespace timesep
