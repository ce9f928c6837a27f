// Starting values for the model of `timing`, and the changes to them that a first labelling of clicks suggests.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "clicks/kernels.hpp"
#include "clicks/train.hpp"
#include "support/statistics.hpp"
#include "timesep/click_trains.hpp"

namespace timesep {
namespace {

using clicks::ClickTrain;

// Tuned on real sperm whales and simulated reefs.
constexpr double kLagTail = 0.03;       // Share of the lags at each end that do not count towards their range.
constexpr double kLeastLags = 0.2;      // Of an interval: the least spread of lags.
constexpr double kLagJitter = 1.5;      // Over the median change of lag.
constexpr double kLeastEchoes = 0.1;    // Share of the events in trains. Fewer copies are not worth another fit.
constexpr double kEchoOnset = 0.5;      // See `Echoes`.
constexpr double kReflections = 0.42;   // See `with_reflections`,
constexpr double kFarDb = 8.0;          // as for the margin by which a train is far louder.
constexpr double kSetAside = 4.0;       // See `with_more_clutter`.
constexpr double kLeastClutter = 1e-4;  // Share of all sounds. It keeps the gain finite.
constexpr int kLevelBins = 24;
constexpr std::size_t kGlideEvents = 61;  // That show how far a train's pace glides.

// Of a feature. All are guesses.
constexpr std::size_t kFewestValues = 8, kMostValues = 2048;
constexpr double kOutliers = 0.1, kRecent = 0.01;

// The density of `values` at one place, under a Gaussian kernel.
TIMESEP_INLINE float density_at(float place, std::span<const float> values, float width) {
  const float scale = -0.5F / (width * width);
  const auto near = [&](std::size_t k) { return fast_exp(scale * (values[k] - place) * (values[k] - place)); };
  return clicks::sum_of(values.size(), near) / (values.size() * width * std::sqrt(2 * std::numbers::pi_v<float>));
}

std::vector<double> counts_by_bin(const Feature& feature, std::span<const float> values) {
  std::vector<double> counts(feature.edges.size() + 1);
  for (const float value : values) ++counts[std::ranges::upper_bound(feature.edges, value) - feature.edges.begin()];
  return counts;
}

// Every `stride`th of `values` from `first` on, unless it is NaN, in the unit of `feature`.
std::vector<float> known_values(const Feature& feature, std::span<const double> values, std::size_t first,
                                std::size_t stride) {
  std::vector<float> known;
  for (std::size_t k = first; k < values.size(); k += stride) {
    if (!std::isnan(values[k])) known.push_back(std::clamp((values[k] - feature.origin) / feature.unit, -1e6, 1e6));
  }
  return known;
}

// Sets the density at the knots of `feature` to that of `values`, which ascend and are in its unit.
void fit_density(Feature& feature, std::span<const float> values) {
  std::vector<float> some;
  for (std::size_t k = 0; k < values.size(); k += 1 + values.size() / kMostValues) some.push_back(values[k]);
  feature.log_density.clear();
  for (const double knot : feature.knots) {
    feature.log_density.push_back(std::log(vectorised<density_at>(knot, std::span(some), feature.least_noise)));
  }
}

double deviation(std::span<const double> values) {
  const double mean = std::reduce(values.begin(), values.end()) / std::ssize(values);
  double squares = 0.0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / std::ssize(values));
}

void check_fit(const Parameters& parameters, const Events& events, std::span<const std::int64_t> trains) {
  check(parameters);
  check(events, parameters.features.size());
  require(trains.size() == events.times.size(), "there are ", trains.size(), " trains for ", events.times.size(),
          " events");
}

// Adds the `known` echoes, if there are any, to `origins`, and ties the echo of an echo to its click.
void trace_to_clicks(std::span<std::int64_t> origins, std::span<const std::int64_t> known) {
  for (std::int64_t event = 0; event < std::ssize(origins); ++event) {
    std::int64_t& origin = origins[event];
    if (event < std::ssize(known) && known[event] >= 0 && known[event] < event) origin = known[event];
    if (origin >= 0 && origins[origin] >= 0) origin = origins[origin];
  }
}

// The most echoes that `fewest` clicks or more have each.
int count_arrivals(std::span<const std::int64_t> origins, double fewest) {
  std::vector<int> echoes(origins.size());
  for (const std::int64_t origin : origins) {
    if (origin >= 0) ++echoes[origin];
  }
  int arrivals = 1;
  const auto further = [&](int count) { return count > arrivals; };
  while (arrivals < kMostArrivals && static_cast<double>(std::ranges::count_if(echoes, further)) >= fewest) ++arrivals;
  return arrivals;
}

// Fits the echoes of `parameters` to the events that have `origins`. Those of one of `trains` have much the same lag.
void fit_echoes(Parameters& parameters, const Events& events, std::span<const std::int64_t> trains,
                std::span<const std::int64_t> origins) {
  std::vector<std::int64_t> echoes;
  for (std::int64_t event = 0; event < std::ssize(origins); ++event) {
    if (origins[event] >= 0) echoes.push_back(event);
  }
  std::ranges::stable_sort(echoes, {}, [&](std::int64_t event) { return trains[event]; });
  const std::size_t width = parameters.features.size();
  for (std::size_t f = 0; f < width; ++f) {
    Feature& feature = parameters.features[f];
    std::vector<double> shifts;
    for (const std::int64_t echo : echoes) {
      const double shift = events.features[echo * width + f] - events.features[origins[echo] * width + f];
      if (!std::isnan(shift)) shifts.push_back(shift / feature.unit);
    }
    if (shifts.empty()) continue;
    feature.echo_noise = std::max(deviation(shifts), feature.least_noise);
    feature.echo_shift = quantile(shifts, 0.5);
  }
  std::vector<double> lags, changes;
  for (const std::int64_t echo : echoes) lags.push_back(events.times[echo] - events.times[origins[echo]]);
  for (std::size_t k = 1; k < lags.size(); ++k) {
    // The echoes that are known are in no train, and their lags are those of several.
    if (trains[echoes[k]] >= 0) changes.push_back(std::abs(lags[k] - lags[k - 1]));
  }
  const double low = quantile(lags, kLagTail), high = quantile(lags, 1 - kLagTail);
  const double spread = std::max(high / 2, kLeastLags * parameters.classes().front().period);
  parameters.echoes = {.lag = (low + high) / 2, .spread = spread, .onset = kEchoOnset};
  parameters.echo_jitter = kLagJitter * quantile(changes, 0.5) + 1e-6;
}

// For each event, how many `trains` that go on at its time are far louder.
std::vector<double> louder_trains(std::span<const double> times, std::span<const ClickTrain> trains,
                                  std::span<const double> levels) {
  std::vector<double> counts(times.size());
  for (const ClickTrain& train : trains) {
    for (std::size_t k = 1; k < train.events.size(); ++k) {
      const std::int64_t from = train.events[k - 1], to = train.events[k];
      for (std::int64_t event = from; event < to; ++event) {
        const double share = (times[event] - times[from]) / std::max(times[to] - times[from], 1e-30);
        const double above = std::lerp(levels[from], levels[to], share) - levels[event];
        counts[event] += (1 + std::tanh(2 * (above / kFarDb - 1))) / 2;
      }
    }
  }
  return counts;
}

// The mean of `counts` over the events at about this `level`.
double mean_near(double level, std::span<const double> levels, std::span<const double> counts) {
  double sum = 0.0, weights = 0.0;
  for (std::size_t event = 0; event < levels.size(); ++event) {
    const double weight = std::exp(-std::min(std::abs(levels[event] - level), 50.0));
    sum += weight * counts[event];
    weights += weight;
  }
  return sum / weights;
}

// The widest spread of log intervals within one long train.
double widest_glide(std::span<const ClickTrain> trains) {
  double widest = 0.0;
  for (const ClickTrain& train : trains) {
    if (train.events.size() < kGlideEvents) continue;
    std::vector<double> paces = train.intervals();
    for (double& pace : paces) pace = std::log(pace + 1e-9);
    widest = std::max(widest, deviation(paces));
  }
  return widest;
}

}  // namespace

Feature followed_feature(std::span<const double> values, const UsualChange& change, double period) {
  require(period > 0 && std::ranges::none_of(values, [](double value) { return std::isinf(value); }),
          "give a positive period, and values that are finite or NaN");
  std::vector<double> known;
  std::ranges::copy_if(values, std::back_inserter(known), [](double value) { return !std::isnan(value); });
  std::ranges::sort(known);
  if (known.size() < kFewestValues || known.front() == known.back()) return {.outliers = 1.0, .telling = false};

  const double origin = known[known.size() / 2];
  for (double& value : known) value -= origin;
  Feature feature = scaled_feature(known);
  const std::vector<float> ordered = known_values(feature, known, 0, 1);
  const double usual = (change.fixed + change.of_value * origin) / feature.unit + change.of_spread;
  const double noise = std::clamp(usual, 1e-4, 1e3);
  feature.origin = origin;
  feature.noise = feature.least_noise = noise;
  feature.wander = noise * noise / period;
  feature.outliers = kOutliers;
  feature.recent = kRecent;
  feature.bandwidth = 1.5 * noise;
  feature.echo_noise = 2 * noise;
  fit_density(feature, ordered);
  return feature;
}

Parameters with_more_clutter(Parameters parameters, const Events& events, const Events& more) {
  const std::size_t width = parameters.features.size();
  check(parameters);
  check(events, width);
  check(more, width);
  if (more.times.empty() || events.times.empty() || events.times.front() == events.times.back()) return parameters;
  const double span = events.times.back() - events.times.front();
  const double strays = parameters.clutter.rate * span, added = std::ssize(more.times);
  parameters.clutter.rate += kSetAside * added / span;
  for (std::size_t f = 0; f < width; ++f) {
    Feature& feature = parameters.features[f];
    std::vector<float> all = known_values(feature, events.features, f, width);
    if (feature.outliers == 1.0 || all.empty()) continue;
    const std::vector<float> others = known_values(feature, more.features, f, width);
    const std::vector<double> before = counts_by_bin(feature, all), further = counts_by_bin(feature, others);
    const double known = std::ssize(all), clutter = strays + std::ssize(others);
    all.insert(all.end(), others.begin(), others.end());
    std::ranges::sort(all);
    const Feature scaled = scaled_feature(std::vector<double>(all.begin(), all.end()));
    feature.knots = scaled.knots;
    for (double& knot : feature.knots) knot *= scaled.unit;
    fit_density(feature, all);
    feature.shares.resize(before.size());
    for (std::size_t bin = 0; bin < before.size(); ++bin) {
      const double share = feature.shares[bin] = (before[bin] + further[bin]) / std::ssize(all);
      const double count = strays * feature.clutter[bin] * before[bin] / known + further[bin];
      if (share > 0 && clutter > 0) feature.clutter[bin] = count / clutter / share;
    }
  }
  return parameters;
}

std::optional<Parameters> with_echoes(Parameters parameters, const Events& events, const Labelling& labelling) {
  const std::span trains(labelling.trains);
  check_fit(parameters, events, trains);
  if (parameters.classes().empty()) return std::nullopt;
  const auto claimed = static_cast<double>(std::ranges::count_if(trains, [](auto train) { return train >= 0; }));
  const double fewest = std::max(2.0, kLeastEchoes * claimed);
  // Clicks and echoes half way between them pass for one train, in which they take turns.
  for (const std::int64_t turns : {1, 2}) {
    std::vector<std::int64_t> parts(trains.size());
    for (std::int64_t event = 0; event < std::ssize(trains); ++event) {
      parts[event] = std::clamp<std::int64_t>(trains[event], -1, std::ssize(trains)) * turns + event % turns;
    }
    std::vector<std::int64_t> origins = copied_events(events.times, parts);
    if (static_cast<double>(std::ssize(origins) - std::ranges::count(origins, -1)) < fewest) continue;
    trace_to_clicks(origins, labelling.echo_of);
    fit_echoes(parameters, events, trains, origins);
    parameters.echoes.arrivals = count_arrivals(origins, fewest);
    // In a very even train, every other click copies the one before. But echoes are steadily fainter.
    const auto tells = [](const Feature& one) { return one.kind == Kind::kLevel && one.echo_shift < -one.echo_noise; };
    if (turns == 2 && std::ranges::none_of(parameters.features, tells)) continue;
    for (Drifting& drifting : parameters.classes()) drifting.period *= static_cast<double>(turns);
    return parameters;
  }
  return std::nullopt;
}

Parameters with_reflections(Parameters parameters, const Events& events, std::span<const std::int64_t> trains,
                            std::size_t level, double least_spread) {
  check_fit(parameters, events, trains);
  const std::size_t width = parameters.features.size();
  require(level < width, "level is ", level, "; give the place of one of the ", width, " features");
  Feature& feature = parameters.features[level];
  const std::vector<ClickTrain> found = clicks::click_trains(events.times, trains, 2);
  if (parameters.classes().empty() || found.empty() || feature.outliers == 1.0) return parameters;

  std::vector<double> levels;
  for (std::size_t event = 0; event < events.times.size(); ++event) {
    const double value = events.features[event * width + level];
    levels.push_back(std::isnan(value) ? 0.0 : value);
  }
  const std::vector<double> louder = louder_trains(events.times, found, levels);
  const double gap = (events.times.back() - events.times.front()) / static_cast<double>(events.times.size() - 1);
  const double clutter_share = std::max(parameters.clutter.rate * gap, kLeastClutter);
  const double low = feature.knots.front(), step = (feature.knots.back() - low) / kLevelBins;
  std::vector<double> edges, densities;
  double most_gain = 0.0;
  for (int bin = 0; bin < kLevelBins; ++bin) {
    const double middle = low + (bin + 0.5) * step;
    const double above = mean_near(feature.origin + feature.unit * middle, levels, louder);
    const double gain = kReflections * above * above / clutter_share;
    most_gain = std::max(most_gain, gain);
    densities.push_back(gain +
                        feature.clutter[std::ranges::lower_bound(feature.edges, middle) - feature.edges.begin()]);
    if (bin > 0) edges.push_back(low + bin * step);
  }
  feature.telling = feature.telling || most_gain > 1;
  feature.edges = std::move(edges);
  feature.clutter = std::move(densities);
  feature.shares.clear();
  const double spread = std::max(widest_glide(found), least_spread);
  for (Drifting& drifting : parameters.classes()) drifting.spread = std::max(drifting.spread, spread);
  return parameters;
}

}  // namespace timesep
