#include "song/em.hpp"

#include <algorithm>
#include <optional>

#include "support/require.hpp"

namespace timesep::song {
namespace {

/// Where one tile's masks go.
struct Masks {
  float* first = nullptr;
  std::size_t bins = 0;
};

/// `Channels` is 0 if the count is known only at run time. `outers` is scratch for (classes, channels²).
template <Density Kind, std::size_t Channels>
TIMESEP_INLINE void sweep(Tile& tile, Lanes* __restrict outers, const Masks& masks) {
  constexpr bool kAngular = Kind == Density::kAngular;
  const std::size_t n = Channels > 0 ? Channels : tile.channels, size = n * n;
  const std::size_t classes = tile.classes, frames = tile.frames;
  const Lanes* __restrict precision = tile.precision.data();
  Undrift* __restrict undrift = tile.undrift.data();
  Complex* __restrict moments = tile.moments.data();
  Complex x[Channels > 0 ? Channels : kMostChannels], turned[Channels > 0 ? Channels : kMostChannels];
  Lanes share[kMostClasses];

  for (std::size_t t = 0; t < frames; ++t) {
    const Lanes weight = tile.weights[t];
    if (sum(weight) == 0) {
      for (std::size_t k = 0; k < classes; ++k) {
        for (std::size_t m = 1; kAngular && m < n; ++m) undrift[k * n + m].next();
        tile.presence[k * frames + t] = 0;
      }
      continue;
    }
    const Lanes length = sqrt(power(tile.values + t * n, n) + kTiny), shrink = 1.0F / length;
    for (std::size_t m = 0; m < n; ++m) turned[m] = x[m] = tile.values[t * n + m] * shrink;

    Lanes best = -1e30F;
    for (std::size_t k = 0; k < classes; ++k) {
      if constexpr (kAngular) {
        for (std::size_t m = 1; m < n; ++m) turned[m] = x[m] * undrift[k * n + m].next();
      }
      outer(turned, n, outers + k * size);
      share[k] = trace_of_product(precision + k * size, outers + k * size, n);
    }
    for (std::size_t k = 0; k < classes; ++k) {
      share[k] = weight * (tile.offset[k] - (kAngular ? log(max(share[k], 0.01F)) * static_cast<float>(n) : share[k]));
      best = max(best, share[k]);
    }
    Lanes total;
    for (std::size_t k = 0; k < classes; ++k) {
      total += share[k] = exp(max(share[k] - best, -30.0F)) * tile.prior[k * frames + t];
    }

    const Lanes scale = weight / total, time = static_cast<float>(t) - 0.5F * static_cast<float>(frames - 1);
    Lanes* __restrict sums = &tile.sums[tile.fold[t] * classes * size];
    for (std::size_t k = 0; k < classes; ++k) {
      const Lanes mass = share[k] * scale;
      for (std::size_t i = 0; i < size; ++i) sums[k * size + i] += outers[k * size + i] * mass;
      if constexpr (kAngular) {
        tile.presence[k * frames + t] = sum(mass * length);
        for (std::size_t m = 1; m < n; ++m) {
          const Complex first = below(outers + k * size, n, m, 0) * (mass * time);
          moments[2 * (k * n + m)] += first;
          moments[2 * (k * n + m) + 1] += first * time;
        }
      }
      if (masks.first != nullptr) store(mass, masks.first + (k * frames + t) * masks.bins);
    }
  }
}

template <Density Kind>
void sweep_any(Tile& tile, Lanes* outers, const Masks& masks) {
  std::ranges::fill(tile.sums, Lanes());
  std::ranges::fill(tile.moments, Complex());
  if (tile.channels == 2) return vectorised<sweep<Kind, 2>>(tile, outers, masks);
  if (tile.channels == 3) return vectorised<sweep<Kind, 3>>(tile, outers, masks);
  vectorised<sweep<Kind, 0>>(tile, outers, masks);
}

}  // namespace

Tile::Tile(const Shape& shape, std::size_t classes)
    : channels(shape.channels),
      classes(classes),
      frames(shape.frames()),
      precision(classes * channels * channels),
      offset(classes),
      prior(classes * frames, 1.0F / static_cast<float>(classes)),
      undrift(classes * channels),
      fold(frames),
      sums(2 * precision.size()),
      moments(2 * classes * channels),
      presence(classes * frames) {
  for (std::size_t t = 0; t < frames; ++t)
    fold[t] = t * shape.hop / std::min(4 * shape.frame, shape.samples / 6 + 1) % 2;
}

void run_em(Model& model, Density density, const Shape& shape, std::size_t classes, int iterations, float* masks,
            const Control& control) {
  require(iterations >= 1, "iterations is ", iterations, "; give 1 or more");
  struct Scratch {
    Tile tile;
    std::vector<Lanes> outers = std::vector<Lanes>(tile.precision.size());
  };
  std::vector<std::optional<Scratch>> scratch(thread_count(control));
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const auto part = [&](double from, double to) {
      return stage(control, (iteration + from) / iterations, (iteration + to) / iterations);
    };
    const bool writes_masks = masks != nullptr && iteration + 1 == iterations;
    for_each_tile(shape, part(0, 0.9), [&](std::size_t index, const Worker& worker) {
      auto& slot = scratch[worker.index];
      auto& [tile, outers] = slot ? *slot : slot.emplace(Scratch{Tile(shape, classes)});
      model.describe(index, tile);
      const Masks to{writes_masks ? masks + index * kTile : nullptr, shape.bins};
      (density == Density::kLine ? sweep_any<Density::kLine> : sweep_any<Density::kAngular>)(tile, outers.data(), to);
      model.collect(index, tile);
    });
    model.update(part(0.9, 1));
  }
}

}  // namespace timesep::song
