#include "clicks/segments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "support/parallel.hpp"
#include "support/require.hpp"
#include "support/simd.hpp"

namespace timesep {

Sound sound_of(std::span<const float> samples, double fs, int channels) {
  require(channels > 0 && samples.size() % channels == 0, samples.size(), " samples do not make whole frames of ",
          channels, " channels");
  return {fs, channels, static_cast<std::int64_t>(samples.size() / channels),
          [=](std::int64_t start, std::span<float> out) {
            std::copy_n(samples.begin() + start * channels, out.size(), out.begin());
          }};
}

std::size_t longest_clip(double fs) {
  return std::size_t{1} << static_cast<unsigned>(std::clamp(std::lround(std::log2(0.02 * fs)), 8L, 14L));
}

namespace clicks {
namespace {

constexpr std::int64_t kCoreFrames = 128;
constexpr double kLongestReach = 2.0;  // Seconds of dead time or delay.
constexpr double kWorkingBytes = 200e6;

void check(const Sound& sound, const DetectOptions& options) {
  require(sound.fs >= 1e3 && sound.fs <= 1e8, "fs is ", sound.fs, "; give the sample rate in Hz, from 1e3 to 1e8");
  require(sound.channels >= 1 && sound.channels <= 256, "there are ", sound.channels, " channels; give 1 to 256");
  require(sound.frames >= 0 && sound.read, "the sound has no samples to read; make it with sound_of");
  if (const auto& band = options.band) {
    require(band->low >= 0 && band->high - band->low >= sound.fs / 1000 && band->high <= sound.fs / 2, "band is ",
            band->low, " to ", band->high, " Hz; give a low and a high edge in Hz, at least ", sound.fs / 1000,
            " apart, between 0 and half the sample rate, ", sound.fs / 2);
  }
  const double dead_time = options.dead_time.value_or(0.0), threshold = options.threshold.value_or(1.0);
  require(dead_time >= 0 && dead_time <= kLongestReach, "dead_time is ", dead_time, "; give seconds, from 0 to 2");
  require(options.max_delay >= 0 && options.max_delay <= kLongestReach, "max_delay is ", options.max_delay,
          "; give seconds, from 0 to 2");
  require(threshold >= 1 && std::isfinite(threshold), "threshold is ", threshold,
          "; give a multiple of the mean envelope, such as 5");
  require(options.threshold || (options.false_alarms > 0 && options.false_alarms <= 100), "false_alarms is ",
          options.false_alarms, "; give a number a second, above 0 and up to 100");
  int last = -1;
  for (const int channel : options.channels) {
    require(channel > last && channel < sound.channels, "channel ", channel, " is out of order or not below ",
            sound.channels);
    last = channel;
  }
}

struct Extent {
  float lowest, highest, mean;
};

/// The mean is not finite if any sample is not.
TIMESEP_INLINE Extent extent_of(const float* x, std::size_t count) {
  constexpr std::size_t kWays = 32;
  std::array<float, kWays> lowest, highest, sum = {};
  lowest.fill(x[0]);
  highest.fill(x[0]);
  const float share = 1.0F / count;
  const auto take = [&](const float* from, std::size_t ways) __attribute__((always_inline)) {
#pragma omp simd
    for (std::size_t way = 0; way < ways; ++way) {
      lowest[way] = from[way] < lowest[way] ? from[way] : lowest[way];
      highest[way] = from[way] > highest[way] ? from[way] : highest[way];
      sum[way] += from[way] * share;
    }
  };
  for (std::size_t n = 0; n + kWays <= count; n += kWays) take(x + n, kWays);
  take(x + count - count % kWays, count % kWays);
  return {std::ranges::min(lowest), std::ranges::max(highest), std::accumulate(sum.begin(), sum.end(), 0.0F)};
}

TIMESEP_INLINE void rescale(const float* x, std::size_t count, float mean, float gain, float* out) {
#pragma omp simd
  for (std::size_t n = 0; n < count; ++n) out[n] = (x[n] - mean) * gain;
}

/// Continues the `known` samples that start at `edge` and run in the direction `inward`, for `count` samples outward.
/// Turning them about a line fitted at the edge keeps value and slope, so that loud hum makes no click there.
void mirror(float* edge, std::ptrdiff_t inward, std::ptrdiff_t known, std::ptrdiff_t count) {
  const std::ptrdiff_t fitted = std::min<std::ptrdiff_t>(known, 12);
  float pivot = 0.0F;
  for (std::ptrdiff_t n = 0; n < fitted; ++n) {
    pivot += edge[n * inward] * (4.0F * fitted - 2 - 6 * n) / (fitted * (fitted + 1));
  }
  for (std::ptrdiff_t n = 1; n <= count; ++n) edge[-n * inward] = n < known ? 2 * pivot - edge[n * inward] : pivot;
}

}  // namespace

Segments::Segments(const Sound& sound, const DetectOptions& options) : sound_(sound), channels_(options.channels) {
  check(sound, options);
  if (channels_.empty()) {
    channels_.resize(sound.channels);
    std::iota(channels_.begin(), channels_.end(), 0);
  }
  frame_ = longest_clip(sound.fs);
  core_ = kCoreFrames * frame_;
  const double reach = 2 * options.dead_time.value_or(0.0) + (channels_.size() > 1 ? 1.5 * options.max_delay : 0.0);
  margin_ = frame_ * (4 + static_cast<std::int64_t>(std::min<double>(reach * sound.fs, 8 * core_) / frame_));
}

std::int64_t Segments::end(std::size_t segment) const { return std::min(begin(segment + 1), sound_.frames); }

std::int64_t Segments::origin(std::size_t segment) const {
  // A short last segment reaches back, to have enough noise to measure.
  const std::int64_t first = std::min(begin(segment), (end(segment) - core_ / 2) / frame_ * frame_);
  return std::max<std::int64_t>(first, 0) - margin_;
}

std::ptrdiff_t Segments::length(std::size_t segment) const {
  return (end(segment) + margin_ - origin(segment) + frame_ - 1) / frame_ * frame_;
}

Control Segments::within_memory(const Control& control) const {
  const double each = sizeof(float) * (core_ + 2.0 * margin_) * (sound_.channels + channels_.size() + 8);
  const double threads = std::clamp<double>(kWorkingBytes / each, 1, thread_count(control));
  return {static_cast<int>(threads), control.poll};
}

void Segments::read(std::size_t segment, Buffer& frames) const {
  const std::int64_t first = std::max<std::int64_t>(origin(segment), 0);
  frames.resize((std::min(end(segment) + margin_, sound_.frames) - first) * sound_.channels);
  sound_.read(first, frames);
}

void Segments::trace(std::size_t segment, std::span<const float> frames, int channel, Trace& out) const {
  const std::ptrdiff_t known = frames.size() / sound_.channels, before = std::max<std::int64_t>(-origin(segment), 0);
  const std::ptrdiff_t size = length(segment);
  out.samples.resize(size);
  float* samples = out.samples.data() + before;
  const float* source = frames.data();
  if (sound_.channels > 1) {
    for (std::ptrdiff_t n = 0; n < known; ++n) samples[n] = frames[n * sound_.channels + channel];
    source = samples;
  }
  const Extent extent = vectorised<extent_of>(source, known);
  if (!std::isfinite(extent.mean)) {
    const float* bad = std::find_if(source, source + known - 1, [](float x) { return !std::isfinite(x); });
    refuse("sample ", origin(segment) + before + (bad - source), " of channel ", channel + 1, " is ", *bad,
           "; replace the samples that are not finite, for example with zeros");
  }
  const double range = static_cast<double>(extent.highest) - extent.lowest;
  out.scale = range > 1e-36 ? std::exp2(std::min(std::ilogb(range), 126)) : 0.0;
  if (out.scale == 0.0) return;
  const auto gain = static_cast<float>(1 / out.scale);
  const float mean = std::clamp(extent.mean, extent.lowest, extent.highest);
  vectorised<rescale>(source, known, mean, gain, samples);
  out.lowest = (extent.lowest - mean) * gain;
  out.highest = (extent.highest - mean) * gain;
  mirror(samples, 1, known, before);
  mirror(samples + known - 1, -1, known, size - before - known);
}

}  // namespace clicks
}  // namespace timesep
