// The last stage: each cell is a sum of Gaussian images, and each singer gets its conditional mean.
#include <algorithm>

#include "song/cells.hpp"
#include "support/require.hpp"

namespace timesep::song {
namespace {

constexpr float kNoise = 0.5F;  // Of the steady noise; the rough images already hold the rest.
constexpr float kLoading = 0.002F;

struct Job {
  const Cells& mixture;
  std::span<const double> drift;
  std::vector<Buffer<Complex>> images;  ///< Rough on the way in, filtered on the way out.
  std::vector<Buffer<float>> levels;    ///< (frames, bins): the power of each rough image.
  std::vector<float> energy, doubt;     ///< (sources, tiles)
};

/// The rough power of one tile, averaged with the bins on either side.
TIMESEP_INLINE Lanes variance(const Job& job, std::size_t k, std::size_t tile, std::size_t t) {
  const float* level = &job.levels[k][t * (job.mixture.shape.bins + 2) + tile * kTile];
  return (load(level) + load(level + 1) + load(level + 2)) * (1.0F / 3) + kTiny;
}

template <std::size_t Channels>
TIMESEP_INLINE void filter_tile(Job& job, std::size_t tile) {
  const Shape& shape = job.mixture.shape;
  const std::size_t n = Channels > 0 ? Channels : shape.channels, size = n * n;
  const std::size_t sources = job.images.size(), frames = shape.frames();
  const Lanes* noise = &job.mixture.noise[tile * n];
  Lanes floor;
  for (std::size_t m = 0; m < n; ++m) floor += noise[m] * kNoise;

  std::vector<Complex> turns(sources * frames * n);
  std::vector<Lanes> variances(sources * frames), totals(frames, floor);
  for (std::size_t k = 0; k < sources; ++k) {
    for (std::size_t m = 0; m < n; ++m) {
      Undrift undrift(shape, tile, job.drift[k * n + m]);
      for (std::size_t t = 0; t < frames; ++t) turns[(k * frames + t) * n + m] = undrift.next();
    }
    for (std::size_t t = 0; t < frames; ++t) totals[t] += variances[k * frames + t] = variance(job, k, tile, t);
  }

  std::vector<Lanes> spatial(sources * size), work((sources + 1) * size);
  Complex x[Channels > 0 ? Channels : kMostChannels], y[Channels > 0 ? Channels : kMostChannels];
  for (std::size_t k = 0; k < sources; ++k) {
    Lanes* matrix = &spatial[k * size];
    for (std::size_t t = 0; t < frames; ++t) {
      for (std::size_t m = 0; m < n; ++m) {
        x[m] = job.images[k][(tile * frames + t) * n + m] * turns[(k * frames + t) * n + m];
      }
      outer(x, n, work.data());
      for (std::size_t i = 0; i < size; ++i) matrix[i] += work[i];
    }
    const Lanes scale = (1 - kLoading) / (trace(matrix, n) + kTiny);
    for (std::size_t i = 0; i < size; ++i) matrix[i] = matrix[i] * scale + (i % (n + 1) == 0 ? kLoading / n : 0.0F);
  }

  Lanes* covariance = &work[sources * size];
  Lanes energy[kMostClasses], doubt[kMostClasses];
  for (std::size_t t = 0; t < frames; ++t) {
    const std::size_t cell = (tile * frames + t) * n;
    // Everything is in units of the cell's total variance, which keeps the products within range.
    const Lanes unit = 1.0F / totals[t];
    for (std::size_t i = 0; i < size; ++i) covariance[i] = i % (n + 1) == 0 ? noise[i / n] * kNoise * unit : 0.0F;
    for (std::size_t k = 0; k < sources; ++k) {
      const Complex* turn = &turns[(k * frames + t) * n];
      const Lanes level = variances[k * frames + t] * unit;
      Lanes* own = &work[k * size];
      for (std::size_t i = 0; i < n; ++i) {
        own[i * n + i] = spatial[k * size + i * n + i] * level;
        for (std::size_t j = 0; j < i; ++j) {
          set_below(own, n, i, j, below(&spatial[k * size], n, i, j) * conj(turn[i]) * turn[j] * level);
        }
      }
      for (std::size_t i = 0; i < size; ++i) covariance[i] += own[i];
    }
    factorise(covariance, n, 1e-6F);
    std::copy_n(&job.mixture.values[cell], n, x);
    solve(covariance, n, x);
    for (std::size_t k = 0; k < sources; ++k) {
      const Lanes* own = &work[k * size];
      multiply(own, n, x, y);
      std::copy_n(y, n, &job.images[k][cell]);
      energy[k] += power(y, n);
      // tr(own - own covariance⁻¹ own), a column at a time.
      Lanes left = trace(own, n);
      for (std::size_t j = 0; j < n; ++j) {
        for (std::size_t i = 0; i < n; ++i) {
          y[i] = i == j ? Complex{own[i * n + i], 0.0F} : i > j ? below(own, n, i, j) : conj(below(own, n, j, i));
        }
        eliminate(covariance, n, y);
        for (std::size_t i = 0; i < n; ++i) left = left - norm(y[i]) / covariance[i * n + i];
      }
      doubt[k] += max(left, 0.0F) * totals[t];
    }
  }
  for (std::size_t k = 0; k < sources; ++k) {
    job.energy[k * shape.tiles() + tile] = sum(energy[k]);
    job.doubt[k * shape.tiles() + tile] = sum(doubt[k]);
  }
}

TIMESEP_INLINE void measure_levels(Job& job, std::size_t tile) {
  const Shape& shape = job.mixture.shape;
  const std::size_t frames = shape.frames(), n = shape.channels;
  for (std::size_t k = 0; k < job.images.size(); ++k) {
    for (std::size_t t = 0; t < frames; ++t) {
      float* row = &job.levels[k][t * (shape.bins + 2)];
      store(power(&job.images[k][(tile * frames + t) * n], n), row + 1 + tile * kTile);
      if (tile == 0) row[0] = row[shape.bins + 1] = 0;
    }
  }
}

}  // namespace

Filtered wiener_filter(const Spectrogram& mixture, std::span<const float> images, std::span<const double> drift,
                       const Control& control) {
  const Shape& shape = mixture.cells().shape;
  const std::size_t n = shape.channels, size = n * shape.samples, sources = images.size() / size;
  require(images.size() % size == 0 && sources >= 1 && sources <= kMostClasses, "images has ", images.size(),
          " values; give 1 to ", kMostClasses, " sources of ", n, " channels and ", shape.samples, " samples");
  require(drift.size() == sources * n, "drift has ", drift.size(), " values; give ", n, " for each source");

  const std::size_t frames = shape.frames(), tiles = shape.tiles();
  Job job{mixture.cells(), drift, {}, {}, std::vector<float>(sources * tiles), std::vector<float>(sources * tiles)};
  for (std::size_t k = 0; k < sources; ++k) {
    const Control part = stage(control, 0.3 * k / sources, 0.3 * (k + 1) / sources);
    job.images.push_back(analyse(images.subspan(k * size, size), shape, part));
    job.levels.emplace_back(frames * (shape.bins + 2));
  }
  for_each_tile(shape, stage(control, 0.3, 0.35),
                [&](std::size_t tile, const Worker&) { vectorised<measure_levels>(job, tile); });
  for_each_tile(shape, stage(control, 0.35, 0.7), [&](std::size_t tile, const Worker&) {
    if (n == 2) return vectorised<filter_tile<2>>(job, tile);
    if (n == 3) return vectorised<filter_tile<3>>(job, tile);
    vectorised<filter_tile<0>>(job, tile);
  });
  job.levels.clear();

  const auto fill = [&](std::size_t k, std::size_t channel, std::size_t t, float* re, float* im) {
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      const Complex& y = job.images[k][(tile * frames + t) * n + channel];
      store(y.re, re + tile * kTile);
      store(y.im, im + tile * kTile);
    }
  };
  Filtered result{synthesise(sources, shape, stage(control, 0.7, 1), fill), std::vector<double>(sources),
                  std::vector<double>(sources)};
  const double per_cell = 2.0 * shape.hop / shape.frame;
  for (std::size_t i = 0; i < sources * tiles; ++i) {
    result.energy[i / tiles] += job.energy[i] * per_cell;
    result.doubt[i / tiles] += job.doubt[i] * per_cell;
  }
  return result;
}

}  // namespace timesep::song
