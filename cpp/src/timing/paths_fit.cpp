// Starting values and the M-steps of the model of paths.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/statistics.hpp"
#include "timing/climb.hpp"
#include "timing/paths.hpp"

namespace timesep {
namespace {

using namespace paths;

constexpr std::size_t kLeastSteps = 6;     // Along trains, that bound the scatter.
constexpr std::size_t kMostFitted = 4000;  // Fixes that the motion is fitted to,
constexpr std::size_t kEnoughFixes = 200;  // and that are enough, as is a quarter of them all.

// The changes on one axis from each fix of a train to its next.
std::vector<double> steps_in_trains(const PathModel& model, std::size_t axis) {
  std::vector<double> steps;
  for (const Piece& piece : model.pieces) {
    for (std::int32_t fix = piece.first_fix + 1; fix < piece.first_fix + piece.fixes; ++fix) {
      const float step = model.value(fix, axis).value - model.value(fix - 1, axis).value;
      if (!std::isnan(step)) steps.push_back(std::abs(wrap(step, static_cast<float>(model.axes[axis].turn))));
    }
  }
  return steps;
}

}  // namespace

// Each fix is paired with the latest one near it, but not in its own burst. Those of other sources fill the gate
// evenly, as its outer half shows. Nine in ten of the rest lie within 1.645 sqrt(2) scatters.
void PathModel::measure_scatter() {
  // Trains and long bursts are the least likely to be clutter, so they are used alone if there are enough.
  std::vector<std::int32_t> order;
  for (const int least : {kPacedEvents, 1}) {
    least_count = least;
    order.clear();
    for (const Piece& piece : pieces) {
      for (std::int32_t fix = piece.first_fix; piece.count >= least && fix < piece.first_fix + piece.fixes; ++fix) {
        if (value(fix, 0).rounding < std::pow(axes[0].range / 256, 2)) order.push_back(fix);
      }
    }
    if (order.size() >= std::min(kEnoughFixes, fixes.size() / 4 + 1)) break;
  }
  std::ranges::stable_sort(order, {}, [&](std::int32_t fix) { return fixes[fix].time; });
  const auto gate = [](const Axis& axis) { return std::max(kGate * axis.range, 6.0 * axis.scatter); };
  std::vector<std::vector<double>> distances(axes.size());
  for (std::size_t k = 0; k < order.size(); k += order.size() / kMostFitted + 1) {
    for (std::size_t before = k; before-- > std::max(k, kBlock) - kBlock;) {
      if (fixes[order[k]].time - fixes[order[before]].time < kBurstPause * gap) continue;
      std::array<double, kMostAxes> gates = {};
      for (std::size_t a = 0; a < axes.size(); ++a) {
        const float change = value(order[k], a).value - value(order[before], a).value;
        gates[a] = std::abs(wrap(change, static_cast<float>(axes[a].turn))) / gate(axes[a]);
      }
      if (std::ranges::any_of(gates, [](double share) { return share > 1.0; })) continue;
      for (std::size_t a = 0; a < axes.size(); ++a) {
        if (!std::isnan(gates[a])) distances[a].push_back(gates[a]);
      }
      break;
    }
  }
  for (std::size_t a = 0; a < axes.size(); ++a) {
    std::vector<double>& shares = distances[a];
    std::ranges::sort(shares);
    const auto chance = 2.0 * static_cast<double>(shares.end() - std::ranges::upper_bound(shares, 0.5));
    const double own = static_cast<double>(shares.size()) - chance;
    std::size_t k = 0;
    while (k < shares.size() && static_cast<double>(k + 1) - chance * shares[k] < 0.9 * own) ++k;
    if (!axes[a].moves || k == shares.size()) continue;
    // Neighbouring sources share a gate, but no train.
    double scatter = shares[k] * gate(axes[a]) / 2.33;
    if (std::vector<double> steps = steps_in_trains(*this, a); steps.size() >= kLeastSteps)
      scatter = std::min(scatter, quantile(steps, 0.9));
    axes[a].scatter = std::max(axes[a].scatter, scatter);
    axes[a].most_scatter = kMostScatter * axes[a].scatter;
    axes[a].least_scatter = std::max(axes[a].least_scatter, kLeastScatter * axes[a].scatter);
  }
}

void PathModel::start(double first_moment) {
  moment = first_moment;
  log_span = std::log(span);
  memory = kLeastMemory * moment;
  for (Axis& axis : axes) {
    axis.rate = axis.moves ? axis.scatter / moment : 0.0;
    axis.wander = axis.scatter * axis.scatter / memory;
  }
  maximise_clutter({}, kFirstClutter);
  maximise_silences({});
}

void PathModel::maximise(Sources sources, double share) {
  maximise_drift(sources);
  maximise_motion(sources);
  maximise_cues(sources);
  maximise_clutter(sources, share);
  maximise_silences(sources);
  find_neighbours(sources);
}

void PathModel::maximise_silences(Sources sources) {
  std::array<std::array<double, kGapBins>, 2> counts = {};
  std::array<double, 2> during = {};
  std::array<double, Piece::kSizes> sizes = kSizePrior;
  double links = kSilencePrior;
  double busy_time = 0.0;
  for (const auto& source : sources) {
    const Piece* busy = nullptr;
    const double weight = 1.0 / (1.0 + static_cast<double>(source.size()) / kMostLinks);
    for (const std::int32_t index : source) {
      const Piece& piece = pieces[index];
      if (piece.train < 0) sizes[piece.size()] += weight;
      busy_time += weight * (piece.end - piece.start);
      if (busy != nullptr && piece.fixes > 0) {
        const bool overlap = piece.start <= busy->end && busy->train >= 0;
        (overlap ? during[piece.train >= 0] : counts[piece.train >= 0][bin_of(piece.start - busy->end)]) += weight;
        links += overlap ? 0.0 : weight;
      }
      if (busy == nullptr || piece.end >= busy->end) busy = &piece;
    }
  }
  // Before any source is known, theirs are as the bursts of all.
  for (const Piece& piece : sources.empty() ? std::span(pieces) : std::span<Piece>{}) {
    if (piece.train < 0) sizes[piece.size()] += piece.count;
  }
  const double bursts = std::reduce(sizes.begin(), sizes.end());
  for (int size = 1; size < Piece::kSizes; ++size) log_size[size] = static_cast<float>(std::log(sizes[size] / bursts));
  // The prior is even in the log of a silence up to a few moments, and then falls off.
  std::array<double, kGapBins> prior;
  for (int bin = 0; bin < kGapBins; ++bin)
    prior[bin] = 1.0 / (1.0 + width_of(bin) / std::min(kSilenceMoments * moment, kSilenceGaps * gap));
  const double total = 2.0 * std::reduce(prior.begin(), prior.end());
  for (const int train : {0, 1}) {
    for (int bin = 0; bin < kGapBins; ++bin) {
      const auto& own = counts[train];
      const double smooth = 0.5 * own[bin] + 0.25 * (own[std::max(bin - 1, 0)] + own[std::min(bin + 1, kGapBins - 1)]);
      log_silence[train][bin] =
          static_cast<float>(std::log((smooth + kSilencePrior * prior[bin] / total) / (links * width_of(bin))));
    }
    log_overlap[train] = static_cast<float>(std::log((during[train] + 0.3) / (busy_time + 10.0 * moment)));
  }
}

// The drift is the mean rate over the sources' lives, shrunk towards 0 by one that stays put.
void PathModel::maximise_drift(Sources sources) {
  for (std::size_t a = 0; a < axes.size(); ++a) {
    double moved = 0.0;
    double time = span;
    for (const auto& source : sources) {
      std::int32_t before = -1;
      for (const std::int32_t index : source) {
        for (std::int32_t fix = pieces[index].first_fix; fix < pieces[index].first_fix + pieces[index].fixes; ++fix) {
          if (std::isnan(value(fix, a).value)) continue;
          if (before >= 0) {
            moved += wrap(value(fix, a).value - value(before, a).value, static_cast<float>(axes[a].turn)) -
                     (a == 0 ? fixes[fix].heading - fixes[before].heading : 0.0F);
            time += (fixes[fix].time - fixes[before].time) * 0.5 *
                    (axes[a].sweep(value(fix, a).value) + axes[a].sweep(value(before, a).value));
          }
          before = fix;
        }
      }
    }
    axes[a].drift = axes[a].moves ? moved / time : 0.0;
  }
}

void PathModel::maximise_motion(Sources sources) {
  std::size_t total = 1;
  for (const auto& source : sources) {
    for (const std::int32_t piece : source) total += pieces[piece].fixes;
  }
  const auto motion = [&] {
    double score = 0.0;
    for (const auto& source : sources) {
      Path path;
      std::size_t left = source.size() * kMostFitted / total + 1;
      for (std::size_t k = 0; k < source.size() && left > 0; ++k, --left) {
        const Piece& piece = pieces[source[k]];
        if (piece.count < least_count) continue;
        // Long bursts and trains are the least likely to be clutter. A machine says little of how animals move.
        const double weight =
            std::pow(std::min<std::size_t>(piece.count, kFixEvents), kCountWeight) * (piece.jitter > 0.0F ? 0.01 : 1.0);
        for (std::int32_t fix = piece.first_fix;
             fix < piece.first_fix + std::min<std::int32_t>(piece.fixes, kMostFitted); ++fix) {
          if (!path.directed || fixes[fix].time >= path.time) score += weight * follow(path, fix, true);
        }
      }
    }
    return score;
  };
  double best = motion();
  for (Axis& axis : axes) {
    climb(axis.scatter, 1.3, axis.least_scatter, axis.most_scatter, best, motion);
    if (axis.moves) climb(axis.rate, 1.6, 0.1 * axis.scatter / span, axis.scatter / gap, best, motion);
    if (axis.moves && axis.turn > 0.0) {
      const double before = std::exchange(axis.passing, kPassedBy - axis.passing);
      const double score = motion();
      if (score > best + kPassingCost) {
        best = score;
      } else {
        axis.passing = before;
      }
    }
    climb(axis.wander, 3.0, 0.1 * axis.scatter * axis.scatter / span,
          axis.scatter * axis.scatter / (kQuickestWander * moment), best, motion);
  }
  double quickest = span;
  for (const Axis& axis : axes) quickest = std::min(quickest, axis.scatter / axis.rate);
  if (total > 1) {
    climb(memory, 1.6, kLeastMemory * quickest, kMostMemory * quickest, best, motion);
    memory = std::clamp(memory, kLeastMemory * quickest, kMostMemory * quickest);
    moment = quickest;
  }
}

void PathModel::maximise_cues(Sources sources) {
  for (std::size_t cue = 0; cue < cues.size(); ++cue) {
    const auto likeness = [&] {
      double score = 0.0;
      for (const auto& source : sources) {
        const Piece* before = nullptr;
        for (const std::int32_t index : source) {
          if (pieces[index].train < 0) continue;
          if (before != nullptr) score += cue_ratio(cue, *before, pieces[index]);
          before = &pieces[index];
        }
      }
      return score;
    };
    double best = likeness();
    climb(cues[cue].scatter, 1.5, 0.1, 10.0, best, likeness);
    climb(cues[cue].wander, 3.0, 0.1 / span, 1.0 / gap, best, likeness);
  }
}

}  // namespace timesep
