#pragma once
// A cell as a pair of channels hears it, and a singer's density for that.
//
// The Stokes vector of two channels is u = (2 x_a conj(x_b), |x_a|² - |x_b|²) / (|x_a|² + |x_b|²), a point on the unit
// sphere. A complex angular central Gaussian about r, with |r| < 1, has the density (1 - |r|²) / (1 - r·u)² there,
// against that of a point drawn evenly.
//
// On a wide array, r is the singer's steady pattern s(f), plus what the bins on either side say has changed:
//
//     r(f) = s(f) + Σ_j conj(K_j) w(f + j) (u(f + j) - s(f + j)) / (1 + Σ_j |K_j| w(f + j))
//
// w is a cell's weight, and K_j the singer's correlation of u - s between bins j apart. That is the transform of its
// power against lag, which waves and motion leave alone, though they turn the phase of every ray.
#include <array>
#include <cstddef>
#include <utility>

#include "song/cells.hpp"

namespace timesep::song {

inline constexpr int kFirstTap = 2;  ///< The window makes a bin much like the very next one, whoever sings.

struct Stokes {
  Complex cross;
  Lanes balance;
};

TIMESEP_INLINE Stokes operator+(const Stokes& a, const Stokes& b) { return {a.cross + b.cross, a.balance + b.balance}; }
TIMESEP_INLINE Stokes operator*(const Stokes& a, const Lanes& b) { return {a.cross * b, a.balance * b}; }
TIMESEP_INLINE void operator+=(Stokes& a, const Stokes& b) { a = a + b; }
TIMESEP_INLINE Lanes dot(const Complex& a, const Complex& b) { return a.re * b.re + a.im * b.im; }
TIMESEP_INLINE Lanes dot(const Stokes& a, const Stokes& b) { return dot(a.cross, b.cross) + a.balance * b.balance; }

TIMESEP_INLINE Stokes stokes(const Complex& a, const Complex& b) {
  const Lanes first = norm(a), second = norm(b), unit = 1.0F / (first + second + kTiny);
  return {a * conj(b) * (unit + unit), (first - second) * unit};
}

/// The density of `u`. The length of `centre` is cut to 1, and then multiplied by `sharpness`.
TIMESEP_INLINE Lanes density(const Stokes& u, const Stokes& centre, float sharpness) {
  const Lanes length = dot(centre, centre), scale = sharpness / sqrt(max(length, 1.0F));
  const Lanes gap = 1.0F - dot(centre, u) * scale;
  return (1.0F - length * scale * scale) / (gap * gap);
}

/// Of the two bins at one distance from each bin of a tile: their sum, and the cross term of the upper less the lower.
struct Sides {
  Stokes sum;
  Complex difference;
};
using Around = std::array<Sides, kTaps>;

namespace detail {
template <int Distance>
TIMESEP_INLINE Sides sides(const Stokes& lower, const Stokes& own, const Stokes& upper) {
  const Stokes above{{slide<Distance>(own.cross.re, upper.cross.re), slide<Distance>(own.cross.im, upper.cross.im)},
                     slide<Distance>(own.balance, upper.balance)};
  constexpr int kBack = kTile - Distance;
  const Stokes below{{slide<kBack>(lower.cross.re, own.cross.re), slide<kBack>(lower.cross.im, own.cross.im)},
                     slide<kBack>(lower.balance, own.balance)};
  return {above + below, above.cross - below.cross};
}
}  // namespace detail

TIMESEP_INLINE Around around(const Stokes& lower, const Stokes& own, const Stokes& upper) {
  static_assert(kTaps == 3);
  return {detail::sides<kFirstTap>(lower, own, upper), detail::sides<kFirstTap + 1>(lower, own, upper),
          detail::sides<kFirstTap + 2>(lower, own, upper)};
}

/// The mean of the bins that `around` takes.
TIMESEP_INLINE Lanes mean_around(const Lanes& lower, const Lanes& own, const Lanes& upper) {
  Lanes total;
  for (const Sides& sides : around({{}, lower}, {{}, own}, {{}, upper})) total += sides.sum.balance;
  return total * (0.5F / kTaps);
}

/// Σ_j conj(K_j) values(f + j), where `kernel` is (taps, 3): K's cross term, real and imaginary, and its balance.
TIMESEP_INLINE Stokes convolve(const float* kernel, const Around& values) {
  Stokes total;
  for (std::size_t j = 0; j < kTaps; ++j, kernel += 3) {
    const auto& [both, difference] = values[j];
    total +=
        {{both.cross.re * kernel[0] + difference.im * kernel[1], both.cross.im * kernel[0] - difference.re * kernel[1]},
         both.balance * kernel[2]};
  }
  return total;
}

/// Σ over both sides of value(f ± j) conj(own(f)), with the lower side conjugated: what K_j is the mean of.
TIMESEP_INLINE Stokes correlate(const Stokes& own, const Sides& sides) {
  return {{dot(own.cross, sides.sum.cross), (sides.difference * conj(own.cross)).im}, own.balance * sides.sum.balance};
}

}  // namespace timesep::song
