// Sources keep apart: animals that travel together are one subgroup, and none is born just on another's path.
//
// This is a Potts prior. Two pieces that are close in time and direction cost some nats unless one source has both.
#include <algorithm>
#include <cmath>

#include "timing/paths.hpp"

namespace timesep {

using namespace paths;

// 1 if `fix` is just where and when `path` was last heard, and 0 or less if it is not near.
double PathModel::closeness(const Path& path, std::int32_t fix) const {
  const bool passed = fixes[fix].time < path.time && pieces[path.busy].fixes > 0;
  const Path& then = passed ? within(pieces[path.busy], fix) : path;
  const double silence = std::max(fixes[fix].time - then.time, 0.0);
  const auto age = static_cast<float>(silence / memory);
  double squares = std::pow(silence / (kNearMoments * moment), 2);
  for (std::size_t a = 0; a < axes.size() && squares < 1.0; ++a) {
    const Path::State& state = then.states[a];
    const Measurement& seen = value(fix, a);
    if (state.variance < 0.0F || std::isnan(seen.value)) continue;
    // The animals of a subgroup pass one after the other, so they spread furthest where their path is steepest.
    const float rate = state.rate * axes[a].sweep(state.value);
    const float error = wrap(seen.value - state.value - age * rate, static_cast<float>(axes[a].turn));
    squares += error * error /
               (std::pow(kNearScatters * axes[a].scatter, 2) + std::pow(kNearLag * moment / memory * rate, 2) +
                kNearDoubt * (state.variance + age * age * state.rate_variance + seen.rounding));
  }
  return 1.0 - squares;
}

void PathModel::find_neighbours(Sources sources) {
  std::vector<Path> paths(sources.size());
  std::vector<Path*> path_of(pieces.size());
  for (std::size_t k = 0; k < sources.size(); ++k) {
    for (const std::int32_t piece : sources[k]) path_of[piece] = &paths[k];
  }
  // Where sources crowd the directions, lone animals meet by chance. Bursts are how subgroups are heard.
  auto crowding = static_cast<double>(sources.size());
  for (const Axis& axis : axes) crowding *= 2.0 * kNearScatters * axis.scatter / axis.range;
  const double of_lone = kCrowded / (kCrowded + crowding);

  neighbours.clear();
  std::vector<Path> recent;  // Each source after each of its latest pieces.
  for (std::int32_t index = 0; index < std::ssize(pieces); ++index) {
    Piece& piece = pieces[index];
    if (piece.fixes == 0) continue;
    piece.first_neighbour = static_cast<std::int32_t>(neighbours.size());
    piece.neighbours = 0;
    const bool sure = path_of[index] != nullptr && take(*path_of[index], index).total > kSurePiece;
    std::erase_if(recent, [&](const Path& one) { return pieces[one.last].end < piece.start - kNearMoments * moment; });
    if (recent.size() > kBlock) recent.erase(recent.begin());
    for (auto other = recent.rbegin(); other != recent.rend() && piece.neighbours < kMostNeighbours; ++other) {
      const double near = closeness(*other, piece.first_fix);
      if (near <= 0.0) continue;
      const bool group = pieces[other->last].train < 0 && pieces[other->last].count >= kGroupBurst;
      neighbours.push_back({other->last, static_cast<float>(kExclusion * near * (group ? 1.0 : of_lone))});
      ++piece.neighbours;
    }
    if (sure) recent.push_back(*path_of[index]);
  }
}

double PathModel::exclusion(const Path& path, const Piece& piece) const {
  double cost = 0.0;
  for (const Neighbour& neighbour : std::span(neighbours).subspan(piece.first_neighbour, piece.neighbours)) {
    if (neighbour.piece <= path.last) break;
    cost += neighbour.cost;
  }
  if (cost == 0.0 || path.busy == kNoPiece) return cost * (1.0 + kIntrusion);
  const double silence = std::max(piece.start - pieces[path.busy].end, 0.0);
  return cost * (1.0 + kIntrusion * silence / (silence + kAbsence * moment));
}

}  // namespace timesep
