#include "clicks/whiten.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "clicks/kernels.hpp"
#include "support/simd.hpp"

namespace timesep::clicks {
namespace {

constexpr float kMeanOverGeometric = 1.781F;  // Of an exponential variable, as is the power of a bin.
constexpr float kClip = 3.0F;                 // Power beyond this multiple of the first estimate is not background.
constexpr float kMeanOverClipped = 1.052F;
constexpr float kDeepest = 1e-5F;    // Quieter parts of the spectrum, relative to its mean, are lifted no further.
constexpr float kRounding = 1e-12F;  // Nor are those this far below its peak, where the transform errs.
constexpr float kTone = 4.0F;        // Least ratio of a tone to its neighbourhood.
constexpr std::size_t kLeastBackground = 6;  // Frames in a row, which is more than a click fills.
constexpr int kMostTones = 12;               // More are the harmonics of a buzz, which is made of clicks.
constexpr std::size_t kGroup = 16;
constexpr std::ptrdiff_t kSweep = 12;  // Bins that a whistle may move in a frame.
constexpr std::size_t kApart = 2;      // Frames this far apart share no sample, so no click is in both.
constexpr std::size_t kRing = 2 * kApart + 1;

/// Windows a frame. Returns whether it is not constant.
TIMESEP_INLINE bool take_frame(const float* x, const float* window, std::size_t size, float* out) {
  const float first = x[0];
  unsigned differs = 0;
#pragma omp simd reduction(| : differs)
  for (std::size_t n = 0; n < size; ++n) {
    out[n] = x[n] * window[n];
    differs |= static_cast<unsigned>(x[n] != first);
  }
  return differs != 0;
}

TIMESEP_INLINE void add_logs(const float* re, const float* im, std::size_t bins, float* sum) {
#pragma omp simd
  for (std::size_t k = 0; k < bins; ++k) sum[k] += rough_log2(re[k] * re[k] + im[k] * im[k] + kTiny);
}

TIMESEP_INLINE void add_clipped(const float* re, const float* im, const float* most, std::size_t bins, float* sum) {
#pragma omp simd
  for (std::size_t k = 0; k < bins; ++k) {
    const float power = re[k] * re[k] + im[k] * im[k], limit = most[k];
    sum[k] += power < limit ? power : limit;
  }
}

TIMESEP_INLINE std::size_t next_tone(const float* ratio, std::size_t begin, std::size_t end) {
  return first_above([=](std::size_t k) { return ratio[k]; }, begin, end, kTone);
}

/// Fills `ratio` with each bin's power, which for a tone is over the background of its neighbourhood. Returns how many
/// runs of bins are tones.
TIMESEP_INLINE int narrow_peaks(const float* re, const float* im, const float* gain, std::size_t bins, float* power,
                                float* ratio) {
#pragma omp simd
  for (std::size_t k = 0; k <= bins; ++k) power[k + 1] = (re[k] * re[k] + im[k] * im[k]) * gain[k] * gain[k];
  power[0] = power[2];
  const auto smooth = [=](std::size_t k) { return (power[k] + power[k + 1] + power[k + 2]) * (1.0F / 3); };
#pragma omp simd
  for (std::size_t k = 0; k < bins; ++k) ratio[k] = smooth(k);
  // A neighbourhood is five groups of bins. It can only lower a ratio, so most are never needed.
  const std::ptrdiff_t groups = bins / kGroup;
  std::array<float, 5> levels = {};  // Of the last few groups before `measured`, each at its number modulo 5.
  std::ptrdiff_t measured = -2;
  int tones = 0;
  for (std::size_t k = 0; (k = next_tone(ratio, k, bins)) < bins;) {
    const std::ptrdiff_t group = k / kGroup;
    for (measured = std::max(measured, group - 2); measured <= group + 2; ++measured) {
      const std::size_t first = kGroup * (measured < 0 ? 2 : measured >= groups ? groups - 3 : measured);
      const auto level = [&](std::size_t n) { return rough_log2(smooth(first + n) + kTiny); };
      levels[(measured + 5) % 5] = sum_of(kGroup, level) / kGroup;
    }
    const float share = rough_exp2(-std::max(median(levels[0], levels[1], levels[2], levels[3], levels[4]), 0.0F));
    for (; k < (group + 1) * kGroup; ++k) {
      ratio[k] *= share;
      tones += static_cast<int>(ratio[k] > kTone && (k == 0 || ratio[k - 1] <= kTone));
    }
  }
  return tones;
}

TIMESEP_INLINE void apply(const float* gain, std::size_t bins, const float* re, const float* im, float* out_re,
                          float* out_im) {
#pragma omp simd
  for (std::size_t k = 0; k < bins; ++k) {
    out_re[k] = re[k] * gain[k];
    out_im[k] = im[k] * gain[k];
  }
}

/// Adds the first half of a frame to `out`, and starts the next half with the second.
TIMESEP_INLINE void overlap(const float* x, const float* window, std::size_t hop, float gain, float* out) {
#pragma omp simd
  for (std::size_t n = 0; n < hop; ++n) {
    out[n] += x[n] * window[n] * gain;
    out[n + hop] = x[n + hop] * window[n + hop] * gain;
  }
}

std::vector<std::size_t> frames_in_runs(const std::vector<bool>& sounding, std::size_t least) {
  std::vector<std::size_t> frames;
  std::size_t run = 0;
  for (std::size_t frame = 0; frame <= sounding.size(); ++frame) {
    if (frame < sounding.size() && sounding[frame]) {
      frames.push_back(frame);
      ++run;
    } else {
      if (run < least) frames.resize(frames.size() - run);
      run = 0;
    }
  }
  return frames;
}

}  // namespace

Whitener::Whitener(std::size_t frame, bool flatten, double low)
    : fft_(frame),
      flatten_(flatten),
      low_bin_(low * frame),
      stride_(frame / 2 + 16),
      window_(frame),
      work_(6 * stride_, 0.0F),
      tones_(kRing * stride_, 0.0F) {
  for (std::size_t n = 0; n < frame; ++n) {  // Its squares add up to 1, and it leaks little of a loud tone.
    const double sine = std::sin(std::numbers::pi * (n + 0.5) / frame);
    window_[n] = std::sin(std::numbers::pi / 2 * sine * sine);
  }
}

void Whitener::operator()(const Trace& trace, White& out) {
  out.scale = trace.scale;
  if (trace.scale == 0.0) return out.samples.clear();
  analyse(trace.samples);
  measure_background(out);

  const std::size_t frames = sounding_.size(), hop = fft_.size() / 2, bins = fft_.bins();
  out.samples.resize(trace.samples.size());
  std::fill_n(out.samples.begin(), hop, 0.0F);
  tone_counts_.assign(frames + kApart, 0);
  for (std::size_t frame = 0; frame < kApart; ++frame) mark_tones(frame);
  for (std::size_t frame = 0; frame < frames; ++frame) {
    mark_tones(frame + kApart);
    float *gain = gain_.data(), *flat_re = &work_[stride_], *flat_im = &work_[2 * stride_], *x = &work_[3 * stride_];
    if (tone_counts_[frame] > 0 && tone_counts_[frame] <= kMostTones) cut_tones(frame, gain = work_.data());
    vectorised<apply>(gain, bins, re(frame), im(frame), flat_re, flat_im);
    fft_.inverse(flat_re, flat_im, x);
    const float unit = sounding_[frame] ? std::sqrt(static_cast<float>(hop)) / fft_.size() : 0.0F;
    vectorised<overlap>(x, window_.data(), hop, unit, &out.samples[frame * hop]);
  }
}

void Whitener::analyse(std::span<const float> samples) {
  const std::size_t hop = fft_.size() / 2, frames = samples.size() / hop - 1;
  spectra_.resize(2 * frames * stride_);
  sounding_.resize(frames);
  for (std::size_t frame = 0; frame < frames; ++frame) {
    sounding_[frame] = vectorised<take_frame>(&samples[frame * hop], window_.data(), fft_.size(), work_.data());
    fft_.forward(work_.data(), re(frame), im(frame));
  }
}

void Whitener::measure_background(White& out) {
  const std::size_t bins = fft_.bins();
  Buffer first(bins, 0.0F), power(bins, 0.0F);
  std::vector<std::size_t> frames = frames_in_runs(sounding_, kLeastBackground);
  const bool silent = frames.empty();  // Clicks on digital silence, which must not pass for background themselves.
  if (silent) frames = frames_in_runs(sounding_, 1);
  const auto over_frames = [&](const auto& add) {
    for (const std::size_t frame : frames) add(re(frame), im(frame));
  };
  const float share = 1.0F / std::max<std::size_t>(frames.size(), 1);
  over_frames([&](const float* x, const float* y) { vectorised<add_logs>(x, y, bins, first.data()); });
  for (float& value : first) value = kClip * kMeanOverGeometric * rough_exp2(value * share);
  over_frames([&](const float* x, const float* y) { vectorised<add_clipped>(x, y, first.data(), bins, power.data()); });

  float mean = std::accumulate(power.begin() + low_bin_, power.end(), 0.0F) / (bins - low_bin_);
  if (silent) std::ranges::fill(power, mean *= kDeepest);
  const float unit = kMeanOverClipped * share, hop = fft_.size() / 2.0F;
  const float floor = std::max(kDeepest * mean, kRounding * std::ranges::max(power));
  gain_.resize(bins);
  out.noise.resize(bins);
  out.colour.resize(bins);
  for (std::size_t k = 0; k < bins; ++k) {
    const float smooth = (power[k - (k > 0)] + power[k] + power[k + (k + 1 < bins)]) / 3;
    const float divisor = unit * (flatten_ ? std::max(smooth, floor) : mean) + kTiny;
    gain_[k] = 1 / std::sqrt(divisor);
    out.noise[k] = unit * smooth / divisor;
    first[k] = std::sqrt(divisor / hop);
  }
  // A click is too short to have the fine notch that was cut for a tone, so undoing that would only add the tone.
  const auto at = [&](std::ptrdiff_t k) { return first[std::clamp<std::ptrdiff_t>(k, 0, bins - 1)]; };
  for (std::ptrdiff_t k = 0; k < std::ssize(first); ++k)
    out.colour[k] = median(at(k - 24), at(k - 12), at(k), at(k + 12), at(k + 24));
}

void Whitener::mark_tones(std::size_t frame) {
  if (!flatten_ || frame >= sounding_.size()) return;
  tone_counts_[frame] = vectorised<narrow_peaks>(re(frame), im(frame), gain_.data(), fft_.bins() - 1, work_.data(),
                                                 &tones_[frame % kRing * stride_]);
}

void Whitener::cut_tones(std::size_t frame, float* gain) {
  std::ranges::copy(gain_, gain);
  const std::ptrdiff_t bins = fft_.bins() - 1;
  const float* ratio = &tones_[frame % kRing * stride_];
  std::array<const float*, 2> others = {};
  if (frame >= kApart && tone_counts_[frame - kApart] > 0) others[0] = &tones_[(frame - kApart) % kRing * stride_];
  if (tone_counts_[frame + kApart] > 0) others[1] = &tones_[(frame + kApart) % kRing * stride_];
  if (!others[0] && !others[1]) return;
  for (std::ptrdiff_t k = 0; (k = vectorised<next_tone>(ratio, k, bins)) < bins; ++k) {
    float lasting = 0.0F;
    for (const float* other : others) {
      if (!other) continue;
      lasting = std::max(lasting, *std::max_element(other + std::max<std::ptrdiff_t>(k - kSweep, 0),
                                                    other + std::min(k + kSweep + 1, bins)));
    }
    if (lasting > kTone) gain[k] /= std::sqrt(std::min(2 * ratio[k], 8 * lasting));
  }
}

}  // namespace timesep::clicks
