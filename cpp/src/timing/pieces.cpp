#include "timing/pieces.hpp"

#include <algorithm>
#include <cmath>

#include "support/statistics.hpp"
#include "timing/swings.hpp"

namespace timesep {

using namespace paths;

namespace {

// The shortest interval among the two events to either side of the place `at` in a train.
double local_interval(std::span<const double> times, std::span<const std::int32_t> own, std::size_t at) {
  double least = INFINITY;
  for (std::size_t k = std::max<std::size_t>(at, 3) - 2; k < std::min(at + 3, own.size()); ++k)
    least = std::min(least, times[own[k]] - times[own[k - 1]]);
  return least;
}

// How many events of `later` come too soon before or after one of `earlier`, by the share of its first few that do.
float count_clashes(std::span<const double> times, std::span<const std::int32_t> earlier,
                    std::span<const std::int32_t> later) {
  auto next = std::ranges::lower_bound(earlier, later.front());
  const std::size_t shared = std::ranges::lower_bound(later, earlier.back()) - later.begin();
  const std::size_t judged = std::min(shared, kJudgedEvents);
  std::size_t clashes = 0;
  for (std::size_t seen = 0; seen < judged; ++seen) {
    while (*next < later[seen]) ++next;
    const double time = times[later[seen]];
    const double interval =
        std::min(local_interval(times, earlier, next - earlier.begin()), local_interval(times, later, seen));
    clashes += std::min(time - times[next[-1]], times[*next] - time) <= kClash * interval ? 1 : 0;
  }
  return static_cast<float>(clashes * shared) / static_cast<float>(judged);
}

}  // namespace

PieceMaker::PieceMaker(const Events& events, std::span<const Feature> features, const std::vector<bool>& telling,
                       PathModel& model)
    : events_(events), features_(features), model_(model) {
  for (std::size_t f = 0; f < features.size(); ++f) {
    const Feature& feature = features[f];
    const std::size_t tail = feature.knots.size() / 50;
    const double low = feature.knots[tail];
    const double range = feature.knots[feature.knots.size() - 1 - tail] - low;
    const double noise = std::max(feature.noise, feature.least_noise);
    const bool wide = feature.outliers < 1.0 && std::max(range, kAngleRange * feature.turn) > kLeastRange * noise;
    if (feature.identifies() && wide && axes_.size() < kMostAxes) {
      axes_.push_back(f);
      const double margin = kLeastRange * noise;
      const bool round = feature.turn > 0.0;
      model.axes.push_back({.turn = feature.turn,
                            .low = round ? -0.5 * feature.turn : low - margin,
                            .range = round ? feature.turn : range + 2.0 * margin,
                            .least_scatter = std::max(feature.least_noise, 0.3 * noise),
                            .most_scatter = 4.0 * noise,
                            .scatter = noise,
                            .moves = feature.kind == Kind::kPosition,
                            .azimuth = feature.elevation >= 0,
                            .ahead = -feature.origin / feature.unit});
    } else if (telling[f]) {
      cues_.push_back(f);
      model.cues.push_back({feature.turn, std::max(noise, 0.1), 1.0 / model.span});
    }
  }
  // A signature says all that a cue could, and a scanning emitter's level says nothing.
  signed_ = !std::ranges::all_of(model.axes, &Axis::moves);
  if (signed_) {
    cues_.clear();
    model.cues.clear();
  }
}

// Appends the median of each `wanted` feature over `some` events. Returns whether any is known.
bool PieceMaker::add_medians(Indices some, std::span<const std::size_t> wanted,
                             std::vector<Measurement>& medians) const {
  std::array<std::array<Measurement, kMostFeatures>, kCueEvents> rows;
  for (std::size_t k = 0; k < some.size(); ++k) measure(features_, row_of(some[k]), rows[k].data());
  bool any = false;
  for (const std::size_t f : wanted) {
    Measurement& median = medians.emplace_back(rows[0][f]);
    const auto turn = static_cast<float>(features_[f].turn);
    std::array<double, kCueEvents> offsets;
    std::size_t count = 0;
    for (std::size_t k = 0; k < some.size(); ++k) {
      if (std::isnan(rows[k][f].value)) continue;
      if (count == 0) median = rows[k][f];
      offsets[count++] = wrap(rows[k][f].value - median.value, turn);
    }
    any = any || count > 0;
    if (count < 2) continue;
    const auto known = std::span(offsets).first(count);
    const double middle = quantile(known, 0.5);
    for (double& offset : known) offset = std::abs(offset - middle);
    median.value = wrap(median.value + static_cast<float>(middle), turn);
    median.rounding =
        std::max(median.rounding,
                 static_cast<float>(std::pow(quantile(known, 0.49), 2) -
                                    std::pow(2.0 * features_[f].noise, 2)));  // Events that disagree say little.
  }
  return any;
}

float PieceMaker::secant_of(std::int32_t event) const {
  const auto azimuth = std::ranges::find_if(features_, [](const Feature& feature) { return feature.elevation >= 0; });
  if (azimuth == features_.end()) return 1.0F;
  return secant(features_[azimuth->elevation], value_of(features_, azimuth->elevation, row_of(event)));
}

std::int32_t PieceMaker::add(Piece piece, Indices own) {
  const std::span<const double> times = events_.times;
  const std::int32_t low = std::max(own.front() - kLocal, 0);
  const std::int32_t high = std::min<std::int32_t>(own.front() + kLocal, std::ssize(times) - 1);
  const double gap = std::min((times[high] - times[low]) / (high - low), model_.gap);
  const double interval = (piece.end - piece.start) / std::max(piece.count - 1, 1);
  const bool brief = piece.jitter == 0.0F && piece.end - piece.start <= kBurstLength * gap &&
                     interval <= (piece.count < kTrainEvents ? kBurstPause : kBurstPace) * gap;

  // A few events that are far apart show no rhythm, and no one place.
  const bool thin = piece.jitter == 0.0F && piece.count < kThinEvents && interval > kBurstLength * model_.gap;
  if (thin && !axes_.empty() && !signed_ && piece.owner < 0) return kNoPiece;

  const bool swept = !axes_.empty() && model_.axes[0].turn > 0.0 && note_sweeps(own);
  piece.first_fix = static_cast<std::int32_t>(model_.fixes.size());
  const std::size_t parts =
      axes_.empty() ? 0
      : brief       ? 1
                    : std::min((own.size() + kFixEvents - 1) / kFixEvents, signed_ ? kSignedFixes : own.size());
  for (std::size_t part = 0; part < parts; ++part) {
    const std::size_t begin = part * own.size() / parts;
    const Indices some = own.subspan(begin, std::min((part + 1) * own.size() / parts - begin, kFixEvents));
    if (add_medians(some, axes_, model_.values)) {
      const double time = 0.5 * (times[some[some.size() / 2]] + times[some[(some.size() - 1) / 2]]);
      const auto count = static_cast<float>(some.size());
      model_.fixes.push_back(
          {time, brief ? 1.0F : kSharedError + (1.0F - kSharedError) / count, parts == 1 ? kWild / count : 0.0F});
      model_.fixes.back().secant = secant_of(some[some.size() / 2]);
      ++piece.fixes;
    }
    model_.values.resize(model_.fixes.size() * axes_.size());
  }
  std::int32_t diffuse = 0;
  for (std::int32_t fix = piece.first_fix; fix < piece.first_fix + piece.fixes && piece.count > 1 && !signed_; ++fix) {
    const Axis& axis = model_.axes[0];
    const double widest = std::max(kDiffuse * axis.range, kBurstWidth * axis.scatter) * model_.fixes[fix].secant;
    diffuse += model_.value(fix, 0).rounding > widest * widest ? 1 : 0;
  }
  const auto is_noise = [&](std::int32_t event) {
    return std::ranges::binary_search(self_noise_, direction_of(event));
  };
  piece.diffuse = (!swept && 3 * diffuse > piece.fixes) ||
                  (!self_noise_.empty() && 3 * std::ranges::count_if(own, is_noise) > piece.count);
  if (piece.diffuse) {
    piece.fixes = 0;
    model_.fixes.resize(piece.first_fix);
    model_.values.resize(model_.fixes.size() * axes_.size());
    if (brief) return kNoPiece;
  }
  if (brief && piece.fixes > 0) {
    piece.evidence = std::max(piece.evidence - kBurstRhythm, 0.0F);
    return add_to_burst(piece, own, gap);
  }
  if (piece.count == 1 && piece.jitter == 0.0F) return kNoPiece;
  piece.train = model_.trains++;
  if (!signed_) note_overlaps(piece, own);
  return append(piece, own);
}

void PieceMaker::note_overlaps(Piece& piece, Indices own) {
  std::erase_if(going_, [&](const auto& train) { return train.second.back() < own.front(); });
  piece.first_overlap = static_cast<std::int32_t>(model_.overlaps.size());
  piece.overlaps = static_cast<std::int32_t>(going_.size());
  for (const auto& [earlier, theirs] : going_)
    model_.overlaps.push_back({earlier, count_clashes(events_.times, theirs, own)});
  going_.emplace_back(model_.pieces.size(), own);
}

std::int32_t PieceMaker::append(const Piece& piece, Indices own) {
  if (!cues_.empty()) {
    const std::size_t count = std::min(own.size(), kCueEvents);
    add_medians(own.first(count), cues_, model_.heads);
    add_medians(own.last(count), cues_, model_.tails);
    for (auto* ends : {&model_.heads, &model_.tails}) {
      for (Measurement& end : std::span(*ends).last(cues_.size()))
        end.rounding += kCueNoise / static_cast<float>(count);
    }
  }
  model_.pieces.push_back(piece);
  return static_cast<std::int32_t>(model_.pieces.size() - 1);
}

// Returns whether the train sweeps round at all.
bool PieceMaker::note_sweeps(Indices own) {
  if (own.size() <= kSwingSteps) return false;
  std::vector<double> times, values;
  for (const std::int32_t event : own) {
    times.push_back(events_.times[event]);
    values.push_back(given(features_[axes_[0]], row_of(event)[axes_[0]]));
  }
  const std::vector<Swing> steps = sweeps_of(times, values, features_[axes_[0]]);
  model_.swept.insert(model_.swept.end(), steps.begin(), steps.end());
  return !steps.empty();
}

void PieceMaker::allow_hops() {
  for (const Piece& piece : model_.pieces) {
    const auto values = std::span(model_.values).subspan(piece.first_fix * axes_.size(), piece.fixes * axes_.size());
    // What tells an emitter from its neighbour is then its rhythm, or else two other features.
    if (piece.count < kPacedEvents && axes_.size() < 3) continue;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Feature& feature = features_[axes_[k % axes_.size()]];
      if (feature.kind != Kind::kSignature) continue;
      values[k].rounding += static_cast<float>(std::pow(kHop * (values[k].value + feature.origin / feature.unit), 2));
    }
  }
}

std::int32_t PieceMaker::add_to_burst(const Piece& piece, Indices own, double gap) {
  const auto count = static_cast<std::int32_t>(model_.pieces.size());
  for (std::int32_t k = count - 1; k >= std::max(count - kOpenBursts, 0); --k) {
    Piece& burst = model_.pieces[k];
    if (burst.train >= 0 || piece.start > burst.end + kBurstPause * gap ||
        piece.start > burst.start + kBurstLength * gap)
      continue;
    bool near = burst.owner == piece.owner;
    for (std::size_t a = 0; a < axes_.size(); ++a) {
      const float change = model_.value(piece.first_fix, a).value - model_.value(burst.first_fix, a).value;
      near = near &&
             std::abs(wrap(change, static_cast<float>(model_.axes[a].turn))) <= kBurstWidth * model_.axes[a].scatter;
    }
    if (!near) continue;
    burst.end = std::max(burst.end, piece.end);
    burst.count += piece.count;
    burst.evidence += piece.evidence;
    model_.fixes[burst.first_fix].wild = kWild / static_cast<float>(std::min<std::size_t>(burst.count, kFixEvents));
    model_.fixes.pop_back();
    model_.values.resize(model_.fixes.size() * axes_.size());
    return k;
  }
  return append(piece, own);
}

PieceMaker::Direction PieceMaker::direction_of(std::int32_t event) const {
  Direction direction = {};
  for (std::size_t a = 0; a < axes_.size(); ++a) {
    const Feature& feature = features_[axes_[a]];
    double value = given(feature, row_of(event)[axes_[a]]) / feature.unit;
    if (feature.turn > 0.0) value -= std::remainder(value, kSameAngle * feature.turn);
    direction[a] =
        std::isnan(value) ? 1e30F : static_cast<float>(std::clamp(value - feature.origin / feature.unit, -1e6, 1e6));
  }
  return direction;
}

bool PieceMaker::locates(std::int32_t event) const {
  return std::ranges::any_of(axes_, [&](std::size_t f) { return !std::isnan(given(features_[f], row_of(event)[f])); });
}

float PieceMaker::agreement(Indices own) const {
  own = own.first(std::min(own.size(), kFixEvents));
  std::vector<Measurement> medians;
  add_medians(own, axes_, medians);
  std::ptrdiff_t agreeing = 0;
  for (std::size_t a = 0; a < axes_.size(); ++a) {
    const Axis& axis = model_.axes[a];
    const auto near = [&](std::int32_t event) {
      const float value = value_of(features_, axes_[a], row_of(event));
      return std::abs(wrap(value - medians[a].value, static_cast<float>(axis.turn))) < kDiffuse * axis.range;
    };
    agreeing += std::max<std::ptrdiff_t>(std::ranges::count_if(own, near) - 1, 0);
  }
  return static_cast<float>(static_cast<double>(agreeing) * -std::log(2.0 * kDiffuse));
}

void PieceMaker::find_self_noise(Indices strays) {
  std::vector<Direction> ordered;
  for (const std::int32_t event : std::ranges::any_of(model_.axes, &Axis::moves) ? strays : Indices{})
    ordered.push_back(direction_of(event));
  std::ranges::sort(ordered);
  for (auto first = ordered.begin(), end = first; first != ordered.end(); first = end) {
    end = std::find_if(first, ordered.end(), [&](const auto& other) { return other != *first; });
    const auto repeats = static_cast<std::size_t>(end - first);
    std::size_t others = 0;
    const auto near = [&](const auto& other, std::size_t a) {
      return std::abs(other[a] - (*first)[a]) < kRepeatReach * model_.axes[a].range;
    };
    const auto count_near = [&](auto other, const auto& last) {
      for (; repeats >= kLeastRepeats && other != last && near(*other, 0) && others * kRepeatExcess < repeats;
           ++other) {
        std::size_t a = 1;
        while (a < axes_.size() && near(*other, a)) ++a;
        others += a == axes_.size() ? 1 : 0;
      }
    };
    count_near(end, ordered.end());
    count_near(std::reverse_iterator(first), ordered.rend());
    if (others > 0 && others * kRepeatExcess < repeats) self_noise_.push_back(*first);
  }
}

}  // namespace timesep
