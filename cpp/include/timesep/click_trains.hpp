#pragma once
// What a whole train of clicks shows, and no single click does.
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "timesep/windows.hpp"

namespace timesep {

/// The paces that trains may have, the likeliest first. Runs of even intervals are sought in layers, from all sounds up
/// to the loudest few and the longest few, and the layers vote.
[[nodiscard]] std::vector<Rhythm> find_paces(std::span<const double> times, std::span<const double> levels,
                                             std::span<const double> lengths, const Control& control = {});

/// The `count` sounds that stand out most from a crowd, in their order: the loud (`levels` are in dB) and the long
/// (`lengths` are logs).
[[nodiscard]] std::vector<std::int64_t> strongest_sounds(std::span<const double> levels,
                                                         std::span<const double> lengths, std::size_t count);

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

/// A feature's usual change from one click of a train to the next: the sum of three terms.
struct UsualChange {
  double fixed = 0.0;      ///< In its own unit,
  double of_value = 0.0;   ///< as a share of its median,
  double of_spread = 0.0;  ///< and as a share of its deviation among all clicks.
};

/// Starting values for a feature of trains with this `period`. Its density among all clicks is no sharper than its
/// `change`. With under eight `values` that are not NaN, it is not used.
[[nodiscard]] Feature followed_feature(std::span<const double> values, const UsualChange& change, double period);

/// `parameters`, with echoes like those of `labelling` and the `copied_events` of its trains, by as many arrivals as
/// they show; or nothing, if there are few copies.
[[nodiscard]] std::optional<Parameters> with_echoes(Parameters parameters, const Events& events,
                                                    const Labelling& labelling);

/// `parameters`, with more clutter under loud `trains`, whose reflections keep their rhythm. `level` is the
/// place of the feature that is a level in dB.
///
/// At a level that L trains at a time exceed by far, clutter gains a fixed share of L^2 times the rate of all sounds.
/// A train may begin at any pace that one glides through, as into a buzz, so each class also gets the widest spread
/// of any train, and `least_spread` at least.
[[nodiscard]] Parameters with_reflections(Parameters parameters, const Events& events,
                                          std::span<const std::int64_t> trains, std::size_t level, double least_spread);

/// `parameters`, which were fitted to `events`, for those and `more` of the same time, all of which are clutter.
/// They count several times over, since the model takes their features to be independent, and so underrates them.
[[nodiscard]] Parameters with_more_clutter(Parameters parameters, const Events& events, const Events& more);

struct Machines {
  std::vector<std::pair<std::int64_t, bool>> trains;  ///< The longest train of each, and whether it is a clock.
  std::vector<std::int64_t> labels;  ///< For each event, the machine on whose beat it is or in step with which; or -1.
};

/// The sounds of the `clocks`, which are the trains that `find_sources` gives that kind, and those of propellers.
///
/// A propeller holds its phase loosely, while its `levels` (in dB) leap about. An animal's errors add up, so that its
/// phase wanders further over many intervals than over one. Clicks with a sperm whale's `pulse_gaps` and an animal's
/// changes of level are no machine's, however steady they are.
[[nodiscard]] Machines find_machines(std::span<const double> times, std::span<const std::int64_t> trains,
                                     std::span<const double> levels, std::span<const double> pulse_gaps,
                                     std::span<const std::int64_t> clocks);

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
