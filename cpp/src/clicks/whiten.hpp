#pragma once
#include <cstddef>
#include <span>
#include <vector>

#include "clicks/segments.hpp"
#include "support/fft.hpp"

namespace timesep::clicks {

/// A trace whose background has been made white, with a variance of 1 if it fills the spectrum.
struct White {
  Buffer samples;             ///< Valid but for half a frame at each end. Empty if the trace is constant.
  std::vector<float> noise;   ///< Power density of the background, from 0 Hz to half the rate: 1 where white.
  std::vector<float> colour;  ///< At the same frequencies, the gain that undoes the whitening, but for `scale`.
  double scale = 0.0;

  /// The place in `noise` and `colour` of a frequency given in cycles a sample.
  [[nodiscard]] std::size_t bin(double frequency) const {
    return (static_cast<std::size_t>(frequency * 4 * (noise.size() - 1)) + 1) / 2;
  }
};

/// Divides short spectra by the typical spectrum of the segment, and takes out narrow peaks that outlast a frame.
/// The thesis divides by the magnitude of the spectrum itself, which flattens the clicks along with the tones.
class Whitener {
 public:
  /// With `flatten` off, the background is measured but only scaled. Frequencies below `low` (cycles a sample) are
  /// of no interest. Each thread needs its own copy.
  Whitener(std::size_t frame, bool flatten, double low);

  void operator()(const Trace& trace, White& out);

 private:
  void analyse(std::span<const float> samples);
  void measure_background(White& out);
  void mark_tones(std::size_t frame);
  void cut_tones(std::size_t frame, float* gain);
  [[nodiscard]] float* re(std::size_t frame) { return &spectra_[2 * frame * stride_]; }
  [[nodiscard]] float* im(std::size_t frame) { return re(frame) + stride_; }

  RealFft fft_;
  bool flatten_;
  std::size_t low_bin_;
  std::size_t stride_;
  Buffer window_;
  Buffer spectra_;
  Buffer gain_;
  Buffer work_;
  Buffer tones_;  // For a ring of frames, how far each bin stands above its neighbourhood.
  std::vector<bool> sounding_;
  std::vector<int> tone_counts_;  // By frame.
};

}  // namespace timesep::clicks
