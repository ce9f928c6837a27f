#include "song/tie.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <vector>

#include "song/cells.hpp"
#include "support/statistics.hpp"

namespace timesep::song {
namespace {

// All are fitted to simulated seas.
constexpr float kLagMargin = 16;    // A lag is kept in so far as its power passes this multiple of `lag_noise`.
constexpr float kMemory = 1.2F;     // The last estimate of a bin counts as this many cells.
constexpr float kSmoothing = 0.2F;  // A smooth parameter is a mean over about this share of the frequency on each side.
constexpr float kWholeBand = 0.1F;  // The weight of the mean over all frequencies, beside a band of the usual size.

constexpr std::size_t kDelaySteps = 8;  // Trial delays in the reciprocal of the bandwidth.

/// The mean power of the lags that are too long to hold a ray, by their median.
float lag_noise(const float* re, const float* im, std::size_t size) {
  std::vector<float> far;
  for (std::size_t lag = size / 4; lag < 3 * size / 4; lag += 1 + size / 512) {
    far.push_back(re[lag] * re[lag] + im[lag] * im[lag]);
  }
  return quantile(far, 0.5) / std::numbers::ln2_v<float>;
}

TIMESEP_INLINE void average(float* values, const float* sums, const float* cells, std::size_t bins) {
  for (std::size_t f = 0; f < bins; f += kTile) {
    store((load(sums + f) + load(values + f) * kMemory) / (load(cells + f) + kMemory), values + f);
  }
}

TIMESEP_INLINE void raise_to_power(const float* re, const float* im, std::span<float> strongest) {
  for (std::size_t lag = 0; lag < strongest.size(); lag += kTile) {
    store(max(load(&strongest[lag]), norm({load(re + lag), load(im + lag)})), &strongest[lag]);
  }
}

TIMESEP_INLINE void shrink(float* re, float* im, std::span<const float> strongest, float noise, float rivalry) {
  for (std::size_t lag = 0; lag < strongest.size(); lag += kTile) {
    const Complex value{load(re + lag), load(im + lag)};
    const Lanes own = norm(value), against = noise + (load(&strongest[lag]) - own) * rivalry;
    const Complex kept = value * (max(1.0F - against / (own + kTiny), 0.0F) / static_cast<float>(strongest.size()));
    store(kept.re, re + lag);
    store(kept.im, im + lag);
  }
}

}  // namespace

Tie::Tie(std::size_t bins, Aperture aperture)
    : bins_(bins), aperture_(aperture), fft_(aperture == Aperture::kWide ? bins : bins / kTile * kDelaySteps) {}

void Tie::update(std::span<const Parameter> singers, float rivalry) const {
  if (aperture_ == Aperture::kWide) return keep_few_lags(singers, rivalry);
  for (const Parameter& parameter : singers) smooth(parameter);
}

/// Along frequency, a parameter is the transform of a few ray delays, so this mends wrong bins from right ones.
void Tie::keep_few_lags(std::span<const Parameter> singers, float rivalry) const {
  std::vector<float> zeros(singers[0].im == nullptr ? singers.size() * bins_ : 0), strongest(bins_);
  const auto imaginary = [&](std::size_t k) { return zeros.empty() ? singers[k].im : &zeros[k * bins_]; };
  for (std::size_t k = 0; k < singers.size(); ++k) {
    float *re = singers[k].re, *im = imaginary(k);
    vectorised<average>(re, singers[k].sum_re, singers[k].cells, bins_);
    if (zeros.empty()) vectorised<average>(im, singers[k].sum_im, singers[k].cells, bins_);
    fft_.forward(re, im, re, im);
    vectorised<raise_to_power>(re, im, strongest);
  }
  for (std::size_t k = 0; k < singers.size(); ++k) {
    float *re = singers[k].re, *im = imaginary(k);
    vectorised<shrink>(re, im, strongest, kLagMargin * lag_noise(re, im, bins_), rivalry);
    fft_.inverse(re, im, re, im);
  }
}

/// The parameter is one delay's turning phase, times something that changes slowly from tile to tile.
void Tie::smooth(const Parameter& parameter) const {
  using Value = std::complex<float>;
  const std::size_t tiles = bins_ / kTile;
  std::vector<Value> sums(tiles), turns(tiles, 1.0F);
  std::vector<float> cells(tiles);
  for (std::size_t i = 0; i < tiles; ++i) {
    sums[i] = {sum(load(parameter.sum_re + i * kTile)),
               parameter.im == nullptr ? 0 : sum(load(parameter.sum_im + i * kTile))};
    cells[i] = sum(load(parameter.cells + i * kTile));
  }
  if (parameter.im != nullptr) {
    std::vector<float> re(fft_.size()), im(fft_.size());
    for (std::size_t i = 0; i < tiles; ++i) re[i] = sums[i].real(), im[i] = sums[i].imag();
    fft_.forward(re.data(), im.data(), re.data(), im.data());
    for (std::size_t lag = 0; lag < re.size(); ++lag) re[lag] = re[lag] * re[lag] + im[lag] * im[lag];
    const auto peak = static_cast<double>(std::ranges::max_element(re) - re.begin());
    const auto step = std::polar(1.0, 2 * std::numbers::pi * peak / static_cast<double>(re.size()));
    std::complex<double> turn = 1;
    for (std::size_t i = 0; i < tiles; ++i, turn *= step) sums[i] *= std::conj(turns[i] = Value(turn));
  }

  Value whole;
  float all = kTiny;
  for (std::size_t i = 0; i < tiles; ++i) whole += sums[i], all += cells[i];
  const auto follow = [&](std::size_t i, std::size_t last) {  // A moving mean with exponential weights.
    const float fresh = 1 / (2 + kSmoothing * static_cast<float>(i));
    sums[i] = sums[last] + fresh * (sums[i] - sums[last]);
    cells[i] = cells[last] + fresh * (cells[i] - cells[last]);
  };
  for (std::size_t i = 1; i < tiles; ++i) follow(i, i - 1);
  for (std::size_t i = tiles - 1; i > 0; --i) follow(i - 1, i);
  const float share = kWholeBand / static_cast<float>(tiles);
  for (std::size_t i = 0; i < tiles; ++i) {
    const Value mean = (sums[i] + share * whole) / (cells[i] + share * all + 1e-6F) * turns[i];
    store(mean.real(), parameter.re + i * kTile);
    if (parameter.im != nullptr) store(mean.imag(), parameter.im + i * kTile);
  }
}

}  // namespace timesep::song
