// The input is read as rows of eight lanes. Radix-4 passes transform all lanes down the rows at once, in place and
// into bit-reversed order; a last pass gathers eight rows, transposes them and transforms across the lanes.
#include "support/fft.hpp"

#include <pthread.h>

#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <memory>
#include <new>
#include <numbers>
#include <type_traits>

#include "support/require.hpp"
#include "support/simd.hpp"

namespace timesep {
namespace {

constexpr std::size_t kLanes = 8;
constexpr std::size_t kSmallestWide = kLanes * kLanes;  // Smaller transforms use rows of one lane.
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

TIMESEP_INLINE void read(const float* from, float& to) { to = *from; }
TIMESEP_INLINE void read(const float* from, Lanes& to) { to = *reinterpret_cast<const Floats*>(from); }
TIMESEP_INLINE void write(float from, float* to) { *to = from; }
TIMESEP_INLINE void write(const Lanes& from, float* to) { *reinterpret_cast<Floats*>(to) = from; }

template <class T>
struct alignas(2 * sizeof(T)) Row {
  T re, im;

  /// Part by part, since a whole row would be moved in halves too.
  TIMESEP_INLINE void set(const Row& other) {
    re = other.re;
    im = other.im;
  }
  TIMESEP_INLINE static Row load(const float* re, const float* im) {
    Row row;
    read(re, row.re);
    read(im, row.im);
    return row;
  }
  TIMESEP_INLINE void store(float* to_re, float* to_im) const {
    write(re, to_re);
    write(im, to_im);
  }
  TIMESEP_INLINE Row operator+(const Row& other) const { return {re + other.re, im + other.im}; }
  TIMESEP_INLINE Row operator-(const Row& other) const { return {re - other.re, im - other.im}; }
  template <class U>
  [[nodiscard]] TIMESEP_INLINE Row times(const U& c, const U& s) const {
    return {re * c - im * s, re * s + im * c};
  }
};
using Wide = Row<Lanes>;

template <class T>
TIMESEP_INLINE std::array<Row<T>, 4> dft4(const Row<T>& a, const Row<T>& b, const Row<T>& c, const Row<T>& d) {
  const Row<T> even = a + c, even_gap = a - c, odd = b + d, turned = {b.im - d.im, d.re - b.re};
  return {even + odd, even_gap + turned, even - odd, even_gap - turned};
}

/// One radix-4 pass over `4 * quarter` rows, which `from` supplies.
template <class T, class Read>
TIMESEP_INLINE void pass(const Read& from, Row<T>* rows, std::size_t quarter, const float* w) {
  for (std::size_t n = 0; n < quarter; ++n, w += 6) {
    const auto y = dft4<T>(from[n], from[n + quarter], from[n + 2 * quarter], from[n + 3 * quarter]);
    rows[n].set(y[0]);
    rows[n + quarter].set(y[2].times(w[2], w[3]));
    rows[n + 2 * quarter].set(y[1].times(w[0], w[1]));
    rows[n + 3 * quarter].set(y[3].times(w[4], w[5]));
  }
}

template <class T>
TIMESEP_INLINE std::array<Row<T>, 8> dft8(const Row<T>* x) {
  constexpr float kRootHalf = std::numbers::sqrt2_v<float> / 2;
  const auto even = dft4(x[0], x[2], x[4], x[6]);
  const auto odd = dft4(x[1], x[3], x[5], x[7]);
  const Row<T> one = {(odd[1].re + odd[1].im) * kRootHalf, (odd[1].im - odd[1].re) * kRootHalf};
  const Row<T> two = {odd[2].im, -odd[2].re};
  const Row<T> three = {(odd[3].im - odd[3].re) * kRootHalf, (odd[3].re + odd[3].im) * -kRootHalf};
  return {even[0] + odd[0], even[1] + one, even[2] + two, even[3] + three,
          even[0] - odd[0], even[1] - one, even[2] - two, even[3] - three};
}

template <class T>
struct SplitRows {
  const float* re;
  const float* im;
  TIMESEP_INLINE Row<T> operator[](std::size_t row) const {
    constexpr std::size_t kWidth = std::is_same_v<T, float> ? 1 : kLanes;
    return Row<T>::load(re + row * kWidth, im + row * kWidth);
  }
};

/// Transforms each lane down `count` rows, and leaves the bins in bit-reversed order.
template <class T>
TIMESEP_INLINE void transform_rows(SplitRows<T> input, Row<T>* rows, std::size_t count, const float* twiddles) {
  std::size_t span = count;
  if (span <= 8) {
    for (std::size_t n = 0; n < count; ++n) rows[n].set(input[n]);
  }
  for (; span > 8; twiddles += 6 * (span /= 4)) {
    if (span == count) {
      pass(input, rows, span / 4, twiddles);
    } else {
      for (Row<T>* part = rows; part < rows + count; part += span) pass(part, part, span / 4, twiddles);
    }
  }
  for (Row<T>* x = rows; x < rows + count; x += span) {
    if (span == 8) {
      const auto y = dft8(x);
      x[0].set(y[0]), x[1].set(y[4]), x[2].set(y[2]), x[3].set(y[6]);
      x[4].set(y[1]), x[5].set(y[5]), x[6].set(y[3]), x[7].set(y[7]);
    } else if (span == 4) {
      const auto y = dft4(x[0], x[1], x[2], x[3]);
      x[0].set(y[0]), x[1].set(y[2]), x[2].set(y[1]), x[3].set(y[3]);
    } else if (span == 2) {
      const Row<T> sum = x[0] + x[1];
      x[1] = x[0] - x[1], x[0] = sum;
    }
  }
}

#ifdef __clang__
#define TIMESEP_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
using LaneIndex = int __attribute__((vector_size(sizeof(Lanes))));
#define TIMESEP_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, LaneIndex{__VA_ARGS__})
#endif

template <Lanes Wide::* Part>
TIMESEP_INLINE void transpose(const Wide* rows, const std::uint32_t* order, Wide* out) {
  Lanes pairs[kLanes];
  Lanes quads[kLanes];
#pragma GCC unroll 4
  for (std::size_t n = 0; n < kLanes; n += 2) {
    const Lanes &a = rows[order[n]].*Part, &b = rows[order[n + 1]].*Part;
    pairs[n] = TIMESEP_SHUFFLE(a, b, 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[n + 1] = TIMESEP_SHUFFLE(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
  }
#pragma GCC unroll 4
  for (std::size_t n = 0; n < 4; ++n) {
    const Lanes &a = pairs[n / 2 * 4 + n % 2], &b = pairs[n / 2 * 4 + n % 2 + 2];
    quads[2 * n] = TIMESEP_SHUFFLE(a, b, 0, 1, 8, 9, 4, 5, 12, 13);
    quads[2 * n + 1] = TIMESEP_SHUFFLE(a, b, 2, 3, 10, 11, 6, 7, 14, 15);
  }
#pragma GCC unroll 4
  for (std::size_t n = 0; n < 4; ++n) {
    out[n].*Part = TIMESEP_SHUFFLE(quads[n], quads[n + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    out[n + 4].*Part = TIMESEP_SHUFFLE(quads[n], quads[n + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

TIMESEP_INLINE void transform_wide(SplitRows<Lanes> input, Wide* rows, std::size_t count, const float* twiddles,
                                   const float* w, const std::uint32_t* row_of_bin, float* re, float* im) {
  transform_rows(input, rows, count, twiddles);
  for (std::size_t bin = 0; bin < count; bin += kLanes) {
    Wide x[kLanes];
    transpose<&Wide::re>(rows, row_of_bin + bin, x);
    transpose<&Wide::im>(rows, row_of_bin + bin, x);
#pragma GCC unroll 8
    for (std::size_t lane = 1; lane < kLanes; ++lane, w += 2 * kLanes) {
      const Wide twiddle = Wide::load(w, w + kLanes);
      x[lane].set(x[lane].times(twiddle.re, twiddle.im));
    }
    const auto y = dft8(x);
#pragma GCC unroll 8
    for (std::size_t n = 0; n < kLanes; ++n) y[n].store(re + bin + n * count, im + bin + n * count);
  }
}

/// Turns the transform of samples packed in pairs into their own, or back: the step is its own inverse but for scale.
/// Fills bins 1 to `half - 1`.
TIMESEP_INLINE void untangle(const float* re, const float* im, const float* cos, const float* sin, std::ptrdiff_t half,
                             float direction, float scale, float* out_re, float* out_im) {
#pragma omp simd
  for (std::ptrdiff_t k = 1; k <= half / 2; ++k) {
    const float sum_re = re[k] + re[half - k], sum_im = im[k] - im[half - k];
    const float gap_re = re[k] - re[half - k], gap_im = im[k] + im[half - k];
    const float c = direction * cos[k];
    const float turned_re = c * gap_im - sin[k] * gap_re, turned_im = c * gap_re + sin[k] * gap_im;
    out_re[k] = scale * (sum_re + turned_re);
    out_im[k] = scale * (sum_im - turned_im);
    out_re[half - k] = scale * (sum_re - turned_re);
    out_im[half - k] = -scale * (sum_im + turned_im);
  }
}

TIMESEP_INLINE void unzip(const float* samples, std::size_t half, float* even, float* odd) {
#pragma omp simd
  for (std::size_t n = 0; n < half; ++n) {
    even[n] = samples[2 * n];
    odd[n] = samples[2 * n + 1];
  }
}

TIMESEP_INLINE void zip(const float* even, const float* odd, std::size_t half, float* samples) {
#pragma omp simd
  for (std::size_t n = 0; n < half; ++n) {
    samples[2 * n] = even[n];
    samples[2 * n + 1] = odd[n];
  }
}

/// At least `count` values that belong to this thread.
/// Not `thread_local`, whose storage MinGW frees before it runs the destructor.
template <class T>
T* scratch(std::size_t count) {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    if (pthread_key_create(&made, [](void* own) { delete static_cast<std::vector<T>*>(own); }) != 0)
      throw std::bad_alloc();
    return made;
  }();
  auto* values = static_cast<std::vector<T>*>(pthread_getspecific(key));
  if (values == nullptr) {
    auto made = std::make_unique<std::vector<T>>();
    if (pthread_setspecific(key, made.get()) != 0) throw std::bad_alloc();
    values = made.release();
  }
  if (values->size() < count) values->resize(count);
  return values->data();
}

/// exp(2πi step / steps) for each step of a turn, as the product of two from short tables.
class Turn {
 public:
  explicit Turn(std::size_t steps) {
    const auto root = [=](std::size_t step) { return std::polar(1.0, 2 * std::numbers::pi * step / steps); };
    for (std::size_t step = 0; step < std::min(steps, kFine); ++step) fine_.push_back(root(step));
    for (std::size_t step = 0; step < steps; step += kFine) coarse_.push_back(root(step));
  }
  std::complex<double> operator[](std::size_t step) const { return coarse_[step / kFine] * fine_[step % kFine]; }

 private:
  static constexpr std::size_t kFine = 64;
  std::vector<std::complex<double>> fine_, coarse_;
};

std::size_t half_of(std::size_t size) {
  require(size >= 2 && std::has_single_bit(size), "a real FFT's size is ", size, "; give a power of two from 2");
  return size / 2;
}

}  // namespace

Fft::Fft(std::size_t size) : size_(size) {
  require(std::has_single_bit(size) && size <= 1U << 28U, "an FFT's size is ", size, "; give a power of two to 2^28");
  const std::size_t rows = size < kSmallestWide ? size : size / kLanes;
  const Turn turn(size);
  for (std::size_t span = rows; span > 8; span /= 4) {
    for (std::size_t n = 0; n < span / 4; ++n) {
      for (std::size_t power = 1; power <= 3; ++power) {
        const std::complex<double> root = turn[n * power * (size / span)];
        pass_twiddles_.push_back(root.real());
        pass_twiddles_.push_back(-root.imag());
      }
    }
  }
  row_of_bin_.resize(rows);
  for (std::size_t bin = 1; bin < rows; ++bin) row_of_bin_[bin] = row_of_bin_[bin / 2] / 2 + (bin % 2) * (rows / 2);
  if (size < kSmallestWide) return;
  lane_twiddles_.resize(2 * (kLanes - 1) * rows);
  for (std::size_t bin = 0; bin < rows; ++bin) {
    for (std::size_t lane = 1; lane < kLanes; ++lane) {
      float* w = &lane_twiddles_[2 * kLanes * (bin / kLanes * (kLanes - 1) + lane - 1) + bin % kLanes];
      w[0] = turn[bin * lane].real();
      w[kLanes] = -turn[bin * lane].imag();
    }
  }
}

void Fft::forward(const float* in_re, const float* in_im, float* out_re, float* out_im) const {
  if (size_ >= kSmallestWide) {
    const std::size_t rows = size_ / kLanes;
    vectorised<transform_wide>(SplitRows<Lanes>{in_re, in_im}, scratch<Wide>(rows), rows, pass_twiddles_.data(),
                               lane_twiddles_.data(), row_of_bin_.data(), out_re, out_im);
    return;
  }
  std::array<Row<float>, kSmallestWide> rows;
  transform_rows<float>({in_re, in_im}, rows.data(), size_, pass_twiddles_.data());
  for (std::size_t bin = 0; bin < size_; ++bin) rows[row_of_bin_[bin]].store(out_re + bin, out_im + bin);
}

RealFft::RealFft(std::size_t size) : half_(half_of(size)), cos_(size / 4 + 1), sin_(size / 4 + 1) {
  const Turn turn(size);
  for (std::size_t k = 0; k < cos_.size(); ++k) {
    cos_[k] = turn[k].real();
    sin_[k] = turn[k].imag();
  }
}

void RealFft::forward(const float* samples, float* re, float* im) const {
  const std::size_t half = half_.size();
  vectorised<unzip>(samples, half, re, im);
  half_.forward(re, im, re, im);
  vectorised<untangle>(re, im, cos_.data(), sin_.data(), half, 1.0F, 0.5F, re, im);
  re[half] = re[0] - im[0];
  re[0] += im[0];
  im[0] = im[half] = 0.0F;
}

void RealFft::inverse(const float* re, const float* im, float* samples) const {
  const std::size_t half = half_.size();
  auto* even = scratch<float>(2 * half);
  float* odd = even + half;
  even[0] = re[0] + re[half];
  odd[0] = re[0] - re[half];
  vectorised<untangle>(re, im, cos_.data(), sin_.data(), half, -1.0F, 1.0F, even, odd);
  half_.inverse(even, odd, even, odd);
  vectorised<zip>(even, odd, half, samples);
}

}  // namespace timesep
