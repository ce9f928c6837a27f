// The default model: a full spatial matrix for each singer and bin, tied across bins through the lag domain.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "song/em.hpp"
#include "support/fft.hpp"
#include "support/require.hpp"

namespace timesep::song {
namespace {

constexpr float kLagMargin = 12;      // A lag is kept in so far as its power passes this multiple of `lag_noise`.
constexpr float kMemory = 1.2F;       // The last estimate of a bin's matrix counts as this many cells.
constexpr float kLeastPrior = 0.01F;  // Lets a singer win back a region.
constexpr float kNextFrame = 0.25F;   // The weight in a prior of the frames before and after.
constexpr float kOvershoot = 3;       // One cell says little, so plain EM would move the priors too slowly.
constexpr int kLoadingSteps = 8;

struct Stiffness {
  float loading;  ///< The least share of the identity in a spatial matrix.
  float rivalry;  ///< How far a lag is denied to a singer because another is stronger there.
  float own;      ///< The weight of each of a bin's own cells beside the shrunk matrix.
};
constexpr Stiffness kSearching{.loading = 0.05F, .rivalry = 0.6F, .own = 0};
constexpr Stiffness kFinishing{.loading = 0.02F, .rivalry = 0, .own = 0.3F};

/// The mean power of the lags that are too long to hold a ray, by their median.
float lag_noise(const std::vector<float>& power) {
  std::vector<float> far;
  for (std::size_t lag = power.size() / 4; lag < 3 * power.size() / 4; lag += 1 + power.size() / 1024) {
    far.push_back(power[lag]);
  }
  const auto median = far.begin() + std::ssize(far) / 2;
  std::ranges::nth_element(far, median);
  return *median / std::numbers::ln2_v<float>;
}

class SingerModel final : public Model {
 public:
  SingerModel(const Cells& cells, SingerFit& fit, const SingerOptions& options)
      : cells_(cells),
        shape_(cells.shape),
        fit_(fit),
        singers_(fit.singers),
        reach_(options.reach),
        stiffness_(options.finish ? kFinishing : kSearching),
        fft_(shape_.bins),
        next_presence_(singers_.presence.size()),
        slopes_(shape_.tiles() * singers_.drift.size()) {}

  void describe(std::size_t index, Tile& tile) const override {
    const std::size_t n = shape_.channels;
    tile.values = &cells_.values[index * tile.frames * n];
    tile.weights = &cells_.weights[index * tile.frames];
    for (std::size_t k = 0; k < tile.classes; ++k) {
      for (std::size_t m = 1; m < n; ++m) {
        tile.undrift[k * n + m] = Undrift(shape_, index, singers_.drift[k * n + m] - singers_.drift[k * n]);
      }
    }
    vectorised<set_precisions>(*this, index, tile);
    vectorised<set_prior>(*this, index, tile);
  }

  void collect(std::size_t index, const Tile& tile) override {
    const std::size_t n = shape_.channels, size = n * n;
    for (std::size_t row = 0; row < tile.sums.size(); ++row) {
      store(tile.sums[row], &fit_.sums[row * shape_.bins + index * kTile]);
    }
    std::vector<float> total(tile.frames);
    for (std::size_t k = 0; k < tile.classes; ++k) {
      for (std::size_t t = 0; t < tile.frames; ++t) total[t] += tile.presence[k * tile.frames + t];
    }
    for (std::size_t k = 0; k < tile.classes; ++k) {
      const float *found = &tile.presence[k * tile.frames], *prior = &tile.prior[k * tile.frames];
      float* next = &next_presence_[(k * shape_.tiles() + index) * tile.frames];
      for (std::size_t t = 0; t < tile.frames; ++t) next[t] = found[t] + kOvershoot * (found[t] - prior[t] * total[t]);
      const Lanes *even = &tile.sums[k * size], *odd = even + tile.classes * size;
      const Lanes trust = 1.0F / (trace(even, n) + trace(odd, n) + 2.0F);
      const double bin = (static_cast<double>(index) + 0.5) * kTile;
      for (std::size_t m = 1; m < n; ++m) {
        const Complex plain = conj(below(even, n, m, 0) + below(odd, n, m, 0));
        const Complex &first = tile.moments[2 * (k * n + m)], &second = tile.moments[2 * (k * n + m) + 1];
        slopes_[(k * n + m) * shape_.tiles() + index] = {-bin * sum((plain * first).im * trust),
                                                         bin * bin * sum(((plain * second).re - norm(first)) * trust)};
      }
    }
  }

  void update(const Control& control) override {
    singers_.presence.swap(next_presence_);
    const std::size_t n = shape_.channels;
    for (std::size_t k = 0; k < singers_.count; ++k) {
      average_bins(k);
      for (std::size_t m = 1; m < n; ++m) update_drift(k * n + m);
    }
    parallel_for(n * n, control, [&](std::size_t element, const Worker&) {
      if (element % n <= element / n) shrink_lags(element / n, element % n);
    });
  }

 private:
  /// Of Σ_bins |Σ_frames cross-spectrum|² against the turn of phase for each bin and frame: the first derivative, and
  /// minus the second.
  struct Slope {
    double rise = 0, bend = 0;
  };

  /// Shrinking can leave a matrix indefinite. Each bin's is blended with the identity until its pivots are sound.
  TIMESEP_INLINE static void set_precisions(const SingerModel& model, std::size_t index, Tile& tile) {
    const std::size_t n = tile.channels, size = n * n, bins = model.shape_.bins;
    const float least_loading = model.stiffness_.loading, share = 1.0F / static_cast<float>(n);
    Lanes *spatial = tile.sums.data(), *matrix = spatial + size;  // Free until the sweep.
    for (std::size_t k = 0; k < tile.classes; ++k) {
      const std::size_t first = k * size * bins + index * kTile;
      const float *even = &model.fit_.sums[first], *odd = even + model.singers_.spatial.size();
      for (std::size_t i = 0, at = 0; i < size; ++i, at += bins) {
        spatial[i] =
            load(&model.singers_.spatial[first + at]) + (load(even + at) + load(odd + at)) * model.stiffness_.own;
      }
      const Lanes unit = 1.0F / max(trace(spatial, n), 0.1F);
      Lanes loading = least_loading;
      for (int attempt = 0; attempt < kLoadingSteps; ++attempt) {
        for (std::size_t i = 0; i < size; ++i) matrix[i] = spatial[i] * unit * (1.0F - loading);
        for (std::size_t m = 0; m < n; ++m) matrix[m * n + m] += loading * share;
        factorise(matrix, n, least_loading * share);
        Lanes least = 1.0F;
        for (std::size_t m = 0; m < n; ++m) least = min(least, matrix[m * n + m]);
        const Lanes more = if_less(least, 1.01F * least_loading * share, min(loading * 0.7F, 1.0F - loading));
        if (sum(more) == 0) break;
        loading += more;
      }
      invert(matrix, n, &tile.precision[k * size]);
      tile.offset[k] = 0.0F;
      for (std::size_t m = 0; m < n; ++m) tile.offset[k] = tile.offset[k] - log(matrix[m * n + m]);
    }
  }

  /// A class's prior is its share of the amplitude around the tile, so a loud unit is not outvoted by faint sound.
  TIMESEP_INLINE static void set_prior(const SingerModel& model, std::size_t index, Tile& tile) {
    const std::size_t frames = tile.frames, tiles = model.shape_.tiles(), reach = model.reach_;
    std::vector<float> band(frames + 2), total(frames);
    for (std::size_t k = 0; k < tile.classes; ++k) {
      std::ranges::fill(band, kTiny);
      for (std::size_t other = index - std::min(index, reach - 1); other < std::min(index + reach, tiles); ++other) {
        const auto nearness = static_cast<float>(reach - (other > index ? other - index : index - other));
        const float* presence = &model.singers_.presence[(k * tiles + other) * frames];
        for (std::size_t t = 0; t < frames; ++t) band[t + 1] += nearness * presence[t];
      }
      float* prior = &tile.prior[k * frames];
      for (std::size_t t = 0; t < frames; ++t)
        total[t] += prior[t] = std::max(band[t + 1] + kNextFrame * (band[t] + band[t + 2]), kTiny);
    }
    const float scale = 1 / (1 + kLeastPrior * static_cast<float>(tile.classes));
    for (std::size_t k = 0; k < tile.classes; ++k) {
      float* prior = &tile.prior[k * frames];
      for (std::size_t t = 0; t < frames; ++t) prior[t] = (prior[t] / total[t] + kLeastPrior) * scale;
    }
  }

  /// Each bin's mean outer product, with the last estimate standing in where the bin has few cells.
  void average_bins(std::size_t k) {
    const std::size_t n = shape_.channels, bins = shape_.bins;
    float* spatial = &singers_.spatial[k * n * n * bins];
    const float *even = &fit_.sums[k * n * n * bins], *odd = even + singers_.spatial.size();
    std::vector<float> cells(bins, kMemory);
    for (std::size_t m = 0; m < n; ++m) {
      for (std::size_t f = 0, at = (m * n + m) * bins; f < bins; ++f, ++at) cells[f] += even[at] + odd[at];
    }
    for (std::size_t row = 0; row < n * n; ++row) {
      for (std::size_t f = 0, at = row * bins; f < bins; ++f, ++at) {
        spatial[at] = (even[at] + odd[at] + kMemory * spatial[at]) / cells[f];
      }
    }
  }

  /// Along frequency, element (i, j) of a singer's matrices is the transform of a few ray delays. This keeps the lags
  /// that stand out, both from the noise and from the other singers.
  void shrink_lags(std::size_t i, std::size_t j) {
    const std::size_t n = shape_.channels, bins = shape_.bins, count = singers_.count;
    std::vector<float> zeros(i == j ? count * bins : 0), strongest(bins);
    const auto parts = [&](std::size_t k) {
      float* spatial = &singers_.spatial[k * n * n * bins];
      return std::pair{spatial + (i * n + j) * bins, i == j ? &zeros[k * bins] : spatial + (j * n + i) * bins};
    };
    std::vector<std::vector<float>> powers(count, std::vector<float>(bins));
    for (std::size_t k = 0; k < count; ++k) {
      const auto [re, im] = parts(k);
      fft_.forward(re, im, re, im);
      for (std::size_t lag = 0; lag < bins; ++lag) {
        powers[k][lag] = re[lag] * re[lag] + im[lag] * im[lag] + kTiny;
        strongest[lag] = std::max(strongest[lag], powers[k][lag]);
      }
    }
    const float rivalry = i == j ? 0 : stiffness_.rivalry;
    for (std::size_t k = 0; k < count; ++k) {
      const auto [re, im] = parts(k);
      const float noise = kLagMargin * lag_noise(powers[k]);
      for (std::size_t lag = 0; lag < bins; ++lag) {
        const float own = powers[k][lag];
        const float gain = std::max(1 - (noise + rivalry * (strongest[lag] - own)) / own, 0.0F) / bins;
        re[lag] *= gain;
        im[lag] *= gain;
      }
      fft_.inverse(re, im, re, im);
    }
  }

  /// One Newton step, of at most a radian over half the sound in the top bin.
  void update_drift(std::size_t row) {
    Slope total;
    for (std::size_t index = 0; index < shape_.tiles(); ++index) {
      total.rise += slopes_[row * shape_.tiles() + index].rise;
      total.bend += slopes_[row * shape_.tiles() + index].bend;
    }
    if (total.bend <= 0) return;
    const double most = 2.0 / static_cast<double>(shape_.bins * shape_.frames());
    const double turn = std::clamp(total.rise / total.bend, -most, most);
    singers_.drift[row] += turn * shape_.frame / (2 * std::numbers::pi * shape_.hop);
  }

  const Cells& cells_;
  const Shape& shape_;
  SingerFit& fit_;
  Singers& singers_;
  std::size_t reach_;
  Stiffness stiffness_;
  Fft fft_;
  std::vector<float> next_presence_;
  std::vector<Slope> slopes_;
};

}  // namespace

SingerFit fit_singers(const Spectrogram& spectrogram, const Singers& start, const SingerOptions& options,
                      const Control& control) {
  const Shape& shape = spectrogram.cells().shape;
  const std::size_t count = start.count, n = shape.channels, spatial_size = count * n * n * shape.bins;
  require(count >= 1 && count <= kMostClasses, "there are ", count, " singers; give 1 to ", kMostClasses);
  require(start.presence.size() == count * shape.tiles() * shape.frames(), "presence has ", start.presence.size(),
          " values; give ", shape.tiles(), " tiles of ", shape.frames(), " frames for each singer");
  require(start.drift.size() == count * n, "drift has ", start.drift.size(), " values; give ", n, " for each singer");
  require(start.spatial.empty() || start.spatial.size() == spatial_size, "spatial has ", start.spatial.size(),
          " values; give none or ", spatial_size);
  require(options.reach >= 1 && options.reach <= (1U << 20U), "reach is ", options.reach, "; give 1 to 2^20");

  SingerFit fit{start, std::vector<float>(2 * spatial_size), {}};
  if (start.spatial.empty()) {
    fit.singers.spatial.resize(spatial_size);
    for (std::size_t row = 0; row < count * n; ++row) {
      std::fill_n(&fit.singers.spatial[(row * n + row % n) * shape.bins], shape.bins, 1.0F / n);
    }
  }
  if (options.finish) fit.masks.resize(count * shape.frames() * shape.bins);
  SingerModel model(spectrogram.cells(), fit, options);
  run_em(model, Density::kAngular, shape, count, options.iterations, options.finish ? fit.masks.data() : nullptr,
         control);
  return fit;
}

}  // namespace timesep::song
