#pragma once
// Arithmetic on a tile of neighbouring frequency bins at once, and small Hermitian matrices of such tiles.
#include <cstddef>

#include "support/simd.hpp"
#include "timesep/song.hpp"

#pragma GCC diagnostic ignored "-Wpsabi"  // Everything here is inlined, so no vector crosses a call.

namespace timesep::song {

struct alignas(32) Lanes {
  using Vector = float __attribute__((vector_size(kTile * sizeof(float))));
  Vector v = {};

  Lanes() = default;
  TIMESEP_INLINE Lanes(float value) {  // From `value - Vector{}`, GCC fills the lanes one by one.
    alignas(32) float values[kTile];
#pragma omp simd
    for (std::size_t lane = 0; lane < kTile; ++lane) values[lane] = value;
    v = *reinterpret_cast<const Floats*>(values);
  }
  TIMESEP_INLINE explicit Lanes(const Vector& values) : v(values) {}
};

TIMESEP_INLINE Lanes operator+(const Lanes& a, const Lanes& b) { return Lanes(a.v + b.v); }
TIMESEP_INLINE Lanes operator-(const Lanes& a, const Lanes& b) { return Lanes(a.v - b.v); }
TIMESEP_INLINE Lanes operator*(const Lanes& a, const Lanes& b) { return Lanes(a.v * b.v); }
TIMESEP_INLINE Lanes operator/(const Lanes& a, const Lanes& b) { return Lanes(a.v / b.v); }
TIMESEP_INLINE void operator+=(Lanes& a, const Lanes& b) { a.v += b.v; }
TIMESEP_INLINE Lanes max(const Lanes& a, const Lanes& b) { return Lanes(a.v > b.v ? a.v : b.v); }
TIMESEP_INLINE Lanes min(const Lanes& a, const Lanes& b) { return Lanes(a.v < b.v ? a.v : b.v); }

/// `value` where a < b, and zero elsewhere.
TIMESEP_INLINE Lanes if_less(const Lanes& a, const Lanes& b, const Lanes& value) {
  return Lanes(a.v < b.v ? value.v : Lanes::Vector{});
}

TIMESEP_INLINE float sum(const Lanes& a) {
  return ((a.v[0] + a.v[4]) + (a.v[2] + a.v[6])) + ((a.v[1] + a.v[5]) + (a.v[3] + a.v[7]));
}

/// The tile that starts `Offset` bins into `lower`, and runs on into the next tile, `upper`.
template <std::size_t Offset>
TIMESEP_INLINE Lanes slide(const Lanes& lower, const Lanes& upper) {
  constexpr int kFirst = Offset;
#ifdef __clang__
  return Lanes(__builtin_shufflevector(lower.v, upper.v, kFirst, kFirst + 1, kFirst + 2, kFirst + 3, kFirst + 4,
                                       kFirst + 5, kFirst + 6, kFirst + 7));
#else
  using Indices = int __attribute__((vector_size(kTile * sizeof(int))));
  return Lanes(__builtin_shuffle(lower.v, upper.v, Indices{0, 1, 2, 3, 4, 5, 6, 7} + kFirst));
#endif
}

TIMESEP_INLINE Lanes load(const float* from) { return Lanes(Lanes::Vector(*reinterpret_cast<const Floats*>(from))); }

TIMESEP_INLINE void store(const Lanes& lanes, float* to) { *reinterpret_cast<Floats*>(to) = lanes.v; }

template <float Function(float)>
TIMESEP_INLINE Lanes each(const Lanes& a) {
  alignas(32) float values[kTile];
  store(a, values);
#pragma omp simd
  for (std::size_t lane = 0; lane < kTile; ++lane) values[lane] = Function(values[lane]);
  return load(values);
}

TIMESEP_INLINE float square_root(float x) { return __builtin_sqrtf(x); }
TIMESEP_INLINE Lanes sqrt(const Lanes& a) { return each<square_root>(a); }
TIMESEP_INLINE Lanes exp(const Lanes& a) { return each<fast_exp>(a); }
TIMESEP_INLINE Lanes log(const Lanes& a) { return each<fast_log>(a); }

struct Complex {
  Lanes re, im;
};

TIMESEP_INLINE Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
TIMESEP_INLINE Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
TIMESEP_INLINE Complex operator*(const Complex& a, const Lanes& b) { return {a.re * b, a.im * b}; }
TIMESEP_INLINE Complex operator*(const Complex& a, const Complex& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
TIMESEP_INLINE void operator+=(Complex& a, const Complex& b) { a = a + b; }
TIMESEP_INLINE Complex conj(const Complex& a) { return {a.re, Lanes(-a.im.v)}; }
TIMESEP_INLINE Lanes norm(const Complex& a) { return a.re * a.re + a.im * a.im; }

/// A Hermitian matrix of order n is n² reals: the diagonal in place, and for i > j the real part of element (i, j)
/// at (i, j) and its imaginary part at (j, i).
TIMESEP_INLINE Complex below(const Lanes* matrix, std::size_t n, std::size_t i, std::size_t j) {
  return {matrix[i * n + j], matrix[j * n + i]};
}

TIMESEP_INLINE void set_below(Lanes* matrix, std::size_t n, std::size_t i, std::size_t j, const Complex& value) {
  matrix[i * n + j] = value.re;
  matrix[j * n + i] = value.im;
}

/// matrix = x xᴴ
TIMESEP_INLINE void outer(const Complex* x, std::size_t n, Lanes* matrix) {
  for (std::size_t i = 0; i < n; ++i) {
    matrix[i * n + i] = norm(x[i]);
    for (std::size_t j = 0; j < i; ++j) set_below(matrix, n, i, j, x[i] * conj(x[j]));
  }
}

/// y = matrix x
TIMESEP_INLINE void multiply(const Lanes* matrix, std::size_t n, const Complex* x, Complex* y) {
  for (std::size_t i = 0; i < n; ++i) {
    y[i] = x[i] * matrix[i * n + i];
    for (std::size_t j = 0; j < i; ++j) {
      y[i] += below(matrix, n, i, j) * x[j];
      y[j] += conj(below(matrix, n, i, j)) * x[i];
    }
  }
}

TIMESEP_INLINE Lanes trace(const Lanes* matrix, std::size_t n) {
  Lanes total;
  for (std::size_t i = 0; i < n; ++i) total += matrix[i * n + i];
  return total;
}

/// Overwrites `matrix` with L and D of L D Lᴴ. Pivots are raised to `least`, which makes any matrix definite.
TIMESEP_INLINE void factorise(Lanes* matrix, std::size_t n, const Lanes& least) {
  for (std::size_t j = 0; j < n; ++j) {
    const Lanes pivot = matrix[j * n + j] = max(matrix[j * n + j], least);
    const Lanes inverse = 1.0F / pivot;
    for (std::size_t i = j + 1; i < n; ++i) {
      const Complex factor = below(matrix, n, i, j) * inverse;
      matrix[i * n + i] = matrix[i * n + i] - norm(factor) * pivot;
      for (std::size_t k = j + 1; k < i; ++k) {
        set_below(matrix, n, i, k, below(matrix, n, i, k) - factor * conj(below(matrix, n, k, j)) * pivot);
      }
      set_below(matrix, n, i, j, factor);
    }
  }
}

/// x = L⁻¹ x, for `factors` from `factorise`.
TIMESEP_INLINE void eliminate(const Lanes* factors, std::size_t n, Complex* x) {
  for (std::size_t i = 1; i < n; ++i) {
    for (std::size_t j = 0; j < i; ++j) x[i] = x[i] - below(factors, n, i, j) * x[j];
  }
}

/// x = (L D Lᴴ)⁻¹ x
TIMESEP_INLINE void solve(const Lanes* factors, std::size_t n, Complex* x) {
  eliminate(factors, n, x);
  for (std::size_t i = n; i-- > 0;) {
    x[i] = x[i] * (1.0F / factors[i * n + i]);
    for (std::size_t j = i + 1; j < n; ++j) x[i] = x[i] - conj(below(factors, n, j, i)) * x[j];
  }
}

}  // namespace timesep::song
