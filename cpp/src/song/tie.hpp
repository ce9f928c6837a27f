#pragma once
// The two priors that tie a singer's spatial parameters together across frequency.
#include <cstddef>
#include <span>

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

  /// Moves one parameter of each singer to its cells' mean, as far as the prior allows. With `rivalry`, a singer on a
  /// wide array also loses lags at which another is stronger. Threads may share a `Tie`.
  void update(std::span<const Parameter> singers, float rivalry) const;

 private:
  void keep_few_lags(std::span<const Parameter> singers, float rivalry) const;
  void smooth(const Parameter& parameter) const;

  std::size_t bins_;
  Aperture aperture_;
  Fft fft_;
};

}  // namespace timesep::song
