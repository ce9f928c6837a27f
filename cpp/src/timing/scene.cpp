#include "timing/scene.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace timesep {
namespace {

double interpolate(const std::vector<double>& knots, const std::vector<double>& values, double at) {
  const auto above = static_cast<std::size_t>(std::ranges::upper_bound(knots, at) - knots.begin());
  if (above == 0) return values.front();
  if (above == knots.size()) return values.back();
  return std::lerp(values[above - 1], values[above], (at - knots[above - 1]) / (knots[above] - knots[above - 1]));
}

}  // namespace

Scene::Scene(const Parameters& parameters, double horizon)
    : parameters_(parameters),
      bursty_(std::ranges::max(parameters.clutter.bursts) > 0.0),
      bare_(!bursty_ && parameters.features.empty() && parameters.echo_jitter == 0.0),
      columns_(parameters.features.size()) {
  if (parameters.echo_jitter > 0.0) echo_finder_.emplace(parameters.echo_jitter, parameters.step, horizon, true);
}

void Scene::prepare_more(std::size_t count) {
  for (; prepared_ < count; ++prepared_) {
    const auto event = static_cast<std::int32_t>(prepared_);
    for (std::size_t f = 0; f < columns_.size(); ++f) {
      const Feature& feature = parameters_.features[f];
      double value = (events_.features[prepared_ * columns_.size() + f] - feature.origin) / feature.unit;
      value = feature.turn > 0.0 ? std::remainder(value, feature.turn) : std::clamp(value, -1e6, 1e6);
      columns_[f].values.push_back(static_cast<float>(value));
      columns_[f].rarity.push_back(
          fast_exp(-static_cast<float>(interpolate(feature.knots, feature.log_density, value))));
      columns_[f].bins.push_back(std::ranges::upper_bound(feature.edges, value) - feature.edges.begin());
    }
    if (bursty_) {
      Bursts bursts = {};
      for (std::size_t b = 0; event > 0 && b < bursts.size(); ++b) {
        const double length = std::max(Clutter::kBurstLengths[b], parameters_.step / parameters_.clutter.gap);
        const double age = (time(event) - time(event - 1)) / parameters_.clutter.gap / length;
        bursts[b] =
            (bursts_.back()[b] + static_cast<float>(1.0 / length)) * fast_exp(-static_cast<float>(std::min(age, 50.0)));
      }
      bursts_.push_back(bursts);
    }
    if (echo_finder_) echoes_.push_back(echo_finder_->find(events_.times, event));
  }
}

double Scene::doubt(std::int32_t event) const {
  return events_.log_odds.empty() ? 0.0 : std::exp(-std::clamp(events_.log_odds[event], -30.0, 30.0));
}

double Scene::clutter_rate(const Parameters& parameters, std::int32_t event) const {
  const Clutter& clutter = parameters.clutter;
  const Bursts here = bursts(event);
  double rate = clutter.rate + clutter.noise * doubt(event) +
                std::inner_product(here.begin(), here.end(), clutter.bursts.begin(), 0.0) / clutter.gap;
  for (std::size_t f = 0; f < columns_.size(); ++f) {
    const Feature& feature = parameters.features[f];
    if (feature.telling && !std::isnan(columns_[f].values[event])) rate *= feature.clutter[columns_[f].bins[event]];
  }
  return rate + echo(event).rate;
}

double Scene::clutter_total(const Clutter& clutter) const {
  if (size() == 0) return 0.0;
  return (clutter.rate + clutter.noise) * (time(size() - 1) - time(0)) +
         size() * std::reduce(clutter.bursts.begin(), clutter.bursts.end());
}

FeatureModel::FeatureModel(const Parameters& parameters, const Scene& scene) {
  for (std::size_t f = 0; f < parameters.features.size(); ++f) {
    if (parameters.features[f].telling) used_.push_back({f, LevelFilter(parameters.features[f]), &scene.column(f)});
  }
}

Events slice(const Events& events, std::size_t features, std::size_t first, std::size_t count) {
  return {events.times.subspan(first, count), events.features.subspan(first * features, count * features),
          events.log_odds.empty() ? events.log_odds : events.log_odds.subspan(first, count)};
}

}  // namespace timesep
