#pragma once
// Fourier transforms of power-of-two sizes, on separate arrays of real and imaginary parts.
// A plan never changes once made, so threads may share it. Nothing is scaled: forward then inverse multiplies by size.
#include <cstddef>
#include <cstdint>
#include <vector>

namespace timesep {

class Fft {
 public:
  /// Throws std::invalid_argument unless `size` is a power of two, at most 2^28.
  explicit Fft(std::size_t size);

  [[nodiscard]] std::size_t size() const { return size_; }

  /// out[k] = Σ in[n] exp(-2πi kn / size). The output arrays may be the input arrays.
  void forward(const float* in_re, const float* in_im, float* out_re, float* out_im) const;

  /// out[n] = Σ in[k] exp(+2πi kn / size). The output arrays may be the input arrays.
  void inverse(const float* in_re, const float* in_im, float* out_re, float* out_im) const {
    forward(in_im, in_re, out_im, out_re);  // NOLINT(readability-suspicious-call-argument)
  }

 private:
  std::size_t size_;
  std::vector<float> pass_twiddles_;
  std::vector<float> lane_twiddles_;
  std::vector<std::uint32_t> row_of_bin_;
};

class RealFft {
 public:
  /// Throws std::invalid_argument unless `size` is a power of two, from 2 to 2^29.
  explicit RealFft(std::size_t size);

  [[nodiscard]] std::size_t size() const { return 2 * half_.size(); }
  [[nodiscard]] std::size_t bins() const { return half_.size() + 1; }

  /// From `size()` samples to `bins()` values, as numpy.fft.rfft.
  void forward(const float* samples, float* re, float* im) const;

  /// From `bins()` values to `size()` samples: `size()` times numpy.fft.irfft.
  void inverse(const float* re, const float* im, float* samples) const;

 private:
  Fft half_;
  std::vector<float> cos_;
  std::vector<float> sin_;
};

}  // namespace timesep
