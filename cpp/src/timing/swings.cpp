#include "timing/swings.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace timesep {
namespace {

using namespace paths;

struct Bearing {
  double time;
  float value;
};

// A direction that several fixes share, with the one of them that is nearest in time to a swing.
struct Direction {
  const Bearing* nearest;
  float mean;
  int count;
};

std::vector<Direction> directions_of(const auto& bearings, float reach, float turn) {
  std::vector<Direction> found;
  for (const Bearing& one : bearings) {
    const auto near = std::ranges::find_if(
        found, [&](const Direction& old) { return std::abs(wrap(one.value - old.mean, turn)) < reach; });
    if (near == found.end()) {
      found.push_back({&one, one.value, 1});
    } else {
      if (near->count == 1 && std::abs(&one - near->nearest) > kPassing) near->nearest = &one;
      near->mean += wrap(one.value - near->mean, turn) / static_cast<float>(++near->count);
    }
  }
  std::erase_if(found, [](const Direction& one) { return one.count < 2; });
  // A source that moves leaves directions side by side, which are no pattern.
  const auto crowded = [&](const Direction& one) {
    return std::ranges::count_if(found, [&](const Direction& other) {
             return std::abs(wrap(one.mean - other.mean, turn)) < kApart * reach;
           }) > 1;
  };
  if (std::ranges::any_of(found, crowded)) found.clear();
  return found;
}

// The swings after which nearly every direction is one from before them, shifted alike, and none is unmoved.
std::vector<Swing> shifts_of(const PathModel& model) {
  const auto reach = static_cast<float>(kSameDirection * model.axes[0].scatter);
  const auto turn = static_cast<float>(model.axes[0].turn);
  std::vector<Bearing> all;
  for (const Piece& piece : model.pieces) {
    for (std::int32_t fix = piece.first_fix; piece.count >= kPacedEvents && fix < piece.first_fix + piece.fixes;
         ++fix) {
      if (!std::isnan(model.value(fix, 0).value)) all.push_back({model.fixes[fix].time, model.value(fix, 0).value});
    }
  }
  std::ranges::stable_sort(all, {}, &Bearing::time);
  std::vector<Swing> swings;
  std::size_t settled = 0;
  for (std::size_t k = 1; k < all.size(); ++k) {
    const auto earlier = std::span(all).first(k).last(std::min(k - settled, kPatternFixes)) | std::views::reverse;
    const auto near = [&](const Bearing& old) { return std::abs(wrap(all[k].value - old.value, turn)) < reach; };
    if (std::ranges::count_if(earlier, near) > 1) continue;
    const auto before = directions_of(earlier, reach, turn);
    const auto after =
        directions_of(std::span(all).subspan(k).first(std::min(all.size() - k, kPatternFixes)), reach, turn);
    const auto matches = [&](float shift) {
      return std::ranges::count_if(after, [&](const Direction& late) {
        return std::ranges::any_of(before, [&](const Direction& early) {
          return std::abs(wrap(late.mean - early.mean - shift, turn)) < reach;
        });
      });
    };
    if (std::min(before.size(), after.size()) < 2 || matches(0.0F) > 0) continue;
    std::pair<std::ptrdiff_t, float> best;  // Of shifts that match as many, the least.
    for (const Direction& early : before) {
      for (const Direction& late : after) {
        const float shift = wrap(late.mean - early.mean, turn);
        if (std::pair(matches(shift), -std::abs(shift)) > std::pair(best.first, -std::abs(best.second)))
          best = {matches(shift), shift};
      }
    }
    const Swing swing{std::ranges::max(before, {}, &Direction::nearest).nearest->time,
                      std::ranges::min(after, {}, &Direction::nearest).nearest->time, best.second, kShiftError};
    if (best.first < std::min(std::ssize(before), std::ssize(after)) || std::abs(swing.change) < kLeastSwing * turn ||
        swing.end - swing.start > kLongestSwing * model.gap)
      continue;
    swings.push_back(swing);
    settled = k;
  }
  return swings;
}

}  // namespace

std::vector<Swing> sweeps_of(std::span<const double> times, std::span<const double> values, const Feature& feature) {
  std::vector<Swing> swings, run;
  std::size_t steps = 0;
  double total = 0.0;
  for (std::size_t k = 1; k <= values.size(); ++k) {
    const double change =
        k < values.size() ? std::remainder((values[k] - values[k - 1]) / feature.unit, feature.turn) : 0.0;
    const bool large =
        std::abs(change) > kSwingStep * feature.noise && std::abs(change) < 2.0 * kLeastSwing * feature.turn;
    if (!large || change * total < 0.0) {
      const bool even =
          std::ranges::all_of(run, [&](const Swing& step) { return 2.0 * std::abs(step.change) < std::abs(total); });
      if (run.size() >= kSwingSteps && std::abs(total) > kLeastSwing * feature.turn && even)
        swings.insert(swings.end(), run.begin(), run.end());
      run.clear();
      total = 0.0;
    }
    if (!large) continue;
    ++steps;
    run.push_back({times[k - 1], times[k], change});
    total += change;
  }
  // Directions from all over also take a few steps one way, now and then.
  if (2 * swings.size() < steps - std::min(steps, values.size() / 2)) swings.clear();
  return swings;
}

std::vector<Swing> likely_swings(const PathModel& model) {
  if (model.axes.empty() || model.axes[0].turn == 0.0) return {};
  std::vector<Swing> swept = model.swept;
  std::vector<Swing> shifts = shifts_of(model);
  std::vector<Swing> sweeps;
  std::ranges::sort(swept, {}, &Swing::start);
  for (auto step = swept.begin(); step != swept.end();) {
    // Where trains overlap, each moment counts once.
    Swing swing{step->start, step->start, 0.0};
    for (; step != swept.end() && step->start <= swing.end; ++step) {
      if (step->end <= swing.end) continue;
      swing.change += step->change * (step->end - swing.end) / (step->end - step->start);
      swing.end = step->end;
    }
    // The pattern says how far the array swung, and the trains when.
    const auto known = std::ranges::find_if(
        shifts, [&](const Swing& shift) { return shift.start < swing.end && swing.start < shift.end; });
    if (known != shifts.end()) {
      *known = {std::min(known->start, swing.start), std::max(known->end, swing.end), known->change, kShiftError};
    } else {
      sweeps.push_back(swing);
    }
  }
  shifts.insert(shifts.end(), sweeps.begin(), sweeps.end());
  return shifts;
}

void turn(PathModel& model, const Swing& swing, double sign) {
  for (std::size_t k = 0; k < model.fixes.size(); ++k) {
    Fix& fix = model.fixes[k];
    if (fix.time <= swing.start) continue;
    const double share = fix.time < swing.end ? (fix.time - swing.start) / (swing.end - swing.start) : 1.0;
    fix.heading += static_cast<float>(sign * share * swing.change);
    fix.heading_variance += static_cast<float>(sign * share * std::pow(swing.error * swing.change, 2));
    model.values[k * model.axes.size()].rounding +=
        static_cast<float>(sign * share * (1.0 - share) * std::pow(kUneven * swing.change, 2));
  }
}

}  // namespace timesep
