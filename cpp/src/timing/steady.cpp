#include "timing/steady.hpp"

#include <numbers>
#include <numeric>

namespace timesep {
namespace {

constexpr double kWidest = 0.3;  // Deviation over mean, past which intervals are no rhythm.
constexpr double kMostMissed = 0.7;

struct Tally {
  double links = 0.0;
  double intervals = 0.0;
  double error = 0.0;
  double squares = 0.0;
  std::array<double, kMostStagger> phase_links = {};
  std::array<double, kMostStagger> phase_error = {};
  std::array<double, kMostStagger> phase_squares = {};
};

// Sources with few events borrow a jitter from the others, as far as the jitters are alike (empirical Bayes).
void pool_jitters(std::span<Source> sources, const std::vector<Tally>& tallies) {
  double count = 0.0;
  double sum = 0.0;
  double squares = 0.0;
  for (std::size_t k = 0; k < sources.size(); ++k) {
    if (sources[k].std == 0.0) continue;  // As given, and with no logarithm.
    const double weight = tallies[k].links / (tallies[k].links + 10.0);
    count += weight;
    sum += weight * std::log(sources[k].std);
    squares += weight * std::pow(std::log(sources[k].std), 2);
  }
  if (sources.size() < 2 || count < 0.5) return;
  const double centre = sum / count;
  const double precision = 1.0 / std::max(squares / count - centre * centre, 0.02);
  for (std::size_t k = 0; k < sources.size(); ++k) {
    if (sources[k].known_rhythm || sources[k].std == 0.0) continue;
    const double own = 2.0 * std::max(tallies[k].links - 1.0, 0.0);
    sources[k].std = std::exp((own * std::log(sources[k].std) + precision * centre) / (own + precision));
  }
}

// Two means that are too close to measure are set a standard error apart, which is their typical difference under the
// posterior. At the likeliest, about 0, nothing would say who is who after the two have crossed.
void part_twins(std::span<Source> sources, const std::vector<Tally>& tallies) {
  for (std::size_t j = 0; j < sources.size(); ++j) {
    for (std::size_t k = 0; k < j; ++k) {
      Source& one = sources[j];
      Source& two = sources[k];
      if (one.known_rhythm || two.known_rhythm || std::min(tallies[j].links, tallies[k].links) < 2.0) continue;
      const double own = one.std * one.std / tallies[j].links;
      const double both = own + two.std * two.std / tallies[k].links;
      const double difference = one.mean - two.mean;
      if (difference * difference >= both) continue;
      const double shift = std::copysign(std::sqrt(difference * difference + both), difference) - difference;
      one.mean += shift * own / both;  // Each moves as far as its own mean is in doubt.
      two.mean -= shift * (1.0 - own / both);
    }
  }
}

}  // namespace

Renewal::Renewal(const Source& source, double step, bool plain) : plain_(plain), loose_(!source.jitters.empty()) {
  const std::vector<double> cycle = source.stagger.empty() || plain ? std::vector{source.mean} : source.stagger;
  offsets_.push_back(0.0);
  for (std::size_t k = 0; k + 1 < 2 * cycle.size(); ++k) offsets_.push_back(offsets_.back() + cycle[k % cycle.size()]);
  stretches_.push_back(0.0);
  for (std::size_t k = 0; k + 1 < offsets_.size(); ++k) {
    stretches_.push_back(stretches_.back() +
                         (source.jitters.empty() || plain ? 1.0 : std::pow(source.jitters[k % cycle.size()], 2)));
  }
  longest_phase_ = static_cast<int>(std::ranges::max_element(cycle) - cycle.begin());
  mean_ = offsets_[cycle.size()] / static_cast<double>(cycle.size());
  inverse_ = 1.0 / mean_;
  std_ = std::max({source.std, least_jitter(step), 1e-12 * mean_});
  precision_ = 1.0 / (std_ * std_);
  const double miss = plain ? 0.0 : source.miss;
  inverse_std_ = 1.0 / std_;
  static const auto normal_tail = [] {
    decltype(tail_) tail;
    for (std::size_t k = 0; k < tail.size(); ++k) {
      tail[k] =
          static_cast<float>(0.5 * std::erfc((static_cast<double>(k) / kTailSteps - kTailWidth) / std::numbers::sqrt2));
    }
    return tail;
  }();
  for (std::size_t k = 0; k < tail_.size(); ++k)
    tail_[k] = fast_log(static_cast<float>(miss + (1.0 - miss) * normal_tail[k]));
  log_miss_ = std::log(std::max(miss, 1e-30));
  peak_ = std::log((1.0 - miss) / (std_ * std::sqrt(2.0 * std::numbers::pi)));
  rate_ = (1.0 - miss) / mean_;
  log_rate_ = std::log(rate_);
  log_silence_ = std::log(kSilence);
  silence_ = std::log(kSilence / (kSilenceLength * mean_));
  const double widest = source.jitters.empty() ? std_ : std_ * std::ranges::max(source.jitters);
  earliest_ = plain ? 0.0 : std::max(std::ranges::min(cycle) - 8.0 * widest, 1e-9 * mean_);
  const double intervals = std::ceil(std::log(3e-7) / log_miss_);  // As unlikely as five deviations.
  timeout_ = intervals * cycle[longest_phase_] + 5.0 * widest * std::sqrt(intervals);
}

Renewal::Nearest Renewal::nearest_staggered(double gap, int phase) const {
  const double frame = offsets_[phases()];
  const double cycles = std::min(std::floor(gap / frame), 1e13);
  const double rest = gap - cycles * frame + offsets_[phase];
  int best = phase + (cycles == 0.0 ? 1 : 0);
  const auto stretch = [&](int k) { return cycles * stretches_[phases()] + stretches_[k] - stretches_[phase]; };
  // Among loose intervals, one more is the likelier reading if it lessens the misfit by more than a miss costs.
  const auto misfit = [&](int k) { return 0.5 * precision_ * std::pow(rest - offsets_[k], 2) / stretch(k); };
  while (best < phase + phases() && rest - offsets_[best] > offsets_[best + 1] - rest &&
         (!loose_ || misfit(best) - misfit(best + 1) > -log_miss_)) {
    ++best;
  }
  return {cycles * phases() + (best - phase), rest - offsets_[best], stretch(best)};
}

Renewal::Reading Renewal::read_any(double gap) const {
  Reading best = read_from(gap, 0);
  for (int phase = 1; phase < phases(); ++phase) {
    const Reading reading = read_from(gap, phase);
    if (reading.score > best.score) best = reading;
  }
  best.score -= std::log(phases());
  return best;
}

Extent extent_of(std::span<const Source> sources, const Parameters& parameters) {
  double longest = 0.0;
  double rate = parameters.clutter.rate + parameters.clutter.noise;
  for (const Source& source : sources) {
    const Renewal renewal(source, parameters.step, parameters.plain());
    longest = std::max(longest, renewal.mean());
    rate += 1.0 / renewal.mean();
  }
  if (sources.empty() && parameters.classes().empty()) longest = parameters.clutter.gap;
  return {12.0 * longest, 1, static_cast<std::size_t>(std::clamp(8.0 * longest * rate, 64.0, 4096.0))};
}

void maximise_sources(Parameters& parameters, const Scene& scene, std::span<const Expectation> expectations) {
  const std::span<Source> sources = parameters.sources();
  const double step = parameters.step;
  const bool plain = parameters.plain();
  std::vector<Renewal> renewals;
  renewals.reserve(sources.size());
  for (const Source& source : sources) renewals.emplace_back(source, step, plain);
  std::vector<Tally> tallies(renewals.size());
  for (const auto& [event, choice, probability] : expectations) {
    if (choice.previous < 0 || choice.source < 0 || choice.source >= std::ssize(sources)) continue;
    const auto reading = renewals[choice.source].read(scene.time(event) - scene.time(choice.previous), choice.detail);
    if (reading.intervals == 0.0) continue;
    Tally& tally = tallies[choice.source];
    tally.links += probability;
    tally.intervals += probability * reading.intervals;
    tally.error += probability * reading.error;
    tally.squares += probability * reading.error * reading.error / reading.intervals;
    if (reading.intervals > 1.0) continue;
    tally.phase_links[reading.phase] += probability;
    tally.phase_error[reading.phase] += probability * reading.error;
    tally.phase_squares[reading.phase] += probability * reading.error * reading.error;
  }

  for (std::size_t k = 0; k < tallies.size(); ++k) {
    Source& source = sources[k];
    const Tally& tally = tallies[k];
    if (!source.known_miss) {
      source.miss = std::min((tally.intervals - tally.links + 0.05) / (tally.intervals + 5.0), kMostMissed);
    }
    if (source.known_rhythm || tally.links < 1.5) continue;
    const double shift = tally.error / tally.intervals;
    const double squares = std::max(tally.squares - shift * tally.error, 0.0);
    source.std = std::sqrt(squares / (plain ? tally.links : tally.links - 1.0));
    source.mean = renewals[k].mean() + shift;
    for (std::size_t phase = 0; phase < source.stagger.size(); ++phase) {
      source.stagger[phase] +=
          std::max(tally.phase_error[phase] / (tally.phase_links[phase] + 0.1), -0.5 * source.stagger[phase]);
    }
    source.mean = std::max(source.mean, 1e-3 * renewals[k].mean());
    source.std = std::max({source.std, least_jitter(step), 1e-9 * source.mean});
  }
  if (plain) return;
  pool_jitters(sources, tallies);
  for (Source& source : sources) {
    if (!source.known_rhythm) source.std = std::min(source.std, kWidest * source.mean);
  }
  part_twins(sources, tallies);
  for (std::size_t k = 0; k < sources.size(); ++k) {
    Source& source = sources[k];
    for (std::size_t phase = 0; phase < source.jitters.size() && !source.known_rhythm; ++phase) {
      const double own =
          std::sqrt(tallies[k].phase_squares[phase] / std::max(tallies[k].phase_links[phase] - 1.0, 1.0));
      const double least = std::max(least_jitter(step), 1e-3 * source.stagger[phase]);
      source.jitters[phase] =
          std::clamp(std::min(std::max(own, least), kWidest * source.stagger[phase]) / source.std, 1e-6, 1e6);
    }
  }
}

}  // namespace timesep
