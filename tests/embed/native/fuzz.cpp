// Calls every entry point of the core with generated arguments. `fuzz FIRST COUNT` runs those seeds.
// A call must return a well-formed result or throw std::invalid_argument, and must keep polling as it works.
#ifndef _WIN32
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <array>
#include <csignal>
#include <ctime>
#include <iostream>
#include <stdexcept>
#include <string>
#include <timesep/click_trains.hpp>
#include <timesep/clicks.hpp>
#include <timesep/rhythm.hpp>
#include <timesep/shapes.hpp>
#include <timesep/song.hpp>
#include <timesep/stream.hpp>
#include <timesep/trains.hpp>
#include <timesep/windows.hpp>

#include "arguments.hpp"

namespace {

using namespace fuzzing;

struct Enough {};

void expect(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(promise);
}

void check(const Labelling& labelling, Size count) {
  expect(labelling.sources.size() == count && labelling.trains.size() == count && labelling.confidence.size() == count,
         "a label for each event");
  expect(labelling.echo_of.empty() || labelling.echo_of.size() == count, "an echo for each event or none");
  for (const float confidence : labelling.confidence) expect(confidence >= 0 && confidence <= 1, "a probability");
  for (Size event = 0; event < labelling.echo_of.size(); ++event) {
    expect(labelling.echo_of[event] < 0 || labelling.trains[event] < 0, "an echo is in no train");
  }
}

void check(const Labelled& labelled, Size count) {
  check(static_cast<const Labelling&>(labelled), count);
  expect(labelled.labels.size() == count, "a source for each event");
  for (Size event = 0; event < labelled.echo_of.size(); ++event) {
    expect(labelled.echo_of[event] < 0 || labelled.labels[event] == -1, "an echo has no source");
  }
}

void check(std::span<const Train> trains, Size count) {
  for (const Train& train : trains) {
    expect(0 <= train.first && train.first <= train.last && train.last < std::int64_t(count),
           "a train of these events");
    expect(train.confidence >= 0 && train.confidence <= 1, "a train's probability");
  }
}

// What the core returns, it must take back.
template <class Call>
auto accepted(const Call& call) {
  try {
    return call();
  } catch (const std::invalid_argument& refusal) {
    throw std::logic_error(std::string("its own output is accepted: ") + refusal.what());
  }
}

void fuzz_separate(Draw& draw, const Control& control) {
  const Parameters parameters = draw_parameters(draw, draw_width(draw));
  Scene scene = draw_scene(draw, parameters.features.size());
  scene.fixed = draw_pins(draw, scene.times.size());
  Labelling labelling = separate(scene.events(), parameters, draw_pruning(draw), control);
  check(labelling, scene.times.size());
  check(accepted([&] { return find_sources(scene.events(), parameters, labelling, {}, control); }), scene.times.size());
  labelling.trains = draw.spoilt(labelling.trains);
  labelling.sources = draw.spoilt(labelling.sources);
  labelling.echo_of = draw.spoilt(labelling.echo_of);
  const Sought sought = draw.chance() ? Sought{} : Sought{draw.number(0, 1), draw.number(1, 3), draw.chance()};
  (void)find_sources(scene.events(), parameters, labelling, draw.whole<Size>(0, 5), control, sought);
}

void fuzz_windows(Draw& draw, const Control& control) {
  const Size width = draw_width(draw);
  const Scene scene = draw_scene(draw, width);
  const Size count = scene.times.size();
  Labeller labeller(scene.events(), width);
  std::vector<Segment> segments;
  for (Size kept = 0, left = draw.one_of({1, 2, 4}); left > 0; --left) {
    segments.push_back({kept, draw_parameters(draw, width)});
    const Parameters& parameters = segments.back().parameters;
    const Size end = left == 1 ? count : kept + draw.below(count - kept + 1);
    if (draw.chance(0.2)) labeller.propose(parameters, Pruning{.cap = 3}, draw.whole(kept, count), control);
    labeller.propose(parameters, draw_pruning(draw).value_or(Pruning::suited_to(parameters)), end, control);
    check(labeller.labelling(), end);
    labeller.keep(kept = left == 1 ? count : draw.whole(kept, end));
    check(labeller.labelling(), kept);
  }
  Labelling labelling = labeller.labelling();
  const std::vector<Feature> features = segments.front().parameters.features;
  check(accepted([&] { return find_sources(scene.events(), segments, features, labelling, {}, control); }), count);

  if (count < 2) return;
  const std::vector<Size> edges{0, static_cast<Size>(1 + draw.below(count - 1)), count};
  expect(accepted([&] { return residues(scene.times, labelling, edges, 0.0, control); }).size() == 2, "one a window");
  labelling.trains = draw.spoilt(labelling.trains);
  labelling.echo_of = draw.spoilt(labelling.echo_of);
  labelling.confidence = draw.spoilt(labelling.confidence);
  (void)residues(draw.spoilt(scene.times), labelling, draw.spoilt(edges), draw.number(0, 0.1), control);
  for (Segment& segment : segments) segment.first = draw.whole(segment.first, segment.first);
  (void)find_sources(scene.events(), segments, features, labelling, draw.whole<Size>(0, 5), control);
}

void fuzz_fit(Draw& draw, const Control& control) {
  std::vector starts{draw_parameters(draw, draw_width(draw))};
  const Scene scene = draw_scene(draw, starts[0].features.size());
  if (draw.chance(0.3)) {
    starts.push_back(guess_drifting(scene.times, draw.number(0, 0.01)));
    accepted([&] { return Stream(starts[1]); });
    starts[1].features = starts[0].features;
  }
  if (const auto gated = draw.chance(0.3) ? fit_gates(scene.events(), starts[0], control) : std::nullopt) {
    accepted([&] { return Stream(*gated); });
  }
  const FitOptions options{draw.whole(0, 4), draw.number(0, 1), draw.chance(), draw_pruning(draw)};
  for (const Fit& one : fit(scene.events(), starts, options, control)) {
    check(one.labelling, scene.times.size());
    expect(std::ranges::is_sorted(one.history), "the likelihood never falls");
    accepted([&] { return Stream(one.parameters); });
  }
}

void fuzz_stream(Draw& draw, const Control& control) {
  const Parameters parameters = draw_parameters(draw, draw_width(draw));
  const Size width = parameters.features.size();
  const Scene scene = draw_scene(draw, width);
  Stream stream(parameters);
  Size pushed = 0, returned = 0;
  for (Size first = 0, count = 0; first < scene.times.size(); first += count) {
    count = std::min<Size>(draw.one_of({0, 1, 5, 100}), scene.times.size() - first);
    try {
      if (draw.chance(0.05)) stream.retune(draw_parameters(draw, draw.chance(0.9) ? width : draw_width(draw)));
      if (draw.chance(0.1)) stream.retune(Segment{draw.whole(returned, pushed + 50), draw_parameters(draw, width)});
      const double now = draw.chance(0.8) ? -1e300 : scene.times[first] + draw.number(0, 1);
      const Labelled final = stream.push(scene.events(first, count, width), now, control);
      check(final, final.trains.size());
      pushed += count;
      returned += final.trains.size();
    } catch (const std::invalid_argument&) {  // A refused push changes nothing, so the stream goes on.
    }
  }
  expect(returned + stream.close(control).trains.size() == pushed, "each event comes back once");
}

void fuzz_file(Draw& draw, const Control& /*control*/) {
  const Size width = draw_width(draw);
  const Fitted fitted = draw_fitted(draw, draw_scene(draw, width), width);
  const std::string text = to_text(fitted);
  const Fitted back = accepted([&] { return from_text(text); });
  expect(to_text(back) == text && back.opening == fitted.opening, "a fit comes back as it went");
  for (int trial = 0; trial < 20; ++trial) {
    const bool summed = draw.chance(0.3);
    Fitted read;
    try {
      read = from_text(draw_damage(draw, summed ? text : text.substr(0, text.rfind(' '))));
    } catch (const std::invalid_argument&) {
      continue;
    }
    const std::string again = accepted([&] { return to_text(read); });
    expect(!summed || again == text, "damage is seen");
  }
}

void fuzz_fitted(Draw& draw, const Control& control) {
  const Size width = draw_width(draw);
  const Scene scene = draw_scene(draw, width);
  const Fitted fitted = draw_fitted(draw, scene, width);
  const Size count = scene.times.size();
  const Labelled batch = separate(scene.events(), fitted, control);
  check(batch, count);
  const auto streamed = [&](Size chunk) {
    Stream stream(fitted);
    Labelled all;
    const auto keep = [&](const Labelled& final) {
      all.trains.insert(all.trains.end(), final.trains.begin(), final.trains.end());
      all.labels.insert(all.labels.end(), final.labels.begin(), final.labels.end());
    };
    for (Size first = 0; first < count; first += chunk) {
      const Size size = std::min(chunk, count - first);
      const Size most = stream.delay().events;
      keep(stream.push(scene.events(first, size, width), first + size < count ? scene.times[first + size] : 0.0,
                       control));
      expect(first + size - all.labels.size() <= most, "no event is overdue");
    }
    keep(stream.close(control));
    return all;
  };
  const Labelled whole = streamed(count);
  expect(whole.trains == batch.trains, "a stream has the trains of a batch");
  expect(streamed(draw.one_of({1, 7, 100})).labels == whole.labels, "chunks change no source");
}

void fuzz_rhythm(Draw& draw, const Control& control) {
  const auto times = draw_times(draw);
  if (draw.chance(0.25)) {
    for (const Rhythm& rhythm : find_rhythms(times, draw.number(0, 0.1))) {
      expect(rhythm.period > 0 && !std::isnan(rhythm.excess + rhythm.count), "a period, and numbers for its sign");
    }
  } else if (draw.chance(0.3)) {
    const auto found = find_sequence(times, {draw.number(0.1, 2), draw.number(0, 1), draw.whole(0, 100)}, control);
    expect(std::ranges::is_sorted(found) && (found.empty() || found.back() < std::ssize(times)), "ascending indices");
  } else {
    std::vector<MapRow> rows(draw.one_of({0, 1, 7, 100}));
    const double first = draw.number(0.01, 1), spacing = draw.number(0, 0.1), width = draw.number(0.01, 3);
    const auto reach = draw.whole<std::int64_t>(0, 5);
    for (Size row = 0; row < rows.size(); ++row) rows[row] = {first + spacing * row, width, reach};
    MapOptions options{.phase = draw.one_of({Phase::none, Phase::fixed, Phase::restarted})};
    if (draw.chance(0.7)) options = {options.phase, draw.number(-5, 5), draw.number(0.1, 20), draw.whole<Size>(0, 50)};
    if (draw.chance(0.3)) options.first_level = draw.whole<Size>(1, 3), options.last_level = draw.whole<Size>(2, 9);
    const PairSums cells = sum_pairs(times, rows, options, control);
    expect(cells.pairs.size() == rows.size() * options.columns, "a count for each cell");
    for (const auto pairs : cells.pairs) expect(pairs >= 0, "no count is negative");
  }
}

void fuzz_clicks(Draw& draw, const Control& control) {
  const int channels = draw.one_of({1, 1, 2, 3});
  const auto samples = draw_samples(draw, channels * draw.one_of({0, 1, 2, 100, 255, 1024, 5000, 5000, 20000}));
  const double fs = draw.chance(0.8) ? draw.number(1e3, 96e3) : draw.one_of({5e5, 1e6, 1e8});
  const double longest = fs < 1e5 && draw.chance(0.3) ? 2.0 : 0.002;  // Long margins at high rates only cost time.
  const Sound sound = sound_of(samples, fs, draw.whole(channels, channels));
  const auto draw_band = [&] { return Band{fs * draw.number(0, 0.2), fs * draw.number(0.201, 0.5)}; };
  DetectOptions options{.false_alarms = draw.number(1e-9, 100), .whiten = draw.chance(0.7)};
  options.max_delay = draw.number(0, longest);
  if (draw.chance()) options.band = draw_band();
  if (draw.chance()) options.dead_time = draw.number(0, longest);
  if (draw.chance(0.3)) options.threshold = draw.number(1, 10);
  if (draw.chance(0.2)) options.channels = draw.spoilt<int>({channels - 1});
  const Size length = draw.one_of({0, 1, 2, 33, 256});
  if (draw.chance()) {
    const Clicks found = detect_clicks(sound, options, control);
    expect(std::ranges::is_sorted(found.clicks, {}, &Click::time), "clicks are in time order");
    for (const Click& click : found.clicks) expect(std::isfinite(click.time), "a click has a time");
    const std::vector<std::vector<Click>> animals(1, found.clicks);
    if (draw.chance(0.2)) (void)learn_voices(sound, options, animals, draw.number(0, 1), draw.number(1, 9), control);
  } else if (draw.chance(0.2)) {
    const auto times = draw_times(draw);
    const auto origins = copied_events(times, draw.numbers<std::int64_t>(times.size(), -1, 2));
    expect(origins.size() == times.size(), "an origin for each event");
    const auto levels = draw.numbers<double>(times.size(), 0, 40);
    expect(find_machines(times, origins, levels, levels, origins).labels.size() == times.size(),
           "a label for each event");
    const Parameters parameters = draw_parameters(draw, 1);
    (void)with_echoes(parameters, {times, levels},
                      {.sources = {}, .trains = origins, .confidence = {}, .echo_of = origins});
    (void)scaled_feature(draw.chance() ? times : levels);
    (void)with_reflections(parameters, {times, levels}, origins, draw.below(2), draw.number(0, 1));
    (void)click_odds(levels, draw.number(0, 9), draw.number(0, 9), channels);
    (void)with_more_clutter(parameters, {times, levels}, {times, levels});
    (void)followed_feature(levels, {draw.number(0, 2), draw.number(0, 1), draw.number(0, 1)}, draw.number(0, 2));
    (void)find_paces(times, levels, levels);
    (void)strongest_sounds(levels, levels, draw.below(9));
    (void)times_on_one_channel(times, origins, draw.numbers<double>(2 * times.size(), 0, 1), 2);
    (void)rescore(times, levels, times, levels, draw.number(0, 1));
    const auto clips = draw.numbers<float>(3 * length, -9, 9);
    if (draw.chance()) (void)learn_voice(clips, length, draw.whole<Size>(0, length), draw.number(1, 9), sound.fs);
    expect(pulse_interval(clips, length, sound.fs, draw.number(0, 0.01)).support <= clips.size(), "support is a count");
  } else if (draw.chance()) {
    const auto starts = draw.numbers<std::int64_t>(3, -200, sound.frames);
    (void)whitened_clips(sound, options, draw.whole(0, channels - 1), starts, draw.whole(length, length), control);
  } else {
    const auto part = [&] { return draw.numbers<float>(length, 0, 1); };
    const std::vector voices{Voice{draw.whole(0, channels - 1), draw_band(), part(), part(), part(),
                                   draw.whole<Size>(0, length), draw.whole<std::int64_t>(-9, 100),
                                   draw.whole<std::int64_t>(0, 30000), draw.number(0, 100)}};
    expect(listen(sound, options, voices, control).size() == 1, "clicks for each voice");
  }
}

void fuzz_shapes(Draw& draw, const Control& control) {
  const auto times = draw_times(draw);
  const Size length = 1 + draw.below(9), slack = draw.below(3);
  const auto sources = draw_sources(draw);
  const auto templates = draw_samples(draw, sources.size() * length);
  const ShapeOptions options{sources,
                             draw.chance(),
                             draw.one_of({Template::kGiven, Template::kMean, Template::kLast}),
                             templates,
                             draw.whole(length, length),
                             draw.whole(slack, slack),
                             draw.number(1e-6, 1),
                             draw.chance(),
                             draw.whole<Size>(1, 20)};
  const auto clips = draw_samples(draw, times.size() * (length + 2 * slack));
  expect(label_shapes(times, clips, options, control).labels.size() == times.size(), "a label for each event");
}

void fuzz_song(Draw& draw, const Control& control) {
  const Size channels = draw.one_of({1, 2, 2, 2, 3, 4, 5, 16}), count = draw.one_of({1, 2, 2, 3, 16});
  const Size frame = draw.one_of({64, 64, 128, 512}), hop = frame / draw.one_of({2, 4, 16}),
             bins = 32 + frame / 512 * 96;
  const auto sound = draw_samples(draw, channels * draw.one_of({1, 2, 63, 500, 500, 1500}));
  const auto noise = draw.numbers<float>(channels * draw.one_of({1, 4, 999}), 0, draw.one_of({0.0, 1e-4, 1.0}));
  const song::Framing framing{draw.whole(frame, frame), draw.whole(hop - draw.below(2), hop), draw.whole(bins, bins)};
  const song::Spectrogram cells(sound, draw.whole(channels, channels), noise, framing, control);
  const Size size = cells.frames() * cells.bins(), n = cells.channels();
  const auto drift = draw.numbers<double>(count * n, -1e-5, 1e-5);
  const auto aperture = draw.chance() ? song::Aperture::kWide : song::Aperture::kCompact;
  switch (draw.below(5)) {
    case 0:
      expect(cells.power().size() == size && cells.weights().size() == size, "a value for each cell");
      (void)cells.cross_spectra(draw.whole<Size>(0, n - 1), draw.whole<Size>(0, n - 1));
      (void)song::gram(sound, draw.whole(channels, channels), control);
      (void)cells.masked(draw.numbers<float>(count * size, 0, 1), control);
      break;
    case 1: {
      const auto presence = draw.numbers<float>((count + 1) * size / song::kTile, 0, 1);
      song::Singers start{draw.whole(count, count), presence, drift, {}, {}};
      const Size rows = count * song::channel_pairs(n).size();
      if (draw.chance(0.3)) start.patterns = draw.numbers<float>(rows * 3 * cells.bins(), -1, 1);
      if (draw.chance(0.3)) start.kernels = draw.numbers<float>(rows * 3 * song::kTaps, -1, 1);
      const song::SingerOptions options{.iterations = draw.whole(0, 3),
                                        .reach = draw.whole<Size>(1, 9),
                                        .aperture = aperture,
                                        .share = draw.number(0.1, 1),
                                        .rivalry = static_cast<float>(draw.number(0, 1)),
                                        .plane_waves = draw.chance(),
                                        .masks = draw.chance()};
      (void)song::fit_singers(cells, start, options, control);
      break;
    }
    case 2:
      (void)song::fit_lines(cells, draw.whole(count, count), {draw.whole(0, 3), draw.number(1, 20), draw.number(0, 3)},
                            control);
      break;
    case 3: {
      const auto images = draw_samples(draw, (count + draw.below(2)) * sound.size());
      const auto lags = draw.numbers<double>(count * n, -900, 900);
      const auto layer = [&](Size inputs, Size outputs) { return draw.numbers<float>((inputs + 1) * outputs, -1, 1); };
      const auto first = layer(song::kCues, song::kUnits), second = layer(2 * song::kUnits, song::kUnits),
                 last = layer(song::kUnits, 2);
      (void)song::share_out(cells, images, lags, draw.number(0.01, 1), {first, second, last}, control);
      (void)song::share_cues(cells, images, lags, draw.number(0.01, 0.1), control);
      break;
    }
    default:
      const song::WienerOptions options{draw.whole(1, 3), static_cast<float>(draw.number(0.1, 1)), aperture};
      (void)song::wiener_filter(cells, draw_samples(draw, count * sound.size()), drift, options, control);
  }
}

struct Target {
  const char* name;
  void (*run)(Draw&, const Control&);
};
constexpr std::array<Target, 10> kTargets = {{{"separate", fuzz_separate},
                                              {"windows", fuzz_windows},
                                              {"fit", fuzz_fit},
                                              {"stream", fuzz_stream},
                                              {"file", fuzz_file},
                                              {"fitted", fuzz_fitted},
                                              {"rhythm", fuzz_rhythm},
                                              {"clicks", fuzz_clicks},
                                              {"shapes", fuzz_shapes},
                                              {"song", fuzz_song}}};

// Aborts after this much more CPU time. The sanitizers make a second last about five.
void watch([[maybe_unused]] int seconds) {
#ifndef _WIN32
  std::signal(SIGPROF, [](int) {
    std::ignore = write(STDERR_FILENO, "The call stopped polling.\n", 26);
    std::abort();
  });
  const itimerval timer{{0, 0}, {seconds, 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
#endif
}

// Whether the arguments were accepted.
bool run(std::uint64_t seed) {
  Draw draw(seed, std::array{0.0, 0.01, 0.05}[seed % 3]);
  const std::clock_t start = std::clock();
  const Control control{1, [&](double) {
                          if (std::clock() - start > CLOCKS_PER_SEC / 5) throw Enough{};
                          watch(5);
                        }};
  watch(5);
  try {
    kTargets[seed % kTargets.size()].run(draw, control);
  } catch (const std::invalid_argument&) {
    return false;
  } catch (const Enough&) {
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return std::cerr << "usage: fuzz FIRST COUNT\n", 2;
  struct Shared {
    std::uint64_t seed, accepted;
  };
#ifdef _WIN32
  Shared shared{std::stoull(argv[1]), 0};  // With no fork, the first fault ends the run.
#else
  // A child runs the seeds. If it dies, the next child starts after the seed that killed it.
  auto& shared = *new (mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
                     Shared{std::stoull(argv[1]), 0};
#endif
  const std::uint64_t count = std::stoull(argv[2]), end = shared.seed + count;
  int failures = 0;
  for (; shared.seed < end; ++shared.seed) {
#ifdef _WIN32
    shared.accepted += run(shared.seed) ? 1 : 0;
#else
    if (fork() == 0) {
      for (; shared.seed < end; ++shared.seed) shared.accepted += run(shared.seed) ? 1 : 0;
      watch(0);
      return 0;
    }
    int status = 0;
    wait(&status);
    if (status == 0) break;
    ++failures;
    std::cerr << "FAILED seed " << shared.seed << " (" << kTargets[shared.seed % kTargets.size()].name << ")\n";
#endif
  }
  std::cout << "fuzz: " << count << " cases, " << shared.accepted << " accepted, " << failures << " faults\n";
  return failures == 0 && shared.accepted >= count / 3 ? 0 : 1;
}
