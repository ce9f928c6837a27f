#pragma once
// The EM loop that both methods share. Tile by tile, a model gives each class's log density and prior, the loop turns
// them into posteriors, and the model takes its sums from those while the tile is still in the cache.
#include <any>
#include <cstddef>
#include <vector>

#include "song/cells.hpp"

namespace timesep::song {

/// One tile's part of an iteration: posterior ∝ prior · exp(weight · score).
struct Tile {
  Tile(const Shape& shape, std::size_t classes);

  std::size_t classes, frames;
  const Lanes* weights = nullptr;   ///< (frames)
  std::vector<std::size_t> active;  ///< The frames that take part.
  std::vector<float> prior;         ///< (classes, frames), summing to 1 in each frame.
  std::vector<Lanes> scores;        ///< (classes, active): log densities.
  std::vector<Lanes> masses;        ///< (classes, active): weight · posterior, filled in by the loop.
  std::any scratch;                 ///< Whatever the model keeps from `describe` to `collect`.
};

class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  /// The part of the E-step that joins the tiles. It comes before any `describe`.
  virtual void prepare(const Control& /*control*/) {}
  /// Fills in the inputs of `tile`. Like `collect`, it runs on many threads at once.
  virtual void describe(std::size_t index, Tile& tile) const = 0;
  /// The part of the M-step that needs only this tile. Only the `last` iteration need report on the fit.
  virtual void collect(std::size_t index, Tile& tile, bool last) = 0;
  /// The part of the M-step that joins the tiles.
  virtual void update(const Control& control) = 0;
};

/// Runs EM. If `masks` is not null it holds zeros, and gets weight · posterior of the last E-step, as (classes, frames,
/// bins).
void run_em(Model& model, const Shape& shape, std::size_t classes, int iterations, float* masks,
            const Control& control);

}  // namespace timesep::song
