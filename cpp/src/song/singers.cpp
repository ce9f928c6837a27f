// The default model: an angular Gaussian for each singer and bin, a prior from the cells around, and a steady drift.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "song/em.hpp"
#include "song/spatial.hpp"
#include "support/require.hpp"

namespace timesep::song {
namespace {

constexpr float kLeastPrior = 0.01F;  // Lets a singer win back a region.
constexpr float kNextFrame = 0.25F;   // The weight in a prior of the frames before and after.
constexpr float kOvershoot = 3;       // One cell says little, so plain EM would move the priors too slowly.

struct Stiffness {
  float loading;  ///< The least share of the identity in a spatial matrix.
  float rivalry;  ///< How far a lag is denied to a singer because another is stronger there.
  float own;      ///< The weight of each of a bin's own cells beside the shrunk matrix.
};
constexpr Stiffness kSearching{.loading = 0.05F, .rivalry = 0.6F, .own = 0};
constexpr Stiffness kFinishing{.loading = 0.02F, .rivalry = 0, .own = 0.3F};

class SingerModel final : public Model {
 public:
  SingerModel(const Cells& cells, SingerFit& fit, const SingerOptions& options)
      : cells_(cells),
        shape_(cells.shape),
        fit_(fit),
        singers_(fit.singers),
        reach_(options.reach),
        stiffness_(options.finish ? kFinishing : kSearching),
        spatial_(shape_, singers_.count, std::move(singers_.spatial)),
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
    std::vector<Lanes> sums(size);
    std::vector<float> total(tile.frames);
    for (std::size_t k = 0; k < tile.classes; ++k) {
      for (std::size_t t = 0; t < tile.frames; ++t) total[t] += tile.presence[k * tile.frames + t];
    }
    for (std::size_t k = 0; k < tile.classes; ++k) {
      const float *found = &tile.presence[k * tile.frames], *prior = &tile.prior[k * tile.frames];
      float* next = &next_presence_[(k * shape_.tiles() + index) * tile.frames];
      for (std::size_t t = 0; t < tile.frames; ++t) next[t] = found[t] + kOvershoot * (found[t] - prior[t] * total[t]);
      for (std::size_t i = 0; i < size; ++i)
        sums[i] = tile.sums[k * size + i] + tile.sums[(tile.classes + k) * size + i];
      spatial_.set_sums(k, index, sums.data());
      const Lanes trust = 1.0F / (trace(sums.data(), n) + 2.0F);
      const double bin = (static_cast<double>(index) + 0.5) * kTile;
      for (std::size_t m = 1; m < n; ++m) {
        const Complex plain = conj(below(sums.data(), n, m, 0));
        const Complex &first = tile.moments[2 * (k * n + m)], &second = tile.moments[2 * (k * n + m) + 1];
        slopes_[(k * n + m) * shape_.tiles() + index] = {-bin * sum((plain * first).im * trust),
                                                         bin * bin * sum(((plain * second).re - norm(first)) * trust)};
      }
    }
  }

  void update(const Control& control) override {
    singers_.presence.swap(next_presence_);
    spatial_.update(stiffness_.rivalry, control);
    for (std::size_t row = 0; row < singers_.drift.size(); ++row) update_drift(row);
  }

  [[nodiscard]] std::vector<float> spatial() && { return std::move(spatial_).matrices(); }

 private:
  /// Of Σ_bins |Σ_frames cross-spectrum|² against the turn of phase for each bin and frame: the first derivative, and
  /// minus the second.
  struct Slope {
    double rise = 0, bend = 0;
  };

  TIMESEP_INLINE static void set_precisions(const SingerModel& model, std::size_t index, Tile& tile) {
    const std::size_t n = tile.channels, size = n * n;
    const Stiffness& stiffness = model.stiffness_;
    Lanes *matrix = tile.sums.data(), *work = matrix + size;  // Free until the sweep.
    for (std::size_t k = 0; k < tile.classes; ++k) {
      model.spatial_.get(k, index, n, stiffness.own, stiffness.loading, matrix, work);
      factorise(matrix, n, stiffness.loading / static_cast<float>(n));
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
  Spatial spatial_;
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
  if (options.finish) fit.masks.resize(count * shape.frames() * shape.bins);
  SingerModel model(spectrogram.cells(), fit, options);
  run_em(model, Density::kAngular, shape, count, options.iterations, options.finish ? fit.masks.data() : nullptr,
         control);
  fit.singers.spatial = std::move(model).spatial();
  return fit;
}

}  // namespace timesep::song
