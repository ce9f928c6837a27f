// timesep from C++, with no Python. Each step makes its own input, and checks its result against the truth.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <stdexcept>
#include <timesep/clicks.hpp>
#include <timesep/rhythm.hpp>
#include <timesep/stream.hpp>
#include <timesep/trains.hpp>

namespace {

struct Scene {
  std::vector<double> times;
  std::vector<int> truth;
};

// Two sources near 0.7 s and 1.1 s. At each event, the log interval takes a random step of size `drift`.
Scene two_sources(double drift) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  std::vector<std::pair<double, int>> events;
  for (const int source : {0, 1}) {
    double wander = 0.0;
    for (double time = 0.3 * source; time < 300.0; time += (0.7 + 0.4 * source) * std::exp(wander)) {
      events.emplace_back(time += 0.005 * normal(random), source);
      wander = 0.98 * wander + drift * normal(random);
    }
  }
  std::ranges::sort(events);
  Scene scene;
  for (const auto& [time, source] : events) {
    scene.times.push_back(time);
    scene.truth.push_back(source);
  }
  return scene;
}

timesep::Parameters known_sources() {
  return {.model = timesep::Steady{{{.mean = 0.7, .std = 0.005}, {.mean = 1.1, .std = 0.005}}},
          .clutter = {.rate = 0.01}};
}

bool separate_known() {
  const Scene scene = two_sources(0.0);
  const timesep::Labelling labelling = timesep::separate({scene.times}, known_sources());
  std::size_t wrong = 0;
  for (std::size_t event = 0; event < scene.times.size(); ++event)
    wrong += labelling.sources[event] != scene.truth[event];
  std::cout << "known: " << wrong << " of " << scene.times.size() << " events wrong\n";
  return wrong < scene.times.size() / 25;
}

bool separate_drifting() {
  const Scene scene = two_sources(0.02);
  const timesep::Events events{scene.times};
  const std::vector starts{timesep::guess_drifting(events.times)};
  const timesep::Parameters fitted = timesep::fit(events, starts).front().parameters;
  const timesep::Labelling labelling = timesep::separate(events, fitted);
  const std::vector<timesep::Train> trains = timesep::find_sources(events, fitted, labelling);
  int sources = 0;
  for (const timesep::Train& train : trains) sources = std::max(sources, train.source + 1);
  std::cout << "drifting: " << sources << " sources in " << trains.size() << " trains\n";
  return sources == 2;
}

bool stream() {
  const Scene scene = two_sources(0.0);
  timesep::Stream stream(known_sources());
  std::vector<std::int32_t> sources;
  const auto keep = [&](const timesep::Labelling& final) {
    sources.insert(sources.end(), final.sources.begin(), final.sources.end());
  };
  for (const double& time : scene.times) keep(stream.push({std::span(&time, 1)}));
  std::cout << "stream: " << sources.size() << " of " << scene.times.size() << " events were final before the end\n";
  keep(stream.close());
  return sources == timesep::separate({scene.times}, known_sources()).sources;
}

bool map() {
  std::vector<timesep::MapRow> rows;
  for (int row = 0; row < 200; ++row) rows.push_back({.interval = 0.3 + 0.01 * row, .width = 0.04});
  const timesep::MapOptions options{.start = 0.0, .step = 30.0, .columns = 10};
  const timesep::PairSums cells = timesep::sum_pairs(two_sources(0.0).times, rows, options);
  const auto best = std::ranges::max_element(cells.values, {}, [](std::complex<float> cell) { return cell.real(); });
  const double interval = rows[(best - cells.values.begin()) / options.columns].interval;
  std::cout << "map: the strongest interval is " << interval << " s\n";
  return std::abs(interval - 0.7) < 0.03;
}

bool detect() {
  constexpr int kRate = 48000;
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0.0F, 0.01F);
  std::vector<float> samples(5 * kRate);
  std::ranges::generate(samples, [&] { return noise(random); });
  for (int click = 0; click < 5; ++click) samples[click * kRate + kRate / 2] = 0.5F;
  const timesep::Clicks found = timesep::detect_clicks(timesep::sound_of(samples, kRate));
  std::cout << "detect: clicks at";
  for (const timesep::Click& click : found.clicks) std::cout << ' ' << click.time;
  std::cout << " s\n";
  return found.clicks.size() == 5;
}

bool refuse() {
  try {
    const std::vector unsorted{2.0, 1.0};
    (void)timesep::separate({unsorted}, known_sources());
  } catch (const std::invalid_argument& mistake) {
    std::cout << "a mistake: " << mistake.what() << '\n';
    return true;
  }
  return false;
}

}  // namespace

int main() { return separate_known() && separate_drifting() && stream() && map() && detect() && refuse() ? 0 : 1; }
