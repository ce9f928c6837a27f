#include "song/tie.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <numeric>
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
constexpr float kMatched =
    0.5F;  // The weight of the belief that two channels have the same phase, beside the singers'.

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

using Value = std::complex<float>;
using Values = std::vector<Value>;

float squared(Value value) { return value.real() * value.real() + value.imag() * value.imag(); }

/// The phase in each of so many tiles of the trial delay with this number.
Values turns_of(std::ptrdiff_t delay, std::size_t tiles) {
  const auto step =
      std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(delay) / static_cast<double>(tiles * kDelaySteps));
  Values turns(tiles);
  std::complex<double> turn = 1;
  for (std::size_t i = 0; i < tiles; ++i, turn *= step) turns[i] = Value(turn);
  return turns;
}

Values without(Values values, const Values& turns) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= std::conj(turns[i]);
  return values;
}

void set(const Parameter& parameter, std::size_t tile, Value value) {
  store(value.real(), parameter.re + tile * kTile);
  if (parameter.im != nullptr) store(value.imag(), parameter.im + tile * kTile);
}

/// The evidence for a parameter, tile by tile.
struct Tiles {
  Values sums;
  std::vector<float> cells;

  explicit Tiles(std::size_t count) : sums(count), cells(count) {}
  Tiles(const Parameter& parameter, std::size_t bins) : Tiles(bins / kTile) {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = {sum(load(parameter.sum_re + i * kTile)),
                 parameter.im == nullptr ? 0 : sum(load(parameter.sum_im + i * kTile))};
      cells[i] = sum(load(parameter.cells + i * kTile));
    }
  }

  /// Moving means with exponential weights, once the `turns` are taken out.
  [[nodiscard]] Values means(const Values& turns) const {
    Values values = without(sums, turns);
    std::vector<float> weights = cells;
    const std::size_t tiles = values.size();
    const Value whole = std::accumulate(values.begin(), values.end(), Value());
    const float all = std::accumulate(weights.begin(), weights.end(), kTiny);
    const auto follow = [&](std::size_t i, std::size_t last) {
      const float fresh = 1 / (2 + kSmoothing * static_cast<float>(i));
      values[i] = values[last] + fresh * (values[i] - values[last]);
      weights[i] = weights[last] + fresh * (weights[i] - weights[last]);
    };
    for (std::size_t i = 1; i < tiles; ++i) follow(i, i - 1);
    for (std::size_t i = tiles - 1; i > 0; --i) follow(i - 1, i);
    const float share = kWholeBand / static_cast<float>(tiles);
    for (std::size_t i = 0; i < tiles; ++i)
      values[i] = (values[i] + share * whole) / (weights[i] + share * all + 1e-6F);
    return values;
  }
};

}  // namespace

Tie::Tie(std::size_t bins, Aperture aperture)
    : bins_(bins), aperture_(aperture), fft_(aperture == Aperture::kWide ? bins : bins / kTile * kDelaySteps) {}

void Tie::update(std::span<const Parameter> singers, float rivalry, bool plane_waves) const {
  if (aperture_ == Aperture::kWide) return keep_few_lags(singers, rivalry);
  if (plane_waves && singers[0].im != nullptr) return keep_plane_waves(singers);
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

/// For each trial delay, the sum of `values` with its turning phase taken out.
Values Tie::by_delay(const Values& values) const {
  std::vector<float> re(fft_.size()), im(fft_.size());
  for (std::size_t i = 0; i < values.size(); ++i) re[i] = values[i].real(), im[i] = values[i].imag();
  fft_.forward(re.data(), im.data(), re.data(), im.data());
  Values sums(re.size());
  for (std::size_t delay = 0; delay < sums.size(); ++delay) sums[delay] = {re[delay], im[delay]};
  return sums;
}

/// The parameter is one delay's turning phase, times something that changes slowly from tile to tile.
void Tie::smooth(const Parameter& parameter) const {
  const Tiles tiles(parameter, bins_);
  Values turns(tiles.sums.size(), 1.0F);
  if (parameter.im != nullptr) {
    const Values sums = by_delay(tiles.sums);
    turns = turns_of(std::ranges::max_element(sums, {}, squared) - sums.begin(), turns.size());
  }
  const Values means = tiles.means(turns);
  for (std::size_t i = 0; i < means.size(); ++i) set(parameter, i, means[i] * turns[i]);
}

/// A plane wave leaves only a real gain beside its delay, which is negative behind a vector sensor. Any other phase is
/// the mismatch of the two channels, and so is the same for all singers.
void Tie::keep_plane_waves(std::span<const Parameter> singers) const {
  std::vector<Tiles> all;
  Value squares = kTiny;  // Squares do not depend on the sign of a gain.
  for (const Parameter& parameter : singers) {
    const Value peak = std::ranges::max(by_delay(all.emplace_back(parameter, bins_).sums), {}, squared);
    squares += peak * peak + kMatched * squared(peak);
  }
  const std::size_t count = bins_ / kTile;
  const Values usual(count, std::polar(1.0F, 0.5F * std::arg(squares)));

  std::vector<Values> turns;
  Tiles pooled(count);
  for (const Tiles& tiles : all) {
    const Values sums = by_delay(without(tiles.sums, usual));
    const auto peak = std::ranges::max_element(sums, {}, [](Value sum) { return std::abs(sum.real()); });
    const Values left = without(tiles.sums, turns.emplace_back(turns_of(peak - sums.begin(), count)));
    for (std::size_t i = 0; i < count; ++i) {
      pooled.sums[i] += left[i] * std::copysign(1.0F, peak->real());
      pooled.cells[i] += tiles.cells[i];
    }
  }
  Values mismatch = pooled.means(Values(count, 1.0F));
  for (Value& phase : mismatch) phase /= std::sqrt(squared(phase)) + kTiny;

  for (std::size_t k = 0; k < all.size(); ++k) {
    for (std::size_t i = 0; i < count; ++i) turns[k][i] *= mismatch[i];
    const Values gains = all[k].means(turns[k]);
    for (std::size_t i = 0; i < count; ++i) set(singers[k], i, gains[i].real() * turns[k][i]);
  }
}

}  // namespace timesep::song
