#pragma once
// Finds clicks in sound. Memory is bounded, and no result depends on the number of threads.
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "timesep/control.hpp"

namespace timesep {

/// An unbroken stretch of samples.
struct Sound {
  double fs = 0.0;  ///< Samples a second, from 1e3 to 1e8.
  int channels = 1;
  std::int64_t frames = 0;
  /// Fills `out` with the frames from `start` on, channels interleaved. Several threads may call it at once.
  std::function<void(std::int64_t start, std::span<float> out)> read;
};

/// A view of `samples`, channels interleaved, which must outlive it.
[[nodiscard]] Sound sound_of(std::span<const float> samples, double fs, int channels = 1);

struct Band {
  double low = 0.0;  ///< In Hz.
  double high = 0.0;
};

struct DetectOptions {
  /// If unset, bands two octaves wide are tried, an octave apart, and each click takes the one that suits it.
  std::optional<Band> band = {};
  /// Least time between clicks, in seconds. If unset, a click hides only weaker peaks, for a time set by its band.
  std::optional<double> dead_time = {};
  double false_alarms = 0.01;  ///< How many clicks a second Gaussian noise would give in one channel.
  /// If set, a click is a peak of the envelope above this multiple of its mean, and `false_alarms` is not used.
  /// Algorithm 5.1 of Young, "Timing based source separation", is {Band{2e3, 15e3}, 0.024, {}, 5.0, false}.
  std::optional<double> threshold = {};
  bool whiten = true;              ///< Flatten the noise spectrum, and take out tones and whistles.
  double max_delay = 0.05;         ///< Longest travel time between two channels, in seconds.
  std::vector<int> channels = {};  ///< The channels to use, ascending from 0; all if empty.
};

struct Click {
  double time = 0.0;      ///< Of the envelope's peak on `channel`, in seconds.
  double log_odds = 0.0;  ///< Log likelihood ratio of a transient to a peak of the noise.
  double level = 0.0;     ///< Peak of the envelope, in dB relative to a sample of 1.
  double duration = 0.0;  ///< Of the main pulse, between the points 10 dB below its peak, in seconds.
  double peak_frequency = 0.0;
  double centre_frequency = 0.0;
  double pulse_gap = 0.0;    ///< From the main pulse to its repeat, in seconds; NaN if there is none.
  std::int32_t channel = 0;  ///< The first channel that heard it, on which all the above are measured.
};

struct Clicks {
  std::vector<Click> clicks;  ///< In time order.
  /// A row for each click and a column for each channel used: arrival there minus `time`, or NaN if not heard.
  std::vector<double> delays;
};

/// Whitens, band-passes, and keeps the peaks of short-time energy that stand out of the running noise level.
/// Throws std::invalid_argument for a bad rate, option or sample.
[[nodiscard]] Clicks detect_clicks(const Sound& sound, const DetectOptions& options = {}, const Control& control = {});

}  // namespace timesep
