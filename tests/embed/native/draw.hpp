#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>
#include <vector>

/// Seeded values that are mostly sensible. With probability `wild`, one is extreme or illegal instead.
class Draw {
 public:
  Draw(std::uint64_t seed, double wild) : wild_(wild), random_(seed) {}

  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
  double normal() { return normal_(random_); }
  bool chance(double probability = 0.5) { return uniform(0, 1) < probability; }
  std::int64_t below(std::size_t end) { return static_cast<std::int64_t>(random_() % end); }

  template <class T>
  T one_of(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  /// From `low` to `high`, and often one of those.
  double number(double low, double high) {
    using Limits = std::numeric_limits<double>;
    if (!chance(wild_)) return chance(0.15) ? one_of({low, high}) : uniform(low, high);
    if (chance()) return std::pow(10.0, uniform(-1, 1) * one_of({3, 12, 45, 110}));
    return one_of({0.0, 0.0, 1.0, -1.0, 1e-100, 1e100, -1e100, Limits::denorm_min(), Limits::min(), Limits::max(),
                   Limits::lowest(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  }

  template <class T>
  T whole(T low, T high) {
    using Limits = std::numeric_limits<T>;
    if (!chance(wild_)) return static_cast<T>(low + below(high - low + 1));
    return one_of<T>({0, 1, static_cast<T>(-1), 1000, Limits::max() / 2 + 1, Limits::max(), Limits::min()});
  }

  /// Now and then, makes a value of `values` wild, or changes their number.
  template <class T>
  std::vector<T> spoilt(std::vector<T> values) {
    for (int turn = 0; turn < 3 && !values.empty(); ++turn) {
      T& value = values[below(values.size())];
      if constexpr (std::is_integral_v<T>) {
        value = whole(value, value);
      } else {
        value = static_cast<T>(number(value, value));
      }
    }
    if (chance(wild_ / 2)) values.resize(below(values.size() + 2));
    return values;
  }

  template <class T>
  std::vector<T> numbers(std::size_t count, double low, double high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(uniform(low, high));
    return spoilt(std::move(values));
  }

  /// Overlaid trains with intervals near 1.
  std::vector<double> trains(std::size_t count, std::size_t sources) {
    std::vector<double> times;
    for (std::size_t source = 0; source < sources; ++source) {
      const double period = uniform(0.5, 2), jitter = one_of({0.0, 0.002, 0.03});
      for (double time = uniform(0, 2); times.size() < count * (source + 1) / sources;) {
        times.push_back(time += period * (1 + jitter * normal()));
      }
    }
    std::ranges::sort(times);
    return times;
  }

  /// Noise with clicks and a tone.
  std::vector<float> sound(std::size_t samples) {
    std::vector<float> values(samples);
    const double tone = uniform(0, 3);
    for (std::size_t n = 0; n < samples; ++n) {
      values[n] = static_cast<float>(0.01 * normal() + 0.01 * std::sin(tone * n) + (n % 4999 < 3 ? 0.5 : 0.0));
    }
    return values;
  }

 private:
  double wild_;
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
};
