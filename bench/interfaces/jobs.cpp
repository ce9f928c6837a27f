// The C++ side of bench/interfaces.py. `jobs JOB DATA SETTINGS` reads two raw arrays, and prints the best time.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <timesep/clicks.hpp>
#include <timesep/rhythm.hpp>
#include <timesep/stream.hpp>

namespace {

using namespace timesep;

template <class T>
std::vector<T> read(const char* path) {
  std::vector<T> values(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

template <class Call>
void report(const Call& call) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best{1e9}, total{0};
  for (int run = 0; run < 2 || total.count() < 0.1; ++run) {
    const auto start = Clock::now();
    (void)call();
    const std::chrono::duration<double> taken = Clock::now() - start;
    best = std::min(best, taken);
    total += taken;
  }
  std::cout << best.count() << '\n';
}

Parameters known(const std::vector<double>& rhythms) {
  Steady steady;
  for (std::size_t at = 0; at < rhythms.size(); at += 2) steady.sources.push_back({rhythms[at], rhythms[at + 1]});
  return {.model = steady, .clutter = {.rate = 0.01}};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string job = argv[1];
  const auto settings = read<double>(argv[3]);
  if (job == "detect") {
    const auto samples = read<float>(argv[2]);
    report([&] { return detect_clicks(sound_of(samples, settings[0])); });
    return 0;
  }
  const auto data = read<double>(argv[2]);
  const std::span times(data);
  if (job == "known") {
    report([&] { return separate({times}, known(settings)); });
  } else if (job == "drifting") {
    report([&] {
      const auto first = times.first(std::min<std::size_t>(times.size(), 2000));
      return separate({times}, fit({first}, std::vector{guess_drifting(first)})[0].parameters);
    });
  } else if (job == "stream") {
    report([&] {
      Stream stream(known(settings));
      for (std::size_t at = 0; at < times.size(); at += 100) {
        stream.push({times.subspan(at, std::min<std::size_t>(100, times.size() - at))});
      }
      return stream.close();
    });
  } else {
    std::vector<MapRow> rows;
    for (std::size_t at = 2; at < settings.size(); at += 3) {
      rows.push_back({settings[at], settings[at + 1], static_cast<std::int64_t>(settings[at + 2])});
    }
    const MapOptions options{.start = 0.0, .step = settings[0], .columns = static_cast<std::size_t>(settings[1])};
    report([&] { return sum_pairs(times, rows, options); });
  }
}
