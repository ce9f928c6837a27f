#include "song/cells.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "support/fft.hpp"
#include "support/require.hpp"

namespace timesep::song {
namespace {

constexpr std::size_t kAhead = 16;  // Tiles. Those of one frame lie too far apart for the processor to foresee them.
constexpr double kTurn = 2 * std::numbers::pi;

std::vector<float> hann(std::size_t size) {
  std::vector<float> window(size);
  for (std::size_t n = 0; n <= size / 2; ++n) {
    window[n] = window[(size - n) % size] = 0.5F - 0.5F * std::cos(static_cast<float>(kTurn * n / size));
  }
  return window;
}

/// The part of frame `t` that lies within the sound: its offsets `first` to `last`, from sample `start` on.
struct Overlap {
  std::size_t first, last, start;

  Overlap(const Shape& shape, std::size_t t)
      : first(shape.frame / 2 - std::min(shape.frame / 2, t * shape.hop)),
        last(std::min(shape.frame, shape.samples + shape.frame / 2 - t * shape.hop)),
        start(t * shape.hop + first - shape.frame / 2) {}
};

/// `Cells::together`. A channel is live wherever it is not digitally silent.
std::vector<float> live_together(std::span<const float> sound, const Shape& shape) {
  constexpr std::size_t kParts = 16;  // Of a frame.
  const std::size_t n = shape.channels, step = shape.frame / kParts;
  std::vector<float> together(shape.frames() * n * n, n == 1 ? 1.0F : 0.0F);
  if (n == 1) return together;
  const std::vector<float> window = hann(2 * kParts);
  for (std::size_t t = 0; t < shape.frames(); ++t) {
    const Overlap within(shape, t);
    const std::span shares(&together[t * n * n], n * n);
    for (std::size_t first = within.first; first < within.last; first += step) {
      const float height = window[2 * (first / step) + 1];
      bool live[kMostChannels];
      for (std::size_t m = 0; m < n; ++m) {
        const auto part =
            sound.subspan(m * shape.samples + within.start + first - within.first, std::min(step, within.last - first));
        live[m] = std::ranges::any_of(part, [](float x) { return x != 0; });
      }
      for (std::size_t i = 0; i < n * n; ++i) shares[i] += live[i / n] && live[i % n] ? height * height : 0;
    }
    const float most = std::ranges::max(shares) + kTiny;
    for (float& share : shares) share /= most;
  }
  return together;
}

/// The power of a tone that lasts throughout, such as hum: a quarter of the frames are within 3 dB of the quietest.
TIMESEP_INLINE Lanes steady_tone(const Shape& shape, const Complex* values) {
  const std::size_t edge = shape.frame / shape.hop / 2 + 1, frames = shape.frames();
  if (frames < 2 * edge + 16) return 0.0F;
  Lanes least = 1 / kTiny, near_least;
  for (std::size_t t = edge; t + edge < frames; ++t) least = min(least, norm(values[t * shape.channels]));
  for (std::size_t t = edge; t + edge < frames; ++t) {
    near_least += if_less(norm(values[t * shape.channels]), least * 2.0F, 1.0F);
  }
  return if_less(0.25F * static_cast<float>(frames), near_least, least * 2.0F);
}

/// Each channel's steady noise in one tile, and each cell's share above it.
TIMESEP_INLINE void weigh_tile(Cells& cells, std::size_t tile, std::span<const float> noise) {
  const std::size_t frames = cells.shape.frames(), channels = cells.shape.channels, bands = noise.size() / channels;
  const Complex* values = &cells.values[tile * frames * channels];
  const std::size_t band = (2 * tile + 1) * kTile * bands / cells.shape.frame;
  Lanes floor = kTiny;
  for (std::size_t m = 0; m < channels; ++m) {
    floor += cells.noise[tile * channels + m] = max(noise[m * bands + band], steady_tone(cells.shape, values + m));
  }
  for (std::size_t t = 0; t < frames; ++t) {
    const Lanes own = power(values + t * channels, channels);
    const Lanes around = power(values + (t > 0 ? t - 1 : t) * channels, channels) +
                         power(values + std::min(t + 1, frames - 1) * channels, channels);
    const Lanes level = min(own * (2.0F / 3) + around * (1.0F / 6), own * 4.0F);
    cells.weights[tile * frames + t] = max(1.0F - floor * 2.0F / (level + kTiny), 0.0F);
  }
}

/// (frames, bins), where `value(cell)` gives the tile of cells with that index.
template <class Value>
std::vector<float> by_frame(const Shape& shape, const Value& value) {
  const std::size_t frames = shape.frames();
  std::vector<float> result(frames * shape.bins);
  for (std::size_t t = 0; t < frames; ++t) {
    for (std::size_t tile = 0; tile < shape.tiles(); ++tile) {
      store(value(tile * frames + t), &result[t * shape.bins + tile * kTile]);
    }
  }
  return result;
}

}  // namespace

Complex phases(double first, double step) {
  Complex result;
  const auto turn = std::polar(1.0, step);
  auto value = std::polar(1.0, first);
  for (std::size_t lane = 0; lane < kTile; ++lane, value *= turn) {
    result.re.v[lane] = static_cast<float>(value.real());
    result.im.v[lane] = static_cast<float>(value.imag());
  }
  return result;
}

Undrift::Undrift(const Shape& shape, std::size_t tile, double drift) {
  const double rate = kTurn * drift / shape.frame, first = static_cast<double>(tile * kTile);
  turn_ = phases(rate * shape.offset(0) * first, rate * shape.offset(0));
  step_ = phases(rate * shape.hop * first, rate * shape.hop);
}

void for_each_tile(const Shape& shape, const Control& control,
                   const std::function<void(std::size_t, const Worker&)>& task) {
  parallel_for(shape.tiles() / kTilesPerTask, control, [&](std::size_t item, const Worker& worker) {
    for (std::size_t i = 0; i < kTilesPerTask; ++i) task(item * kTilesPerTask + i, worker);
  });
}

Buffer<Complex> analyse(std::span<const float> sound, const Shape& shape, const Control& control) {
  const std::size_t frames = shape.frames(), tiles = shape.tiles();
  const RealFft fft(shape.frame);
  const std::vector<float> window = hann(shape.frame);
  const float scale = 1 / std::sqrt(0.375F * shape.frame);  // White noise keeps its power.
  Buffer<Complex> values(tiles * frames * shape.channels);
  std::vector<std::vector<float>> scratch(thread_count(control));
  parallel_for(frames, control, [&](std::size_t t, const Worker& worker) {
    scratch[worker.index].resize(shape.frame + 2 * fft.bins());
    float *frame = scratch[worker.index].data(), *re = frame + shape.frame, *im = re + fft.bins();
    const Overlap part(shape, t);
    std::fill(frame, frame + part.first, 0.0F);
    std::fill(frame + part.last, frame + shape.frame, 0.0F);
    for (std::size_t m = 0; m < shape.channels; ++m) {
      const float* from = sound.data() + m * shape.samples + part.start;
      for (std::size_t n = part.first; n < part.last; ++n) frame[n] = from[n - part.first] * window[n] * scale;
      fft.forward(frame, re, im);
      for (std::size_t tile = 0; tile < tiles; ++tile) {
        __builtin_prefetch(&values[(std::min(tile + kAhead, tiles - 1) * frames + t) * shape.channels + m], 1);
        values[(tile * frames + t) * shape.channels + m] = {load(re + tile * kTile), load(im + tile * kTile)};
      }
    }
  });
  return values;
}

std::vector<float> synthesise(std::size_t sources, const Shape& shape, const Control& control,
                              const std::function<void(std::size_t, std::size_t, std::size_t, float*, float*)>& fill) {
  const RealFft fft(shape.frame);
  const std::vector<float> window = hann(shape.frame);
  std::vector<float> gain(shape.samples);
  for (std::size_t t = 0; t < shape.frames(); ++t) {
    const Overlap part(shape, t);
    for (std::size_t n = part.first; n < part.last; ++n) gain[part.start + n - part.first] += window[n] * window[n];
  }
  const float scale = std::sqrt(0.375F / shape.frame);
  for (float& value : gain) value = scale / value;

  std::vector<float> sound(sources * shape.channels * shape.samples);
  parallel_for(sources * shape.channels, control, [&](std::size_t row, const Worker& worker) {
    std::vector<float> frame(shape.frame), re(fft.bins()), im(fft.bins());
    float* out = sound.data() + row * shape.samples;
    for (std::size_t t = 0; t < shape.frames(); ++t) {
      worker.check();
      fill(row / shape.channels, row % shape.channels, t, re.data(), im.data());
      fft.inverse(re.data(), im.data(), frame.data());
      const Overlap part(shape, t);
      for (std::size_t n = part.first; n < part.last; ++n) out[part.start + n - part.first] += frame[n] * window[n];
    }
    for (std::size_t n = 0; n < shape.samples; ++n) out[n] *= gain[n];
  });
  return sound;
}

std::vector<float> synthesise(std::span<const Buffer<Complex>> images, const Shape& shape, const Control& control) {
  const std::size_t frames = shape.frames();
  const auto fill = [&](std::size_t k, std::size_t channel, std::size_t t, float* re, float* im) {
    for (std::size_t tile = 0; tile < shape.tiles(); ++tile) {
      __builtin_prefetch(
          &images[k][(std::min(tile + kAhead, shape.tiles() - 1) * frames + t) * shape.channels + channel]);
      const Complex& y = images[k][(tile * frames + t) * shape.channels + channel];
      store(y.re, re + tile * kTile);
      store(y.im, im + tile * kTile);
    }
  };
  return synthesise(images.size(), shape, control, fill);
}

Spectrogram::Spectrogram(std::span<const float> sound, std::size_t channels, std::span<const float> noise,
                         const Framing& framing, const Control& control) {
  require(channels >= 1 && channels <= kMostChannels, "there are ", channels, " channels; give 1 to ", kMostChannels);
  require(!sound.empty() && sound.size() % channels == 0, "the sound has ", sound.size(),
          " values; give the same number, at least 1, for each of ", channels, " channels");
  require(std::has_single_bit(framing.frame) && framing.frame >= 64 && framing.frame <= (1U << 24U), "frame is ",
          framing.frame, "; give a power of two from 64 to 2^24");
  require(framing.hop >= framing.frame / 16 && framing.hop <= framing.frame / 2, "hop is ", framing.hop, "; give ",
          framing.frame / 16, " to ", framing.frame / 2);
  require(
      std::has_single_bit(framing.bins) && framing.bins >= kTile * kTilesPerTask && framing.bins <= framing.frame / 2,
      "bins is ", framing.bins, "; give a power of two from 32 to ", framing.frame / 2);
  require(!noise.empty() && noise.size() % channels == 0, "noise has ", noise.size(),
          " values; give the same number, at least 1, for each of ", channels, " channels");
  std::size_t wild = 0;
  for (const float x : sound) wild += std::abs(x) < 1e6F ? 0 : 1;
  require(wild == 0, wild, " samples are not finite or above 1e6; scale the sound to a power near 1");
  const Shape shape{framing, channels, sound.size() / channels};
  auto cells = std::make_shared<Cells>(
      Cells{shape, analyse(sound, shape, stage(control, 0, 0.7)), Buffer<Lanes>(shape.tiles() * shape.frames()),
            std::vector<Lanes>(shape.tiles() * channels), live_together(sound, shape)});
  for_each_tile(shape, stage(control, 0.7, 1),
                [&](std::size_t tile, const Worker&) { vectorised<weigh_tile>(*cells, tile, noise); });
  cells_ = std::move(cells);
}

std::size_t Spectrogram::channels() const { return cells_->shape.channels; }
std::size_t Spectrogram::samples() const { return cells_->shape.samples; }
std::size_t Spectrogram::frames() const { return cells_->shape.frames(); }
std::size_t Spectrogram::bins() const { return cells_->shape.bins; }

std::vector<float> Spectrogram::power() const {
  const std::size_t n = channels();
  return by_frame(cells_->shape, [&](std::size_t cell) { return song::power(&cells_->values[cell * n], n); });
}

std::vector<float> Spectrogram::weights() const {
  return by_frame(cells_->shape, [&](std::size_t cell) { return cells_->weights[cell]; });
}

std::vector<std::complex<float>> Spectrogram::cross_spectra(std::size_t a, std::size_t b) const {
  const std::size_t n = channels(), count = frames();
  require(a < n && b < n, "channels ", a, " and ", b, " were asked for; give numbers below ", n);
  std::vector<std::complex<float>> result(count * bins());
  for (std::size_t t = 0; t < count; ++t) {
    for (std::size_t tile = 0; tile < cells_->shape.tiles(); ++tile) {
      const std::size_t cell = tile * count + t;
      const Complex &x = cells_->values[cell * n + a], &y = cells_->values[cell * n + b];
      const Complex cross = x * conj(y) * (cells_->weights[cell] * 2.0F / (norm(x) + norm(y) + kTiny));
      for (std::size_t lane = 0; lane < kTile; ++lane) {
        result[t * bins() + tile * kTile + lane] = {cross.re.v[lane], cross.im.v[lane]};
      }
    }
  }
  return result;
}

std::vector<float> Spectrogram::masked(std::span<const float> masks, const Control& control) const {
  const Shape& shape = cells_->shape;
  const std::size_t count = frames(), size = count * bins();
  require(masks.size() % size == 0, "masks has ", masks.size(), " values; give ", count, " frames of ", bins(),
          " bins for each source");
  return synthesise(masks.size() / size, shape, control,
                    [&](std::size_t source, std::size_t channel, std::size_t t, float* re, float* im) {
                      const float* mask = &masks[source * size + t * shape.bins];
                      for (std::size_t tile = 0; tile < shape.tiles(); ++tile) {
                        const Complex& x = cells_->values[(tile * count + t) * shape.channels + channel];
                        store(x.re * load(mask + tile * kTile), re + tile * kTile);
                        store(x.im * load(mask + tile * kTile), im + tile * kTile);
                      }
                    });
}

}  // namespace timesep::song
