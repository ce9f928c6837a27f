// The filter on short frames of a wide array: cues to who owns a cell, and the network that weighs them.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "song/cells.hpp"
#include "support/require.hpp"
#include "support/statistics.hpp"

namespace timesep::song {
namespace {

// All are guessed, and the network is fitted to them.
constexpr std::array kMemories{3.0F, 10.0F, 40.0F};  // Frames in which the weight of a moving mean falls by 1/e.
constexpr float kImageFloor = 0.1F;                  // Of the noise. An image has been filtered, and so has less.
constexpr float kRange = 12;                         // Nats. A level further from the cell's own says no more.
constexpr float kMostKept = 1.5F;                    // The bound of b.

/// A sound's power in one frame: in the bin, over three bins, over nine, and over each of `kMemories`.
using Powers = std::array<Lanes, 3 + kMemories.size()>;
constexpr std::size_t kPlain = 0, kNarrow = 1, kBroad = 2, kLasting = 3;

/// Arrays are (tiles, frames, channels), and a place is an index into one.
struct Job {
  const Cells& mixture;
  std::span<const double> lags;
  std::size_t singers;
  std::vector<Buffer<Complex>> images;  ///< The singers and the background.
  std::vector<Buffer<Lanes>> powers;    ///< Of the images, and last of the mixture.
  std::vector<std::size_t> places;      ///< Those that are contested, in ascending order.

  Job(const Cells& cells, std::span<const float> sound, std::span<const double> all_lags, double contested,
      const Control& control);
};

/// Sets the powers, and in `errors`, which is (singers, places), Σ min(|y|², |x - y|²) over the tile.
TIMESEP_INLINE void measure_tile(Job& job, std::size_t tile, std::span<float> errors) {
  const std::size_t n = job.mixture.shape.channels, frames = job.mixture.shape.frames();
  for (std::size_t t = 0, place = tile * frames * n; t < frames; ++t) {
    for (std::size_t m = 0; m < n; ++m, ++place) {
      const Complex& x = job.mixture.values[place];
      const float live = job.mixture.together[(t * n + m) * n + m];
      job.powers.back()[place] = norm(x);
      for (std::size_t k = 0; k <= job.singers; ++k) job.powers[k][place] = norm(job.images[k][place]);
      for (std::size_t k = 0; k < job.singers; ++k) {
        errors[k * (errors.size() / job.singers) + place] =
            live * sum(min(job.powers[k][place], norm(x - job.images[k][place])));
      }
    }
  }
}

Job::Job(const Cells& cells, std::span<const float> sound, std::span<const double> all_lags, double contested,
         const Control& control)
    : mixture(cells), lags(all_lags), singers(lags.size() / cells.shape.channels) {
  const Shape& shape = cells.shape;
  const std::size_t n = shape.channels, size = n * shape.samples, count = shape.tiles() * shape.frames() * n;
  require(lags.size() % n == 0 && singers >= 1 && singers < kMostClasses, "lags has ", lags.size(), " values; give ", n,
          " for each of 1 to ", kMostClasses - 1, " singers");
  require(std::ranges::all_of(lags, [](double lag) { return std::abs(lag) < 1e9; }), "a lag is not finite or over 1e9");
  require(sound.size() == singers * size || sound.size() == (singers + 1) * size, "images has ", sound.size(),
          " values; give ", n, " channels of ", shape.samples, " samples for each singer, and perhaps the background");
  require(contested > 0 && contested <= 1, "contested is ", contested, "; give more than 0, up to 1");

  const std::size_t given = sound.size() / size;
  for (std::size_t k = 0; k < given; ++k) {
    images.push_back(
        analyse(sound.subspan(k * size, size), shape, stage(control, 0.8 * k / given, 0.8 * (k + 1) / given)));
  }
  if (given == singers) std::fill_n(&images.emplace_back(count)[0], count, Complex());
  while (powers.size() <= images.size()) powers.emplace_back(count);
  std::vector<float> errors(singers * count), stakes(count);
  for_each_tile(shape, stage(control, 0.8, 1),
                [&](std::size_t tile, const Worker&) { vectorised<measure_tile>(*this, tile, errors); });

  for (std::size_t k = 0; k < singers; ++k) {  // Each singer's error counts beside its own total, as in its SDR.
    const std::span own(&errors[k * count], count);
    const auto unit = static_cast<float>(1 / std::accumulate(own.begin(), own.end(), 1e-9));
    for (std::size_t place = 0; place < count; ++place) stakes[place] += own[place] * unit;
  }
  std::vector<float> ranked = stakes;
  const float least = quantile(ranked, 1 - contested);
  for (std::size_t place = 0; place < count; ++place) {
    if (stakes[place] >= least && stakes[place] > 0) places.push_back(place);
  }
}

/// The cues of one tile's cells.
class Listener {
 public:
  explicit Listener(const Job& job)
      : job_(job),
        n_(job.mixture.shape.channels),
        frames_(job.mixture.shape.frames()),
        powers_(job.powers.size() * frames_ * n_) {}

  TIMESEP_INLINE void turn_to(std::size_t tile) {
    tile_ = tile;
    const std::size_t size = frames_ * n_, lower = tile > 0 ? tile - 1 : tile,
                      upper = std::min(tile + 1, job_.mixture.shape.tiles() - 1);
    for (std::size_t k = 0; k < job_.powers.size(); ++k) {
      const Buffer<Lanes>& all = job_.powers[k];
      Powers* powers = &powers_[k * size];
      for (std::size_t i = 0; i < size; ++i) {
        const Lanes low = all[lower * size + i], own = all[tile * size + i], high = all[upper * size + i];
        const Lanes three = slide<7>(low, own) + own + slide<1>(own, high);
        const Lanes below = slide<4>(low, own) + slide<5>(low, own) + slide<6>(low, own);
        const Lanes above = slide<2>(own, high) + slide<3>(own, high) + slide<4>(own, high);
        powers[i][kPlain] = own;
        powers[i][kNarrow] = three * (1.0F / 3);
        powers[i][kBroad] = (below + three + above) * (1.0F / 9);
      }
      for (std::size_t m = 0; m < n_; ++m) average(powers + m);
    }
  }

  /// Writes (images, kCues).
  TIMESEP_INLINE void describe(std::size_t place, Lanes* cues) const {
    const std::size_t m = place % n_, t = place / n_ % frames_, images = job_.images.size();
    const Complex& x = job_.mixture.values[place];
    Lanes total = noise(m) + kTiny;
    for (std::size_t k = 0; k < images; ++k) total += job_.powers[k][place];
    const Lanes unit = 1.0F / total, floor = noise(m) * kImageFloor;

    for (std::size_t k = 0; k < images; ++k) {
      Lanes* cue = cues + k * kCues;
      if (k == 0) {
        here(images, t, m, noise(m), unit, cue);
        cue[kHere] = level(noise(m) * unit);
        cue[kHere + 1] = std::log(static_cast<float>(tile_) + 1);
      } else {
        std::copy_n(cues, kHere + 2, cue);
      }
      here(k, t, m, floor, unit, cue += kHere + 2);
      const float others = elsewhere(k, t, m, unit, cue += kHere);
      cue += 2 * kElsewhere;
      const Complex &y = job_.images[k][place], agreement = y * conj(x) * (1.0F / (norm(x) + total));
      *cue++ = agreement.re;
      *cue++ = max(agreement.im, 0.0F - agreement.im);
      *cue++ = level((norm(x - y) + floor) * unit);
      *cue++ = norm(y) * unit;
      *cue++ = 1 / (1 + others);
      *cue = k == job_.singers ? 1.0F : 0.0F;
    }
  }

 private:
  static constexpr std::size_t kHere = Powers().size() + 3, kElsewhere = Powers().size() + 2;
  static_assert(kCues == 2 * kHere + 2 * kElsewhere + 8);

  TIMESEP_INLINE static Lanes level(const Lanes& ratio) { return min(max(log(ratio), -kRange), kRange); }
  [[nodiscard]] TIMESEP_INLINE const Lanes& noise(std::size_t m) const { return job_.mixture.noise[tile_ * n_ + m]; }
  [[nodiscard]] TIMESEP_INLINE std::size_t frame(std::size_t t, std::ptrdiff_t step) const {
    return std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(t) + step, 0,
                                      static_cast<std::ptrdiff_t>(frames_) - 1);
  }
  [[nodiscard]] TIMESEP_INLINE const Powers& at(std::size_t k, std::size_t t, std::ptrdiff_t step,
                                                std::size_t m) const {
    return powers_[(k * frames_ + frame(t, step)) * n_ + m];
  }

  /// One channel's moving means, forwards and then backwards. `kTiny` keeps them from fading into subnormal numbers.
  TIMESEP_INLINE void average(Powers* first) const {
    std::array<Lanes, kMemories.size()> means;
    for (std::size_t t = 0; t < frames_; ++t) {
      Powers& powers = first[t * n_];
      for (std::size_t j = 0; j < means.size(); ++j) {
        powers[kLasting + j] = means[j] =
            means[j] * (1 - 1 / kMemories[j]) + (powers[kPlain] + kTiny) * (1 / kMemories[j]);
      }
    }
    for (std::size_t t = frames_; t-- > 0;) {
      Powers& powers = first[t * n_];
      for (std::size_t j = 0; j < means.size(); ++j) {
        powers[kLasting + j] = means[j] = means[j] * (1 - 1 / kMemories[j]) + powers[kLasting + j] * (1 / kMemories[j]);
      }
    }
  }

  /// A sound's levels on the cell's own channel. Echoes make the frames before it tell more than those after.
  TIMESEP_INLINE void here(std::size_t k, std::size_t t, std::size_t m, const Lanes& floor, const Lanes& unit,
                           Lanes* cue) const {
    for (const Lanes& power : at(k, t, 0, m)) *cue++ = level((power + floor) * unit);
    for (const int step : {-2, -1, 1}) *cue++ = level((at(k, t, step, m)[kPlain] + floor) * unit);
  }

  /// The mean levels of an image, and then of the mixture, on the other live channels at the image's lags. Returns the
  /// number of those channels.
  TIMESEP_INLINE float elsewhere(std::size_t k, std::size_t t, std::size_t m, const Lanes& unit, Lanes* cues) const {
    std::fill_n(cues, 2 * kElsewhere, Lanes());
    float others = 0;
    for (std::size_t other = 0; other < n_; ++other) {
      if (other == m) continue;
      const double lag = k < job_.singers ? job_.lags[k * n_ + other] - job_.lags[k * n_ + m] : 0;
      const double steps = lag / static_cast<double>(job_.mixture.shape.hop), whole = std::floor(steps);
      const auto step = static_cast<std::ptrdiff_t>(whole);
      const auto late = static_cast<float>(steps - whole);
      const float live = job_.mixture.together[(frame(t, step) * n_ + other) * n_ + other];
      others += live;
      Lanes* cue = cues;
      for (const std::size_t sound : {k, job_.images.size()}) {
        const Lanes floor = noise(other) * (sound == k ? kImageFloor : 1.0F);
        for (std::size_t j = 0; j < kElsewhere; ++j) {
          const bool beside = j >= Powers().size();  // The last two are the frames before and after.
          const std::ptrdiff_t first = step + (!beside ? 0 : j == Powers().size() ? -1 : 1);
          const std::size_t kind = beside ? kPlain : j;
          const Lanes power =
              at(sound, t, first, other)[kind] * (1 - late) + at(sound, t, first + 1, other)[kind] * late;
          *cue++ += level((power + floor) * unit) * live;
        }
      }
    }
    for (std::size_t j = 0; j < 2 * kElsewhere; ++j) cues[j] = cues[j] * (1 / std::max(others, 1.0F));
    return others;
  }

  const Job& job_;
  std::size_t n_, frames_, tile_ = 0;
  std::vector<Powers> powers_;  ///< (images and the mixture, frames, channels)
};

template <auto Use, class Extra>
TIMESEP_INLINE void listen(Job& job, Listener& listener, std::size_t tile, Extra extra) {
  const std::size_t size = job.mixture.shape.frames() * job.mixture.shape.channels;
  auto place = std::ranges::lower_bound(job.places, tile * size);
  const auto last = std::ranges::lower_bound(job.places, (tile + 1) * size);
  if (place != last) listener.turn_to(tile);
  for (std::vector<Lanes> cues(job.images.size() * kCues); place != last; ++place) {
    listener.describe(*place, cues.data());
    Use(job, static_cast<std::size_t>(place - job.places.begin()), cues, extra);
  }
}

/// Calls `Use(job, index, cues, extra)` for each of the job's places.
template <auto Use, class Extra>
void for_each_place(Job& job, Extra extra, const Control& control) {
  std::vector<std::unique_ptr<Listener>> listeners(thread_count(control));
  for_each_tile(job.mixture.shape, control, [&](std::size_t tile, const Worker& worker) {
    auto& listener = listeners[worker.index];
    if (!listener) listener = std::make_unique<Listener>(job);
    vectorised<listen<Use, Extra>>(job, *listener, tile, extra);
  });
}

/// out += Σ_i in[i] · row i of `weights`, which is (Inputs, Outputs).
template <std::size_t Inputs, std::size_t Outputs>
TIMESEP_INLINE void add_product(const Lanes* in, const float* weights, Lanes* out) {
  constexpr std::size_t kAtOnce = std::min<std::size_t>(Outputs, 8);  // Their sums stay in registers.
  for (std::size_t first = 0; first < Outputs; first += kAtOnce) {
    Lanes::Vector sums[kAtOnce];
#pragma GCC unroll 8
    for (std::size_t j = 0; j < kAtOnce; ++j) sums[j] = out[first + j].v;
    for (std::size_t i = 0; i < Inputs; ++i) {
#pragma GCC unroll 8
      for (std::size_t j = 0; j < kAtOnce; ++j) sums[j] += in[i].v * weights[i * Outputs + first + j];
    }
#pragma GCC unroll 8
    for (std::size_t j = 0; j < kAtOnce; ++j) out[first + j].v = sums[j];
  }
}

/// The same, from the bias in the row after those.
template <std::size_t Inputs, std::size_t Outputs>
TIMESEP_INLINE void layer(const Lanes* in, const float* weights, Lanes* out) {
  std::copy_n(weights + Inputs * Outputs, Outputs, out);
  add_product<Inputs, Outputs>(in, weights, out);
}

TIMESEP_INLINE void share_cell(Job& job, std::size_t index, std::span<Lanes> cues, const ShareNetwork* network) {
  static_assert(kUnits <= kCues);
  const std::size_t place = job.places[index], images = job.images.size();
  Lanes units[kUnits], greatest[kUnits], common[kUnits], claims[kMostClasses];
  for (std::size_t k = 0; k < images; ++k) {  // h takes the place of the cues.
    layer<kCues, kUnits>(&cues[k * kCues], network->first.data(), units);
    for (std::size_t j = 0; j < kUnits; ++j) greatest[j] = max(greatest[j], cues[k * kCues + j] = max(units[j], 0.0F));
  }
  layer<kUnits, kUnits>(greatest, &network->second[kUnits * kUnits], common);
  Complex left = job.mixture.values[place];
  Lanes best = -1 / kTiny, total;
  for (std::size_t k = 0; k < images; ++k) {
    std::copy_n(common, kUnits, units);
    add_product<kUnits, kUnits>(&cues[k * kCues], network->second.data(), units);
    for (Lanes& unit : units) unit = max(unit, 0.0F);
    Lanes out[2];
    layer<kUnits, 2>(units, network->last.data(), out);
    best = max(best, claims[k] = out[0]);
    Complex& y = job.images[k][place];
    y = y * (kMostKept / (1.0F + exp(min(0.0F - out[1], 30.0F))));
    left = left - y;
  }
  for (std::size_t k = 0; k < images; ++k) total += claims[k] = exp(max(claims[k] - best, -30.0F));
  for (std::size_t k = 0; k < images; ++k) job.images[k][place] += left * (claims[k] / total);
}

TIMESEP_INLINE void keep_cues(Job&, std::size_t index, std::span<Lanes> cues, float* all) {
  for (std::size_t j = 0; j < cues.size(); ++j) store(cues[j], all + (index * cues.size() + j) * kTile);
}

}  // namespace

std::vector<float> share_out(const Spectrogram& mixture, std::span<const float> images, std::span<const double> lags,
                             double contested, const ShareNetwork& network, const Control& control) {
  require(network.first.size() == (kCues + 1) * kUnits && network.second.size() == (2 * kUnits + 1) * kUnits &&
              network.last.size() == (kUnits + 1) * 2,
          "the layers have ", network.first.size(), ", ", network.second.size(), " and ", network.last.size(),
          " weights; give those of ", kCues, " cues and ", kUnits, " units");
  Job job(mixture.cells(), images, lags, contested, stage(control, 0, 0.3));
  for_each_place<share_cell>(job, &network, stage(control, 0.3, 0.8));
  job.powers.clear();
  return synthesise(std::span(job.images).first(job.singers), mixture.cells().shape, stage(control, 0.8, 1));
}

ShareCues share_cues(const Spectrogram& mixture, std::span<const float> images, std::span<const double> lags,
                     double contested, const Control& control) {
  Job job(mixture.cells(), images, lags, contested, stage(control, 0, 0.5));
  std::vector<float> cues(job.places.size() * job.images.size() * kCues * kTile);
  for_each_place<keep_cues>(job, cues.data(), stage(control, 0.5, 1));
  return {std::move(job.places), std::move(cues)};
}

}  // namespace timesep::song
