#include "clicks/whole.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "clicks/kernels.hpp"

namespace timesep::clicks {
namespace {

// Tuned on real sperm whales.
constexpr float kLeastMask = 0.1F;   // Gain of a band that seems to hold only noise.
constexpr float kSignal = 3.0F;      // The envelope holds signal above this multiple of the noise,
constexpr float kBandSignal = 1.3F;  // and a band above this.
constexpr float kOpening = 6.0F;     // The gate is wide open wherever it is open by one part in so many.
constexpr std::size_t kPad = 2;      // Values on either side that the envelope is smoothed over.

TIMESEP_INLINE void smooth(const float* x, std::size_t count, float* out) {
#pragma omp simd
  for (std::size_t n = 0; n < count; ++n) {
    out[n] = ((x[n] + x[n + 4]) + 2 * (x[n + 1] + x[n + 3]) + 3 * x[n + 2]) * (1.0F / 9);
  }
}

struct Moments {
  float centre, entropy;
};

/// Turns the envelope `power` into a gate, which is its share above `floor`. Returns the moments of what that passes.
TIMESEP_INLINE Moments open_gate(float* power, std::size_t count, float floor, float* weights) {
  const float unit = 1 / floor;
#pragma omp simd
  for (std::size_t n = 0; n < count; ++n) {
    const float ratio = bounded(power[n] * unit, 1.0F, 1e20F), gate = 1 - 1 / ratio;
    weights[n] = ratio * gate * gate;
    power[n] = gate;
  }
  const float total = sum_of(count, [=](std::size_t n) { return weights[n]; }) + kTiny;
  const float moment =
      sum_of(count, [=](std::size_t n) { return weights[n] * static_cast<float>(static_cast<int>(n)); });
  const float logs = sum_of(count, [=](std::size_t n) { return weights[n] * fast_log(weights[n] + kTiny); });
  return {moment / total, fast_log(total) - logs / total};
}

}  // namespace

WholeGauge::Bands WholeGauge::spectrum(std::size_t size, std::size_t bins, float energy) {
  forward_.try_emplace(size, size).first->second.forward(x_.data(), re_.data(), im_.data());
  vectorised<squared_magnitudes>(re_.data(), im_.data(), kBands * bins, power_.data());
  Bands bands;
  for (std::size_t band = 0; band < kBands; ++band) {
    bands[band] = sum_of(bins, [&](std::size_t k) { return power_[band * bins + k]; }) / (bins * energy);
  }
  return bands;
}

Whole WholeGauge::measure(const White& white, const Peak& peak) {
  const double tail = tail_time(peak.step, fs_);
  const double lead = leading_time(peak.step, fs_);
  const std::size_t size = std::bit_ceil(std::max<std::size_t>(0.97 * (lead + tail), 4 * kBands));
  const std::ptrdiff_t before = std::min<double>(lead, peak.room_before);
  const std::size_t length = std::min<std::size_t>(before + std::min<double>(tail, peak.room_after) + 1, size);
  // The bands reach two octaves above that in which the click was found, and the envelope has the rate that they need.
  const std::size_t step = std::clamp<std::size_t>(peak.step / 4, 2, size / (2 * kBands));
  const std::size_t count = size / step, bins = count / kBands;
  for (auto* values : {&x_, &re_, &im_, &power_, &gate_})
    values->resize(std::max(values->size(), size + 2 * kPad), 0.0F);
  std::fill(std::copy_n(&white.samples[peak.at - before], length, x_.begin()), x_.begin() + size, 0.0F);

  // The envelope, without the bands that hold only noise.
  const Bands heard = spectrum(size, bins, length);
  Bands noise, mask;
  float floor = kTiny;
  for (std::size_t band = 0; band < kBands; ++band) {
    const double frequency = (band + 0.5) * bins / size, reach = 0.5 * bins / size;
    const float around = heard[std::max<std::size_t>(band, 1) - 1] + heard[std::min(band + 1, kBands - 1)];
    noise[band] = white.noise[white.bin(frequency)];
    mask[band] = std::max(1 - 3 * noise[band] / (around + heard[band] + kTiny), kLeastMask);
    if (frequency + reach < low_ || frequency - reach > high_) mask[band] = 0.0F;
    floor += kSignal * mask[band] * mask[band] * noise[band] * bins / size;
    for (std::size_t k = band * bins; k < (band + 1) * bins; ++k) {
      re_[k] *= mask[band] / size;
      im_[k] *= mask[band] / size;
    }
  }
  inverse_.try_emplace(count, count).first->second.inverse(re_.data(), im_.data(), re_.data(), im_.data());
  std::fill_n(power_.begin(), count + 2 * kPad, 0.0F);
  vectorised<squared_magnitudes>(re_.data(), im_.data(), count, &power_[kPad]);
  vectorised<smooth>(power_.data(), count, gate_.data());
  // Noise would pull the centroid of a faint click about, so that is drawn towards the peak.
  const double trust = std::max(1 - 2 * floor / (gate_[before / step] + kTiny), 0.0F);
  floor = std::min(floor, 0.5F * gate_[before / step] + kTiny);
  const std::size_t used = (length + step - 1) / step;
  std::fill_n(power_.begin(), count + 2 * kPad, 0.0F);
  const auto [centre, entropy] = vectorised<open_gate>(gate_.data(), used, floor, re_.data());

  // The spectrum, without the moments that hold only noise.
  std::copy_n(gate_.begin(), used, &power_[kPad]);
  vectorised<smooth>(power_.data(), count, gate_.data());
  for (std::size_t n = 0; n < used; ++n) gate_[n] = std::min(kOpening * gate_[n], 1.0F);
  const int shift = std::countr_zero(step);
  for (std::size_t n = 0; n < length; ++n) x_[n] *= gate_[n >> shift];
  const float open = step * sum_of(used, [&](std::size_t n) { return gate_[n] * gate_[n]; }) + kTiny;
  const Bands gated = spectrum(size, bins, open);
  double energy = 0.0, amplitudes = kTiny, moment = 0.0;
  for (std::size_t band = 0; band < kBands; ++band) {
    if (mask[band] == 0) continue;
    const float excess = std::max(gated[band] - kBandSignal * noise[band], 0.01F * gated[band]);
    energy += excess;
    amplitudes += std::sqrt(excess);
    moment += std::sqrt(excess) * ((band + 0.5) * bins - 0.5);
  }
  return {.centre = peak.at + trust * (static_cast<double>(centre) * step - before),
          .length = std::exp(std::max(entropy, 0.0F)) * step,
          .energy = energy * open * 2 * bins / size + kTiny,
          .frequency = moment / amplitudes / size};
}

}  // namespace timesep::clicks
