#pragma once
// Kernels are plain loops, marked TIMESEP_INLINE and `#pragma omp simd`, and called through `vectorised`.
#include <algorithm>
#include <bit>
#include <cstdint>

#define TIMESEP_INLINE [[gnu::always_inline]] inline

namespace timesep {

/// Any eight floats in a row. GCC's memcpy moves them in two halves, and the next whole read then stalls.
/// Clang heeds the alignment only in a typedef.
typedef float Floats __attribute__((vector_size(8 * sizeof(float)), aligned(alignof(float)), may_alias));

#ifdef __x86_64__
namespace detail {
template <auto Kernel, class... Args>
[[gnu::target("avx2,fma")]] auto on_avx2(Args&&... args) {
  return Kernel(static_cast<Args&&>(args)...);
}
}  // namespace detail
#endif

/// Calls `Kernel`, compiled for the vector instructions of this CPU.
template <auto Kernel, class... Args>
auto vectorised(Args&&... args) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return detail::on_avx2<Kernel>(static_cast<Args&&>(args)...);
  }
#endif
  return Kernel(static_cast<Args&&>(args)...);
}

/// std::clamp by value, which vectorises where the references of that one do not.
TIMESEP_INLINE float bounded(float x, float least, float most) {
  x = x > least ? x : least;
  return x < most ? x : most;
}

/// e^x to a relative 3e-7, without branches. Arguments are clamped to [-87, 87].
TIMESEP_INLINE float fast_exp(float x) {
  constexpr float kRounder = 12582912.0F;  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  x = bounded(x, -87.0F, 87.0F);
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // ln 2 in two parts keeps the product exact.
  const float r2 = r * r;
  const float series =
      (1.0F + r) + r2 * ((0.5F + r * (1.0F / 6)) + r2 * ((1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720)));
  return series * std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127U) << 23U);
}

/// ln x to about 2e-7, without branches, for positive normal x. Zero gives about -88.
TIMESEP_INLINE float fast_log(float x) {
  constexpr std::int32_t kRootHalf = 0x3f3504f3;
  const std::int32_t bits = std::bit_cast<std::int32_t>(x) - kRootHalf;
  const float mantissa = std::bit_cast<float>((static_cast<std::uint32_t>(bits) & 0x7fffffU) + kRootHalf);
  const float s = (mantissa - 1.0F) / (mantissa + 1.0F);
  const float s2 = s * s;
  const float series = 2.0F + s2 * (2.0F / 3 + s2 * (2.0F / 5 + s2 * (2.0F / 7)));
  return static_cast<float>(bits >> 23) * 0.693147181F + s * series;
}

}  // namespace timesep
