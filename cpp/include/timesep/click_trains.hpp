#pragma once
// What a whole train of clicks shows, and no single click does.
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "timesep/windows.hpp"

namespace timesep {

/// The paces that trains may have, the likeliest first. Runs of even intervals are sought in layers, from all sounds up
/// to the loudest few and the longest few, and the layers vote.
[[nodiscard]] std::vector<Rhythm> find_paces(std::span<const double> times, std::span<const double> levels,
                                             std::span<const double> lengths);

/// When each source's clicks reached the channel that first heard most of them, even those that it missed.
/// `delays` are as in `Clicks`, and `sources` has each event's, or -1.
[[nodiscard]] std::vector<double> times_on_one_channel(std::span<const double> times,
                                                       std::span<const std::int64_t> sources,
                                                       std::span<const double> delays, std::size_t channels);

/// For each event, the one that it copies in another train, or -1.
///
/// A train copies another if it follows it, by up to four intervals, at a lag that is far steadier than its own
/// rhythm. `times` ascend, and `trains` has each event's train, or -1.
[[nodiscard]] std::vector<std::int64_t> copied_events(std::span<const double> times,
                                                      std::span<const std::int64_t> trains);

/// For each event, how many `trains` that go on at its time are louder by `margin` or so. `levels` are in dB.
[[nodiscard]] std::vector<double> louder_trains(std::span<const double> times, std::span<const std::int64_t> trains,
                                                std::span<const double> levels, double margin);

/// A train that holds its phase, as a recorder's ticks and a propeller do. Times are in seconds.
struct Clock {
  double period = 0.0;
  double jitter = 0.0;
  double miss = 0.0;  ///< The share of its beats on which nothing was heard.
  double start = 0.0;
  double end = 0.0;
};

struct Clocks {
  std::vector<Clock> clocks;
  std::vector<std::int64_t> labels;  ///< For each event, the clock on whose beat it is or in step with which; or -1.
};

/// The `trains` that hold their phase: as exactly as ticks do, or loosely while their `levels` (in dB) leap about.
/// An animal's errors add up, so that its phase wanders further over many intervals than over one.
[[nodiscard]] Clocks find_clocks(std::span<const double> times, std::span<const std::int64_t> trains,
                                 std::span<const double> levels, std::span<const double> pulse_gaps);

/// The interval between the pulses of an animal's clicks.
struct PulseInterval {
  double seconds = 0.0;     ///< NaN if none stands out.
  std::size_t support = 0;  ///< How many of the clicks have a repeat there that stands out of their own noise.
};

/// The peak, from 2 ms to `longest` seconds, of the mean envelope of the clicks' autocorrelations, each with its
/// spectrum flattened. Pulses that move as the animal turns blur in that mean. `clips` has a row of `length` whitened
/// samples for each click.
[[nodiscard]] PulseInterval pulse_interval(std::span<const float> clips, std::size_t length, double fs, double longest);

}  // namespace timesep
