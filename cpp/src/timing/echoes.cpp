#include "timing/echoes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/simd.hpp"
#include "timing/features.hpp"

namespace timesep {
namespace {

constexpr int kLags = EchoFinder::kLags;
constexpr int kMembers = 2 * EchoFinder::kRun + 1;
constexpr double kSteadier = 4.0;  // How much steadier than the rhythm the lag must be.
constexpr float kShare = 0.2F;     // Of the events, those that have an echo of one given lag.

// Ties the pairs that start at `first` to those that start up to `count` events away. Times are in jitters.
TIMESEP_INLINE void tie(const double* times, std::int32_t first, int direction, int count, std::int32_t end,
                        double unit, EchoFinder::Ties& ties) {
  std::array<float, kLags> lags;
  std::array<float, kLags> cost;
  std::array<std::int32_t, kLags> best = {};
  std::array<std::array<float, kLags>, 4> within = {};  // Pairs within 4, 16, 64 and 256 jitters of each lag.
  for (int m = 0; m < kLags; ++m) {
    lags[m] = first + 1 + m < end ? static_cast<float>(std::min((times[first + 1 + m] - times[first]) * unit, 1e9)) : 0;
    cost[m] = 1e30F;
  }
  // A tie's likelihood is (1 - kShare)^skipped times Student's t, and so a power of `cost`.
  const float fade = std::pow(1.0F - kShare, -0.4F);
  float weight = 1.0F;
  for (int away = 1; away <= count; ++away, weight *= fade) {
    const std::int32_t other = first + direction * away;
    for (int n = 0; n < kLags && other + 1 + n < end; ++n) {
      const auto lag = static_cast<float>(std::min((times[other + 1 + n] - times[other]) * unit, 1e9));
#pragma omp simd
      for (int m = 0; m < kLags; ++m) {
        const float error = lags[m] - lag;
        const float here = weight * (1.0F + 0.25F * error * error);
        best[m] = here < cost[m] ? other * kLags + n : best[m];
        cost[m] = here < cost[m] ? here : cost[m];
        const float distance = std::abs(error);
        within[0][m] += distance < 4.0F ? 1.0F : 0.0F;
        within[1][m] += distance < 16.0F ? 1.0F : 0.0F;
        within[2][m] += distance < 64.0F ? 1.0F : 0.0F;
        within[3][m] += distance < 256.0F ? 1.0F : 0.0F;
      }
    }
  }
  const std::int32_t low = std::max(0, first - kLags);
  const std::int32_t high = std::min(end - 1, first + kLags);
  const auto gap = static_cast<float>(std::min((times[high] - times[low]) * unit / std::max(1, high - low), 1e9));
  // Chance is judged by the lags round this one, which crowd near the intervals of any rhythm.
#pragma omp simd
  for (int m = 0; m < kLags; ++m) {
    const float inner = (within[1][m] - within[0][m]) * (1.0F / 24);
    const float middle = (within[2][m] - within[1][m]) * (1.0F / 96);
    const float outer = (within[3][m] - within[2][m]) * (1.0F / 384);
    const float crowd = std::max(inner, std::max(middle, outer)) / static_cast<float>(count + 1);
    ties.gain[m] = fast_log(kShare * student(0.0F) / std::max(crowd, 1.0F / gap)) - 2.5F * fast_log(cost[m]);
  }
  ties.pair = best;
}

// The median distance from each value to its nearest other.
double scatter(std::span<double> values) {
  std::ranges::sort(values);
  std::array<double, kMembers> nearest;
  const std::size_t n = values.size();
  for (std::size_t k = 0; k < n; ++k) {
    nearest[k] = std::numeric_limits<double>::infinity();
    if (k > 0) nearest[k] = values[k] - values[k - 1];
    if (k + 1 < n) nearest[k] = std::min(nearest[k], values[k + 1] - values[k]);
  }
  std::nth_element(nearest.begin(), nearest.begin() + (n - 1) / 2, nearest.begin() + n);
  return nearest[(n - 1) / 2];
}

std::int32_t first_of(std::int32_t pair) { return pair / kLags; }
std::int32_t second_of(std::int32_t pair) { return pair / kLags + pair % kLags + 1; }
double lag_of(std::span<const double> times, std::int32_t pair) {
  return times[second_of(pair)] - times[first_of(pair)];
}

}  // namespace

struct EchoFinder::Run {
  std::array<std::int32_t, kMembers> pairs;
  int begin = kRun;
  int end = kRun + 1;
};

EchoFinder::EchoFinder(double jitter, double step, double horizon, bool expected)
    : jitter_(std::max(jitter, 0.6 * step)), step_(step), horizon_(horizon), expected_(expected) {}

const EchoFinder::Ties& EchoFinder::ties(std::span<const double> times, std::int32_t first, int direction) {
  auto& all = ties_[direction > 0];
  if (std::ssize(all) <= first) all.resize(first + 1);
  Ties& ties = all[first];
  if (!ties.known) {
    std::int32_t end = std::min<std::ptrdiff_t>(std::ssize(times), first + kSkip + kLags + 1);
    while (times[end - 1] - times[first] > horizon_) --end;
    const int count = std::min(kSkip, direction > 0 ? end - first - 1 : first);
    vectorised<tie>(times.data(), first, direction, count, end, 1.0 / jitter_, ties);
    ties.known = true;
  }
  return ties;
}

// Steady sources repeat their lags too, with themselves or with each other. But then the gaps between a run's pairs
// are whole multiples of one interval, about as exactly as its lags agree.
bool EchoFinder::is_rhythm(std::span<const double> times, const Run& run) const {
  const int size = run.end - run.begin;
  std::array<double, kMembers> lags;
  std::array<double, kMembers> gaps;
  for (int k = 0; k < size; ++k) {
    const std::int32_t pair = run.pairs[run.begin + k];
    lags[k] = lag_of(times, pair);
    if (k > 0) gaps[k - 1] = times[first_of(pair)] - times[first_of(run.pairs[run.begin + k - 1])];
  }
  const double lag_scatter = std::max(scatter(std::span(lags).first(size)), 2.0 * jitter_ / size);
  std::sort(gaps.begin(), gaps.begin() + size - 1);
  const double shortest = gaps[(size - 1) / 3];  // Chance pairs make the very shortest.
  if (shortest <= 0.0) return true;
  for (const double parts : {1.0, 2.0, 3.0}) {
    std::array<double, kMembers> intervals;
    for (int k = 0; k + 1 < size; ++k)
      intervals[k] = gaps[k] / std::max(std::floor(gaps[k] * parts / shortest + 0.5), 1.0);
    if (scatter(std::span(intervals).first(size - 1)) * parts < kSteadier * lag_scatter) return true;
  }
  return false;
}

// On a fine clock, ties that keep coming are one event listed twice, as for two channels: an echo with no lag.
std::int32_t EchoFinder::copied(std::span<const double> times, std::int32_t event) const {
  if (event == 0 || times[event] > times[event - 1]) return -1;
  const std::int32_t low = std::max(0, event - kSkip);
  std::int32_t high = std::min<std::ptrdiff_t>(std::ssize(times) - 1, event + kSkip);
  while (times[high] - times[event] > horizon_) --high;
  int ties = 0;
  for (std::int32_t k = low; k < high; ++k) ties += times[k] == times[k + 1] ? 1 : 0;
  if (ties < 3 || times[high] - times[low] <= 20.0 * step_ * (high - low - ties)) return -1;
  return std::lower_bound(times.begin() + low, times.begin() + event, times[event]) - times.begin();
}

EchoFinder::Echo EchoFinder::find(std::span<const double> times, std::int32_t event) {
  if (const std::int32_t original = copied(times, event); original >= 0) return {original, 1e3 / jitter_};
  Echo best;
  for (int between = 0; between < std::min(kLags, event); ++between) {
    Run run;
    const std::int32_t own = run.pairs[kRun] = (event - 1 - between) * kLags + between;
    const double lag = lag_of(times, own);
    if (lag > horizon_) break;
    if (lag < 3 * jitter_) continue;
    float score = 0.0F;
    for (const int direction : {-1, 1}) {
      float sum = 0.0F;
      float most = 0.0F;
      std::int32_t pair = own;
      for (int k = 1; k <= kRun && sum > most - 5.0F && times[first_of(pair)] - times[event] <= horizon_; ++k) {
        const Ties& next = ties(times, first_of(pair), direction);
        sum += next.gain[pair % kLags];
        pair = run.pairs[kRun + direction * k] = next.pair[pair % kLags];
        if (sum <= most) continue;
        most = sum;
        (direction < 0 ? run.begin : run.end) = direction < 0 ? kRun - k : kRun + k + 1;
      }
      score += most;
    }
    if (score < (expected_ ? 9.0F : 12.0F) || run.end - run.begin < 4) continue;

    const double before = lag_of(times, run.pairs[run.begin < kRun ? kRun - 1 : kRun + 1]);
    const double after = lag_of(times, run.pairs[run.end > kRun + 1 ? kRun + 1 : kRun - 1]);
    const double error = (lag - 0.5 * (before + after)) / jitter_;
    const double rate = kShare * student(static_cast<float>(error * error)) / jitter_;
    if (rate > best.rate && !is_rhythm(times, run)) best = {first_of(own), rate};
  }
  return best;
}

}  // namespace timesep
