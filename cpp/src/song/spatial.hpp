#pragma once
// A spatial matrix for each singer and bin, tied across bins.
#include <cstddef>
#include <vector>

#include "song/cells.hpp"
#include "song/tie.hpp"

namespace timesep::song {

class Spatial {
 public:
  /// At first no direction is favoured.
  Spatial(const Shape& shape, std::size_t count, Aperture aperture);

  /// Records a tile's sum of outer products, whose trace is the number of cells that it is worth.
  TIMESEP_INLINE void set_sums(std::size_t k, std::size_t tile, const Lanes* sums) {
    for (std::size_t i = 0; i < n_ * n_; ++i) store(sums[i], &sums_[index(k, i, tile)]);
  }

  /// Moves each matrix to its bin's mean outer product, as far as the prior allows. Bins with few cells lean on the
  /// last estimate, so more `rounds` bring them further.
  void update(int rounds, const Control& control);

  /// Writes a tile's matrices, definite and of trace 1. Each of a bin's own cells weighs `own` beside the shrunk
  /// matrix, and the identity has the share `loading`. `work` is scratch for one matrix.
  TIMESEP_INLINE void get(std::size_t k, std::size_t tile, std::size_t n, float own, float loading, Lanes* matrix,
                          Lanes* work) const {
    for (std::size_t i = 0; i < n * n; ++i) {
      matrix[i] = load(&matrices_[index(k, i, tile)]) + load(&sums_[index(k, i, tile)]) * own;
    }
    const Lanes unit = 1.0F / max(trace(matrix, n), 0.1F);
    for (std::size_t i = 0; i < n * n; ++i) matrix[i] = matrix[i] * unit;

    // Shrinking can leave a matrix indefinite. Bisection finds the least share of the identity that mends it.
    Lanes enough = indefinite(matrix, n, 0.0F, work), step = enough;
    for (int round = sum(enough) > 0 ? 0 : kBisections; round < kBisections; ++round) {
      step = step * 0.5F;
      const Lanes trial = enough - step;
      enough = trial + step * indefinite(matrix, n, trial * trial, work);
    }
    blend(matrix, n, 1.0F - (1.0F - enough * enough) * (1 - loading), matrix);
  }

 private:
  static constexpr int kBisections = 6;

  TIMESEP_INLINE static void blend(const Lanes* matrix, std::size_t n, const Lanes& share, Lanes* result) {
    for (std::size_t i = 0; i < n * n; ++i) result[i] = matrix[i] * (1.0F - share);
    for (std::size_t m = 0; m < n; ++m) result[m * n + m] += share * (1.0F / static_cast<float>(n));
  }

  /// 1 in the lanes where `matrix` is not definite even with that `share` of the identity, and otherwise 0.
  TIMESEP_INLINE static Lanes indefinite(const Lanes* matrix, std::size_t n, const Lanes& share, Lanes* work) {
    constexpr float kLeast = 1e-4F;
    blend(matrix, n, share, work);
    factorise(work, n, kLeast);
    Lanes sound = 1.0F;
    for (std::size_t m = 0; m < n; ++m) sound = if_less(kLeast, work[m * n + m], sound);
    return 1.0F - sound;
  }

  [[nodiscard]] std::size_t index(std::size_t k, std::size_t element, std::size_t tile) const {
    return (k * n_ * n_ + element) * bins_ + tile * kTile;
  }

  std::size_t count_, n_, bins_;
  Tie tie_;
  std::vector<float> matrices_, sums_;
};

}  // namespace timesep::song
