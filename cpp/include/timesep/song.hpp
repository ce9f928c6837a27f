#pragma once
// The stages of song unmixing. Sound is always (channels, samples), row after row.
// Every function throws std::invalid_argument if a size or an option is out of range.
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "timesep/control.hpp"

namespace timesep::song {

inline constexpr std::size_t kTile = 8;  ///< Neighbouring bins that are worked on together and share a prior.
inline constexpr std::size_t kMostChannels = 16;
inline constexpr std::size_t kMostClasses = 16;
inline constexpr std::size_t kTaps = 3;  ///< Bins on each side from which a moving sea's effect on a bin is foretold.

/// Hann windows of `frame` samples, centred on the samples 0, hop, 2 hop, ... up to the first at or past the end.
struct Framing {
  std::size_t frame = 8192;  ///< A power of two.
  std::size_t hop = 2048;    ///< At most half of `frame`.
  std::size_t bins = 4096;   ///< How many of the lowest bins to keep: a power of two, from 32 to frame / 2.
};

struct Cells;

/// A short-time Fourier transform. It never changes once made, so threads may share it.
class Spectrogram {
 public:
  /// `noise` is (channels, bands): the background in equal bands up to half the sample rate, each as the power of white
  /// noise of the same density. Steady tones are found and added to it.
  Spectrogram(std::span<const float> sound, std::size_t channels, std::span<const float> noise, const Framing& framing,
              const Control& control = {});

  [[nodiscard]] std::size_t channels() const;
  [[nodiscard]] std::size_t samples() const;
  [[nodiscard]] std::size_t frames() const;
  [[nodiscard]] std::size_t bins() const;
  [[nodiscard]] const Cells& cells() const { return *cells_; }

  /// (frames, bins): the power of each cell, summed over channels.
  [[nodiscard]] std::vector<float> power() const;
  /// (frames, bins): the share of each cell that stands above its bin's steady noise, from 0 to 1.
  [[nodiscard]] std::vector<float> weights() const;
  /// (frames, bins): 2 w x_a conj(x_b) / (|x_a|² + |x_b|²), where w is the cell's weight.
  [[nodiscard]] std::vector<std::complex<float>> cross_spectra(std::size_t a, std::size_t b) const;
  /// (sources, channels, samples): the sound under each of `masks`, which is (sources, frames, bins).
  [[nodiscard]] std::vector<float> masked(std::span<const float> masks, const Control& control = {}) const;

 private:
  std::shared_ptr<const Cells> cells_;
};

/// (count, count): the inner products of `count` rows, such as the frames of `cross_spectra`. Unlike a BLAS, it keeps
/// to the threads of `control` and leaves none spinning.
[[nodiscard]] std::vector<float> gram(std::span<const float> rows, std::size_t count, const Control& control = {});

/// The prior that ties a singer's bins together.
enum class Aperture : std::uint8_t {
  kWide,     ///< Hydrophones many wavelengths apart: the channels agree at a few lags, which motion disturbs.
  kCompact,  ///< A frame or a vector sensor: they agree in a way that changes slowly with frequency.
};

using Pair = std::pair<std::size_t, std::size_t>;

/// The pairs of channels that `fit_singers` compares: each with the first, and then each with the one before it.
[[nodiscard]] std::vector<Pair> channel_pairs(std::size_t channels);

/// Singers as classes of a mixture, beside a background that comes from no one place. A pair of channels (a, b) hears
/// a cell as its Stokes vector: (Re, Im of 2 x_a conj(x_b), |x_a|² - |x_b|²) / (|x_a|² + |x_b|²).
struct Singers {
  std::size_t count = 0;
  /// (count + 1, tiles, frames): how much of each tile of cells is each singer's, and the background's, on any scale.
  /// EM overshoots on purpose, so some values may be a little below zero.
  std::vector<float> presence;
  /// (count, channels): the rate of change of each channel's delay, in seconds a second.
  std::vector<double> drift;
  /// (count, pairs, 3, bins): the mean Stokes vector, at the middle of the sound. Empty if not yet known.
  std::vector<float> patterns;
  /// (count, pairs, taps, 3): how departures from the pattern correlate between bins 2, 3 and 4 apart. Likewise.
  std::vector<float> kernels;
};

struct SingerOptions {
  int iterations = 10;
  std::size_t reach = 3;  ///< A cell's prior comes from the tiles less than this far away, and from three frames.
  Aperture aperture = Aperture::kWide;
  double share = 1;         ///< Of the tiles, the share that takes part: those furthest above the noise.
  float sharpness = 0.95F;  ///< The greatest length of a pattern. At 1, a singer's cells could not stray from it.
  /// The background's log density for a cell at the noise, where that of evenly spread Stokes vectors is 0.
  float background = 0.7F;
  float rivalry = 0;  ///< How far a lag is denied to a singer because another is stronger there.
  /// On a compact array, whether a singer's phase is that of one direction at every frequency. If not, it may bend.
  bool plane_waves = false;
  bool masks = false;
};

struct SingerFit {
  Singers singers;
  /// (2, count, pairs, 4, bins): Σ weight · posterior · (Stokes vector, 1) with the drift taken out, over two sets of
  /// frames that take turns every few seconds.
  std::vector<float> sums;
  /// (tiles, count, count): Σ weight · the first singer's posterior · the log density under the second's model.
  std::vector<float> scores;
  std::vector<float> masks;  ///< (count + 1, frames, bins): weight · posterior, if they were asked for.
};

/// Refines `start` by EM. Where a channel is digitally silent, its pairs take no part and the others count for more.
[[nodiscard]] SingerFit fit_singers(const Spectrogram& spectrogram, Singers start, const SingerOptions& options,
                                    const Control& control = {});

struct LineOptions {
  int iterations = 30;
  double dirichlet = 10;      ///< φ of the prior on each bin's mixture ratios; at least 1.
  double noise_median = 1.5;  ///< β: cells under this multiple of their bin's median power are left out.
};

/// (count, frames, bins): posteriors of the bin-wise line-orientation EM in Zhang and White, "A blind source separation
/// approach for humpback whale song separation". Classes come in no fixed order. Cells that are left out get zeros.
[[nodiscard]] std::vector<float> fit_lines(const Spectrogram& spectrogram, std::size_t count,
                                           const LineOptions& options, const Control& control = {});

struct WienerOptions {
  int iterations = 1;
  /// The power to which the singers' shares of a cell are raised. Under 1, it leans more on their spatial matrices.
  float contrast = 1;
  Aperture aperture = Aperture::kWide;
};

/// (sources, channels, samples): a multichannel Wiener filter whose variances and spatial matrices come from the rough
/// `images`, of the same shape, and then from its own output. `drift` is as in `Singers`. The steady noise of each bin
/// is one more source.
[[nodiscard]] std::vector<float> wiener_filter(const Spectrogram& mixture, std::span<const float> images,
                                               std::span<const double> drift, const WienerOptions& options,
                                               const Control& control = {});

inline constexpr std::size_t kCues = 42;   ///< Measures of one image in one cell.
inline constexpr std::size_t kUnits = 24;  ///< In each hidden layer of a `ShareNetwork`.

/// From the cues c of each image k in a cell, its claim a and the share b of itself that it keeps:
///
///     h_k = max(0, [c_k, 1] first)
///     (a_k, logit(b_k / 1.5)) = [max(0, [h_k, max_j h_j, 1] second), 1] last
struct ShareNetwork {
  std::span<const float> first;   ///< (kCues + 1, kUnits)
  std::span<const float> second;  ///< (2 kUnits + 1, kUnits)
  std::span<const float> last;    ///< (kUnits + 1, 2)
};

/// (singers, channels, samples): a filter for frames too short to hold the `lags`, which are (singers, channels), in
/// samples. `images` has a rough y for each singer, and then one for the background unless that is silent. A cell x of
/// one channel gives each
///
///     b_k y_k + softmax(a)_k (x - Σ_j b_j y_j)
///
/// Only the share of the tiles that is most `contested` is filtered; in the rest, y stays. The cues are the levels of y
/// and x in and around the cell, the same on the other channels at the singer's lags, and how y agrees with x in phase.
[[nodiscard]] std::vector<float> share_out(const Spectrogram& mixture, std::span<const float> images,
                                           std::span<const double> lags, double contested, const ShareNetwork& network,
                                           const Control& control = {});

struct ShareCues {
  std::vector<std::size_t> places;  ///< Ascending indices into (tiles, frames, channels).
  std::vector<float> cues;          ///< (places, singers + 1, kCues, kTile)
};

/// What `share_out` would show its network, for fitting one.
[[nodiscard]] ShareCues share_cues(const Spectrogram& mixture, std::span<const float> images,
                                   std::span<const double> lags, double contested, const Control& control = {});

}  // namespace timesep::song
