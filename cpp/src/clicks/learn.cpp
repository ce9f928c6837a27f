// From an animal's clips to the `Voice` that the second look seeks.
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

#include "support/fft.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"
#include "timesep/clicks.hpp"

namespace timesep {
namespace {

using Complex = std::complex<float>;
using Signal = std::vector<Complex>;
using Curve = std::vector<double>;

// All were tuned on simulated sperm whales.
constexpr double kLoudest = 3.0;        // Energy, over the median, with which one clip may vote.
constexpr double kInBand = 0.05;        // The least share of signal, over the greatest, within the band.
constexpr std::size_t kReferences = 8;  // The strongest clips, one of which the others are first aligned with.
constexpr int kAlignments = 3;
constexpr double kLeastVaried = 0.3;  // Of the power that repeats.
constexpr double kTiny = 1e-12;

/// Transforms of one size, between analytic signals and their spectra.
class Transform {
 public:
  explicit Transform(std::size_t size) : fft_(size), re_(size), im_(size) {}

  /// The positive frequencies of `x` times `gains`, which may be shorter.
  Signal spectrum(const Signal& x, std::span<const double> gains) {
    load(x, gains, 1.0);
    fft_.forward(re_.data(), im_.data(), re_.data(), im_.data());
    return unload(re_.size() / 2);
  }
  Signal signal(const Signal& spectrum, std::span<const double> gains) {
    load(spectrum, gains, 1.0 / re_.size());
    fft_.inverse(re_.data(), im_.data(), re_.data(), im_.data());
    return unload(re_.size());
  }

 private:
  void load(const Signal& x, std::span<const double> gains, double scale) {
    for (std::size_t n = 0; n < re_.size(); ++n) {
      const Complex value = n < std::min(x.size(), gains.size()) ? x[n] * static_cast<float>(gains[n] * scale) : 0.0F;
      re_[n] = value.real();
      im_[n] = value.imag();
    }
  }
  [[nodiscard]] Signal unload(std::size_t count) const {
    Signal out(count);
    for (std::size_t n = 0; n < count; ++n) out[n] = {re_[n], im_[n]};
    return out;
  }

  Fft fft_;
  std::vector<float> re_, im_;
};

double dot(const Curve& a, const Curve& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

double energy(const Signal& x) {
  return std::accumulate(x.begin(), x.end(), kTiny, [](double sum, Complex value) { return sum + std::norm(value); });
}

Signal mean_of(std::span<const Signal> all) {
  Signal mean(all[0].size());
  for (const Signal& one : all) {
    for (std::size_t n = 0; n < mean.size(); ++n) mean[n] += one[n] / static_cast<float>(all.size());
  }
  return mean;
}

/// `values` under a Hann window that reaches `width` places each way.
Curve smoothed(const Curve& values, double width) {
  const std::ptrdiff_t size = std::ssize(values), reach = std::clamp<double>(width, 1, size / 4.0);
  Curve out(size);
  for (std::ptrdiff_t k = -reach; k <= reach; ++k) {
    const double weight = (1 + std::cos(std::numbers::pi * k / (reach + 1))) / (2 * (reach + 1));
    for (std::ptrdiff_t n = 0; n < size; ++n) out[n] += weight * values[std::clamp<std::ptrdiff_t>(n + k, 0, size - 1)];
  }
  return out;
}

/// Each frequency's share of signal in the main pulses, whose `gate` lets through about `width` samples.
Curve signal_share(std::span<const Signal> pulses, const Curve& gate, double width) {
  Curve excess(pulses[0].size());
  const double scale = 1 / (pulses.size() * dot(gate, gate));
  for (const Signal& pulse : pulses) {
    for (std::size_t k = 0; k < excess.size(); ++k) excess[k] += scale * std::norm(pulse[k]);
  }
  excess = smoothed(excess, excess.size() / (2 * width));
  const double most = std::ranges::max(excess) - 1, chance = std::min(2 / std::sqrt(pulses.size()), most / 2);
  for (double& value : excess) {
    value = most > 0 ? std::max(value - 1 - chance, 0.0) : 1.0;
    value /= 1 + value;
  }
  const double top = std::ranges::max(excess);
  for (double& value : excess) value /= top;
  return excess;
}

/// Each spectrum shifted in time, by up to `reach`, and in phase, to match the mean of the others.
std::vector<Signal> aligned(const std::vector<Signal>& spectra, const Curve& share, const Curve& gate,
                            std::ptrdiff_t reach, Transform& fft) {
  const std::ptrdiff_t size = 2 * std::ssize(share);
  const Curve flat(size, 1.0);
  const auto pulse_of = [&](const Signal& spectrum) { return fft.spectrum(fft.signal(spectrum, share), gate); };
  const auto match = [&](Signal spectrum, const Signal& reference) {
    for (std::size_t k = 0; k < spectrum.size(); ++k) spectrum[k] *= std::conj(reference[k]);
    const Signal lags = fft.signal(spectrum, flat);
    std::pair<double, Complex> best;
    for (std::ptrdiff_t lag = -reach; lag <= reach; ++lag) {
      const Complex value = lags[(lag + size) % size];
      if (std::norm(value) > std::norm(best.second)) best = {lag, value};
    }
    return best;
  };
  std::vector<std::pair<double, std::size_t>> strongest;
  strongest.reserve(spectra.size());
  for (std::size_t n = 0; n < spectra.size(); ++n) strongest.emplace_back(energy(pulse_of(spectra[n])), n);
  std::ranges::sort(strongest, std::greater());
  strongest.resize(std::min(strongest.size(), kReferences));
  Signal reference;
  double best = -1.0;
  for (const auto& [own, n] : strongest) {
    const Signal pulse = pulse_of(spectra[n]);
    double likeness = 0.0;
    for (const auto& other : strongest)
      likeness += std::abs(match(spectra[other.second], pulse).second) / std::sqrt(own);
    if (likeness > best) std::tie(best, reference) = std::pair(likeness, pulse);
  }
  std::vector<Signal> moved;
  for (int round = 0; round < kAlignments; ++round) {
    std::vector<std::pair<double, Complex>> matches;
    Curve lags;
    for (const Signal& spectrum : spectra) lags.push_back(matches.emplace_back(match(spectrum, reference)).first);
    const double usual = quantile(lags, 0.5);
    moved = spectra;
    for (std::size_t n = 0; n < moved.size(); ++n) {
      const auto step = std::polar(1.0, 2 * std::numbers::pi * (matches[n].first - usual) / size);
      auto turn = std::polar<double>(1.0, -std::arg(matches[n].second));
      for (Complex& value : moved[n]) value *= static_cast<Complex>(std::exchange(turn, turn * step));
    }
    reference = pulse_of(mean_of(moved));
  }
  return moved;
}

std::vector<float> scaled(const Curve& values, double scale) {
  std::vector<float> out(values.size());
  std::ranges::transform(values, out.begin(), [=](double value) { return value * scale; });
  return out;
}

}  // namespace

Voice learn_voice(std::span<const float> clips, std::size_t length, std::size_t centre, double width, double fs) {
  require(length >= 8 && length <= longest_clip(fs) && !clips.empty() && clips.size() % length == 0 && centre < length,
          "there are ", clips.size(), " samples for clips of ", length, " about ", centre);
  require(width >= 1 && width <= length && std::ranges::all_of(clips, [](float x) { return std::abs(x) < 1e6F; }),
          "give whitened clips, and a width from 1 to ", length, " samples");
  const std::size_t count = clips.size() / length, size = std::bit_ceil(length);
  Transform fft(size);
  Curve gate(length), energies;
  for (std::size_t n = 0; n < length; ++n) {
    const double since = (static_cast<double>(n) - centre) / width;
    gate[n] = std::clamp(2 * std::min(since + 1, 1.75 - since), 0.0, 1.0);
  }
  std::vector<Signal> spectra, pulses;
  for (std::size_t n = 0; n < count; ++n) {
    const Signal& clip = spectra.emplace_back(clips.begin() + n * length, clips.begin() + (n + 1) * length);
    energies.push_back(energy(pulses.emplace_back(fft.spectrum(clip, gate))));
  }
  const double loudest = kLoudest * quantile(energies, 0.5);
  for (std::size_t n = 0; n < count; ++n) {
    const double vote = std::sqrt(std::min(loudest / energy(pulses[n]), 1.0));
    for (Complex& value : pulses[n]) value *= static_cast<float>(vote);
    spectra[n] = fft.spectrum(spectra[n], Curve(length, vote));
  }
  const Curve share = signal_share(pulses, gate, width);
  spectra = aligned(spectra, share, gate, std::min<double>(width, size / 4.0), fft);

  // The power that repeats and the power that varies, at each moment, over that of the noise.
  Curve root = share, passed = share, repeated(length), varied(length);
  for (double& value : root) value = std::sqrt(value);
  for (double& value : passed) value = 2 * std::min(4 * value, 1.0);
  const double noise = dot(root, root) / size, density = noise * noise * size / dot(share, share);
  const Signal spectrum = mean_of(spectra), mean = fft.signal(spectrum, root), waveform = fft.signal(spectrum, passed);
  for (std::size_t n = 0; n < length; ++n) repeated[n] = std::norm(mean[n]) / noise;
  for (const Signal& one : spectra) {
    const Signal heard = fft.signal(one, root);
    for (std::size_t n = 0; n < length; ++n) varied[n] += std::norm(heard[n] - mean[n]) / (count * noise);
  }
  repeated = smoothed(repeated, 2 / density);
  varied = smoothed(varied, 2 / density);

  const Signal response = fft.signal(Signal(size / 2, 1.0F), root);
  Curve pulse(length), colour(length), profile(length);
  double pulse_energy = 2.0;
  for (std::size_t n = 0; n < length; ++n) {
    const bool sounds = varied[n] - 1 + repeated[n] > 3 / std::sqrt(2.0 * count);
    const double excess = sounds ? std::max(varied[n] - 1, kLeastVaried * repeated[n]) : 0.0;
    const double fixed = waveform[n].real() * std::max(1 - 2 * (1 + excess) / (count * repeated[n] + kTiny), 0.0);
    pulse[n] = fixed / (1 + excess);
    pulse_energy += pulse[n] * fixed;
    colour[n] = response[(n + size - length / 2) % size].real() * std::pow(std::sin(std::numbers::pi * n / length), 2);
    profile[n] = excess / (1 + excess);
  }
  const auto inside = [](double value) { return value > kInBand; };
  const double low = std::ranges::find_if(share, inside) - share.begin() - 1.0;
  const double high = share.rend() - std::find_if(share.rbegin(), share.rend(), inside) + 1.0;
  return {.band = {std::max(low / size, 0.0) * fs, std::min(high / size, 0.5) * fs},
          .pulse = scaled(pulse, 1 / std::sqrt(pulse_energy)),
          .colour = scaled(colour, 1 / std::sqrt(2 * dot(colour, colour))),
          .profile = scaled(profile, density),
          .centre = centre};
}

}  // namespace timesep
