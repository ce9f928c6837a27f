#include "timing/paths.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace timesep {
namespace {

using namespace paths;

constexpr float kBinWidth = 0.7F;  // Of a log silence.
constexpr float kNormalPeak = 0.399F;
constexpr double kBarred = -1e3;
constexpr double kHopelessLink = -60.0;  // No likeness of pace or cue makes up for this.

// Log likelihood ratio of one source keeping its pace, against two having theirs.
float pace_ratio(const Path& path, const Piece& before, const Piece& after, bool directed, bool signature) {
  const float change = after.first_pace - before.last_pace;
  if (std::isnan(change)) return 0.0F;
  // A source as steady as a clock keeps its pace, wherever it is; only a signature can say otherwise.
  const float jitter = std::max(before.jitter, after.jitter);
  const bool jumps = signature || (directed && !(before.clock() && after.clock()));
  if (before.jitter > 0.0F && after.jitter > 0.0F && !jumps) {
    return -std::min(0.5F * change * change / (jitter * jitter), 1e3F) - fast_log(jitter * kPaceDensity / kNormalPeak);
  }
  const float narrow = change / kPaceNarrow;
  const float wide = change / kPaceWide;
  float near = kNormalPeak / kPaceNarrow * fast_exp(-0.5F * narrow * narrow);
  if (path.pace_events > 0.0F && !std::isnan(after.pace)) {
    const float variance =
        kOwnPace * kOwnPace * (1.0F + kPaceEvents / path.pace_events + kPaceEvents / static_cast<float>(after.count));
    const float error = after.pace - path.pace;
    near = std::lerp(near, student(error * error / variance) / std::sqrt(variance), kOwnPaceShare);
  }
  const float density =
      kPaceShare * near + (1.0F - kPaceShare) * kNormalPeak / kPaceWide * fast_exp(-0.5F * wide * wide);
  return fast_log(jumps ? kPaceJump + (1.0F - kPaceJump) * density / kPaceDensity : density / kPaceDensity);
}

}  // namespace

// Clutter clusters too, so silences are not told apart below this.
double PathModel::shortest() const { return std::min(kShortestMoments * moment, kShortestGaps * gap); }

int PathModel::bin_of(double silence) const {
  const double place = std::clamp(1.0 + silence / shortest(), 1.0, 1e30);
  return std::min(static_cast<int>(fast_log(static_cast<float>(place)) / kBinWidth), kGapBins - 1);
}

double PathModel::width_of(int bin) const { return shortest() * std::exp(bin * kBinWidth) * std::expm1(kBinWidth); }

float PathModel::cue_ratio(std::size_t cue, const Piece& before, const Piece& after) const {
  const Measurement& head = heads[(&after - pieces.data()) * cues.size() + cue];
  const Measurement& tail = tails[(&before - pieces.data()) * cues.size() + cue];
  const float change = head.value - tail.value;
  if (std::isnan(change)) return 0.0F;
  const auto [turn, scatter, wander] = cues[cue];
  const bool burst = after.train < 0 || (after.fixes > 0 && after.count < kPacedEvents);
  const auto variance = burst ? kBurstVariance
                              : static_cast<float>(scatter * scatter + wander * std::abs(after.start - before.end)) +
                                    head.rounding + tail.rounding;
  const float error = wrap(change, static_cast<float>(turn));
  // Once the value may be anywhere, whose variance is about 1, it says nothing.
  const float lost =
      burst ? std::max(kBurstOutliers, static_cast<float>(1.0 - moment / std::max(after.start - before.end, moment)))
            : std::max(kCueOutliers, variance / (variance + 1.0F));
  const float ratio = student7(error * error / variance) / std::sqrt(variance) * std::min(head.inverse_density, 20.0F);
  return fast_log(lost + (1.0F - lost) * ratio);
}

bool PathModel::at_odds(const Path& path, std::int32_t index) const {
  const Piece& piece = pieces[index];
  if (path.owner >= 0 && piece.owner >= 0) return path.owner != piece.owner;
  if (path.paced == kNoPiece || !std::ranges::all_of(axes, &Axis::moves)) return false;
  const Piece& last = pieces[path.paced];
  if (piece.count < kPacedEvents) return last.clock() && piece.start - last.end > kBout * fast_exp(last.last_pace);
  return (last.clock() || piece.clock()) && !(std::abs(piece.first_pace - last.last_pace) < kSamePace);
}

double PathModel::clashes(std::int32_t earlier, const Piece& later) const {
  const auto own = std::span(overlaps).subspan(later.first_overlap, later.overlaps);
  const auto counted = std::ranges::find(own, earlier, &Overlap::piece);
  const double both = std::min(pieces[earlier].end, later.end) - later.start;
  const double all = both * std::max(later.count - 1, 1) / (later.end - later.start + gap * 1e-9);
  return std::max((counted == own.end() ? all : counted->clashes) - 0.5, 0.0);
}

PathModel::Gain PathModel::link(const Path& path, const Piece& piece) const {
  const Piece& busy = pieces[path.busy];
  const bool directed = path.directed && piece.fixes > 0;
  const bool signature = directed && !std::ranges::all_of(axes, &Axis::moves);
  const bool train = piece.train >= 0;
  const double silence = piece.start - busy.end;
  const double interval = (piece.end - piece.start + gap * 1e-9) / std::max(piece.count - 1, 1);
  Gain gain;
  if (directed) {
    // A source that makes long trains is well in range, and so is seldom lost in a silence.
    // One with a signature is known again after any time.
    const double loss = signature ? 0.0
                        : train && path.train != kNoPiece
                            ? 1.0 / (1.0 + std::min(piece.count, pieces[path.train].count) / kLongTrain)
                            : 1.0;
    gain.total = log_silence[train][bin_of(std::abs(silence))] -
                 std::abs(silence) * loss * (1.0 / (kLostMoments * moment) + kLostInSpan / span);
  } else {
    // Silences count in the source's usual intervals, or one slow train would bridge them cheaply.
    const double slower = std::max(interval, (busy.end - busy.start) / std::max(busy.count - 1, 1));
    const double pause = kPause * (path.pace_events > 0.0F ? fast_exp(path.pace) : slower);
    const auto pauses = static_cast<float>(std::clamp(silence / pause, 0.0, 1e9));
    const auto within = static_cast<float>(std::min(span / pause, 1e30));
    const float resumed = within / ((1.0F + pauses) * (1.0F + pauses)) * fast_exp(-pauses / kBout);
    const float returned = fast_exp(static_cast<float>(-kReturn * (blind_birth + kBirth)));
    gain.total = fast_log(resumed + returned) - log_span;
  }
  // Trains that keep to one clock are the ways by which a machine's pings arrive.
  const bool one_clock = busy.clock() && piece.clock() &&
                         std::abs(piece.pace - busy.pace) < kSameClock * std::max(busy.jitter, piece.jitter);
  if (silence <= 0.0 && busy.train >= 0) {
    // Either the search has slipped for a few events, or the source is several animals on one path.
    const double shared = one_clock ? 0.0 : clashes(path.busy, piece);
    gain.total = train ? gain.total - (directed ? 0.0 : kOverlap) - kOverlapEvent * shared : kBarred;
    // Trains with one signature and one pace are an emitter's, whose pulses they take in turn.
    const bool in_turn = signature && std::abs(piece.pace - busy.pace) < kSamePace;
    const double free = std::min(kFreeOverlap * moment, kFreeGaps * gap);
    const double lasting = in_turn ? 0.0 : std::max(shared - free / interval, 0.0);
    // Once another of its animals has been heard during the train, the rest go on at their usual rate.
    const float usual = log_silence[train][bin_of(std::abs(piece.start - pieces[path.last].end))];
    const float rate = path.last == path.busy ? log_overlap[train] : std::max(log_overlap[train], usual);
    if (directed) gain.total = std::max(gain.total, rate - kGroupEvent * lasting);
  }
  if (!directed && gain.total < kHopelessLink && piece.owner < 0) return gain;
  if (!one_clock && (piece.diffuse ? path.directed : busy.diffuse && piece.fixes > 0)) gain.total += kBarred;
  if (at_odds(path, static_cast<std::int32_t>(&piece - pieces.data()))) gain.total += kBarred;
  if (path.train == kNoPiece) return gain;
  const Piece& before = pieces[path.train];
  for (std::size_t cue = 0; cue < cues.size(); ++cue) gain.identity += cue_ratio(cue, before, piece);
  if (!train) return {gain.total + std::min(gain.identity, 0.0)};  // A cue can only speak against a burst.
  // Only a feature or a glide ties very different paces, as in a buzz that follows straight on.
  const float apart = std::fmin(std::abs(piece.first_pace - before.last_pace), std::abs(piece.pace - path.pace));
  const double lead = (piece.start - before.end) * fast_exp(-std::max(piece.first_pace, before.last_pace));
  const double pace = !directed && apart > std::log(kBuzzPace)
                          ? std::max(kBuzzOdds - std::max(lead - kBuzzLead, 0.0), kBarred)
                          : pace_ratio(path, before, piece, directed, signature);
  gain.total += gain.identity + pace;
  if (before.jitter > 0.0F && piece.jitter > 0.0F) gain.identity += pace;
  return gain;
}

// A Kalman filter for an integrated Ornstein-Uhlenbeck process, with rates counted per memory. Over a time t,
//
//     k = exp(-t / memory),   value += sweep (drift t + (rate - drift) (1 - k)),     rate = drift + k (rate - drift)
//
// with the `Axis::sweep` at the middle of the move. Overhead, that of an azimuth and the spread of all rates grow as
// the squared secant of the elevation.
void PathModel::advance(Path& path, const Fix& fix) const {
  const auto age = static_cast<float>(path.directed ? std::clamp((fix.time - path.time) / memory, 0.0, 1e6) : 0.0);
  const bool brief = age < 0.03F;  // Series keep the precision.
  const float lost = brief ? age * (1.0F - 0.5F * age) : 1.0F - fast_exp(-age);
  const float kept = 1.0F - lost;
  const float spread = brief ? 2.0F / 3 * age * age * age : 2.0F * (age - lost) - lost * lost;
  const float steep = path.secant * fix.secant;
  const float remembered = 1.0F / (1.0F + age * kFade * (1.0F + 0.5F * age * kFade));
  path.agility = 1.0F + (path.agility - 1.0F) * remembered;
  path.extent = 1.0F + (path.extent - 1.0F) * remembered;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    auto& [value, rate, variance, covariance, rate_variance, last_error] = path.states[a];
    if (variance < 0.0F) continue;
    const float rate_spread = spread_of_rates(path, a) * steep;
    const auto drift = static_cast<float>(axes[a].drift * memory);
    const float swung = a == 0 ? fix.heading - path.heading : 0.0F;
    const float moved = drift * age + (rate - drift) * lost;
    const float sweep =
        axes[a].sweep(value + swung + 0.5F * moved * axes[a].sweep(value + swung)) * (axes[a].azimuth ? steep : 1.0F);
    value += sweep * moved + swung;
    rate = drift + (rate - drift) * kept;
    const float reach = sweep * lost;
    variance += reach * (2.0F * covariance + reach * rate_variance) + sweep * rate_spread * spread +
                static_cast<float>(axes[a].wander * memory) * age +
                (a == 0 ? std::abs(fix.heading_variance - path.heading_variance) : 0.0F);
    covariance = kept * (covariance + reach * rate_variance) + rate_spread * std::sqrt(sweep) * lost * lost;
    rate_variance = kept * kept * rate_variance + rate_spread * lost * (1.0F + kept);
  }
  path.time = fix.time;
  path.secant = fix.secant;
  path.heading = fix.heading;
  path.heading_variance = fix.heading_variance;
  path.directed = true;
}

float PathModel::spread_of_rates(const Path& path, std::size_t axis) const {
  return static_cast<float>(std::pow(axes[axis].rate * memory, 2)) * path.agility;
}

// Moves the state of one axis towards a fix. Returns the error's vote on whether the source is more agile than it
// seemed, which counts as much as the path's own variance is of the total.
float PathModel::correct(Path& path, std::size_t axis, float error, float noise, float redundancy) const {
  auto& [value, rate, variance, covariance, rate_variance, last_error] = path.states[axis];
  const float total = variance + noise;
  const float surprise = error * error / total;
  const float vote = (std::min(surprise, kLearntSurprise) - 1.0F) * variance / (total * redundancy);
  // A surprise is blamed on a turn, by widening the state, and not on the measurement.
  if (const float widening = surprise / kSurprise - 1.0F; widening > 0.0F) {
    variance += widening * total;
    rate_variance += std::min(widening, 1.0F) * spread_of_rates(path, axis);
  }
  const float inverse = 1.0F / (variance + noise * redundancy);
  value = wrap(value + variance * inverse * error, static_cast<float>(axes[axis].turn));
  rate += covariance * inverse * error;
  rate_variance = std::max(rate_variance - covariance * covariance * inverse, 0.0F);
  covariance *= 1.0F - variance * inverse;
  variance *= noise * redundancy * inverse;
  return vote;
}

float PathModel::follow(Path& path, std::int32_t index, bool fitting) const {
  const Fix& fix = fixes[index];
  // Errors are alike for a while, so fixes that come quickly teach little.
  const auto moments = static_cast<float>(path.directed ? std::clamp((fix.time - path.time) / moment, 0.0, 1e6) : 1e6);
  const float redundancy = 1.0F + kCorrelation / (moments + 0.1F * kCorrelation);
  advance(path, fix);
  float fresh = 0.0F;  // Log densities of the values that are the path's first,
  float sound = 0.0F;  // and of the others if the fix is sound,
  float wild = 0.0F;   // or wild.
  std::array<float, kMostAxes> errors;
  std::array<float, kMostAxes> noises;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const Axis& axis = axes[a];
    const Measurement& seen = value(index, a);
    Path::State& state = path.states[a];
    noises[a] = (static_cast<float>(axis.scatter * axis.scatter) + seen.rounding) * fix.share;
    noises[a] *= fitting ? 1.0F : kCaution * path.extent;
    errors[a] = state.variance < 0.0F ? NAN : wrap(seen.value - state.value, static_cast<float>(axis.turn));
    if (state.variance < 0.0F && !std::isnan(seen.value)) {
      state = {seen.value, static_cast<float>(axis.drift * memory), noises[a], 0.0F, spread_of_rates(path, a)};
      fresh -= fast_log(static_cast<float>(axis.range));
    }
    if (std::isnan(errors[a])) continue;
    const float total = state.variance + noises[a];
    const float wide = state.variance + kWildVariance * noises[a];
    const float surprise = errors[a] * errors[a] / total;
    const float cost =
        fitting ? std::min(surprise, kMostSurprise) : (kFreedom + 1.0F) * fast_log(1.0F + surprise / kFreedom);
    sound -= 0.5F * (cost + fast_log(total / (kNormalPeak * kNormalPeak)));
    wild -= 0.5F * (errors[a] * errors[a] / wide + fast_log(wide / (kNormalPeak * kNormalPeak)));
  }
  const float wildness = fix.wild * fast_exp(bounded(wild - sound, -30.0F, 30.0F));
  const float either = 1.0F - fix.wild + wildness;
  const float trust = 1.0F - wildness / either * (1.0F - 1.0F / kWildVariance);
  float growth = 0.0F;
  float spreading = 0.0F;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    if (std::isnan(errors[a])) continue;
    // A turn makes errors alike, so the extent is learnt from their changes, as an Allan variance is.
    const float total = path.states[a].variance + noises[a];
    const float error = errors[a] / std::sqrt(total);
    const float change = error - std::exchange(path.states[a].error, error);
    spreading += (std::min(0.5F * change * change, kLearntSurprise) - 1.0F) * noises[a] / total;
    growth += correct(path, a, errors[a], noises[a] / trust, redundancy);
  }
  spreading *= 1.0F - fix.wild / kWild;  // One stray event may only be wild.
  path.extent = bounded(path.extent * fast_exp(kExtentGain * spreading), 1.0F, kMostExtent);
  path.agility = bounded(path.agility * fast_exp(kAgilityGain * growth), kLeastAgility, 1e3F);
  return fresh + (sound + fast_log(either)) / (fitting ? redundancy : 1.0F);
}

// The path as it was at a fix that falls within one of its trains.
Path PathModel::within(const Piece& busy, std::int32_t fix) const {
  const auto own = std::span(fixes).subspan(busy.first_fix, busy.fixes);
  const double time = fixes[fix].time;
  auto near = std::ranges::lower_bound(own.first(own.size() - 1), time, {}, &Fix::time);
  if (near != own.begin() && time - near[-1].time < near->time - time) --near;
  Path local;
  follow(local, busy.first_fix + static_cast<std::int32_t>(near - own.begin()));
  local.time = time - std::abs(time - near->time);
  return local;
}

PathModel::Gain PathModel::take(Path& path, std::int32_t index, int most) const {
  const Piece& piece = pieces[index];
  Gain gain = path.busy == kNoPiece ? Gain{-log_span - (piece.fixes > 0 ? 0.0 : blind_birth)} : link(path, piece);
  gain.total += log_size[piece.size()] + piece.evidence - piece.log_clutter - exclusion(path, piece);
  // Only its first fixes say whose a train is, and only its last where the path goes on from.
  const int count = std::min(piece.fixes, most);
  const int opening = std::min(count, kOpeningFixes);
  gain.total += kFixEvidence * static_cast<float>(count - opening);
  for (int k = 0; k < count; k = k + 1 == opening ? std::max(opening, piece.fixes - kClosingFixes) : k + 1) {
    const std::int32_t fix = piece.first_fix + k;
    const bool passed = path.directed && fixes[fix].time < path.time && pieces[path.busy].fixes > 0;
    const bool first = k == 0 && path.directed;
    float ratio = -fixes[fix].log_clutter;
    if (passed) {
      Path then = within(pieces[path.busy], fix);
      ratio += follow(then, fix);
    } else {
      ratio += follow(path, fix);
    }
    if (k < opening) gain.total += k > 0 ? std::max(ratio, kWorstFix) : ratio;
    if (first) gain.identity += ratio;
  }
  path.last = index;
  if (piece.count >= kPacedEvents) path.paced = index;
  if (piece.train >= 0 && !std::isnan(piece.pace)) {
    const float weight = std::min(static_cast<float>(piece.count), kPaceMemory) *
                         (path.pace_events > 0.0F && piece.pace < path.pace - std::log(kBuzzPace) ? 0.0F : 1.0F);
    path.pace_events = std::min(path.pace_events, kPaceMemory) + weight;
    path.pace += (piece.pace - path.pace) * weight / path.pace_events;
  }
  if (piece.owner >= 0) {
    gain = {gain.total + kPinned, kPinned};
    path.owner = piece.owner;
  }
  if (path.busy == kNoPiece || piece.end >= pieces[path.busy].end) path.busy = index;
  if (piece.train >= 0 && (path.train == kNoPiece || piece.end >= pieces[path.train].end)) path.train = index;
  return gain;
}

bool PathModel::out_of_reach(const Path& path, std::int32_t index) const {
  const Piece& piece = pieces[index];
  if (!path.directed || piece.fixes == 0) return piece.train < 0 && path.train == kNoPiece && path.busy != kNoPiece;
  if (fixes[piece.first_fix].heading != path.heading) return false;
  const auto age = static_cast<float>(std::min(std::abs(fixes[piece.first_fix].time - path.time) / memory, 1e6));
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const Axis& axis = axes[a];
    const Measurement& seen = value(piece.first_fix, a);
    const Path::State& state = path.states[a];
    const float moved = age *
                        (std::abs(state.rate) + static_cast<float>(axis.rate * memory) * std::sqrt(path.agility)) *
                        path.secant * fixes[piece.first_fix].secant;
    const float variance = state.variance + moved * moved + static_cast<float>(axis.wander * memory) * age +
                           kCaution * path.extent * (static_cast<float>(axis.scatter * axis.scatter) + seen.rounding);
    const float error = wrap(seen.value - state.value, static_cast<float>(axis.turn));
    if (state.variance >= 0.0F && error * error > kReach * variance) return true;
  }
  return false;
}

}  // namespace timesep
