#pragma once
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace timesep {

/// Finds pairs of events whose lag recurs among their neighbours far more steadily than any rhythm does.
///
/// Every pair is tied to the likeliest later pair and earlier pair of the same lag. An event is an echo if the run
/// of ties through one of its pairs is too good for chance, and is no rhythm: see `is_rhythm`.
class EchoFinder {
 public:
  static constexpr int kLags = 8;                      ///< An echo is among this many events after its origin.
  static constexpr int kSkip = 24;                     ///< The next pair of a run starts within this many events.
  static constexpr int kRun = 8;                       ///< Ties followed each way.
  static constexpr int kReach = kSkip * kRun + kLags;  ///< Events looked at after the one asked about.

  struct Echo {
    std::int32_t origin = -1;
    double rate = 0.0;  ///< Of echoes, at the event's time.
  };

  /// No event more than twice `horizon` after the one asked about is looked at. If echoes are `expected`, less
  /// evidence will do for each.
  EchoFinder(double jitter, double step, double horizon, bool expected);

  /// `times` may grow between calls.
  [[nodiscard]] Echo find(std::span<const double> times, std::int32_t event);

  /// The best tie of each pair that starts at one event.
  struct Ties {
    std::array<float, kLags> gain;
    std::array<std::int32_t, kLags> pair;  ///< First event times `kLags`, plus the events between the two.
    bool known = false;
  };

 private:
  struct Run;
  const Ties& ties(std::span<const double> times, std::int32_t first, int direction);
  [[nodiscard]] bool is_rhythm(std::span<const double> times, const Run& run) const;

  [[nodiscard]] std::int32_t copied(std::span<const double> times, std::int32_t event) const;

  double jitter_;
  double step_;
  double horizon_;
  bool expected_;
  std::array<std::vector<Ties>, 2> ties_;
};

}  // namespace timesep
