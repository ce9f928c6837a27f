#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "timesep/control.hpp"
#include "timesep/parameters.hpp"

namespace timesep {

/// What happens to a path on which a steady source has waited too long.
enum class Timeout { kIgnore, kDrop, kRestart };

/// Which paths the search keeps. The searches of the thesis are settings of it.
struct Pruning {
  static constexpr double kNoMargin = std::numeric_limits<double>::infinity();
  static constexpr std::size_t kNoCap = std::numeric_limits<std::size_t>::max();

  double margin = 12.0;    ///< Nats by which a path may trail the best.
  std::size_t cap = 100;   ///< Most paths.
  bool merge = true;       ///< Whether paths with the same last events become one. Merging loses nothing.
  bool look_ahead = true;  ///< Whether paths are ranked with the cost of the sources that they leave waiting.
  /// If true, merged paths add up, and the labels are those with the most expected right links. If false, the best
  /// of them stands for all, the labels are the likeliest path, and the input is searched in one piece.
  bool sum = true;
  Timeout timeout = Timeout::kIgnore;
  /// Whether the likelihood counts the paths that the cap cuts as if they went on like those that it keeps. It is then
  /// an estimate, and no longer a lower bound, which in a crowd is far too low. Confidence allows for them too.
  bool restore = false;

  /// The default for these parameters.
  [[nodiscard]] static Pruning suited_to(const Parameters& parameters);
};

/// For each event, in time order, with -1 for none.
struct Labelling {
  std::vector<std::int32_t> sources;  ///< Index of its steady source; in any drifting train, the number of those.
  std::vector<std::int64_t> trains;   ///< Counted from 0 by first event.
  std::vector<float> confidence;      ///< Probability that it follows the right event, or rightly follows none.
  std::vector<std::int64_t> echo_of;  ///< Empty if the parameters allow no echoes.
};

/// Labels the events. Throws std::invalid_argument for bad input, or a search too large to finish.
[[nodiscard]] Labelling separate(const Events& events, const Parameters& parameters,
                                 const std::optional<Pruning>& pruning = {}, const Control& control = {});

struct FitOptions {
  int iterations = 20;      ///< Most updates of the parameters; with 0, the start is only scored.
  double tolerance = 0.05;  ///< Nats that an update must gain for another to follow.
  bool hard = false;        ///< Update from the best path alone (alternating maximisation) instead of from all (EM).
  std::optional<Pruning> pruning = {};
  /// A log likelihood to beat. A fit that is gaining too slowly to reach it is given up.
  double rival = -std::numeric_limits<double>::infinity();
};

struct Fit {
  Parameters parameters;
  Labelling labelling;
  std::vector<double> history;  ///< Log likelihood at the start and after each update that was kept. Never falls.
  bool converged = false;       ///< Whether the last update changed the likelihood by less than the tolerance.
};

/// Improves each of `starts`, which share their features and clutter gap. Each is searched in one piece, so give
/// a few thousand typical events.
[[nodiscard]] std::vector<Fit> fit(const Events& events, std::span<const Parameters> starts,
                                   const FitOptions& options = {}, const Control& control = {});

/// Starting values for drifting trains, from the times alone.
[[nodiscard]] Parameters guess_drifting(std::span<const double> times, double step = 0.0);

}  // namespace timesep
