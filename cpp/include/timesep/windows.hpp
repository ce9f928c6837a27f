#pragma once
// Labelling long input window by window, and the cheap tests that say where the parameters need a new fit.
#include <array>
#include <memory>

#include "timesep/separate.hpp"

namespace timesep {

/// A sign of drifting trains among some events.
struct Rhythm {
  double period = 1.0;
  double excess = 0.0;  ///< Over chance, in standard deviations.
  double count = 0.0;   ///< Roughly, the events in such trains.
};

/// Two signs: the period at which three events are most often evenly spaced, against three that are a little off,
/// which shows a crowd; and that of the best single run of even intervals, which shows a brief train.
[[nodiscard]] std::array<Rhythm, 2> find_rhythms(std::span<const double> times, double step = 0.0);

/// What a labelling leaves unexplained in one window.
struct Residue {
  double unassigned = 0.0;  ///< Share of the events that are clutter.
  double doubt = 0.0;       ///< One minus the mean confidence.
  Rhythm crowd;             ///< The signs of trains in the clutter,
  Rhythm run;               ///< or of one run of consecutive events that no single train holds.
  /// Events that follow a train's clicks at a lag far steadier than its rhythm, and are not labelled as echoes: their
  /// excess over chance in standard deviations, their median lag, and its change from click to click.
  double echo_excess = 0.0;
  double echo_lag = 0.0;
  double echo_jitter = 0.0;
};

/// The residue of each window between consecutive `edges`, which count events.
[[nodiscard]] std::vector<Residue> residues(std::span<const double> times, const Labelling& labelling,
                                            std::span<const std::size_t> edges, double step,
                                            const Control& control = {});

/// A feature whose unit is about the deviation of these values, which ascend and count from its origin. Its knots and
/// the edges of its bins lie at even ranks, and its densities are flat.
[[nodiscard]] Feature scaled_feature(std::span<const double> ordered);

/// `start` as `gated` parameters, with the noise of its features fitted to a few stretches of the events. There are
/// none unless it has a signature, and the gates leave little unexplained.
[[nodiscard]] std::optional<Parameters> fit_gates(const Events& events, Parameters start, const Control& control = {});

/// `separate` with parameters that change along the way. The labels are those of a `Stream` that is retuned at the
/// same events.
class Labeller {
 public:
  /// `events` must outlive it.
  Labeller(const Events& events, std::size_t features);
  ~Labeller();

  /// Labels the events from the last that was kept up to `end`, on trial.
  void propose(const Parameters& parameters, const Pruning& pruning, std::size_t end, const Control& control = {});
  /// Keeps the labels on trial up to `end`, and drops the rest.
  void keep(std::size_t end);
  /// Those kept, and then those on trial.
  [[nodiscard]] Labelling& labelling();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace timesep
