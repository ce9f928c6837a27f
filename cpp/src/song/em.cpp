#include "song/em.hpp"

#include <optional>

#include "support/require.hpp"

namespace timesep::song {
namespace {

TIMESEP_INLINE void expect(Tile& tile) {
  const std::size_t classes = tile.classes, count = tile.active.size();
  const Lanes* __restrict scores = tile.scores.data();
  Lanes* __restrict masses = tile.masses.data();
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t t = tile.active[i];
    const Lanes weight = tile.weights[t];
    Lanes best = scores[i], total;
    for (std::size_t k = 1; k < classes; ++k) best = max(best, scores[k * count + i]);
    for (std::size_t k = 0; k < classes; ++k) {
      const Lanes odds = exp(max(weight * (scores[k * count + i] - best), -30.0F));
      total += masses[k * count + i] = odds * tile.prior[k * tile.frames + t];
    }
    const Lanes scale = weight / total;
    for (std::size_t k = 0; k < classes; ++k) masses[k * count + i] = masses[k * count + i] * scale;
  }
}

void write_masks(const Tile& tile, std::size_t bins, float* first) {
  const std::size_t count = tile.active.size();
  for (std::size_t k = 0; k < tile.classes; ++k) {
    for (std::size_t i = 0; i < count; ++i) {
      store(tile.masses[k * count + i], first + (k * tile.frames + tile.active[i]) * bins);
    }
  }
}

}  // namespace

Tile::Tile(const Shape& shape, std::size_t classes)
    : classes(classes),
      frames(shape.frames()),
      prior(classes * frames, 1.0F / static_cast<float>(classes)),
      scores(classes * frames),
      masses(classes * frames) {}

void run_em(Model& model, const Shape& shape, std::size_t classes, int iterations, float* masks,
            const Control& control) {
  require(iterations >= 1, "iterations is ", iterations, "; give 1 or more");
  std::vector<std::optional<Tile>> tiles(thread_count(control));
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const bool last = iteration + 1 == iterations;
    const auto part = [&](double from, double to) {
      return stage(control, (iteration + from) / iterations, (iteration + to) / iterations);
    };
    model.prepare(part(0, 0.05));
    for_each_tile(shape, part(0.05, 0.9), [&](std::size_t index, const Worker& worker) {
      auto& slot = tiles[worker.index];
      Tile& tile = slot ? *slot : slot.emplace(shape, classes);
      model.describe(index, tile);
      vectorised<expect>(tile);
      if (masks != nullptr && last) write_masks(tile, shape.bins, masks + index * kTile);
      model.collect(index, tile, last);
    });
    model.update(part(0.9, 1));
  }
}

}  // namespace timesep::song
