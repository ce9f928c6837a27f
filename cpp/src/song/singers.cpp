// The default model. Each pair of channels judges a cell as `pairs.hpp` says, and its prior comes from the cells
// around.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "song/em.hpp"
#include "song/pairs.hpp"
#include "song/tie.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"

namespace timesep::song {
namespace {

// All are fitted to simulated seas.
constexpr float kNextFrame = 0.25F;    // The weight in a prior of the frames before and after.
constexpr float kLeastPrior = 0.005F;  // Lets a singer win back a region.
constexpr float kOvershoot = 2;        // One cell says little, so plain EM would move the priors too slowly.
constexpr float kKernelGain = 1.15F;   // Other singers' cells among the neighbours dilute the measured correlation.
constexpr float kLoudness = 0.15F;     // The background's log density falls by this for each nat above the noise.
constexpr float kLeastWeight = 0.5F;   // A tile with fewer cells than this above the noise takes no part.
constexpr float kLeastMass = 0.1F;     // A singer with fewer cells than this in a tile learns nothing from it.

constexpr double kRounding = 1e-10;  // Of a moving sum's peak: less than this may be all that rounding has left.

/// A pair's cells in one tile and frame.
struct Observation {
  Stokes own;
  Around neighbours;  ///< Times their weights.
  Lanes near;         ///< The mean weight of the neighbours.
};

/// What one tile adds to the M-step of one singer and pair.
struct Evidence {
  std::array<float, 3 * kTaps> products{};  ///< Laid out as a kernel.
  float cross_power = 0, balance_power = 0;
  /// Of Σ_bins |Σ_frames cross-spectrum|² against the turn of phase for each bin and frame: the first derivative, and
  /// minus the second.
  float rise = 0, bend = 0;
};

/// What each frame's evidence is worth, where channels start or stop.
struct Hearing {
  std::vector<float> live;  ///< (pairs, frames): the share of the frame in which both channels are live.
  /// (pairs, frames): the weight of a log density. Pairs share channels, so they add up to the live channels less one.
  std::vector<float> worth;
  std::vector<float> fullness;  ///< (frames): that sum, beside the greatest of any frame.

  Hearing(const Cells& cells, std::span<const Pair> pairs)
      : live(pairs.size() * cells.shape.frames()), worth(live.size()), fullness(cells.shape.frames()) {
    const std::size_t n = cells.shape.channels, frames = fullness.size();
    for (std::size_t t = 0; t < frames; ++t) {
      const float* together = &cells.together[t * n * n];
      float channels = 0, total = 0;
      for (std::size_t m = 0; m < n; ++m) channels += together[m * n + m];
      for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
        total += live[pair * frames + t] = together[pairs[pair].first * n + pairs[pair].second];
      }
      fullness[t] = std::clamp(channels - 1, 0.0F, total);
      for (std::size_t i = t; i < live.size(); i += frames) worth[i] = live[i] * fullness[t] / (total + kTiny);
    }
    const float most = std::ranges::max(fullness) + kTiny;
    for (float& value : fullness) value /= most;
  }
};

class SingerModel final : public Model {
 public:
  SingerModel(const Cells& cells, SingerFit& fit, const SingerOptions& options)
      : cells_(cells),
        shape_(cells.shape),
        fit_(fit),
        singers_(fit.singers),
        options_(options),
        pairs_(channel_pairs(shape_.channels)),
        hearing_(cells, pairs_),
        rows_(singers_.count * pairs_.size()),
        tie_(shape_.bins, options.aperture),
        totals_(rows_ * 4 * shape_.bins),
        next_presence_(singers_.presence.size()),
        bands_((singers_.count + 1) * shape_.tiles() * (shape_.frames() + 2)),
        evidence_(shape_.tiles() * rows_),
        folds_(shape_.frames()) {
    std::vector<float> loudness(shape_.tiles() * shape_.frames());
    for (std::size_t cell = 0; cell < loudness.size(); ++cell) loudness[cell] = sum(cells.weights[cell]);
    least_weight_ = std::max(quantile(loudness, 1.0 - options.share), kLeastWeight);
    const std::size_t spell = std::min(4 * shape_.frame, shape_.samples / 6 + 1);
    for (std::size_t t = 0; t < folds_.size(); ++t) folds_[t] = t * shape_.hop / spell % 2;
  }

  void prepare(const Control& control) override {
    parallel_for(singers_.count + 1, control,
                 [&](std::size_t k, const Worker&) { vectorised<spread_presence>(*this, k); });
  }

  void describe(std::size_t index, Tile& tile) const override {
    tile.weights = &cells_.weights[index * tile.frames];
    wide() ? vectorised<score<true>>(*this, index, tile) : vectorised<score<false>>(*this, index, tile);
    vectorised<set_prior>(*this, index, tile);
  }

  void collect(std::size_t index, Tile& tile, bool last) override {
    vectorised<collect_presence>(*this, index, tile);
    if (last) vectorised<collect_scores>(*this, index, tile);
    wide() ? vectorised<collect_sums<true>>(*this, index, tile) : vectorised<collect_sums<false>>(*this, index, tile);
  }

  void update(const Control& control) override {
    singers_.presence.swap(next_presence_);
    const std::size_t bins = shape_.bins;
    for (std::size_t i = 0; i < totals_.size(); ++i) totals_[i] = fit_.sums[i] + fit_.sums[totals_.size() + i];
    parallel_for(2 * pairs_.size(), control, [&](std::size_t item, const Worker&) {
      const bool cross = item % 2 == 0;
      std::vector<Parameter> singers;
      for (std::size_t row = item / 2; row < rows_; row += pairs_.size()) {
        float *pattern = &singers_.patterns[row * 3 * bins], *sums = &totals_[row * 4 * bins];
        singers.push_back(cross ? Parameter{pattern, pattern + bins, sums, sums + bins, sums + 3 * bins}
                                : Parameter{pattern + 2 * bins, nullptr, sums + 2 * bins, nullptr, sums + 3 * bins});
        if (wide() && !cross) update_motion(row);
      }
      tie_.update(singers, cross ? options_.rivalry : 0, options_.plane_waves);
    });
  }

 private:
  [[nodiscard]] bool wide() const { return options_.aperture == Aperture::kWide; }

  /// The observations are (pairs, frames), the turns (singers, pairs, blocks of eight frames), and the rest (frames).
  struct Scratch {
    std::vector<Observation> observations;
    std::vector<Complex> turns;
    std::vector<Stokes> centres;
    std::vector<Lanes> densities;
  };
  static Observation* observations(Tile& tile, std::size_t pair) {
    return &std::any_cast<Scratch&>(tile.scratch).observations[pair * tile.frames];
  }
  [[nodiscard]] std::size_t turn_blocks() const { return shape_.frames() / kTile + 1; }
  Complex* turns(Tile& tile, std::size_t row) const {
    return &std::any_cast<Scratch&>(tile.scratch).turns[row * turn_blocks()];
  }
  TIMESEP_INLINE static Complex turn_at(const Complex* turns, std::size_t t) {
    return {turns[t / kTile].re.v[t % kTile], turns[t / kTile].im.v[t % kTile]};
  }

  /// The phase that the drift has added to the tile's cross terms, for eight frames at a time.
  TIMESEP_INLINE void set_turns(std::size_t index, std::size_t row, Complex* turns) const {
    const double* drift = &singers_.drift[row / pairs_.size() * shape_.channels];
    const auto [a, b] = pairs_[row % pairs_.size()];
    const double rate = -2 * std::numbers::pi * (drift[a] - drift[b]) * (index + 0.5) * kTile / shape_.frame;
    const Complex steps = phases(rate * shape_.offset(0), rate * shape_.hop);
    const auto leap = std::polar(1.0F, static_cast<float>(rate * shape_.hop * kTile));
    turns[0] = steps;
    for (std::size_t i = 1; i < turn_blocks(); ++i) turns[i] = turns[i - 1] * Complex{leap.real(), leap.imag()};
  }

  /// Zero beyond either end of the band.
  [[nodiscard]] TIMESEP_INLINE Stokes pattern(std::size_t row, std::size_t index) const {
    if (index >= shape_.tiles()) return {};
    const float* first = &singers_.patterns[row * 3 * shape_.bins + index * kTile];
    return {{load(first), load(first + shape_.bins)}, load(first + 2 * shape_.bins)};
  }
  [[nodiscard]] TIMESEP_INLINE Around patterns_around(std::size_t row, std::size_t index) const {
    return around(pattern(row, index - 1), pattern(row, index), pattern(row, index + 1));
  }

  template <bool Wide>
  TIMESEP_INLINE void observe(std::size_t index, Tile& tile) const {
    const std::size_t n = shape_.channels, frames = tile.frames;
    if (!tile.scratch.has_value()) {
      tile.scratch =
          Scratch{std::vector<Observation>(pairs_.size() * frames), std::vector<Complex>(rows_ * turn_blocks()),
                  std::vector<Stokes>(frames), std::vector<Lanes>(frames)};
    }
    Observation* first = observations(tile, 0);
    tile.active.clear();
    const std::size_t lower = index > 0 ? index - 1 : index, upper = std::min(index + 1, shape_.tiles() - 1);
    const std::size_t ahead = std::min(upper + 1, shape_.tiles() - 1);  // The next tile will read this one.
    for (std::size_t t = 0; t < frames; ++t) {
      if (sum(tile.weights[t]) >= least_weight_) tile.active.push_back(t);
    }
    for (std::size_t i = 0; i < tile.active.size(); ++i) {
      const std::size_t t = tile.active[i];
      for (std::size_t m = 0; m < n; ++m) __builtin_prefetch(&cells_.values[(ahead * frames + t) * n + m]);
      const Complex *x = &cells_.values[(index * frames + t) * n], *below = &cells_.values[(lower * frames + t) * n],
                    *above = &cells_.values[(upper * frames + t) * n];
      const Lanes &low = cells_.weights[lower * frames + t], &high = cells_.weights[upper * frames + t];
      for (std::size_t pair = 0; pair < pairs_.size(); ++pair) {
        const auto [a, b] = pairs_[pair];
        Observation& seen = first[pair * frames + i];
        seen.own = stokes(x[a], x[b]);
        if constexpr (Wide) {
          seen.neighbours =
              around(stokes(below[a], below[b]) * low, seen.own * tile.weights[t], stokes(above[a], above[b]) * high);
          seen.near = mean_around(low, tile.weights[t], high);
        }
      }
    }
  }

  template <bool Wide>
  TIMESEP_INLINE static void score(const SingerModel& model, std::size_t index, Tile& tile) {
    model.observe<Wide>(index, tile);
    const std::size_t count = tile.active.size(), pairs = model.pairs_.size();
    const float sharpness = model.options_.sharpness;
    auto& scratch = std::any_cast<Scratch&>(tile.scratch);
    Stokes* __restrict centres = scratch.centres.data();
    Lanes* __restrict densities = scratch.densities.data();
    std::fill_n(tile.scores.begin(), model.singers_.count * count, Lanes());
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t t = tile.active[i];
      const Lanes background = model.options_.background + log(max(1.0F - tile.weights[t], 1e-4F)) * kLoudness;
      tile.scores[model.singers_.count * count + i] = background * model.hearing_.fullness[t];
    }
    for (std::size_t row = 0; row < model.rows_ && count > 0; ++row) {
      const Observation* __restrict seen = observations(tile, row % pairs);
      Lanes* __restrict scores = &tile.scores[row / pairs * count];
      // Short loops, since the processor overlaps the divisions of several frames only if they are close together.
      if constexpr (Wide) {
        model.foretell(index, row, tile, centres);
        for (std::size_t i = 0; i < count; ++i) densities[i] = density(seen[i].own, centres[i], sharpness);
      } else {
        const Stokes steady = model.pattern(row, index);
        for (std::size_t i = 0; i < count; ++i) densities[i] = density(seen[i].own, steady, sharpness);
      }
      const float* worth = &model.hearing_.worth[row % pairs * tile.frames];
      for (std::size_t i = 0; i < count; ++i) scores[i] += log(densities[i]) * worth[tile.active[i]];
    }
  }

  /// The centre of a singer's density in each active frame: r of `pairs.hpp`.
  TIMESEP_INLINE void foretell(std::size_t index, std::size_t row, Tile& tile, Stokes* __restrict centres) const {
    const Observation* __restrict seen = observations(tile, row % pairs_.size());
    const float* kernel = &singers_.kernels[row * 3 * kTaps];
    const Stokes steady = pattern(row, index), expected = convolve(kernel, patterns_around(row, index));
    float cross_size = 0, balance_size = 0;
    for (std::size_t j = 0; j < 3 * kTaps; j += 3) {
      cross_size += 2 * std::sqrt(kernel[j] * kernel[j] + kernel[j + 1] * kernel[j + 1]);
      balance_size += 2 * std::abs(kernel[j + 2]);
    }
    Complex* phases = turns(tile, row);
    set_turns(index, row, phases);
    for (std::size_t i = 0; i < tile.active.size(); ++i) {
      const Lanes near = seen[i].near;
      const Lanes cross_gain = 1.0F / (1.0F + near * cross_size), balance_gain = 1.0F / (1.0F + near * balance_size);
      const Stokes heard = convolve(kernel, seen[i].neighbours);
      const Complex still = steady.cross - expected.cross * (near * cross_gain);
      centres[i] = {still * turn_at(phases, tile.active[i]) + heard.cross * cross_gain,
                    steady.balance + (heard.balance - expected.balance * near) * balance_gain};
    }
  }

  /// One class's `bands_`: Σ (reach - |distance|) · presence, over the tiles within reach. That is a moving sum of a
  /// moving sum, so it costs the same at any reach.
  TIMESEP_INLINE static void spread_presence(SingerModel& model, std::size_t k) {
    const std::size_t frames = model.shape_.frames(), tiles = model.shape_.tiles(), reach = model.options_.reach;
    const std::vector<float> zeros(frames);
    const auto row = [&](std::size_t tile) {  // Those below the first wrap round to beyond the last.
      return tile < tiles ? &model.singers_.presence[(k * tiles + tile) * frames] : zeros.data();
    };
    std::vector<double> slope(frames), band(frames), peak(frames);
    for (std::size_t top = 0; top + 1 < tiles + reach; ++top) {
      const float *enters = row(top), *turns = row(top - reach), *leaves = row(top - 2 * reach);
      for (std::size_t t = 0; t < frames; ++t) band[t] += slope[t] += enters[t] - 2.0 * turns[t] + leaves[t];
      if (top + 1 < reach) continue;
      float* out = &model.bands_[(k * tiles + top + 1 - reach) * (frames + 2) + 1];
      for (std::size_t t = 0; t < frames; ++t) {
        peak[t] = std::max(peak[t], band[t]);
        out[t] = static_cast<float>(std::abs(band[t]) > kRounding * peak[t] ? band[t] : 0);
      }
    }
  }

  /// A class's prior is its share of the amplitude around the tile, so a loud unit is not outvoted by faint sound.
  TIMESEP_INLINE static void set_prior(const SingerModel& model, std::size_t index, Tile& tile) {
    const std::size_t frames = tile.frames;
    std::vector<float> total(frames);
    for (std::size_t k = 0; k < tile.classes; ++k) {
      const float* band = &model.bands_[(k * model.shape_.tiles() + index) * (frames + 2)];
      float* prior = &tile.prior[k * frames];
      for (std::size_t t = 0; t < frames; ++t) {
        total[t] += prior[t] = std::max(band[t + 1] + kNextFrame * (band[t] + band[t + 2]), kTiny);
      }
    }
    const float scale = 1 / (1 + kLeastPrior * static_cast<float>(tile.classes));
    for (std::size_t k = 0; k < tile.classes; ++k) {
      float* prior = &tile.prior[k * frames];
      for (std::size_t t = 0; t < frames; ++t) prior[t] = (prior[t] / total[t] + kLeastPrior) * scale;
    }
  }

  TIMESEP_INLINE static void collect_presence(SingerModel& model, std::size_t index, const Tile& tile) {
    const std::size_t n = model.shape_.channels, frames = tile.frames, count = tile.active.size();
    const std::size_t stride = model.shape_.tiles() * frames;
    float* next = &model.next_presence_[index * frames];
    for (std::size_t k = 0; k < tile.classes; ++k) std::fill_n(next + k * stride, frames, 0.0F);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t t = tile.active[i];
      const Lanes amplitude = sqrt(power(&model.cells_.values[(index * frames + t) * n], n));
      const float total = sum(amplitude * tile.weights[t]);
      for (std::size_t k = 0; k < tile.classes; ++k) {
        const float found = sum(tile.masses[k * count + i] * amplitude);
        next[k * stride + t] = found + kOvershoot * (found - tile.prior[k * frames + t] * total);
      }
    }
  }

  TIMESEP_INLINE static void collect_scores(SingerModel& model, std::size_t index, const Tile& tile) {
    const std::size_t count = tile.active.size(), singers = model.singers_.count;
    for (std::size_t owner = 0; owner < singers; ++owner) {
      for (std::size_t judge = 0; judge < singers; ++judge) {
        Lanes total;
        for (std::size_t i = 0; i < count; ++i) {
          total += tile.masses[owner * count + i] * tile.scores[judge * count + i];
        }
        model.fit_.scores[(index * singers + owner) * singers + judge] = sum(total);
      }
    }
  }

  template <bool Wide>
  TIMESEP_INLINE static void collect_sums(SingerModel& model, std::size_t index, Tile& tile) {
    const std::size_t count = tile.active.size(), pairs = model.pairs_.size(), bins = model.shape_.bins;
    std::vector<std::size_t> held(count);
    std::size_t holds = 0;
    for (std::size_t row = 0; row < model.rows_; ++row) {
      const Observation* __restrict seen = observations(tile, row % pairs);
      const Lanes* __restrict masses = &tile.masses[row / pairs * count];
      if (row % pairs == 0) {
        holds = 0;
        for (std::size_t i = 0; i < count; ++i) held[holds] = i, holds += sum(masses[i]) > kLeastMass ? 1 : 0;
      }
      const Complex* turns = model.turns(tile, row);
      const Stokes steady = model.pattern(row, index);
      Stokes sums[2], products[kTaps], changes;
      Lanes cells[2], cross_power, balance_power;
      Complex first, second;  // Σ of the cross terms times the time, and times its square.
      for (std::size_t place = 0; place < holds; ++place) {
        const std::size_t i = held[place], t = tile.active[i];
        const Lanes mass = masses[i] * model.hearing_.live[row % pairs * tile.frames + t];
        Stokes own = seen[i].own;
        if constexpr (Wide) {
          const Complex turn = turn_at(turns, t);
          const Stokes change{own.cross - steady.cross * turn, own.balance - steady.balance};
          const Stokes weighted = change * mass;
          for (std::size_t j = 0; j < kTaps; ++j) products[j] += correlate(weighted, seen[i].neighbours[j]);
          cross_power += dot(weighted.cross, change.cross) * seen[i].near;
          balance_power += weighted.balance * change.balance * seen[i].near;
          changes += Stokes{weighted.cross * conj(turn), weighted.balance} * seen[i].near;
          own.cross = own.cross * conj(turn);
          const float time = static_cast<float>(t) - 0.5F * static_cast<float>(tile.frames - 1);
          first += own.cross * (mass * time);
          second += own.cross * (mass * (time * time));
        }
        sums[model.folds_[t]] += own * mass;
        cells[model.folds_[t]] += mass;
      }
      for (std::size_t fold = 0; fold < 2; ++fold) {
        float* out = &model.fit_.sums[(fold * model.rows_ + row) * 4 * bins + index * kTile];
        store(sums[fold].cross.re, out);
        store(sums[fold].cross.im, out + bins);
        store(sums[fold].balance, out + 2 * bins);
        store(cells[fold], out + 3 * bins);
      }
      if constexpr (Wide) {
        Evidence& evidence = model.evidence_[row * model.shape_.tiles() + index];
        const Around expected = model.patterns_around(row, index);
        for (std::size_t j = 0; j < kTaps; ++j) {
          const Stokes product = products[j] + correlate(changes, expected[j]) * -1.0F;
          evidence.products[3 * j] = sum(product.cross.re);
          evidence.products[3 * j + 1] = sum(product.cross.im);
          evidence.products[3 * j + 2] = sum(product.balance);
        }
        evidence.cross_power = 2 * sum(cross_power);
        evidence.balance_power = 2 * sum(balance_power);
        const Lanes trust = 1.0F / (cells[0] + cells[1] + 2.0F);
        const Complex plain = conj(sums[0].cross + sums[1].cross);
        const float bin = (static_cast<float>(index) + 0.5F) * kTile;
        evidence.rise = -bin * sum((plain * first).im * trust);
        evidence.bend = bin * bin * sum(((plain * second).re - norm(first)) * trust);
      }
    }
  }

  /// The kernel; and for a pair with the first channel, one Newton step of the drift, of at most a radian over half
  /// the sound in the top bin.
  void update_motion(std::size_t row) {
    std::array<double, 3 * kTaps> products{};
    double cross_power = 1, balance_power = 1, rise = 0, bend = 0;
    for (std::size_t index = 0; index < shape_.tiles(); ++index) {
      const Evidence& part = evidence_[row * shape_.tiles() + index];
      for (std::size_t j = 0; j < products.size(); ++j) products[j] += part.products[j];
      cross_power += part.cross_power, balance_power += part.balance_power, rise += part.rise, bend += part.bend;
    }
    for (std::size_t j = 0; j < products.size(); ++j) {
      singers_.kernels[row * products.size() + j] =
          kKernelGain * static_cast<float>(products[j] / (j % 3 == 2 ? balance_power : cross_power));
    }
    const auto [a, b] = pairs_[row % pairs_.size()];
    if (b != 0 || bend <= 0) return;
    const double most = 2.0 / static_cast<double>(shape_.bins * shape_.frames());
    singers_.drift[row / pairs_.size() * shape_.channels + a] +=
        std::clamp(rise / bend, -most, most) * shape_.frame / (2 * std::numbers::pi * shape_.hop);
  }

  const Cells& cells_;
  const Shape& shape_;
  SingerFit& fit_;
  Singers& singers_;
  SingerOptions options_;
  std::vector<Pair> pairs_;
  Hearing hearing_;
  std::size_t rows_;  ///< Singers times pairs.
  Tie tie_;
  float least_weight_ = 0;  ///< Of a tile that takes part.
  std::vector<float> totals_, next_presence_;
  std::vector<float> bands_;        ///< (classes, tiles, frames), with a frame of zeros at either end.
  std::vector<Evidence> evidence_;  ///< (rows, tiles)
  std::vector<std::size_t> folds_;
};

void size_or_zeros(std::vector<float>& values, std::size_t size, const char* name) {
  require(values.empty() || values.size() == size, name, " has ", values.size(), " values; give none or ", size);
  values.resize(size);
}

}  // namespace

std::vector<Pair> channel_pairs(std::size_t channels) {
  require(channels >= 2 && channels <= kMostChannels, "there are ", channels, " channels; give 2 to ", kMostChannels);
  std::vector<Pair> pairs;
  for (std::size_t m = 1; m < channels; ++m) pairs.emplace_back(m, 0);
  for (std::size_t m = 2; m < channels; ++m) pairs.emplace_back(m, m - 1);
  return pairs;
}

SingerFit fit_singers(const Spectrogram& spectrogram, Singers start, const SingerOptions& options,
                      const Control& control) {
  const Shape& shape = spectrogram.cells().shape;
  const std::size_t count = start.count, n = shape.channels;
  require(count >= 1 && count <= kMostClasses, "there are ", count, " singers; give 1 to ", kMostClasses);
  require(start.presence.size() == (count + 1) * shape.tiles() * shape.frames(), "presence has ", start.presence.size(),
          " values; give ", shape.tiles(), " tiles of ", shape.frames(), " frames for each singer and the background");
  require(start.drift.size() == count * n, "drift has ", start.drift.size(), " values; give ", n, " for each singer");
  const std::size_t rows = count * channel_pairs(n).size();
  size_or_zeros(start.patterns, rows * 3 * shape.bins, "patterns");
  size_or_zeros(start.kernels, rows * 3 * kTaps, "kernels");
  require(options.reach >= 1 && options.reach <= (1U << 20U), "reach is ", options.reach, "; give 1 to 2^20");
  require(options.share > 0 && options.share <= 1, "share is ", options.share, "; give more than 0, up to 1");
  require(options.sharpness >= 0 && options.sharpness <= 0.9999F, "sharpness is ", options.sharpness,
          "; give 0 to 0.9999");
  require(options.rivalry >= 0 && options.rivalry <= 100, "rivalry is ", options.rivalry, "; give 0 to 100");
  require(std::abs(options.background) <= 100, "background is ", options.background, "; give -100 to 100");

  SingerFit fit{std::move(start),
                std::vector<float>(2 * rows * 4 * shape.bins),
                std::vector<float>(shape.tiles() * count * count),
                {}};
  if (options.masks) fit.masks.resize((count + 1) * shape.frames() * shape.bins);
  SingerModel model(spectrogram.cells(), fit, options);
  run_em(model, shape, count + 1, options.iterations, options.masks ? fit.masks.data() : nullptr, control);
  return fit;
}

}  // namespace timesep::song
