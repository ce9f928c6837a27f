#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "timing/paths.hpp"

namespace timesep {

/// Measures the features of trains and stray events, and makes them the pieces of a model of paths.
class PieceMaker {
 public:
  using Indices = std::span<const std::int32_t>;

  /// Gives `model` its axes, and as its cues the other features that are `telling`.
  PieceMaker(const Events& events, std::span<const Feature> features, const std::vector<bool>& telling,
             PathModel& model);

  /// Adds `piece`, whose events are `own`, and returns its number. Pieces come in order of their starts.
  ///
  /// A stray event or a brief train joins the burst that is going on from its direction, if there is one. A stray
  /// event with no direction is no piece.
  std::int32_t add(Piece piece, Indices own);
  /// Finds the instrument's own noise among `strays`, before any piece is added. It repeats one direction more
  /// exactly than any source in the water can, and is on no path.
  void find_self_noise(Indices strays);
  /// Widens the errors of signatures, since an agile emitter hops among carriers that are near each other.
  void allow_hops();
  /// Whether `event` has a value on any axis.
  [[nodiscard]] bool locates(std::int32_t event) const;
  /// Nats by which the first few of `own` come from one direction, rather than from anywhere.
  [[nodiscard]] float agreement(Indices own) const;

 private:
  using Direction = std::array<float, kMostAxes>;

  [[nodiscard]] const double* row_of(std::int32_t event) const {
    return events_.features.data() + event * features_.size();
  }
  [[nodiscard]] Direction direction_of(std::int32_t event) const;
  [[nodiscard]] float secant_of(std::int32_t event) const;
  void note_overlaps(Piece& piece, Indices own);
  bool note_sweeps(Indices own);
  bool add_medians(Indices some, std::span<const std::size_t> wanted, std::vector<Measurement>& medians) const;
  std::int32_t add_to_burst(const Piece& piece, Indices own, double gap);
  std::int32_t append(const Piece& piece, Indices own);

  const Events& events_;
  std::span<const Feature> features_;
  PathModel& model_;
  std::vector<std::size_t> axes_, cues_;                 ///< Their places among the features.
  bool signed_ = false;                                  ///< Whether any axis is a signature.
  std::vector<std::pair<std::int32_t, Indices>> going_;  ///< The trains that have not ended, with their events.
  std::vector<Direction> self_noise_;                    ///< In order.
};

}  // namespace timesep
