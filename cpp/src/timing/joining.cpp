#include "timing/joining.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "timing/joiner.hpp"
#include "timing/swings.hpp"

namespace timesep {
namespace {

using namespace paths;

// These bound the work, and are guesses.
constexpr int kRounds = 8;
constexpr int kPriceSteps = 29;    // In which the price of a source grows to 1e5 nats.
constexpr double kEnough = 0.015;  // Nats for each piece that a sweep must gain for another to follow.

double rough_score(const PathModel& model, const Scope& scope, const Control& control) {
  Joiner joiner(model, scope);
  joiner.sweep(control);
  joiner.sweep(control);
  return joiner.objective();
}

// How fast sources move is not known, so ever slower paths are tried, for as long as they score about as well.
// Quick paths can follow the lanes of a subgroup, but also hop from source to source.
double likeliest_moment(PathModel& model, const Control& control) {
  std::pair best(0.0, 16.0 * model.gap);
  for (int step = 0; !model.axes.empty(); ++step) {
    const double moment = std::ldexp(kLeastMoment * model.gap, 2 * step);
    if (!(moment <= model.span)) break;
    model.start(moment);
    const double score = rough_score(model, {model.least_count}, control);
    if (score < best.first - kSlowOdds * model.trains) break;
    best = {std::max(score, best.first), moment};
  }
  return best.second;
}

// Undoes each of `swings` that does not pay for itself in the paths round it.
void test_swings(PathModel& model, std::span<const Swing> swings, const Control& control) {
  for (const Swing& swing : swings) {
    const double reach = kLostMoments * model.moment;
    const Scope scope{model.least_count, swing.start - reach, swing.end + reach};
    const double with = rough_score(model, scope, control);
    turn(model, swing, -1.0);
    if (with < rough_score(model, scope, control) + kSwingCost) continue;
    turn(model, swing, 1.0);
    // A piece that is heard only while all directions change shows no source of its own.
    for (Piece& piece : model.pieces) piece.sought &= piece.start < swing.start || piece.end > swing.end;
  }
}

// Clutter could explain every stray event, so it starts too thin, and paths get their chance to form. So do sources
// with no direction, whose births start cheap.
Joiner fit(PathModel& model, const Control& control) {
  model.blind_birth = kBlindBirth;
  const std::vector<Swing> swings = likely_swings(model);
  for (const Swing& swing : swings) turn(model, swing, 1.0);
  model.start(likeliest_moment(model, control));
  test_swings(model, swings, control);
  Joiner joiner(model, {});
  double clutter = kFirstClutter;
  for (int round = 0; round < kRounds; ++round) {
    const bool settled = joiner.sweep(control) < 1.0 + kEnough * static_cast<double>(model.pieces.size());
    if (settled && round > 0 && (model.axes.empty() || clutter == 1.0)) break;
    model.blind_birth = kBlindBirth + kBirthGrowth * std::pow(std::log1p(model.events / kBirthEvents), 2);
    clutter = std::min(kAnnealing * clutter, 1.0);
    if (round + 2 < kRounds && model.axes.size() + model.cues.size() > 0) {
      model.maximise(joiner.sources(kEarlyMargin), clutter);
    }
  }
  return joiner;
}

// Makes one source of all that are pinned to the same, each piece going with the latest pin before it, and leaves out
// those that are not sought. The pinned come first.
std::vector<std::vector<Index>> as_told(const PathModel& model, std::vector<std::vector<Index>> sources) {
  std::map<std::int32_t, std::vector<Index>> pinned;
  std::erase_if(sources, [&](const std::vector<Index>& own) {
    const auto first = std::ranges::find_if(own, [&](Index piece) { return model.pieces[piece].owner >= 0; });
    if (first == own.end()) return std::ranges::none_of(own, [&](Index piece) { return model.pieces[piece].sought; });
    std::int32_t owner = model.pieces[*first].owner;
    for (const Index piece : own) {
      if (model.pieces[piece].owner >= 0) owner = model.pieces[piece].owner;
      pinned[owner].push_back(piece);
    }
    return true;
  });
  for (auto& [owner, own] : pinned) {
    std::ranges::sort(own);
    sources.insert(sources.begin(), std::move(own));
  }
  return sources;
}

}  // namespace

Joined join(PathModel& model, std::optional<std::size_t> wanted, const Control& control) {
  Joiner joiner = fit(model, control);
  const auto report = [&] { return Joined{as_told(model, joiner.sources(kMargin)), joiner.confidence}; };
  Joined joined = report();
  // A count that is given moves the price of a source until it is met, and never changes a count that already is.
  const bool surplus = wanted && joined.sources.size() > *wanted;
  for (int step = 0; wanted && step < kPriceSteps && joiner.birth >= -kMargin; ++step) {
    if (surplus ? joined.sources.size() <= *wanted : joined.sources.size() >= *wanted) break;
    joiner.birth += (surplus ? 1.0 : -1.0) * std::pow(1.5, step);
    joiner.sweep(control);
    joiner.sweep(control);
    Joined other = report();
    if (surplus && other.sources.size() < *wanted) break;
    joined = std::move(other);
  }
  joined.sources.resize(std::min(joined.sources.size(), wanted.value_or(model.pieces.size())));
  std::ranges::sort(joined.sources);
  return joined;
}

}  // namespace timesep
