#include "timing/lanes.hpp"

#include <algorithm>
#include <utility>

namespace timesep {
namespace {

using namespace paths;

constexpr std::ptrdiff_t kHistory = 64;  // Pieces that give a path's state.

using Pieces = std::vector<std::int32_t>;

// Part of a source, between long silences.
struct Stretch {
  Pieces pieces;
  std::size_t source;
  double start, end;
  double events = 0.0;
};

// Whether one of the first or last few pieces of `own` lies on the path of `other`.
bool touches(const PathModel& model, const Stretch& own, bool last, const Stretch& other) {
  for (std::size_t k = 0; k < std::min(kEndPieces, own.pieces.size()); ++k) {
    const Piece& piece = model.pieces[own.pieces[last ? own.pieces.size() - 1 - k : k]];
    if (piece.fixes == 0) continue;
    const std::int32_t fix = piece.first_fix + (last ? piece.fixes - 1 : 0);
    const auto end = std::ranges::upper_bound(other.pieces, model.fixes[fix].time, {},
                                              [&](std::int32_t one) { return model.pieces[one].start; });
    Path path;
    for (auto one = end - std::min(end - other.pieces.begin(), kHistory); one != end; ++one) model.take(path, *one);
    if (model.closeness(path, fix) > 0.0F) return true;
    if (piece.train >= 0) break;
  }
  return false;
}

// The events of `later` that come while `earlier` has a train going too.
double overlap(const PathModel& model, const Stretch& earlier, const Stretch& later) {
  double shared = 0.0;
  for (const std::int32_t k : later.pieces) {
    const Piece& one = model.pieces[k];
    for (auto other = earlier.pieces.begin();
         one.train >= 0 && other != earlier.pieces.end() && model.pieces[*other].start < one.end; ++other) {
      const Piece& two = model.pieces[*other];
      const double both = std::min(one.end, two.end) - std::max(one.start, two.start);
      if (two.train >= 0 && both > 0.0) shared += one.count * both / (one.end - one.start);
    }
  }
  return shared;
}

bool are_lanes(const PathModel& model, const Stretch& earlier, const Stretch& later) {
  if (earlier.pieces.empty() || earlier.source == later.source || later.start > earlier.end + kLaneLag * model.moment)
    return false;
  if (later.start > earlier.end) return touches(model, later, false, earlier);
  const bool outlasts = later.end > earlier.end;
  return touches(model, later, false, earlier) &&
         touches(model, outlasts ? earlier : later, true, outlasts ? later : earlier) &&
         overlap(model, earlier, later) < kLaneOverlap * (earlier.events + later.events);
}

}  // namespace

void merge_lanes(const PathModel& model, std::vector<Pieces>& sources) {
  if (model.axes.empty()) return;
  std::vector<Stretch> stretches;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    for (const std::int32_t k : std::exchange(sources[source], {})) {
      const Piece& piece = model.pieces[k];
      if (stretches.empty() || stretches.back().source != source ||
          piece.start > stretches.back().end + kLongSilence * model.moment) {
        stretches.push_back({{}, source, piece.start, piece.end});
      }
      Stretch& stretch = stretches.back();
      stretch.pieces.push_back(k);
      stretch.end = std::max(stretch.end, piece.end);
      stretch.events += piece.count;
    }
  }
  std::ranges::stable_sort(stretches, {}, &Stretch::start);
  for (auto later = stretches.begin(); later != stretches.end(); ++later) {
    const auto earlier =
        std::find_if(stretches.begin(), later, [&](const Stretch& one) { return are_lanes(model, one, *later); });
    if (earlier == later) continue;
    // If it outlasts the earlier one, the source goes on as it did.
    const std::size_t replaced = later->source;
    for (auto rest = later + 1; later->end > earlier->end && rest != stretches.end(); ++rest) {
      if (rest->source == replaced || rest->source == earlier->source)
        rest->source = replaced + earlier->source - rest->source;
    }
    Pieces& pieces = earlier->pieces;
    const auto middle = pieces.insert(pieces.end(), later->pieces.begin(), later->pieces.end());
    std::ranges::inplace_merge(pieces, middle);
    earlier->end = std::max(earlier->end, later->end);
    earlier->events += later->events;
    later->pieces.clear();
  }
  for (const Stretch& stretch : stretches)
    sources[stretch.source].insert(sources[stretch.source].end(), stretch.pieces.begin(), stretch.pieces.end());
  std::erase_if(sources, [](const Pieces& pieces) { return pieces.empty(); });
  for (Pieces& pieces : sources) std::ranges::sort(pieces);
  std::ranges::sort(sources);
}

}  // namespace timesep
