#pragma once
// The core's arguments, drawn at random.
#include <optional>
#include <timesep/fitted.hpp>

#include "draw.hpp"

namespace fuzzing {

using namespace timesep;
using Size = std::size_t;

struct Scene {
  std::vector<double> times, features, log_odds;
  std::vector<std::int32_t> fixed = {};
  [[nodiscard]] Events events() const { return {times, features, log_odds, fixed}; }
  /// `count` of them, without whatever is too short.
  [[nodiscard]] Events events(Size first, Size count, Size width) const {
    const auto part = [&](std::span<const double> all, Size each) {
      return all.size() < (first + count) * each ? all.first(0) : all.subspan(first * each, count * each);
    };
    return {part(times, 1), part(features, width), part(log_odds, 1)};
  }
};

inline std::vector<double> draw_times(Draw& draw) {
  auto times = draw.trains(draw.one_of({0, 1, 2, 3, 10, 40, 40, 150, 150, 600}), draw.one_of({1, 2, 3, 3, 8, 150}));
  const double tick = draw.one_of({1e-9, 1e-9, 1e-9, 0.01, 1.0, 1e9}), unit = draw.number(1, 1);
  const double origin = draw.number(0, 1), silence = draw.chance(0.2) ? draw.number(0, 1e4) : 0.0;
  for (Size event = 0; event < times.size(); ++event) {
    times[event] = origin + unit * tick * std::round(times[event] / tick) + (2 * event > times.size() ? silence : 0.0);
  }
  return draw.chance(0.3) ? draw.spoilt(times) : times;
}

inline Scene draw_scene(Draw& draw, Size features) {
  Scene scene{draw_times(draw), {}, {}};
  scene.features = draw.numbers<double>(scene.times.size() * features, -1, draw.one_of({-1.0, 1.0, 400.0}));
  if (draw.chance(0.3)) scene.log_odds = draw.numbers<double>(scene.times.size(), -30, 30);
  return scene;
}

inline std::vector<std::int32_t> draw_pins(Draw& draw, Size count) {
  std::vector<std::int32_t> pins(draw.chance(0.3) ? count : 0, kFree);
  const double share = draw.one_of({0.02, 0.3, 1.0});
  for (std::int32_t& pin : pins) pin = draw.chance(share) ? static_cast<std::int32_t>(draw.below(4)) - 1 : pin;
  return draw.spoilt(pins);
}

inline std::vector<Source> draw_sources(Draw& draw) {
  std::vector<Source> sources(draw.one_of({0, 1, 1, 2, 2, 3, 3, 5, 9}));
  for (Source& source : sources) {
    source = {draw.number(0.3, 2), draw.number(0, 0.2), draw.number(0, 0.99), {}, draw.chance(), draw.chance()};
    if (draw.chance(0.1)) source.echo_of = draw.whole<int>(0, sources.size() - 1);
    if (draw.chance(0.15)) source.stagger = draw.numbers<double>(draw.one_of({1, 2, 3, 32}), 0.3, 2);
    if (draw.chance()) source.jitters = draw.numbers<double>(source.stagger.size(), 1e-6, 30);
  }
  if (!sources.empty() && draw.chance(0.05)) sources.resize(draw.one_of({17, 65, 128, 129}), sources.back());
  return sources;
}

inline Drifting draw_drifting(Draw& draw) {
  Drifting model{draw.number(0.1, 5), draw.number(0.01, 3), draw.number(1e-4, 0.3), draw.number(-0.5, 1.5),
                 draw.number(-1, 1),  draw.number(-1, 1.5), draw.number(0, 2),      draw.number(1e-6, 0.99)};
  for (Habits& habits : model.habits) {
    if (draw.chance()) habits = {draw.number(0, 0.5), draw.number(0, 0.25), draw.number(1e-12, 0.25)};
  }
  model.price = draw.number(-5, 5);
  model.rhythmic = draw.chance(0.8);
  return model;
}

inline Feature draw_feature(Draw& draw, Size earlier) {
  Feature feature{draw.number(0, 1),    draw.number(0.1, 2),  draw.chance() ? 0.0 : draw.number(1, 360),
                  draw.number(1e-6, 1), draw.number(1e-6, 1), draw.number(0, 1),
                  draw.number(1e-6, 1), draw.chance(0.8)};
  if (draw.chance()) {
    feature.knots = draw.spoilt<double>({-1, 0, 0, 2});
    feature.log_density = draw.numbers<double>(4, -5, 1);
    feature.edges = draw.spoilt<double>({0, 1});
    feature.clutter = draw.numbers<double>(3, 0, 2);
  }
  feature.kind = draw.one_of({Kind::kOther, Kind::kLevel, Kind::kPosition, Kind::kPosition, Kind::kSignature});
  if (draw.chance(0.3)) feature.cells = draw.numbers<double>(feature.knots.size(), 0, 2);
  if (draw.chance(0.3)) feature.regression = draw.numbers<double>(draw.below(earlier + 1), -2, 2);
  if (draw.chance(0.3)) feature.recent = draw.number(0, 1), feature.bandwidth = draw.number(1e-6, 2);
  if (draw.chance(0.3)) feature.echo_shift = draw.number(-2, 2), feature.echo_noise = draw.number(1e-6, 2);
  if (draw.chance(0.3)) feature.relative_noise = draw.number(0, 0.1);
  if (draw.chance(0.2)) feature.placeholders = draw.spoilt<double>({0, -1});
  if (draw.chance(0.3)) feature.elevation = draw.whole<int>(0, earlier);
  return feature;
}

inline Clutter draw_clutter(Draw& draw) {
  Clutter clutter{draw.number(0, 1), draw.number(0, 1), {}, draw.number(0.1, 1)};
  for (double& burst : clutter.bursts) burst = draw.chance(0.2) ? draw.number(0, 10) : 0.0;
  for (double& gain : clutter.gains) gain = draw.chance(0.1) ? draw.number(1e-3, 100) : 1.0;
  if (draw.chance(0.2)) clutter.dead_time = draw.number(0, 0.5);
  if (draw.chance(0.2)) clutter.off_time = draw.number(0, 20), clutter.on_time = draw.number(0, 20);
  return clutter;
}

inline Size draw_width(Draw& draw) { return draw.one_of({0, 0, 0, 0, 1, 1, 2, 3, 16}); }

inline Parameters draw_parameters(Draw& draw, Size features) {
  Parameters parameters{.model = Steady{}};
  if (draw.chance(0.35)) {
    parameters.model = Steady{draw_sources(draw), draw.chance(0.2)};
  } else if (draw.chance()) {
    parameters.model = draw_drifting(draw);
    parameters.gated = draw.chance(0.4);
  } else {
    Mixed mixed{draw_sources(draw), std::vector<Drifting>(draw.one_of<Size>({0, 1, 1, 2, 2, 3, kMostClasses}))};
    for (Drifting& drifting : mixed.classes) drifting = draw_drifting(draw);
    parameters.model = mixed;
  }
  parameters.screened = draw.chance(0.2);
  parameters.clutter = draw_clutter(draw);
  for (Size f = 0; f < features; ++f) parameters.features.push_back(draw_feature(draw, f));
  parameters.step = draw.chance() ? 0.0 : draw.number(0, 0.1);
  parameters.echo_jitter = draw.chance(0.7) ? 0.0 : draw.number(0, 0.01);
  if (draw.chance()) {
    parameters.echoes = {draw.number(0, 3), draw.number(0, 1), draw.number(1e-6, 0.999), draw.number(1e-6, 0.999)};
    parameters.echoes.arrivals = draw.whole<int>(1, kMostArrivals);
  }
  return parameters;
}

inline std::optional<Pruning> draw_pruning(Draw& draw) {
  if (draw.chance()) return {};
  return Pruning{draw.chance(0.3) ? Pruning::kNoMargin : draw.number(0.1, 20),
                 draw.chance(0.02) ? Pruning::kNoCap : draw.whole<Size>(1, 50),
                 draw.chance(0.7),
                 draw.chance(),
                 draw.chance(),
                 draw.one_of({Timeout::kIgnore, Timeout::kDrop, Timeout::kRestart}),
                 draw.chance(0.3)};
}

inline std::vector<float> draw_samples(Draw& draw, Size count) {
  auto samples = draw.sound(count);
  const auto gain = static_cast<float>(draw.chance(0.1) ? draw.one_of({0.0, 1e-30, 1e-10, 1e10, 1e30}) : 1.0);
  for (float& sample : samples) sample *= gain;
  if (draw.chance(0.2)) std::fill_n(samples.begin(), draw.below(count + 1), draw.one_of({0.0F, 1.0F}));
  return draw.spoilt(std::move(samples));
}

inline Fitted draw_fitted(Draw& draw, const Scene& scene, Size width) {
  Fitted fitted;
  for (Size f = 0; f < width; ++f) {
    fitted.names.push_back(draw.one_of<std::string>({"", "a ] b", "\"\\\n"}) + std::to_string(draw.whole(f, f)));
    fitted.features.push_back(draw_feature(draw, f));
  }
  for (int left = draw.one_of({1, 1, 2, 3}); left > 0; --left) {
    fitted.segments.push_back({draw.whole(fitted.n_events, fitted.n_events), draw_parameters(draw, width)});
    fitted.n_events += draw.below(scene.times.size() + 1);
  }
  const std::vector<double> times = draw.chance() ? scene.times : draw_times(draw);
  for (Size k = 0; k < std::min<Size>(8, times.size()); ++k) fitted.opening.push_back(times[k] - times[0]);
  return fitted;
}

/// `text`, with a stretch lost, repeated or replaced by a word that a fit might hold.
inline std::string draw_damage(Draw& draw, std::string text) {
  const Size at = draw.below(text.size() + 1), length = draw.one_of<Size>({0, 1, 1, 5, 40, 1000, text.size()});
  const auto word = draw.one_of<std::string>({"",
                                              "",
                                              "0",
                                              "-",
                                              "e308",
                                              "e-320",
                                              " nan ",
                                              " inf ",
                                              " [ ",
                                              " ] ",
                                              " { ",
                                              " } ",
                                              "\"",
                                              "99999999999999999999",
                                              {'\0', '\xff'},
                                              " end ",
                                              " Mixed "});
  return draw.chance(0.2) ? text.insert(at, text.substr(at, length)) : text.replace(at, length, word);
}

}  // namespace fuzzing
