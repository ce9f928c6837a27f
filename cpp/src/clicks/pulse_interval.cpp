#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "clicks/kernels.hpp"
#include "support/fft.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"
#include "timesep/click_trains.hpp"

namespace timesep {
namespace {

using namespace clicks;

constexpr double kShortest = 2e-3;  // Seconds between the pulses of the smallest sperm whales.
constexpr double kSmoothing = 1e3;  // Hz over which a spectrum is flattened: wider than the ripple of any pulses.
constexpr double kAround = 1e-3;    // Seconds on either side of a lag that give its background.
// Over its background, a peak of the mean of n clicks is kStandsOut + kChance / sqrt(n), and that of one which supports
// it kSupports. Tuned on real sperm whales.
constexpr double kStandsOut = 1.15, kChance = 1.5, kSupports = 2.0;
constexpr std::size_t kLeastSupport = 7;  // One click in so many must support it; noise does in one of 16.

/// The analytic autocorrelation of a clip, of which only the ripple of the spectrum counts, where it is above the
/// noise.
void correlate_ripple(std::span<const float> clip, const RealFft& real, const Fft& complex, std::ptrdiff_t reach,
                      std::span<float> re, std::span<float> im) {
  const auto bins = static_cast<std::ptrdiff_t>(complex.size());
  std::vector<float> padded(real.size()), power(bins + 1);
  std::ranges::copy(clip, padded.begin());
  real.forward(padded.data(), re.data(), im.data());
  vectorised<squared_magnitudes>(re.data(), im.data(), bins, power.data());
  std::vector<double> sums(bins + 1);
  std::exclusive_scan(power.begin(), power.end(), sums.begin(), 0.0);
  for (std::ptrdiff_t k = 0; k < bins; ++k) {
    const std::ptrdiff_t from = std::max<std::ptrdiff_t>(k - reach, 0), to = std::min(k + reach + 1, bins);
    const double smooth = std::max((sums[to] - sums[from]) / (to - from), 1e-30);
    re[k] = (power[k] / smooth - 1) * std::max(1 - clip.size() / smooth, 0.0);
    im[k] = 0.0F;
  }
  complex.inverse(re.data(), im.data(), re.data(), im.data());
}

/// The median of `power` within `reach` of `at`.
double background(std::span<const double> power, std::size_t at, std::size_t reach) {
  std::vector near(power.begin() + (at - reach), power.begin() + std::min(at + reach + 1, power.size()));
  return quantile(near, 0.5) + kTiny;
}

}  // namespace

PulseInterval pulse_interval(std::span<const float> clips, std::size_t length, double fs, double longest) {
  require(length >= 2 && length <= 1U << 20U && clips.size() % length == 0, "there are ", clips.size(),
          " samples for clips of ", length);
  require(fs >= 1e3 && fs <= 1e8 && longest >= 0, "fs is ", fs, " and longest ", longest, "; give Hz and seconds");
  require(std::ranges::all_of(clips, [](float x) { return std::abs(x) < 1e9F; }), "a clip is not whitened sound");
  const PulseInterval none{std::numeric_limits<double>::quiet_NaN(), 0};
  // The autocorrelation has a value at every second sample.
  const std::size_t size = std::bit_ceil(3 * length / 2), row = size / 2 + 1, count = clips.size() / length;
  const auto first = static_cast<std::size_t>(kShortest * fs / 2), reach = static_cast<std::size_t>(kAround * fs / 2);
  const auto lags = static_cast<std::size_t>(std::min(longest * fs / 2, length / 4.0));
  if (count == 0 || first == 0 || first + 2 >= lags) return none;
  const RealFft real(size);
  const Fft complex(size / 2);
  std::vector<float> re(row), im(row);
  std::vector<double> heights(count * lags), mean(lags);
  for (std::size_t n = 0; n < count; ++n) {
    correlate_ripple(clips.subspan(n * length, length), real, complex, std::lround(kSmoothing / 2 / fs * size), re, im);
    for (std::size_t lag = 0; lag < lags; ++lag) {
      mean[lag] += heights[n * lags + lag] = std::sqrt(re[lag] * re[lag] + im[lag] * im[lag]);
    }
  }
  std::size_t top = 0;
  double best = kStandsOut + kChance / std::sqrt(count);
  for (std::size_t lag = first; lag + 1 < lags; ++lag) {
    if (mean[lag] < std::max(mean[lag - 1], mean[lag + 1])) continue;
    const double ratio = mean[lag] / background(mean, lag, reach);
    if (ratio > best) std::tie(best, top) = std::pair(ratio, lag);
  }
  if (top == 0) return none;

  PulseInterval found{2 * (top + vertex(mean[top - 1], mean[top], mean[top + 1])) / fs, 0};
  for (std::size_t n = 0; n < count; ++n) {
    const auto own = std::span(heights).subspan(n * lags, lags);
    found.support += own[top] > kSupports * background(own, top, reach) ? 1 : 0;
  }
  return kLeastSupport * found.support >= count ? found : none;
}

}  // namespace timesep
