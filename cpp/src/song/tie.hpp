#pragma once
// The two priors that tie a singer's spatial parameters together across frequency.
#include <complex>
#include <cstddef>
#include <span>
#include <vector>

#include "support/fft.hpp"
#include "timesep/song.hpp"

namespace timesep::song {

/// One parameter of one singer in every bin, and the cells' evidence for it. A real parameter has no `im` or `sum_im`.
struct Parameter {
  float* re = nullptr;
  float* im = nullptr;
  const float* sum_re = nullptr;
  const float* sum_im = nullptr;
  const float* cells = nullptr;  ///< How many cells each sum is worth.
};

class Tie {
 public:
  Tie(std::size_t bins, Aperture aperture);

  /// Moves one parameter of each singer to its cells' mean, as far as the prior allows. `rivalry` and `plane_waves`
  /// are as in `SingerOptions`. Threads may share a `Tie`.
  void update(std::span<const Parameter> singers, float rivalry = 0, bool plane_waves = false) const;

 private:
  void keep_few_lags(std::span<const Parameter> singers, float rivalry) const;
  void keep_plane_waves(std::span<const Parameter> singers) const;
  void smooth(const Parameter& parameter) const;
  [[nodiscard]] std::vector<std::complex<float>> by_delay(const std::vector<std::complex<float>>& values) const;

  std::size_t bins_;
  Aperture aperture_;
  Fft fft_;
};

}  // namespace timesep::song
