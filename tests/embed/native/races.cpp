// Runs each threaded call of the core on inputs that it splits, from two callers at once, and stops it midway.
#include <functional>
#include <future>
#include <iostream>
#include <timesep/clicks.hpp>
#include <timesep/rhythm.hpp>
#include <timesep/separate.hpp>
#include <timesep/song.hpp>

#include "draw.hpp"

namespace {

using namespace timesep;

struct Stop {};

// `call` returns something that can be compared.
template <class Call>
bool same_on_threads(const char* name, const Call& call) {
  auto other = std::async(std::launch::async, call, Control{.threads = 2});
  const bool same = call(Control{.threads = 3}) == other.get();
  bool stopped = false;
  try {
    call(Control{3, [](double) { throw Stop{}; }});
  } catch (const Stop&) {
    stopped = true;
  }
  std::cout << name << (!same ? ": results differ" : !stopped ? ": never polled" : ": ok") << std::endl;
  return same && stopped;
}

bool timing(Draw& draw) {
  const auto times = draw.trains(40'000, 2);
  const auto values = draw.numbers<double>(times.size(), 0, 1);
  const auto few = std::span(times).first(500);
  const Parameters steady{.model = Steady{{{0.8, 0.05}, {1.3, 0.05}}}, .clutter = {.rate = 0.1}};
  Parameters drifting = guess_drifting(few);
  const std::vector starts{drifting, steady, drifting, steady};
  drifting.features = {Feature{}};
  drifting.echo_jitter = 1e-4;
  return same_on_threads("steady", [&](const Control& c) { return separate({times}, steady, {}, c).trains; }) &&
         same_on_threads(
             "drifting",
             [&](const Control& c) { return separate({times, values}, drifting, Pruning{.cap = 4}, c).trains; }) &&
         same_on_threads("fit", [&](const Control& c) { return fit({few}, starts, {.iterations = 2}, c)[2].history; });
}

bool rhythm(Draw& draw) {
  const auto times = draw.trains(40'000, 4);
  std::vector<MapRow> rows;
  for (int row = 0; row < 600; ++row) rows.push_back({0.2 + 0.01 * row, 0.04, 2});
  const MapOptions columns{.start = 0.0, .step = 50.0, .columns = 300};
  return same_on_threads("map", [&](const Control& c) { return sum_pairs(times, rows, columns, c).values; }) &&
         same_on_threads("histogram", [&](const Control& c) { return sum_pairs(times, rows, {Phase::none}, c).pairs; });
}

bool clicks(Draw& draw) {
  const auto samples = draw.sound(2 * 400'000);
  const Sound sound = sound_of(samples, 12e3, 2);
  const std::vector<std::int64_t> starts{0, 100'000, 200'000, 300'000};
  const auto part = draw.numbers<float>(32, 0, 1);
  const std::vector voices{Voice{0, {1e3, 5e3}, part, part, part, 16, 0, sound.frames}};
  const auto twice = [&](const Control& c) {
    const DetectOptions cached{.cache = make_white_cache()};
    return detect_clicks(sound, cached, c).clicks.size() + listen(sound, cached, voices, c)[0].size();
  };
  return same_on_threads("detect", [&](const Control& c) { return detect_clicks(sound, {}, c).clicks.size(); }) &&
         same_on_threads("cache", twice) &&
         same_on_threads("clips", [&](const Control& c) { return whitened_clips(sound, {}, 0, starts, 64, c); }) &&
         same_on_threads("listen", [&](const Control& c) { return listen(sound, {}, voices, c)[0].size(); });
}

bool singers(Draw& draw) {
  const auto sound = draw.sound(2 * 40'000), images = draw.sound(4 * 40'000);
  const std::vector noise{1e-5F, 1e-5F};
  const song::Framing framing{512, 256, 256};
  const song::Spectrogram cells(sound, 2, noise, framing);
  const auto masks = draw.numbers<float>(2 * cells.frames() * cells.bins(), 0, 1);
  const song::Singers start{2, draw.numbers<float>(3 * masks.size() / 2 / song::kTile, 0, 1), {0, 0, 0, 0}, {}, {}};
  const song::SingerOptions options{.iterations = 3, .rivalry = 1, .masks = true};
  const auto first = draw.numbers<float>((song::kCues + 1) * song::kUnits, -0.1, 0.1),
             second = draw.numbers<float>((2 * song::kUnits + 1) * song::kUnits, -0.1, 0.1),
             last = draw.numbers<float>((song::kUnits + 1) * 2, -0.1, 0.1);
  const song::ShareNetwork network{first, second, last};
  return same_on_threads("spectrogram",
                         [&](const Control& c) { return song::Spectrogram(sound, 2, noise, framing, c).power(); }) &&
         same_on_threads("gram", [&](const Control& c) { return song::gram(sound, 200, c); }) &&
         same_on_threads("masks", [&](const Control& c) { return cells.masked(masks, c); }) &&
         same_on_threads("singers", [&](const Control& c) { return fit_singers(cells, start, options, c).masks; }) &&
         same_on_threads("lines", [&](const Control& c) { return fit_lines(cells, 2, {.iterations = 3}, c); }) &&
         same_on_threads("shares",
                         [&](const Control& c) { return share_out(cells, images, start.drift, 0.5, network, c); }) &&
         same_on_threads("filter", [&](const Control& c) { return wiener_filter(cells, images, start.drift, {2}, c); });
}

}  // namespace

int main() {
  Draw draw(0, 0.0);
  return timing(draw) && rhythm(draw) && clicks(draw) && singers(draw) ? 0 : 1;
}
