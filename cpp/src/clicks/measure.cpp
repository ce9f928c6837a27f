#include "clicks/measure.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "clicks/kernels.hpp"

namespace timesep::clicks {
namespace {

constexpr double kSlowestUnit = 1.0 / 11000;  // Seconds. With it, the gate ends before a sperm whale's second pulse.
constexpr float kSignal = 2.5F;               // A part of the spectrum holds signal above this multiple of the noise.
constexpr double kLongestGap = 0.01;          // Seconds between the pulses of the largest sperm whales.
constexpr double kLeastRepeat = 24.0;         // Squared correlation, over the noise's, that chance does not give.

/// The scale of a click's time and of its transforms, in samples: a power of two.
std::ptrdiff_t unit_of(const Peak& peak, double fs) {
  const auto slowest = std::bit_floor(static_cast<std::size_t>(std::clamp(kSlowestUnit * fs, 2.0, 64.0)));
  return std::clamp<std::ptrdiff_t>(peak.step, 2, slowest);
}

/// Where `x` last (`way` 1) or first (-1) exceeds `height`, going from `at` until it stays below for `patience` values.
double edge(std::span<const float> x, std::ptrdiff_t at, std::ptrdiff_t way, float height, std::ptrdiff_t patience) {
  const std::ptrdiff_t size = x.size();
  for (std::ptrdiff_t n = at + way; n > 0 && n + 1 < size && (n - at) * way <= patience; n += way) {
    if (x[n] > height) at = n;
  }
  if (at + way < 0 || at + way >= size || x[at + way] >= height) return at;
  return at + way * (x[at] - height) / (x[at] - x[at + way]);
}

/// The span that holds the middle 80% of what `power` has above `floor`.
double energy_span(std::span<const float> power, float floor) {
  const auto excess = [&](std::size_t n) { return std::max(power[n] - floor, 0.0F); };
  const double total = sum_of(power.size(), excess);
  const auto reaches = [&](double share) {
    double left = share * total;
    std::size_t n = 0;
    for (; n + 1 < power.size() && excess(n) < left; ++n) left -= excess(n);
    return n + std::min(left / (excess(n) + 1e-37), 1.0);
  };
  return reaches(0.9) - reaches(0.1);
}

}  // namespace

const Gauge::Transforms& Gauge::transforms(std::size_t size) {
  for (auto* values : {&x_, &re_, &im_, &other_re_, &other_im_, &power_, &mask_, &colour_}) {
    if (values->size() < size) values->resize(size, 0.0F);
  }
  return transforms_.try_emplace(size, size).first->second;
}

Arrival Gauge::measure(const White& white, const Peak& peak) {
  const std::ptrdiff_t unit = unit_of(peak, fs_), size = 64 * unit, half = size / 2, middle = 24 * unit;
  const std::ptrdiff_t after = peak.width > 0 ? std::clamp(peak.width, 8 * unit, 28 * unit) : 28 * unit;
  const std::ptrdiff_t before = 4 * unit + after / 2, ramp = 3 * unit, first = peak.at - middle;
  const Transforms& fft = transforms(size);
  std::fill_n(x_.begin(), size, 0.0F);
  for (std::ptrdiff_t n = -before; n <= after; ++n) {
    const float rise = std::min<float>(std::min(n + before, after - n) + 1, ramp) / ramp;
    x_[middle + n] = white.samples[peak.at + n] * rise * rise * (3 - 2 * rise);
  }
  fft.real.forward(x_.data(), re_.data(), im_.data());
  Arrival arrival{.peak = peak, .click = {}, .pulse = {}};
  Click& click = arrival.click;
  weigh_spectrum(white, size, before + after - 1.25F * ramp, click);

  // The analytic signal twice: in the recording's own colour for level and duration, and white for matching.
  for (std::ptrdiff_t k = 0; k < half; ++k) {
    re_[k] *= 2 * mask_[k] / size;
    im_[k] *= 2 * mask_[k] / size;
    other_re_[k] = re_[k] * colour_[k];
    other_im_[k] = im_[k] * colour_[k];
  }
  for (auto* part : {&re_, &im_, &other_re_, &other_im_}) std::fill_n(part->begin() + half, half, 0.0F);
  fft.complex.inverse(other_re_.data(), other_im_.data(), other_re_.data(), other_im_.data());
  vectorised<squared_magnitudes>(other_re_.data(), other_im_.data(), size, power_.data());
  const std::span<const float> power(power_.data(), size);
  const std::ptrdiff_t top = std::max_element(&power[middle - 2 * unit], &power[middle + 2 * unit + 1]) - power.data();
  const double from = edge(power, top, -1, 0.1F * power[top], 6 * unit);
  const double to = edge(power, top, 1, 0.1F * power[top], 6 * unit);
  const double crest = (first + top + vertex(power[top - 1], power[top], power[top + 1])) / fs_;
  click.level = 10 * std::log10(power[top] + 1e-37) + 20 * std::log10(white.scale);
  click.duration = energy_span(power, 0.01F * power[top]) / fs_;

  fft.complex.inverse(re_.data(), im_.data(), re_.data(), im_.data());
  const auto begin = std::max<std::ptrdiff_t>(from - 2 * unit, 0), end = std::min<std::ptrdiff_t>(to + 3 * unit, size);
  arrival.pulse.assign(re_.begin() + begin, re_.begin() + end);
  arrival.start = first + begin;
  click.pulse_gap = pulse_gap(arrival, white);

  const Whole whole = whole_.measure(white, peak);
  click.time = whole.centre / fs_;
  click.crest = crest - click.time;
  click.snr = 10 * std::log10(whole.energy);
  click.mid_frequency = whole.frequency * fs_;
  click.length = whole.length / fs_;
  return arrival;
}

/// From the spectrum in `re_` and `im_`, sets the click's frequencies, `colour_`, and in `mask_` each bin's share of
/// signal.
void Gauge::weigh_spectrum(const White& white, std::size_t size, float gate_energy, Click& click) {
  const std::ptrdiff_t half = size / 2, reach = std::max<std::ptrdiff_t>(size / gate_energy, 1);
  const auto low = std::clamp<std::ptrdiff_t>(low_ * size, 1, half - 2);
  const auto high = std::clamp<std::ptrdiff_t>(std::ceil(high_ * size), low + 1, half - 1);
  vectorised<squared_magnitudes>(re_.data(), im_.data(), half + 1, power_.data());
  std::fill_n(mask_.begin(), half + 1, 0.0F);
  std::fill_n(x_.begin(), half + 1, 0.0F);
  float best = 0.0F;
  for (std::ptrdiff_t k = low; k <= high; ++k) {
    const std::ptrdiff_t from = std::max<std::ptrdiff_t>(k - reach, 0), to = std::min(k + reach, half);
    const std::size_t bin = white.bin(static_cast<double>(k) / size);
    float sum = 0.0F;
    for (std::ptrdiff_t near = from; near <= to; ++near) sum += power_[near];
    mask_[k] = sum / ((to - from + 1) * gate_energy * white.noise[bin] + kTiny) + kTiny;
    colour_[k] = white.colour[bin];
    best = std::max(best, mask_[k]);
  }
  const float least = std::min(kSignal, best / 2);
  double total = 0.0, moment = 0.0;
  for (std::ptrdiff_t k = low; k <= high; ++k) {
    const float loss = std::min(least / mask_[k], 1.0F);
    mask_[k] = 1 - loss * loss;
    x_[k] = power_[k] * mask_[k] * mask_[k] * colour_[k] * colour_[k] + 1e-37F;
    total += x_[k];
    moment += static_cast<double>(x_[k]) * k;
  }
  const std::ptrdiff_t top = std::max_element(&x_[low], &x_[high + 1]) - x_.data();
  click.peak_frequency = (top + vertex(x_[top - 1], x_[top], x_[top + 1])) * fs_ / size;
  click.centre_frequency = moment / total * fs_ / size;
}

/// Leaves in `re_` and `im_` the analytic correlation of `pulse` with the samples from `first + lag` on.
void Gauge::correlate(std::span<const float> pulse, const White& white, std::ptrdiff_t first, std::size_t lags) {
  const std::size_t used = pulse.size() + lags, size = std::bit_ceil(used), half = size / 2;
  const Transforms& fft = transforms(size);
  std::fill(std::ranges::copy(pulse, x_.begin()).out, x_.begin() + size, 0.0F);
  fft.real.forward(x_.data(), other_re_.data(), other_im_.data());
  pulse_size_ = pulse.size();
  pulse_energy_ = sum_of(pulse.size(), [&](std::size_t n) { return pulse[n] * pulse[n]; }) + kTiny;
  heard_ = std::span(white.samples).subspan(first, used);
  std::ranges::transform(heard_, x_.begin(), [gain = 2.0F / size](float sample) { return sample * gain; });
  fft.real.forward(x_.data(), re_.data(), im_.data());
  vectorised<times_conjugate>(re_.data(), im_.data(), other_re_.data(), other_im_.data(), half, re_.data(), im_.data());
  std::fill_n(re_.begin() + half, half, 0.0F);
  std::fill_n(im_.begin() + half, half, 0.0F);
  fft.complex.inverse(re_.data(), im_.data(), re_.data(), im_.data());
  vectorised<squared_magnitudes>(re_.data(), im_.data(), lags, power_.data());
}

double Gauge::coherence(std::size_t lag, double power) const {
  const auto there = heard_.subspan(lag, pulse_size_);
  const double explained = power / pulse_energy_;
  const double rest = sum_of(there.size(), [=](std::size_t n) { return there[n] * there[n]; }) - explained;
  return explained / (explained + std::max(rest - 0.75 * pulse_size_, 0.25 * std::max(rest, 0.0)) + kTiny);
}

double Gauge::pulse_gap(const Arrival& arrival, const White& white) {
  double gap = std::numeric_limits<double>::quiet_NaN(), best = 0.0;
  if (arrival.peak.energy < kLeastRepeat) return gap;
  const std::size_t shortest = std::min<std::size_t>(arrival.pulse.size(), 24 * unit_of(arrival.peak, fs_));
  const std::size_t longest =
      std::min({kLongestGap * fs_, 0.6 * trailing_time(arrival.peak.step, fs_), white.noise.size() * 1.5});
  if (longest < shortest + 3) return gap;
  correlate(std::span(arrival.pulse).first(shortest), white, arrival.start + shortest, longest - shortest);
  float dip = power_[0];  // A pulse that merely rings on matches less and less, with no dip.
  for (std::size_t n = 1; n + 1 < longest - shortest; ++n) {
    dip = std::min(dip, power_[n]);
    if (power_[n] < kLeastRepeat * pulse_energy_ || power_[n] < std::max({power_[n - 1], power_[n + 1], 8 * dip})) {
      continue;
    }
    const double alike = coherence(n, power_[n]), strength = power_[n] / (pulse_energy_ * pulse_energy_);
    if (alike < 0.5 || strength < 0.005 || strength > 1.0 || strength * alike * alike * alike <= best) continue;
    best = strength * alike * alike * alike;
    gap = (shortest + n + vertex(power_[n - 1], power_[n], power_[n + 1])) / fs_;
  }
  return gap;
}

Repeat Gauge::align(const Arrival& arrival, const White& white, const Peak& other) {
  const std::ptrdiff_t slack = arrival.pulse.size(), least = other.at - arrival.peak.at - slack;
  correlate(arrival.pulse, white, arrival.start + least, 2 * slack + 1);
  // The real correlation peaks where the phase of the analytic one rises through zero.
  const float highest = *std::max_element(power_.begin(), power_.begin() + 2 * slack + 1);
  Repeat repeat{static_cast<double>(least + slack), 0.0};
  double best = 0.0;
  for (std::ptrdiff_t n = 0; n < 2 * slack; ++n) {
    if (im_[n] >= 0 || im_[n + 1] < 0 || std::max(power_[n], power_[n + 1]) < 0.25F * highest) continue;
    const double behind = -std::atan2(im_[n], re_[n]), ahead = std::atan2(im_[n + 1], re_[n + 1]);
    const double part = behind / (behind + ahead), power = power_[n] + part * (power_[n + 1] - power_[n]);
    if (behind + ahead > std::numbers::pi || power <= best) continue;
    best = power;
    repeat = {least + n + part, coherence(n, power)};
  }
  return repeat;
}

}  // namespace timesep::clicks
