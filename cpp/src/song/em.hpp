#pragma once
// The EM loop that both methods share. A model says what each class looks like in a tile of bins and takes the sums
// back; the loop visits every cell once an iteration, and does the E-step and the sums of the M-step in that visit.
#include <cstddef>
#include <vector>

#include "song/cells.hpp"

namespace timesep::song {

/// One tile's part of an iteration. With q = xᴴ precision x / |x|², a class's log density is `offset` - q for lines,
/// and `offset` - channels · log q for angular Gaussians. It is multiplied by the cell's weight.
struct Tile {
  Tile(const Shape& shape, std::size_t classes);

  std::size_t channels, classes, frames;
  const Complex* values = nullptr;  ///< (frames, channels)
  const Lanes* weights = nullptr;   ///< (frames)
  std::vector<Lanes> precision;     ///< (classes, channels²)
  std::vector<Lanes> offset;        ///< (classes)
  std::vector<float> prior;         ///< (classes, frames), summing to 1 in each frame.
  std::vector<Undrift> undrift;     ///< (classes, channels); for angular Gaussians only.
  std::vector<std::size_t> fold;    ///< (frames): 0 or 1.

  std::vector<Lanes> sums;       ///< (2 folds, classes, channels²): Σ weight · posterior · x xᴴ / |x|².
  std::vector<Complex> moments;  ///< (classes, channels, 2): column 0 of those sums with frames times t and t².
  std::vector<float> presence;   ///< (classes, frames): Σ weight · posterior · |x| over the tile.
};

enum class Density { kLine, kAngular };

class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  /// Fills in the inputs of `tile`. Like `collect`, it runs on many threads at once.
  virtual void describe(std::size_t index, Tile& tile) const = 0;
  /// The part of the M-step that needs only this tile.
  virtual void collect(std::size_t index, const Tile& tile) = 0;
  /// The part of the M-step that joins the tiles.
  virtual void update(const Control& control) = 0;
};

/// Runs EM. If `masks` is not null it holds zeros, and gets weight · posterior of the last E-step, as (classes, frames,
/// bins).
void run_em(Model& model, Density density, const Shape& shape, std::size_t classes, int iterations, float* masks,
            const Control& control);

}  // namespace timesep::song
