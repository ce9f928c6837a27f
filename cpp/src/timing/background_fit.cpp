#include "timing/background_fit.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace timesep {
namespace {

struct Replay {
  double score = 0.0;  // Nats gained over knowing nothing of the source.
  double links = 0.0;
  double outliers = 0.0;
  double gaps = 0.0;
};

Replay replay(const Feature& feature, const Scene& scene, const Scene::Column& column,
              std::span<const Decision> decisions, std::vector<Level>& levels) {
  const LevelFilter filter(feature);
  Replay replay;
  for (std::int32_t event = 0; event < std::ssize(decisions); ++event) {
    const auto [previous, source, detail] = decisions[event].choice;
    if (source < 0) continue;
    Level& level = levels[event] = previous < 0 ? Level{} : levels[previous];
    const double gap = previous < 0 ? 0.0 : scene.time(event) - scene.time(previous);
    if (level.variance >= 0.0F && !std::isnan(column.values[event])) {
      const float ratio = filter.ratio(level, gap, column.values[event], column.rarity[event]);
      replay.score += fast_log(ratio);
      replay.outliers += filter.outliers / ratio;
      replay.links += 1.0;
      replay.gaps += gap;
    }
    filter.update(level, gap, column.values[event], column.rarity[event]);
  }
  return replay;
}

// A pattern search on the logs of noise and wander, with an EM step for the outliers after each round.
void maximise(Feature& feature, const Scene& scene, const Scene::Column& column, std::span<const Decision> decisions) {
  constexpr double kLeastGain = 8.0;  // Nats: the cost of three parameters.
  constexpr double kBlur = 0.04;      // Nats a link that the estimated density of all values may be off by.
  std::vector<Level> levels(decisions.size());
  Replay best = replay(feature, scene, column, decisions, levels);
  if (best.links < 5.0 || best.gaps <= 0.0) return;
  const double gap = best.gaps / best.links;
  const auto attempt = [&](double noise, double wander) {
    const std::pair before(feature.noise, feature.wander);
    feature.noise = std::clamp(noise, feature.least_noise, std::max(3.0, feature.least_noise));
    feature.wander = std::clamp(wander, 1e-6 * feature.noise * feature.noise / gap, std::max(1.0, feature.noise) / gap);
    const Replay trial = replay(feature, scene, column, decisions, levels);
    const bool better = trial.score > best.score + 0.01;
    if (better) {
      best = trial;
    } else {
      std::tie(feature.noise, feature.wander) = before;
    }
    return better;
  };
  for (const double stride : {2.0, 1.25}) {
    for (const double factor : {stride, 1.0 / stride}) {
      while (attempt(feature.noise * factor, feature.wander)) {
      }
      while (attempt(feature.noise, feature.wander * std::pow(factor, 3))) {
      }
    }
    feature.outliers = (best.outliers + 0.5) / (best.links + 1.0);
    best = replay(feature, scene, column, decisions, levels);
  }
  feature.telling = best.score > kLeastGain + kBlur * best.links;
}

}  // namespace

void maximise_clutter(Parameters& parameters, const Scene& scene, std::span<const Expectation> expectations) {
  constexpr double kLeastCount = 0.05;  // Clutter never becomes impossible.
  Clutter& clutter = parameters.clutter;
  const double span = scene.time(scene.size() - 1) - scene.time(0);
  std::vector<Expectation> strays;
  std::ranges::copy_if(expectations, std::back_inserter(strays),
                       [](const auto& e) { return e.choice.source < 0 && e.choice.detail == 0; });
  for (int round = 0; span > 0.0 && round < (scene.bare() ? 1 : 4); ++round) {
    double plain = kLeastCount;
    double noise = kLeastCount;
    std::array<double, 4> bursts = {};
    for (const auto& [event, choice, probability] : strays) {
      const Scene::Bursts here = scene.bursts(event);
      double total = clutter.rate + clutter.noise * scene.doubt(event) + scene.echo(event).rate;
      for (std::size_t b = 0; b < bursts.size(); ++b) total += clutter.bursts[b] * here[b] / clutter.gap;
      if (total <= 0.0) continue;
      plain += probability * clutter.rate / total;
      noise += probability * clutter.noise * scene.doubt(event) / total;
      for (std::size_t b = 0; b < bursts.size(); ++b)
        bursts[b] += probability * clutter.bursts[b] * here[b] / clutter.gap / total;
    }
    clutter.rate = plain / span;
    if (clutter.noise > 0.0) clutter.noise = noise / span;
    for (std::size_t b = 0; b < bursts.size(); ++b) {
      if (clutter.bursts[b] > 0.0) clutter.bursts[b] = (bursts[b] + kLeastCount) / scene.size();
    }
  }

  for (std::size_t f = 0; f < parameters.features.size(); ++f) {
    constexpr double kPriorCount = 10.0;
    const Scene::Column& column = scene.column(f);
    std::vector<double>& ratios = parameters.features[f].clutter;
    std::vector<double> all(ratios.size());
    std::vector<double> stray(ratios.size());
    double all_count = 1e-9;
    double stray_count = 0.0;
    for (std::int32_t event = 0; event < scene.size(); ++event) {
      if (std::isnan(column.values[event])) continue;
      all[column.bins[event]] += 1.0;
      all_count += 1.0;
    }
    for (const auto& [event, choice, probability] : strays) {
      if (std::isnan(column.values[event])) continue;
      stray[column.bins[event]] += probability;
      stray_count += probability;
    }
    for (std::size_t bin = 0; bin < ratios.size(); ++bin) {
      ratios[bin] = (stray[bin] + kPriorCount) / (stray_count * all[bin] / all_count + kPriorCount);
    }
  }
}

void maximise_features(Parameters& parameters, const Scene& scene, std::span<const Decision> decisions) {
  for (std::size_t f = 0; f < parameters.features.size(); ++f) {
    if (parameters.features[f].outliers < 1.0) maximise(parameters.features[f], scene, scene.column(f), decisions);
  }
}

}  // namespace timesep
