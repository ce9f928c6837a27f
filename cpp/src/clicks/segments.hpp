#pragma once
// Sound is worked on in segments of a few seconds, whose places depend on the sample rate alone.
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "clicks/buffer.hpp"
#include "timesep/clicks.hpp"

namespace timesep::clicks {

/// One channel of a segment and its margins, without its mean, and scaled to a peak of about 1.
struct Trace {
  Buffer samples;
  double scale = 0.0;  ///< What `samples` were divided by; 0 if the channel is constant.
  float lowest = 0.0F;
  float highest = 0.0F;
};

/// Checks a sound and the options that go with it, and cuts it up.
class Segments {
 public:
  Segments(const Sound& sound, const DetectOptions& options);

  [[nodiscard]] std::size_t count() const { return (sound_.frames + core_ - 1) / core_; }
  [[nodiscard]] std::size_t containing(std::int64_t sample) const { return sample / core_; }
  [[nodiscard]] const std::vector<int>& channels() const { return channels_; }
  /// Samples in a frame of the whitener: a power of two, about 20 ms.
  [[nodiscard]] std::ptrdiff_t frame() const { return frame_; }
  /// A segment owns the samples from `begin` up to `end`, and its traces start at `origin`.
  [[nodiscard]] std::int64_t begin(std::size_t segment) const { return segment * core_; }
  [[nodiscard]] std::int64_t end(std::size_t segment) const;
  [[nodiscard]] std::int64_t origin(std::size_t segment) const;
  /// Samples in its traces.
  [[nodiscard]] std::ptrdiff_t length(std::size_t segment) const;
  /// `control` with no more threads than fit in the memory set aside for them.
  [[nodiscard]] Control within_memory(const Control& control) const;

  /// Reads a segment's frames. Pass them on to `trace`.
  void read(std::size_t segment, Buffer& frames) const;
  /// Picks out a channel, mirrored where the sound ends. Throws std::invalid_argument for a sample that is not finite.
  void trace(std::size_t segment, std::span<const float> frames, int channel, Trace& out) const;

 private:
  const Sound& sound_;
  std::vector<int> channels_;
  std::ptrdiff_t frame_;
  std::int64_t core_;
  std::int64_t margin_;
};

}  // namespace timesep::clicks
