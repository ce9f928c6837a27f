// The model of Zhang and White: in each bin alone, each class is a line with a spherical spread about it.
#include <algorithm>
#include <random>

#include "song/em.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"

namespace timesep::song {
namespace {

class LineModel final : public Model {
 public:
  LineModel(const Cells& cells, std::size_t classes, const LineOptions& options, const Control& control)
      : shape_(cells.shape),
        classes_(classes),
        options_(options),
        values_(shape_.tiles() * shape_.frames() * shape_.channels),
        weights_(shape_.tiles() * shape_.frames()),
        lines_(shape_.tiles() * classes * shape_.channels),
        variances_(shape_.tiles() * classes, 0.1F),
        ratios_(shape_.tiles() * classes, 1.0F / static_cast<float>(classes)) {
    for_each_tile(shape_, control, [&](std::size_t index, const Worker&) {
      mask_noise(cells, index);
      vectorised<whiten>(*this, cells, index);
      draw_lines(index);
    });
  }

  void describe(std::size_t index, Tile& tile) const override { vectorised<score>(*this, index, tile); }
  void collect(std::size_t index, Tile& tile, bool /*last*/) override { vectorised<maximise>(*this, index, tile); }
  void update(const Control& /*control*/) override {}

 private:
  TIMESEP_INLINE static void normalise(Complex* x, std::size_t n) {
    const Lanes scale = 1.0F / sqrt(power(x, n) + kTiny);
    for (std::size_t m = 0; m < n; ++m) x[m] = x[m] * scale;
  }

  /// log ratio - (channels - 1) log σ² - |x - (aᴴ x) a|² / σ², for the line a.
  TIMESEP_INLINE static void score(const LineModel& model, std::size_t index, Tile& tile) {
    const std::size_t n = model.shape_.channels;
    tile.weights = &model.weights_[index * tile.frames];
    tile.active.clear();
    for (std::size_t t = 0; t < tile.frames; ++t) {
      if (sum(tile.weights[t]) > 0) tile.active.push_back(t);
    }
    Lanes* scores = tile.scores.data();
    for (std::size_t row = index * tile.classes; row < (index + 1) * tile.classes; ++row) {
      const Lanes precision = 1.0F / model.variances_[row];
      const Lanes offset = log(model.ratios_[row]) + log(precision) * static_cast<float>(n - 1);
      for (const std::size_t t : tile.active) {
        const Complex *x = &model.values_[(index * tile.frames + t) * n], *line = &model.lines_[row * n];
        Complex along;
        for (std::size_t m = 0; m < n; ++m) along += x[m] * conj(line[m]);
        *scores++ = offset - (1.0F - norm(along)) * precision;
      }
    }
  }

  /// Equations 21 and 22.
  void mask_noise(const Cells& cells, std::size_t index) {
    const std::size_t n = shape_.channels, frames = shape_.frames();
    Lanes* weights = &weights_[index * frames];
    for (std::size_t t = 0; t < frames; ++t) weights[t] = power(&cells.values[(index * frames + t) * n], n);
    std::vector<float> levels(frames);
    for (std::size_t lane = 0; lane < kTile; ++lane) {
      for (std::size_t t = 0; t < frames; ++t) levels[t] = weights[t].v[lane];
      const float least = std::max(static_cast<float>(options_.noise_median) * quantile(levels, 0.5), kTiny);
      for (std::size_t t = 0; t < frames; ++t) weights[t].v[lane] = weights[t].v[lane] >= least ? 1.0F : 0.0F;
    }
  }

  /// Equations 7 and 8. The whitening is triangular: it differs from theirs by a rotation, which changes no posterior.
  TIMESEP_INLINE static void whiten(LineModel& model, const Cells& cells, std::size_t index) {
    const std::size_t n = model.shape_.channels, frames = model.shape_.frames();
    Complex* x = &model.values_[index * frames * n];
    std::copy_n(&cells.values[index * frames * n], frames * n, x);
    std::vector<Lanes> correlation(n * n), product(n * n);
    for (std::size_t t = 0; t < frames; ++t) {
      normalise(x + t * n, n);
      outer(x + t * n, n, product.data());
      for (std::size_t i = 0; i < n * n; ++i) correlation[i] += product[i] * model.weights_[index * frames + t];
    }
    factorise(correlation.data(), n, 1e-4F);
    for (std::size_t t = 0; t < frames; ++t) {
      eliminate(correlation.data(), n, x + t * n);
      for (std::size_t m = 0; m < n; ++m) x[t * n + m] = x[t * n + m] * (1.0F / sqrt(correlation[m * n + m]));
      normalise(x + t * n, n);
    }
  }

  /// Each line starts through a cell drawn from those that the noise mask keeps.
  void draw_lines(std::size_t index) {
    const std::size_t n = shape_.channels, frames = shape_.frames();
    std::mt19937 random(index);
    std::vector<std::size_t> kept;
    for (std::size_t lane = 0; lane < kTile; ++lane) {
      kept.clear();
      for (std::size_t t = 0; t < frames; ++t) {
        if (weights_[index * frames + t].v[lane] > 0) kept.push_back(t);
      }
      for (std::size_t k = 0; k < classes_ && !kept.empty(); ++k) {
        std::swap(kept[random() % kept.size()], kept.back());
        for (std::size_t m = 0; m < n; ++m) {
          const Complex& x = values_[(index * frames + kept.back()) * n + m];
          Complex& line = lines_[(index * classes_ + k) * n + m];
          line.re.v[lane] = x.re.v[lane];
          line.im.v[lane] = x.im.v[lane];
        }
        kept.pop_back();
      }
    }
  }

  /// The M-step of Sawada et al. (2011). The top eigenvector comes by power iteration from the last one.
  TIMESEP_INLINE static void maximise(LineModel& model, std::size_t index, const Tile& tile) {
    constexpr int kPowerSteps = 8;
    const std::size_t n = model.shape_.channels, size = n * n;
    const auto extra = static_cast<float>(model.options_.dirichlet - 1) + 1e-6F;
    const std::size_t count = tile.active.size();
    std::vector<Lanes> sums(size);
    std::vector<Lanes> products(count * size);
    for (std::size_t i = 0; i < count; ++i) {
      outer(&model.values_[(index * tile.frames + tile.active[i]) * n], n, &products[i * size]);
    }
    Complex image[kMostChannels];
    Lanes total;
    for (std::size_t k = 0, row = index * tile.classes; k < tile.classes; ++k, ++row) {
      for (std::size_t element = 0; element < size; ++element) {
        Lanes moment;
        for (std::size_t i = 0; i < count; ++i) moment += products[i * size + element] * tile.masses[k * count + i];
        sums[element] = moment;
      }
      Complex* line = &model.lines_[row * n];
      for (int step = 0; step < kPowerSteps; ++step) {
        multiply(sums.data(), n, line, image);
        std::copy_n(image, n, line);
        normalise(line, n);
      }
      const Lanes mass = trace(sums.data(), n), eigenvalue = sqrt(power(image, n));
      model.variances_[row] = max((mass - eigenvalue) / (mass * static_cast<float>(n - 1) + kTiny), 1e-4F);
      total += model.ratios_[row] = mass + extra;
    }
    for (std::size_t k = 0, row = index * tile.classes; k < tile.classes; ++k, ++row) {
      model.ratios_[row] = model.ratios_[row] / total;
    }
  }

  const Shape& shape_;
  std::size_t classes_;
  LineOptions options_;
  Buffer<Complex> values_;
  Buffer<Lanes> weights_;
  std::vector<Complex> lines_;    ///< (tiles, classes, channels)
  std::vector<Lanes> variances_;  ///< (tiles, classes)
  std::vector<Lanes> ratios_;     ///< (tiles, classes)
};

}  // namespace

std::vector<float> fit_lines(const Spectrogram& spectrogram, std::size_t count, const LineOptions& options,
                             const Control& control) {
  const Shape& shape = spectrogram.cells().shape;
  require(shape.channels >= 2, "there is one channel; lines need two or more");
  require(count >= 1 && count <= kMostClasses, "there are ", count, " singers; give 1 to ", kMostClasses);
  require(options.dirichlet >= 1 && options.dirichlet <= 1e9, "dirichlet is ", options.dirichlet, "; give 1 to 1e9");
  require(options.noise_median >= 0 && options.noise_median <= 1e9, "noise_median is ", options.noise_median,
          "; give 0 for no noise mask, or a multiple of the median such as 1.5");
  LineModel model(spectrogram.cells(), count, options, stage(control, 0, 0.1));
  std::vector<float> posteriors(count * shape.frames() * shape.bins);
  run_em(model, shape, count, options.iterations, posteriors.data(), stage(control, 0.1, 1));
  return posteriors;
}

}  // namespace timesep::song
