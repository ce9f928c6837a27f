#include "song/spatial.hpp"

#include <algorithm>
#include <numbers>

namespace timesep::song {
namespace {

constexpr float kLagMargin = 12;  // A lag is kept in so far as its power passes this multiple of `lag_noise`.
constexpr float kMemory = 1.2F;   // The last estimate of a bin's matrix counts as this many cells.

/// The mean power of the lags that are too long to hold a ray, by their median.
float lag_noise(const std::vector<float>& power) {
  std::vector<float> far;
  for (std::size_t lag = power.size() / 4; lag < 3 * power.size() / 4; lag += 1 + power.size() / 1024) {
    far.push_back(power[lag]);
  }
  const auto median = far.begin() + std::ssize(far) / 2;
  std::ranges::nth_element(far, median);
  return *median / std::numbers::ln2_v<float>;
}

}  // namespace

Spatial::Spatial(const Shape& shape, std::size_t count, std::vector<float> matrices)
    : count_(count),
      n_(shape.channels),
      bins_(shape.bins),
      fft_(bins_),
      matrices_(std::move(matrices)),
      sums_(count * n_ * n_ * bins_) {
  if (!matrices_.empty()) return;
  matrices_.resize(sums_.size());
  for (std::size_t row = 0; row < count * n_; ++row) {
    std::fill_n(&matrices_[(row * n_ + row % n_) * bins_], bins_, 1.0F / static_cast<float>(n_));
  }
}

void Spatial::update(float rivalry, const Control& control) {
  std::vector<float> cells(count_ * bins_, kMemory);
  for (std::size_t k = 0; k < count_; ++k) {
    for (std::size_t m = 0; m < n_; ++m) {
      for (std::size_t f = 0; f < bins_; ++f) cells[k * bins_ + f] += sums_[index(k, m * n_ + m, 0) + f];
    }
  }
  parallel_for(n_ * n_, control, [&](std::size_t element, const Worker&) {
    const std::size_t i = element / n_, j = element % n_;
    if (j <= i) update_element(i, j, cells, i == j ? 0 : rivalry);
  });
}

void Spatial::update_element(std::size_t i, std::size_t j, const std::vector<float>& cells, float rivalry) {
  const std::size_t bins = bins_;
  std::vector<float> zeros(i == j ? count_ * bins : 0), strongest(bins);
  const auto parts = [&](std::size_t k) {
    return std::pair{&matrices_[index(k, i * n_ + j, 0)],
                     i == j ? &zeros[k * bins] : &matrices_[index(k, j * n_ + i, 0)]};
  };
  const auto average = [&](std::size_t k, std::size_t element) {
    float* values = &matrices_[index(k, element, 0)];
    const float* sums = &sums_[index(k, element, 0)];
    for (std::size_t f = 0; f < bins; ++f) values[f] = (sums[f] + kMemory * values[f]) / cells[k * bins + f];
  };
  std::vector<std::vector<float>> powers(count_, std::vector<float>(bins));
  for (std::size_t k = 0; k < count_; ++k) {
    average(k, i * n_ + j);
    if (i != j) average(k, j * n_ + i);
    const auto [re, im] = parts(k);
    fft_.forward(re, im, re, im);
    for (std::size_t lag = 0; lag < bins; ++lag) {
      powers[k][lag] = re[lag] * re[lag] + im[lag] * im[lag] + kTiny;
      strongest[lag] = std::max(strongest[lag], powers[k][lag]);
    }
  }
  for (std::size_t k = 0; k < count_; ++k) {
    const auto [re, im] = parts(k);
    const float noise = kLagMargin * lag_noise(powers[k]), scale = 1.0F / static_cast<float>(bins);
    for (std::size_t lag = 0; lag < bins; ++lag) {
      const float own = powers[k][lag];
      const float gain = std::max(1 - (noise + rivalry * (strongest[lag] - own)) / own, 0.0F) * scale;
      re[lag] *= gain;
      im[lag] *= gain;
    }
    fft_.inverse(re, im, re, im);
  }
}

}  // namespace timesep::song
