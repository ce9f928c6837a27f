#pragma once
// The short-time Fourier transform, stored tile by tile so that a bin's history is contiguous.
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "song/lanes.hpp"
#include "support/parallel.hpp"
#include "timesep/song.hpp"

namespace timesep::song {

inline constexpr float kTiny = 1e-20F;  ///< Guards divisions. Sound is expected within some 60 dB of unit power.
inline constexpr std::size_t kTilesPerTask = 4;

struct Shape : Framing {
  std::size_t channels = 0;
  std::size_t samples = 0;

  [[nodiscard]] std::size_t frames() const { return (samples + hop - 1) / hop + 1; }
  [[nodiscard]] std::size_t tiles() const { return bins / kTile; }
  /// Samples from the middle of the sound to the centre of frame `t`.
  [[nodiscard]] double offset(std::size_t t) const { return static_cast<double>(t * hop) - 0.5 * samples; }
};

/// An array that is not filled when made: the threads that write it touch its pages first.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t size) : values_(std::allocator<T>().allocate(size), Free{size}) {}
  T& operator[](std::size_t index) { return values_.get()[index]; }
  const T& operator[](std::size_t index) const { return values_.get()[index]; }

 private:
  struct Free {
    std::size_t size;
    void operator()(T* values) const { std::allocator<T>().deallocate(values, size); }
  };
  std::unique_ptr<T, Free> values_;
};

struct Cells {
  Shape shape;
  Buffer<Complex> values;    ///< (tiles, frames, channels)
  Buffer<Lanes> weights;     ///< (tiles, frames)
  std::vector<Lanes> noise;  ///< (tiles, channels): steady power.
  /// (frames, channels, channels): the share of a frame's window in which both are live, beside the most that any is.
  std::vector<float> together;
};

/// (tiles, frames, channels) from (channels, samples).
[[nodiscard]] Buffer<Complex> analyse(std::span<const float> sound, const Shape& shape, const Control& control);

/// (sources, channels, samples) by overlap-add. `fill(source, channel, frame, re, im)` writes one frame's bins.
[[nodiscard]] std::vector<float> synthesise(
    std::size_t sources, const Shape& shape, const Control& control,
    const std::function<void(std::size_t, std::size_t, std::size_t, float*, float*)>& fill);

/// The same from `images`, each of which is as `analyse` gives it.
[[nodiscard]] std::vector<float> synthesise(std::span<const Buffer<Complex>> images, const Shape& shape,
                                            const Control& control);

/// Runs `task(tile, worker)` for every tile.
void for_each_tile(const Shape& shape, const Control& control,
                   const std::function<void(std::size_t, const Worker&)>& task);

TIMESEP_INLINE Lanes power(const Complex* x, std::size_t channels) {
  Lanes total;
  for (std::size_t m = 0; m < channels; ++m) total += norm(x[m]);
  return total;
}

/// exp(i (first + lane · step))
[[nodiscard]] Complex phases(double first, double step);

/// Frame after frame, the phase factors of one tile that undo a steadily changing delay.
class Undrift {
 public:
  Undrift(const Shape& shape, std::size_t tile, double drift);

  TIMESEP_INLINE Complex next() {
    const Complex now = turn_;
    turn_ = turn_ * step_;
    return now;
  }

 private:
  Complex turn_, step_;
};

}  // namespace timesep::song
