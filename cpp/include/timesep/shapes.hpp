#pragma once
// Waveform and timing together, for steady sources: chapters 4 and 6 of Young, "Timing based source separation".
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "timesep/control.hpp"
#include "timesep/parameters.hpp"

namespace timesep {

/// Where a source's waveform comes from.
enum class Template {
  kGiven,  ///< `ShapeOptions::templates`: step 3 of Algorithm 6.1.
  kMean,   ///< The mean of its clicks so far: Algorithm 6.2 and section 4.2.1.
  kLast,   ///< Its last click: Algorithm 4.1.
};

struct ShapeOptions {
  std::vector<Source> sources;
  bool timing = true;  ///< If false, only the number of `sources` counts.
  Template kind = Template::kMean;
  std::span<const float> templates = {};  ///< A row of `length` for each source, if they are given.
  std::size_t length = 1;                 ///< Samples in a click.
  std::size_t slack = 0;                  ///< Samples, either way, by which it may be off its time.
  double noise = 1.0;                     ///< Variance of a sample of noise, which is taken to be white.
  bool detect = false;                    ///< Whether an event may be noise alone.
  std::size_t width = 64;                 ///< Most paths kept; with 1 the search is greedy.
};

struct ShapeLabels {
  std::vector<std::int64_t> labels;  ///< The source of each event, or -1.

  std::vector<float> templates;  ///< The mean click of each source (equation 6.3.6).
  double score = 0.0;            ///< Equation 6.3.5, less its value for noise alone.
};

/// Gives each event to a source. `clips` has a row of `length + 2 * slack` samples for each of the ascending `times`.
[[nodiscard]] ShapeLabels label_shapes(std::span<const double> times, std::span<const float> clips,
                                       const ShapeOptions& options, const Control& control = {});

}  // namespace timesep
