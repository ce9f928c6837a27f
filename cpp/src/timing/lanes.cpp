#include "timing/lanes.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>
#include <utility>

namespace timesep {
namespace {

using namespace paths;

constexpr int kRounds = 2;  // A merge may bring two more sources side by side.

using Pieces = std::vector<std::int32_t>;
using Some = std::span<const std::int32_t>;

// A source, with its path after each of its pieces.
struct Course {
  Pieces pieces;
  std::vector<Path> paths;
  double score = 0.0;

  Course(const PathModel& model, Pieces own) : pieces(std::move(own)) {
    std::ranges::sort(pieces);
    Path path;
    for (const std::int32_t piece : pieces) {
      score += model.take(path, piece).total;
      paths.push_back(path);
    }
  }
  [[nodiscard]] Some between(std::int32_t first, std::int32_t end) const {
    return {std::ranges::lower_bound(pieces, first), std::ranges::lower_bound(pieces, end)};
  }
};
using Pair = std::array<Course*, 2>;

// The pieces from `first` to before `end`, over which two sources are on one path.
struct Run {
  std::int32_t first = 0, end = 0;
  int votes = 0;
};

double events(const PathModel& model, Some pieces) {
  double count = 0.0;
  for (const std::int32_t piece : pieces) count += model.pieces[piece].count;
  return count;
}

// Each piece votes on whether it lies on the other source's path. A run lasts while the votes for that lead.
std::vector<Run> runs_of(const PathModel& model, const Pair& pair) {
  std::array<std::size_t, 2> passed = {};
  const auto next = [&](int side) {
    return passed[side] < pair[side]->pieces.size() ? pair[side]->pieces[passed[side]] : PathModel::kAll;
  };
  // The fewer a source's events, the further out in another's tails they may be.
  const auto [fewer, more] = std::minmax({events(model, pair[0]->pieces), events(model, pair[1]->pieces)});
  const double reach = std::pow(more / (fewer + 1.0), kLaneTail);
  std::vector<Run> runs;
  int lead = 0;
  while (next(0) != next(1)) {
    const int side = next(1) < next(0) ? 1 : 0;
    const std::int32_t piece = pair[side]->pieces[passed[side]++];
    if (passed[1 - side] == 0 || model.pieces[piece].fixes == 0) continue;
    const Path& path = pair[1 - side]->paths[passed[1 - side] - 1];
    const bool lost = model.pieces[piece].start - model.pieces[path.busy].end > kLaneTime * model.moment;
    const bool near =
        !lost && model.lanes_away(path, model.pieces[piece].first_fix) < reach && !model.at_odds(path, piece);
    if (near && lead == 0) runs.push_back({std::min(piece, path.busy), piece});
    lead = lost ? 0 : std::max(lead + (near ? 1 : -1), 0);
    if (near && lead > runs.back().votes) runs.back() = {runs.back().first, piece + 1, lead};
  }
  return runs;
}

// The clashes between trains of `some` and of `others` that share more than a `brief` time.
double overlap(const PathModel& model, Some some, Some others, double brief) {
  double shared = 0.0;
  for (const std::int32_t k : some) {
    const Piece& one = model.pieces[k];
    if (one.train < 0 || one.end - one.start <= brief) continue;
    while (!others.empty() && model.pieces[others.front()].end < one.start) others = others.subspan(1);
    for (auto other = others.begin(); other != others.end() && model.pieces[*other].start < one.end; ++other) {
      const Piece& two = model.pieces[*other];
      const double both = std::min(one.end, two.end) - std::max(one.start, two.start);
      if (two.train >= 0 && both > brief) shared += k < *other ? model.clashes(k, two) : model.clashes(*other, one);
    }
  }
  return shared;
}

// Gives `run` to one source, which goes on from the fuller past into the fuller future, unless the sources are two.
// What is left of the other may become two of `courses`.
void merge(const PathModel& model, const Run& run, const Pair& pair, std::deque<Course>& courses) {
  const auto piece_at = [&](double time) {
    return static_cast<std::int32_t>(std::ranges::lower_bound(model.pieces, time, {}, &Piece::start) -
                                     model.pieces.begin());
  };
  const auto counts = [&](std::int32_t first, std::int32_t end) {
    return std::array{events(model, pair[0]->between(first, end)), events(model, pair[1]->between(first, end))};
  };
  const double start = model.pieces[run.first].start;
  const double end = model.pieces[run.end - 1].end;
  const std::int32_t before = piece_at(start - kLongSilence * model.moment);
  const std::int32_t after = piece_at(end + kLongSilence * model.moment);
  const auto past = counts(before, run.first);
  const auto within = counts(run.first, run.end);
  const auto future = counts(run.end, after);
  const double all = within[0] + within[1];
  const bool met = std::ranges::min(past) > kLaneRest * all;
  const bool parted = std::ranges::min(future) > kLaneRest * all;
  // That a source should fall silent or be heard again just on another's path is coincidence enough.
  const auto only_one = [](const std::array<double, 2>& count) { return (count[0] > 0.0) != (count[1] > 0.0); };
  const bool ends = only_one(past) || only_one(future);
  if ((met && parted) || ((met || parted) && !ends && run.votes < kLaneVotes)) return;
  const double brief = std::min(kBriefMoments * model.moment, kBriefShare * (end - start));
  const double size = std::sqrt(events(model, pair[0]->pieces) * events(model, pair[1]->pieces));
  if (overlap(model, pair[1]->pieces, pair[0]->pieces, brief) > kLaneOverlap * size) return;

  const auto fuller = [](const std::array<double, 2>& count, int otherwise) {
    return count[0] == count[1] ? otherwise : static_cast<int>(count[1] > count[0]);
  };
  const int from = fuller(past, fuller(within, 0));
  const int to = fuller(future, from);
  std::array<Pieces, 2> merged;
  for (const int side : {0, 1}) {
    std::ranges::copy(pair[side]->between(0, run.first), std::back_inserter(merged[side != from]));
    std::ranges::copy(pair[side]->between(run.first, run.end), std::back_inserter(merged[0]));
    std::ranges::copy(pair[side]->between(run.end, PathModel::kAll), std::back_inserter(merged[side != to]));
  }
  Course joined(model, std::move(merged[0]));
  Course rest(model, std::move(merged[1]));
  // Only the run tied what is left before it to what is left after it.
  const auto part = [&](Some some) { return Course(model, {some.begin(), some.end()}); };
  const auto worth = [](const Course& course) { return std::max(course.score - kBirth - kMargin, 0.0); };
  std::array left = {part(rest.between(0, run.first)), part(rest.between(run.end, PathModel::kAll))};
  if (worth(rest) >= worth(left[0]) + worth(left[1])) left = {std::move(rest), part({})};
  const double lost = worth(*pair[0]) + worth(*pair[1]) - worth(joined) - worth(left[0]) - worth(left[1]);
  if (lost > kLaneLoss * std::min(pair[0]->score, pair[1]->score) + kVoteLoss * run.votes) return;
  *pair[0] = std::move(joined);
  *pair[1] = worth(left[0]) > 0.0 ? std::move(left[0]) : part({});
  if (worth(left[1]) > 0.0) courses.push_back(std::move(left[1]));
}

}  // namespace

std::vector<Pieces> merge_lanes(const PathModel& model, std::vector<Pieces> sources) {
  if (model.axes.empty()) return sources;
  std::deque<Course> courses;
  for (Pieces& pieces : std::exchange(sources, {})) courses.emplace_back(model, std::move(pieces));
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t worse = 0, count = courses.size(); worse < count; ++worse) {
      for (std::size_t better = 0; better < worse; ++better) {
        const Pair pair = {&courses[better], &courses[worse]};
        // The latest first, since a merge may cut off what comes after it.
        for (const Run& run : runs_of(model, pair) | std::views::reverse) merge(model, run, pair, courses);
      }
    }
  }
  std::ranges::stable_sort(courses, std::greater{}, &Course::score);
  for (Course& course : courses) {
    if (!course.pieces.empty()) sources.push_back(std::move(course.pieces));
  }
  return sources;
}

}  // namespace timesep
