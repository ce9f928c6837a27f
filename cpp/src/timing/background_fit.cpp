#include "timing/background_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/statistics.hpp"
#include "timing/climb.hpp"

namespace timesep {
namespace {

// All are guesses.
constexpr double kLongestSilence = 200.0;  // In usual gaps, of which nine in ten are shorter.
constexpr double kLeastCount = 0.05;       // Events added to each term of clutter, so that none becomes impossible.
constexpr double kGainPrior = 3.0;         // Events' worth of belief that a band's gain is 1,
constexpr double kBinPrior = 10.0;         // and that clutter has the values of all events.
constexpr double kFeatureCost = 8.0;       // Nats for a feature's parameters,
constexpr double kDensityError = 0.04;     // and for each event, by which its estimated density may be off.
constexpr int kRounds = 3;

struct Replay {
  double score = 0.0;  // Nats gained over knowing nothing of the source.
  double links = 0.0;
  double outliers = 0.0;
  double gaps = 0.0;
};

Replay replay(const Feature& feature, const Scene& scene, const Scene::Column& column,
              std::span<const Decision> decisions, std::vector<FeatureState>& states) {
  const FeatureFilter filter(feature);
  Replay replay;
  for (std::int32_t event = 0; event < std::ssize(decisions); ++event) {
    const auto [previous, source, detail] = decisions[event].choice;
    if (source < 0) continue;
    FeatureState& state = states[event] = previous < 0 ? FeatureState{} : states[previous];
    const double gap = previous < 0 ? 0.0 : scene.time(event) - scene.time(previous);
    if (state.variance >= 0.0F && !std::isnan(column.values[event])) {
      const float ratio = filter.ratio(state, gap, column[event]);
      replay.score += fast_log(ratio);
      replay.outliers += filter.outliers / ratio;
      replay.links += 1.0;
      replay.gaps += gap;
    }
    filter.update(state, gap, column[event]);
  }
  return replay;
}

void maximise(Feature& feature, const Scene& scene, const Scene::Column& column, std::span<const Decision> decisions) {
  std::vector<FeatureState> states(decisions.size());
  const auto again = [&] { return replay(feature, scene, column, decisions, states); };
  Replay best = again();
  if (best.links < 5.0 || best.gaps <= 0.0) return;
  const double gap = best.gaps / best.links;
  const auto score = [&] { return again().score; };
  for (const double stride : {2.0, 1.25}) {
    climb(feature.noise, stride, feature.least_noise, std::max(3.0, feature.least_noise), best.score, score);
    climb(feature.wander, std::pow(stride, 3), 1e-6 * feature.noise * feature.noise / gap,
          std::max(1.0, feature.noise) / gap, best.score, score);
    feature.outliers = (again().outliers + 0.5) / (best.links + 1.0);
    best = again();
  }
  double known = best.links;
  for (std::size_t event = 0; event < decisions.size(); ++event) {
    if (decisions[event].choice.source != Choice::kClutter || feature.recent == 0.0) continue;
    best.score += fast_log(static_cast<float>(column.clutter(feature, event)));
    known += std::isnan(column.values[event]) ? 0.0 : 1.0;
  }
  feature.telling = best.score > kFeatureCost + kDensityError * known;
}

void maximise_rates(Clutter& clutter, const Scene& scene, const Exposure& exposure,
                    std::span<const Expectation> strays) {
  std::array<double, Exposure::kTerms> counts;
  counts.fill(kLeastCount);
  std::array<double, Clutter::kBands> in_band = {};
  double noise = kLeastCount;
  for (const auto& [event, choice, probability] : strays) {
    std::array<double, Exposure::kTerms> rates = {clutter.rate};
    for (std::size_t b = 0; b < clutter.bursts.size(); ++b) {
      rates[b + 1] = clutter.bursts[b] * scene.bursts(event)[b] / clutter.gap;
    }
    const double weak = clutter.noise * scene.inverse_odds(event);
    const double total = std::reduce(rates.begin(), rates.end(), weak);
    if (total <= 0.0) continue;
    for (std::size_t term = 0; term < rates.size(); ++term) counts[term] += probability / total * rates[term];
    noise += probability * weak / total;
    in_band[scene.band(event)] += probability;
  }
  std::array<double, Exposure::kTerms> exposed = {};
  for (std::size_t band = 0; band < Clutter::kBands; ++band) {
    for (std::size_t term = 0; term < exposed.size(); ++term) {
      exposed[term] += (scene.bursty() ? clutter.gains[band] : 1.0) * exposure.terms[band][term];
    }
  }
  clutter.rate = counts[0] / exposed[0];
  if (clutter.noise > 0.0) clutter.noise = noise / exposed[0];
  for (std::size_t b = 0; b < clutter.bursts.size(); ++b) {
    if (clutter.bursts[b] > 0.0) clutter.bursts[b] = std::min(counts[b + 1] / (exposed[b + 1] + 1.0), 10.0);
  }
  for (std::size_t band = 0; scene.bursty() && band < Clutter::kBands; ++band) {
    clutter.gains[band] = (in_band[band] + kGainPrior) / (exposure.expected(clutter, band) + kGainPrior);
  }
}

void maximise_density(Feature& feature, const Scene::Column& column, std::span<const Expectation> strays) {
  std::vector<double> stray(feature.clutter.size());
  double recent = 0.0;
  for (const auto& [event, choice, probability] : strays) {
    if (std::isnan(column.values[event])) continue;
    const double near = feature.recent * column.recent[event] / std::max(column.clutter(feature, event), 1e-30);
    recent += probability * near;
    stray[column.bins[event]] += probability * (1.0 - near);
  }
  const double others = std::reduce(stray.begin(), stray.end());
  if (feature.recent > 0.0) feature.recent = (recent + kLeastCount) / (recent + others + 1.0);
  for (std::size_t bin = 0; bin < stray.size(); ++bin) {
    const double share = feature.shares.empty() ? 1.0 / static_cast<double>(stray.size()) : feature.shares[bin];
    feature.clutter[bin] = (stray[bin] + kBinPrior) / (others * share + kBinPrior);
  }
}

}  // namespace

Exposure::Exposure(const Scene& scene, const Clutter& clutter) {
  if (scene.size() < 2) return;
  std::vector<double> gaps(scene.size());
  std::adjacent_difference(scene.times().begin(), scene.times().end(), gaps.begin());
  gaps[0] = 0.0;
  std::erase(gaps, 0.0);
  if (gaps.empty()) return;
  const double usual = quantile(gaps, 0.9);
  for (std::int32_t event = 1; event < scene.size(); ++event) {
    double gap = scene.time(event) - scene.time(event - 1);
    if (clutter.off_time > 0.0)
      gap -= clutter.off_time * std::floor((gap + clutter.on_time) / (clutter.off_time + clutter.on_time));
    gap = std::clamp(gap, 0.0, kLongestSilence * usual);
    const double dead = std::min(gap, clutter.dead_time);
    auto& band = terms[scene.band(event)];
    span += gap;
    band[0] += gap - dead;
    for (std::size_t b = 0; scene.bursty() && b < clutter.bursts.size(); ++b) {
      const double length = scene.burst_length(b);
      const double after = scene.bursts(event - 1)[b] * length + 1.0;
      const double left = after * fast_exp(-static_cast<float>(std::min(dead / (clutter.gap * length), 50.0)));
      band[b + 1] += std::max(left - scene.bursts(event)[b] * length, 0.0);
    }
  }
}

double Exposure::expected(const Clutter& clutter, std::size_t band) const {
  return std::inner_product(clutter.bursts.begin(), clutter.bursts.end(), terms[band].begin() + 1,
                            (clutter.rate + clutter.noise) * terms[band][0]);
}

double Exposure::expected(const Clutter& clutter) const {
  const bool bursty = std::ranges::max(clutter.bursts) > 0.0;
  double total = 0.0;
  for (std::size_t band = 0; band < terms.size(); ++band) {
    total += (bursty ? clutter.gains[band] : 1.0) * expected(clutter, band);
  }
  return total;
}

void maximise_clutter(Parameters& parameters, const Scene& scene, const Exposure& exposure,
                      std::span<const Expectation> expectations) {
  std::vector<Expectation> strays;
  std::ranges::copy_if(expectations, std::back_inserter(strays),
                       [](const Expectation& one) { return one.choice.source == Choice::kClutter; });
  const bool exposed = std::ranges::any_of(exposure.terms, [](const auto& band) { return band[0] > 0.0; });
  for (int round = 0; round < (scene.constant_clutter() ? 1 : kRounds); ++round) {
    if (exposed) maximise_rates(parameters.clutter, scene, exposure, strays);
    for (std::size_t f = 0; f < parameters.features.size(); ++f) {
      maximise_density(parameters.features[f], scene.column(f), strays);
    }
  }
}

void maximise_features(Parameters& parameters, const Scene& scene, std::span<const Decision> decisions) {
  for (std::size_t f = 0; f < parameters.features.size(); ++f) {
    if (parameters.features[f].outliers < 1.0) maximise(parameters.features[f], scene, scene.column(f), decisions);
  }
}

}  // namespace timesep
