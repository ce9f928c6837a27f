#include "timesep/shapes.hpp"

#include <algorithm>
#include <cmath>

#include "clicks/kernels.hpp"
#include "support/require.hpp"
#include "timing/checks.hpp"
#include "timing/search.hpp"
#include "timing/steady.hpp"

namespace timesep {
namespace {

constexpr double kUnheardOf = -60.0;  // The least timing score, so that some source can always take an event.

struct Match {
  std::size_t shift = 0;
  double product = 0.0;  // Of the clip and the waveform.
  double energy = 0.0;   // Of the clip.
};

TIMESEP_INLINE float dot(const float* a, const float* b, std::size_t count) {
  return clicks::sum_of(count, [=](std::size_t n) { return a[n] * b[n]; });
}

/// Where in `clip` the `waveform` fits best. An empty one fits in the middle.
TIMESEP_INLINE Match best_match(const float* clip, std::span<const float> waveform, std::size_t length,
                                std::size_t slack) {
  Match best{.shift = slack, .product = waveform.empty() ? 0.0 : dot(clip + slack, waveform.data(), length)};
  for (std::size_t shift = 0; shift <= 2 * slack && slack > 0 && !waveform.empty(); ++shift) {
    const double product = dot(clip + shift, waveform.data(), length);
    if (product > best.product) best = {shift, product};
  }
  best.energy = dot(clip + best.shift, clip + best.shift, length);
  return best;
}

/// A source is a rhythm and a waveform. Scores are log likelihood ratios to noise.
class ShapeModel {
 public:
  struct Track {
    std::int32_t last = -1;
    std::int16_t source = 0;
    std::int16_t shift = 0;  ///< Of the event in prospect.
    double count = 0.0;      ///< Clicks in `waveform`.
    std::vector<float> waveform;
    double energy = 0.0;
  };
  static constexpr double kBestWait = 0.0;

  ShapeModel(std::span<const double> times, std::span<const float> clips, const ShapeOptions& options)
      : times_(times), clips_(clips), options_(options) {
    for (const Source& source : options.sources) renewals_.emplace_back(source, 0.0, false);
  }

  [[nodiscard]] std::size_t initial_tracks() const { return renewals_.size(); }
  [[nodiscard]] static std::size_t most_tracks() { return 0; }
  [[nodiscard]] static double birth(std::int32_t /*event*/) { return kImpossible; }
  [[nodiscard]] static Track born(std::int32_t /*event*/) { return {}; }
  [[nodiscard]] static Choice choice(const Track& track, std::int32_t /*event*/) {
    return {track.last, track.source, track.shift};
  }
  [[nodiscard]] static std::uint64_t key(const Track& track) {
    return hash_of((static_cast<std::uint64_t>(track.last + 1) << 16U) + track.source + 1);
  }

  [[nodiscard]] Track initial(std::size_t k, std::int32_t /*event*/) const {
    Track track{.source = static_cast<std::int16_t>(k), .waveform = {}};
    if (options_.kind == Template::kGiven) {
      const auto row = options_.templates.subspan(k * options_.length, options_.length);
      track.waveform.assign(row.begin(), row.end());
      track.energy = dot(row.data(), row.data(), row.size());
    }
    return track;
  }

  [[nodiscard]] double clutter(std::int32_t /*event*/) const {
    if (!options_.detect) return kImpossible;
    return options_.timing ? std::log(times_.size() / (times_.back() - times_.front() + 1e-9)) : 0.0;
  }

  [[nodiscard]] Prospect prospect(Track& track, std::int32_t event) const {
    Prospect prospect{.take = 0.0, .wait = wait(track, event)};
    if (options_.timing) {
      const Renewal& renewal = renewals_[track.source];
      const double gap = times_[event] - times_[std::max(track.last, 0)];
      const double score = track.last < 0 ? renewal.first(gap) : renewal.read(gap, Renewal::kAnyPhase).score;
      prospect.take = std::max(score, kUnheardOf);
    }
    const Match match = vectorised<best_match>(clip(event), std::span(track.waveform), options_.length, options_.slack);
    track.shift = static_cast<std::int16_t>(match.shift);
    // A click that joins a mean of n moves it, and so adds n / (n + 1) of its squared distance to the residue.
    const double kept = options_.kind == Template::kGiven ? 1.0 : track.count / (track.count + 1);
    prospect.take += (match.energy - kept * (match.energy - 2 * match.product + track.energy)) / (2 * options_.noise);
    // Noise would gain as much by being fitted (equation 4.1.10).
    if (options_.detect) prospect.take -= (1 - kept) * (options_.length / 2.0 + std::sqrt(options_.length));
    return prospect;
  }

  void take(Track& track, std::int32_t event) const {
    track.last = event;
    if (options_.kind == Template::kGiven) return;
    track.count = options_.kind == Template::kMean ? track.count + 1 : 1;
    track.waveform.resize(options_.length);
    const float* click = clip(event) + track.shift;
    const auto share = static_cast<float>(1 / track.count);
    for (std::size_t n = 0; n < options_.length; ++n) track.waveform[n] += share * (click[n] - track.waveform[n]);
    track.energy = dot(track.waveform.data(), track.waveform.data(), options_.length);
  }

  [[nodiscard]] double wait(const Track& track, std::int32_t event) const {
    if (!options_.timing) return 0.0;
    const double gap = times_[std::min<std::size_t>(event + 1, times_.size() - 1)] - times_[std::max(track.last, 0)];
    const Renewal& renewal = renewals_[track.source];
    return track.last < 0 ? renewal.unheard(gap) : renewal.survival(gap, Renewal::kAnyPhase);
  }

  [[nodiscard]] const float* clip(std::size_t event) const {
    return &clips_[event * (options_.length + 2 * options_.slack)];
  }

 private:
  std::span<const double> times_;
  std::span<const float> clips_;
  const ShapeOptions& options_;
  std::vector<Renewal> renewals_;
};

void check(std::span<const double> times, std::span<const float> clips, const ShapeOptions& options) {
  check(Events{times}, 0);
  check(Parameters{.model = Steady{.sources = options.sources}});
  const std::size_t row = options.length + 2 * options.slack, sources = options.sources.size();
  require(sources > 0, "there are no sources; give at least one");
  require(options.length > 0 && options.length <= 1U << 20U && options.slack <= 10'000 &&
              clips.size() == times.size() * row,
          "there are ", clips.size(), " samples for ", times.size(), " clips of ", options.length, " and a slack of ",
          options.slack);
  require(options.kind != Template::kGiven || options.templates.size() == sources * options.length, "there are ",
          options.templates.size(), " samples for ", sources, " templates of ", options.length);
  const auto finite = [](float x) { return std::abs(x) < 1e15F; };
  require(std::ranges::all_of(clips, finite) && std::ranges::all_of(options.templates, finite),
          "a clip or template has a sample that is not finite; replace it");
  require(options.noise > 1e-30 && std::isfinite(options.noise), "noise is ", options.noise,
          "; give a positive variance");
  require(options.width >= 1 && options.width <= 10'000, "width is ", options.width, "; give 1 to 10000 paths");
}

}  // namespace

ShapeLabels label_shapes(std::span<const double> times, std::span<const float> clips, const ShapeOptions& options,
                         const Control& control) {
  constexpr std::size_t kLag = 256;
  check(times, clips, options);
  ShapeModel model(times, clips, options);
  Outcome outcome;
  Search search(model, {.margin = Pruning::kNoMargin, .cap = options.width, .sum = false}, outcome);
  for (std::size_t event = 0; event < times.size(); ++event) {
    search.step();
    if (search.undecided() >= 2 * kLag) search.decide(kLag);
    if (control.poll) control.poll(static_cast<double>(event) / times.size());
  }
  ShapeLabels result;
  result.score = search.evidence();
  search.decide(search.undecided());

  result.templates.resize(options.sources.size() * options.length);
  std::vector<float> counts(options.sources.size());
  for (std::size_t event = 0; event < times.size(); ++event) {
    const Choice& choice = outcome.decisions[event].choice;
    result.labels.push_back(choice.source);

    if (choice.source < 0) continue;
    const float* click = model.clip(event) + choice.detail;
    float* mean = &result.templates[choice.source * options.length];
    const float share = 1 / ++counts[choice.source];
    for (std::size_t n = 0; n < options.length; ++n) mean[n] += share * (click[n] - mean[n]);
  }
  return result;
}

}  // namespace timesep
