#include "clicks/envelope.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "clicks/kernels.hpp"

namespace timesep::clicks {
namespace {

constexpr std::size_t kLongestStep = 256;
constexpr std::size_t kPadding = 16;

}  // namespace

Filter::Filter(std::size_t block, double low, double high, const std::function<double(double)>& gain)
    : first(std::max(low, 0.0) * block),
      re(std::min<std::size_t>(high * block, block / 2) - first),
      im(re.size(), 0.0F),
      fft(std::max({std::bit_ceil(re.size()), block / kLongestStep, std::size_t{32}})),
      step(block / fft.size()) {
  for (std::size_t k = 0; k < re.size(); ++k) re[k] = 2 * gain(static_cast<double>(first + k) / block) / block;
}

float Filter::independence(const White& white) const {
  const double block = static_cast<double>(step) * fft.size();
  double sum = 0.0, squares = 0.0;
  const std::size_t stride = std::max<std::size_t>(re.size() / 128, 1);
  for (std::size_t k = 0; k < re.size(); k += stride) {
    const double power = (re[k] * re[k] + im[k] * im[k]) * white.noise[white.bin((first + k) / block)];
    sum += power;
    squares += power * power;
  }
  return squares > 0 ? std::min(sum * sum / squares * stride / fft.size(), 1.0) : 1.0;
}

void Envelopes::load(std::span<const float> samples) {
  const std::ptrdiff_t block = fft_.size(), hop = block - 2 * reach_, size = size_ = samples.size();
  const std::size_t stride = block / 2 + kPadding;
  spectra_.resize(2 * stride * ((size + hop - 1) / hop));
  float* re = spectra_.data();
  for (std::ptrdiff_t start = -reach_; start + static_cast<std::ptrdiff_t>(reach_) < size; start += hop) {
    const float* x = work_.data();
    if (start >= 0 && start + block <= size) {
      x = &samples[start];
    } else {
      const std::ptrdiff_t from = std::max<std::ptrdiff_t>(start, 0), to = std::min(start + block, size);
      std::fill_n(work_.begin(), block, 0.0F);
      std::copy(samples.begin() + from, samples.begin() + to, work_.begin() + (from - start));
    }
    fft_.forward(x, re, re + stride);
    re += 2 * stride;
  }
}

void Envelopes::power(const Filter& filter, Buffer& out) {
  const std::size_t size = filter.fft.size(), stride = fft_.size() / 2 + kPadding, bins = filter.re.size();
  const std::size_t skip = reach_ / filter.step, hop = size - 2 * skip;
  float *band_re = work_.data(), *band_im = band_re + size + kPadding;
  float *re = band_im + size + kPadding, *im = re + size + kPadding;
  std::fill(band_re, re, 0.0F);
  out.resize(size_ / filter.step);
  const float* spectrum = spectra_.data() + filter.first;
  for (std::size_t start = 0; start < out.size(); start += hop, spectrum += 2 * stride) {
    vectorised<times_conjugate>(spectrum, spectrum + stride, filter.re.data(), filter.im.data(), bins, band_re,
                                band_im);
    filter.fft.inverse(band_re, band_im, re, im);
    vectorised<squared_magnitudes>(re + skip, im + skip, std::min(hop, out.size() - start), &out[start]);
  }
}

}  // namespace timesep::clicks
