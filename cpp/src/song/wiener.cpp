// The last stage: each cell is a sum of Gaussian images, and each singer gets its conditional mean.
#include <algorithm>

#include "song/spatial.hpp"
#include "support/require.hpp"

namespace timesep::song {
namespace {

constexpr float kNoise = 0.5F;  // Of the steady noise; the rough images already hold the rest.
constexpr float kLoading = 0.002F;
constexpr float kOwnCells = 0.2F;
constexpr float kLevelling = 0.7F;  // A cell counts towards a spatial matrix by its power to 1 minus this.

struct Job {
  const Cells& mixture;
  std::span<const double> drift;
  float contrast;
  Spatial spatial;
  std::vector<Buffer<Complex>> images;  ///< Rough on the way in, filtered on the way out.
  std::vector<Buffer<Lanes>> levels;    ///< (tiles, frames): the power of each image.
};

/// What both passes over a tile need of its cells.
struct TileState {
  std::vector<Complex> turns;    ///< (sources, frames, channels): the factors that undo the drift.
  std::vector<Lanes> variances;  ///< (sources, frames): each image's power, averaged with the bins on either side.
  std::vector<Lanes> totals;     ///< (frames)
  Lanes noise;

  TIMESEP_INLINE TileState(const Job& job, std::size_t tile) {
    const Shape& shape = job.mixture.shape;
    const std::size_t n = shape.channels, sources = job.images.size(), frames = shape.frames();
    turns.resize(sources * frames * n);
    variances.resize(sources * frames);
    totals.resize(frames);
    for (std::size_t m = 0; m < n; ++m) noise += job.mixture.noise[tile * n + m] * kNoise;
    const std::size_t lower = tile > 0 ? tile - 1 : tile, upper = std::min(tile + 1, shape.tiles() - 1);
    for (std::size_t k = 0; k < sources; ++k) {
      for (std::size_t m = 0; m < n; ++m) {
        Undrift undrift(shape, tile, job.drift[k * n + m]);
        for (std::size_t t = 0; t < frames; ++t) turns[(k * frames + t) * n + m] = undrift.next();
      }
      for (std::size_t t = 0; t < frames; ++t) {
        const Lanes* levels = &job.levels[k][t];
        const Lanes own = levels[tile * frames];
        const Lanes around = slide<kTile - 1>(levels[lower * frames], own) + slide<1>(own, levels[upper * frames]);
        totals[t] += variances[k * frames + t] = (own + around) * (1.0F / 3) + kTiny;
      }
    }
  }
};

TIMESEP_INLINE void measure_levels(Job& job, std::size_t tile) {
  const std::size_t frames = job.mixture.shape.frames(), n = job.mixture.shape.channels;
  for (std::size_t k = 0; k < job.images.size(); ++k) {
    for (std::size_t cell = tile * frames; cell < (tile + 1) * frames; ++cell) {
      job.levels[k][cell] = power(&job.images[k][cell * n], n);
    }
  }
}

/// A singer's spatial matrix comes from the cells that it has most to itself.
template <std::size_t Channels>
TIMESEP_INLINE void sum_tile(Job& job, std::size_t tile) {
  const std::size_t n = Channels > 0 ? Channels : job.mixture.shape.channels, frames = job.mixture.shape.frames();
  const TileState state(job, tile);
  std::vector<Lanes> sums(n * n), product(n * n);
  Complex x[Channels > 0 ? Channels : kMostChannels];
  for (std::size_t k = 0; k < job.images.size(); ++k) {
    std::ranges::fill(sums, Lanes());
    Lanes cells;
    for (std::size_t t = 0; t < frames; ++t) {
      for (std::size_t m = 0; m < n; ++m) {
        x[m] = job.images[k][(tile * frames + t) * n + m] * state.turns[(k * frames + t) * n + m];
      }
      outer(x, n, product.data());
      const Lanes own = state.variances[k * frames + t], clear = own / (state.totals[t] + state.noise * 15.0F);
      const Lanes weight = own / state.totals[t] * exp(log(own) * -kLevelling);
      for (std::size_t i = 0; i < n * n; ++i) sums[i] += product[i] * weight;
      cells += clear * clear;
    }
    const Lanes scale = cells / (trace(sums.data(), n) + kTiny);
    for (Lanes& element : sums) element = element * scale;
    job.spatial.set_sums(k, tile, sums.data());
  }
}

template <std::size_t Channels>
TIMESEP_INLINE void filter_tile(Job& job, std::size_t tile) {
  const Shape& shape = job.mixture.shape;
  const std::size_t n = Channels > 0 ? Channels : shape.channels, size = n * n;
  const std::size_t sources = job.images.size(), frames = shape.frames();
  const TileState state(job, tile);
  std::vector<Lanes> spatial(sources * size), parts(sources * size), covariance(size);
  for (std::size_t k = 0; k < sources; ++k) {
    job.spatial.get(k, tile, n, kOwnCells, kLoading, &spatial[k * size], covariance.data());
  }

  Complex x[Channels > 0 ? Channels : kMostChannels];
  Lanes shares[kMostClasses];
  for (std::size_t t = 0; t < frames; ++t) {
    // Everything is in units of the cell's total variance, which keeps the products within range.
    const Lanes unit = 1.0F / (state.totals[t] + state.noise);
    const float* together = &job.mixture.together[t * size];
    Lanes scale;
    for (std::size_t k = 0; k < sources; ++k) {
      scale += shares[k] = exp(log(state.variances[k * frames + t] / state.totals[t]) * job.contrast);
    }
    scale = state.totals[t] * unit / scale;
    for (std::size_t i = 0; i < size; ++i) {
      covariance[i] = i % (n + 1) == 0 ? job.mixture.noise[tile * n + i / n] * kNoise * unit : 0.0F;
    }
    for (std::size_t k = 0; k < sources; ++k) {
      const Complex* turn = &state.turns[(k * frames + t) * n];
      const Lanes level = shares[k] * scale;
      Lanes* own = &parts[k * size];
      for (std::size_t i = 0; i < n; ++i) {
        own[i * n + i] = spatial[k * size + i * n + i] * level;
        for (std::size_t j = 0; j < i; ++j) {
          set_below(own, n, i, j, below(&spatial[k * size], n, i, j) * conj(turn[i]) * turn[j] * level);
        }
      }
      // Two channels share a singer's sound only for as much of the frame as both are live.
      for (std::size_t i = 0; i < size; ++i) covariance[i] += own[i] * together[i];
    }
    const std::size_t cell = (tile * frames + t) * n;
    std::copy_n(&job.mixture.values[cell], n, x);
    factorise(covariance.data(), n, 1e-6F);
    solve(covariance.data(), n, x);
    for (std::size_t m = 0; m < n; ++m) x[m] = x[m] * together[m * n + m];
    for (std::size_t k = 0; k < sources; ++k) {
      multiply(&parts[k * size], n, x, &job.images[k][cell]);
    }
  }
}

template <std::size_t Channels>
void iterate(Job& job, const Control& control) {
  const Shape& shape = job.mixture.shape;
  for_each_tile(shape, stage(control, 0, 0.1),
                [&](std::size_t tile, const Worker&) { vectorised<measure_levels>(job, tile); });
  for_each_tile(shape, stage(control, 0.1, 0.4),
                [&](std::size_t tile, const Worker&) { vectorised<sum_tile<Channels>>(job, tile); });
  job.spatial.update(2, stage(control, 0.4, 0.5));
  for_each_tile(shape, stage(control, 0.5, 1),
                [&](std::size_t tile, const Worker&) { vectorised<filter_tile<Channels>>(job, tile); });
}

}  // namespace

std::vector<float> wiener_filter(const Spectrogram& mixture, std::span<const float> images,
                                 std::span<const double> drift, const WienerOptions& options, const Control& control) {
  const Shape& shape = mixture.cells().shape;
  const std::size_t n = shape.channels, size = n * shape.samples, sources = images.size() / size;
  require(images.size() % size == 0 && sources >= 1 && sources <= kMostClasses, "images has ", images.size(),
          " values; give 1 to ", kMostClasses, " sources of ", n, " channels and ", shape.samples, " samples");
  require(drift.size() == sources * n, "drift has ", drift.size(), " values; give ", n, " for each source");
  require(options.iterations >= 1, "iterations is ", options.iterations, "; give 1 or more");
  require(options.contrast > 0 && options.contrast <= 1, "contrast is ", options.contrast,
          "; give more than 0, up to 1");

  const std::size_t frames = shape.frames(), tiles = shape.tiles();
  Job job{mixture.cells(), drift, options.contrast, Spatial(shape, sources, options.aperture), {}, {}};
  for (std::size_t k = 0; k < sources; ++k) {
    const Control part = stage(control, 0.2 * k / sources, 0.2 * (k + 1) / sources);
    job.images.push_back(analyse(images.subspan(k * size, size), shape, part));
    job.levels.emplace_back(tiles * frames);
  }
  for (int done = 0; done < options.iterations; ++done) {
    const Control part =
        stage(stage(control, 0.2, 0.8), 1.0 * done / options.iterations, (done + 1.0) / options.iterations);
    (n == 2 ? iterate<2> : n == 3 ? iterate<3> : n == 4 ? iterate<4> : iterate<0>)(job, part);
  }
  job.levels.clear();
  return synthesise(job.images, shape, stage(control, 0.8, 1));
}

}  // namespace timesep::song
