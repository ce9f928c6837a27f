#pragma once
// The search over the ways of putting pieces into chains.
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "timesep/control.hpp"
#include "timing/paths.hpp"

namespace timesep::paths {

// These bound the work, and are guesses.
inline constexpr int kGlance = 3;               // Fixes ahead over which the move of one piece is judged.
inline constexpr int kLeastLook = 12;           // A swap is judged over this many,
inline constexpr int kMostLook = 64;            // or up to this many
inline constexpr double kLookMoments = 4.0;     // within this time.
inline constexpr double kHopeless = 20.0;       // Nats by which a move may trail as it starts,
inline constexpr double kBehind = 20.0;         // and part of the way through,
inline constexpr double kSlack = 3.0;           // and that a lone burst may cost the chain that it is offered to.
inline constexpr std::int32_t kMergeEvery = 8;  // Pieces between trials of merging two chains that are under way,
inline constexpr int kMostMerged = 256;         // and that one such trial takes in.
inline constexpr std::size_t kTentative = 48;   // Chains that are offered each piece: the latest that are no sources,
inline constexpr std::size_t kConfirmed = 256;  // the latest that are,
inline constexpr std::size_t kUpcoming = 8;     // and the next to start.

using Index = std::int32_t;
inline constexpr double kUnknown = std::numeric_limits<double>::infinity();

struct Chain {
  Path path;
  double past = 0.0;  // The scores of the pieces that the sweep has passed, and of those to come.
  double future = 0.0;
  Index tail = kNoPiece;  // The last of those, and the first of these.
  Index head = kNoPiece;
  std::int32_t owner_ahead = kFree;                            // The source that any of those to come are pinned to.
  mutable std::array<double, 2> ahead = {kUnknown, kUnknown};  // Its near and far looks, once they are known.

  [[nodiscard]] double total() const { return past + future; }
  [[nodiscard]] bool empty() const { return tail == kNoPiece && head == kNoPiece; }
};

// The pieces that a search takes in: those with so many events, that are heard between two times.
struct Scope {
  std::int32_t least_count = 1;
  double from = -kUnknown, to = kUnknown;

  [[nodiscard]] bool has(const Piece& piece) const {
    return piece.count >= least_count && piece.end >= from && piece.start <= to;
  }
};

// Every piece is in one chain, if only by itself. A chain with the score s is a source at odds of exp(s - birth), so
// the likelihood is the product over chains of 1 + exp(s - birth). Sweeps through time raise that by moving a piece,
// swapping the tails of two chains, which also joins and splits them, and merging a stretch of one into another.
class Joiner {
 public:
  Joiner(const PathModel& model, const Scope& scope)
      : model_(model), scope_(scope), next_(model.pieces.size(), kNoPiece), chain_of_(next_.size()) {
    // The pieces that are pinned to one source start in one chain, and no move parts them.
    for (Index piece = 0; piece < std::ssize(next_); ++piece) {
      const Piece& one = model.pieces[piece];
      if (one.owner < 0 || !scope.has(one)) continue;
      if (const auto last = last_pinned_.find(one.owner); last != last_pinned_.end()) next_[last->second] = piece;
      last_pinned_[one.owner] = piece;
    }
  }

  double birth = kBirth;
  std::vector<float> confidence;

  // Each chain's score and first piece, the best first.
  [[nodiscard]] std::vector<std::pair<double, Index>> chains() const {
    std::vector<bool> follows(next_.size());
    for (const Index piece : next_) {
      if (piece != kNoPiece) follows[piece] = true;
    }
    std::vector<std::pair<double, Index>> chains;
    for (Index first = 0; first < std::ssize(next_); ++first) {
      if (follows[first] || !scope_.has(model_.pieces[first])) continue;
      Path path;
      double score = 0.0;
      for (Index piece = first; piece != kNoPiece; piece = next_[piece]) score += model_.take(path, piece).total;
      if (score > -model_.blind_birth || next_[first] != kNoPiece) chains.emplace_back(score, first);
    }
    std::ranges::sort(chains, std::greater{});
    return chains;
  }

  // The sources, the best first. A path needs a `margin` more than its birth. The first source needs only to beat
  // clutter. The first at its pace with no direction needs that margin too, but owes nothing to a chance overlap.
  [[nodiscard]] std::vector<std::vector<Index>> sources(double margin) const {
    std::vector<std::vector<Index>> sources;
    std::vector<float> paces;
    for (const auto& [score, first] : chains()) {
      std::vector<Index> own;
      Path path;
      for (Index piece = first; piece != kNoPiece; piece = next_[piece]) {
        own.push_back(piece);
        if (model_.axes.empty()) model_.take(path, piece);
      }
      const auto alike = [&](float pace) { return !(std::abs(pace - path.pace) > std::log(kBuzzPace)); };
      const bool vouched = std::ranges::none_of(paces, alike) &&
                           std::ranges::any_of(own, [&](Index piece) { return model_.pieces[piece].train >= 0; });
      const double price = birth + (model_.pieces[first].fixes > 0 || vouched ? margin : 0.0);
      const double bar =
          vouched ? (sources.empty() && !model_.further ? std::min(birth, 0.0) : price) - model_.blind_birth : price;
      if (!(score > bar)) continue;
      sources.push_back(std::move(own));
      paces.push_back(path.pace);
    }
    return sources;
  }

  [[nodiscard]] double objective() const {
    double sum = 0.0;
    for (const auto& [score, first] : chains()) sum += worth(score);
    return sum;
  }

  // Returns the nats gained.
  double sweep(const Control& control) {
    chains_.clear();
    free_.clear();
    live_.clear();
    upcoming_.clear();
    std::ranges::fill(chain_of_, kNoPiece);
    confidence.assign(next_.size(), 1.0F);
    for (const auto& [score, first] : chains()) {
      if (score > birth && (next_[first] != kNoPiece || model_.pieces[first].owner >= 0)) upcoming_.push_back(first);
      Chain& chain = chains_[set_head(allocate(), first, score)];
      for (Index piece = first; piece != kNoPiece && !last_pinned_.empty(); piece = next_[piece])
        chain.owner_ahead = std::max(chain.owner_ahead, model_.pieces[piece].owner);
    }
    std::ranges::sort(upcoming_, std::greater{});
    double gained = 0.0;
    for (Index piece = 0; piece < std::ssize(next_); ++piece) {
      if (piece % 256 == 255 && control.poll) control.poll(1.0);
      if (!upcoming_.empty() && upcoming_.back() == piece) upcoming_.pop_back();
      if (!scope_.has(model_.pieces[piece])) continue;
      if (chain_of_[piece] == kNoPiece) {
        Path path;
        set_head(allocate(), piece, model_.take(path, piece).total);
      }
      gained += improve(piece);
      pass(piece);
    }
    return gained;
  }

 private:
  enum class Kind { kNone, kMove, kSwap, kMerge };
  struct Move {
    double gain = 1e-9;
    Kind kind = Kind::kNone;
    Index other = kNoPiece;
    double own_future = 0.0;
    double other_future = 0.0;
    Index kept = kNoPiece;  // The first piece that a merge leaves in its own chain.
  };

  [[nodiscard]] double worth(double score) const {
    const double odds = score - birth;
    return odds > 30.0 ? odds : odds < -12.0 ? std::exp(odds) : std::log1p(std::exp(odds));
  }

  Index allocate() {
    if (free_.empty()) {
      free_.push_back(static_cast<Index>(chains_.size()));
      chains_.emplace_back();
    }
    const Index chain = free_.back();
    free_.pop_back();
    chains_[chain] = {};
    return chain;
  }

  Index set_head(Index chain, Index piece, double future) {
    chains_[chain].head = piece;
    chains_[chain].ahead.fill(kUnknown);
    chains_[chain].future = piece == kNoPiece ? 0.0 : future;
    if (piece != kNoPiece) chain_of_[piece] = chain;
    return chain;
  }

  // The score of the pieces from `piece` on after `path`, for as long as that path bears on it.
  [[nodiscard]] double look(Path path, Index piece, bool far) const {
    if (piece == kNoPiece) return 0.0;
    const double until = model_.pieces[piece].start + kLookMoments * model_.moment;
    const int least = far ? kLeastLook : kGlance;
    double score = 0.0;
    for (int seen = 0; piece != kNoPiece; piece = next_[piece]) {
      const Piece& one = model_.pieces[piece];
      if (seen >= least && (!far || seen >= kMostLook || one.start > until)) break;
      score += model_.take(path, piece, far ? kMostLook / 2 : kLeastLook).total;
      seen += one.fixes > 0 ? one.fixes : kGlance - 1;
    }
    return score;
  }

  [[nodiscard]] double look(const Chain& chain, bool far) const {
    double& known = chain.ahead[far];
    if (known == kUnknown) known = look(chain.path, chain.head, far);
    return known;
  }

  // Merges the pieces of `own` from its head on into `other`, for as far as that pays best.
  [[nodiscard]] std::optional<Move> merged(const Chain& own, const Chain& other) const {
    struct Stage {
      std::array<Path, 2> apart;
      std::array<Index, 2> heads;
      Path together;
      double taken = 0.0;  // The score of the pieces so far in `own`,
      double added = 0.0;  // and what they add to `other`.
    };
    Stage now{{own.path, other.path}, {own.head, other.head}, other.path};
    Stage best = now;
    for (int taken = 0; now.heads[0] != kNoPiece && now.heads[1] != kNoPiece; ++taken) {
      if (taken == kMostMerged && own.tail != kNoPiece) break;
      const int side = now.heads[1] < now.heads[0] ? 1 : 0;
      const Index piece = std::exchange(now.heads[side], next_[now.heads[side]]);
      now.added += model_.take(now.together, piece).total;
      const double alone = model_.take(now.apart[side], piece).total;
      now.taken += side == 0 ? alone : 0.0;
      now.added -= side == 0 ? 0.0 : alone;
      const double lead = now.added - now.taken - (best.added - best.taken);
      if (lead > 0.0) best = now;
      if (own.tail == kNoPiece ? now.added - now.taken < -birth - kHopeless : lead < -kBehind) break;
    }
    const auto rest = [&](const Path& path, const Stage& stage, int side) {
      return look(path, stage.heads[side], true) - look(stage.apart[side], stage.heads[side], true);
    };
    if (now.heads[0] == kNoPiece || now.heads[1] == kNoPiece) {
      const double gain = now.added - now.taken + rest(now.together, now, now.heads[0] == kNoPiece ? 1 : 0);
      if (own.tail == kNoPiece ? gain + birth > 0.0 : gain + kBehind > best.added - best.taken) {
        return Move{.other_future = other.future + own.future + gain};
      }
    }
    if (best.heads[0] == own.head) return std::nullopt;
    return Move{.own_future = own.future - best.taken + rest(own.path, best, 0),
                .other_future = other.future + best.added + rest(best.together, best, 1),
                .kept = best.heads[0]};
  }

  // Makes the best move that concerns `piece`, which is next in its chain.
  double improve(Index piece) {
    const Index index = chain_of_[piece];
    const Index spare = allocate();
    const Chain& own = chains_[index];
    const Index rest = next_[piece];
    const bool alone = own.tail == kNoPiece && rest == kNoPiece;
    const bool stray = alone && model_.pieces[piece].train < 0;
    Path after = own.path;
    const auto [stay, identity] = model_.take(after, piece);
    const double without = own.future - stay - look(after, rest, false) + look(own.path, rest, false);

    Move best;
    double rivals = 0.0;
    const auto consider = [&](Kind kind, Index other, bool emptied, double own_future, double other_future,
                              Index kept = kNoPiece) {
      const Chain& them = chains_[other];
      const double gain = (emptied ? 0.0 : worth(own.past + own_future)) + worth(them.past + other_future) -
                          worth(own.total()) - (them.empty() ? 0.0 : worth(them.total()));
      if (kind != Kind::kMerge) rivals += std::exp(std::min(gain, 30.0));
      if (gain > best.gain) best = {gain, kind, other, own_future, other_future, kept};
    };
    const auto offer = [&](Index other) {
      const Chain& them = chains_[other];
      if (other == index || (them.empty() && alone) || model_.out_of_reach(them.path, piece)) return;
      // Where timing is all there is to go by, fragments that have been silent for a while add up to nothing.
      if (!them.path.directed && them.tail != kNoPiece && them.total() < 0.0 && piece - them.tail > kLeastLook) return;
      Path joined = them.path;
      if (them.tail == kNoPiece && !them.empty()) {
        joined = {};
        model_.take(joined, them.head, 1);
        if (model_.out_of_reach(joined, piece)) return;
        joined = {};
      }
      const double taken = model_.take(joined, piece).total;
      if (stray && them.tail != kNoPiece && taken < -kSlack) return;
      const double trial = (stray ? taken : look(them.path, piece, false)) - look(own, false);
      if (trial < -kHopeless - (own.tail == kNoPiece ? birth : 0.0) && (them.head == kNoPiece || own.tail == kNoPiece))
        return;
      if ((rest != kNoPiece || them.head != kNoPiece) && model_.pieces[piece].owner < 0) {
        consider(Kind::kMove, other, alone, without,
                 them.future + taken + look(joined, them.head, false) - look(them, false));
      }
      if ((own.tail == kNoPiece || piece % kMergeEvery == 0) && rest != kNoPiece && them.head != kNoPiece &&
          own.owner_ahead < 0) {
        if (const auto merge = merged(own, them)) {
          const bool emptied = own.tail == kNoPiece && merge->kept == kNoPiece;
          consider(Kind::kMerge, other, emptied, merge->own_future, merge->other_future, merge->kept);
        }
      }
      if (them.tail == kNoPiece && (own.tail == kNoPiece || !them.empty())) return;
      if ((own.path.owner >= 0 || them.path.owner >= 0) && (own.owner_ahead >= 0 || them.owner_ahead >= 0)) return;
      const double back = look(own.path, them.head, false) - look(them, false);
      if (trial + back < -(them.empty() ? 0.0 : kBehind)) return;
      consider(Kind::kSwap, other, own.tail == kNoPiece && them.head == kNoPiece,
               them.future + look(own.path, them.head, true) - look(them, true),
               own.future + look(them.path, piece, true) - look(own, true));
    };
    offer(spare);
    for (const Index other : live_) offer(other);
    for (std::size_t k = 1; k <= std::min(kUpcoming, upcoming_.size()); ++k) {
      const Index other = chain_of_[upcoming_[upcoming_.size() - k]];
      if (other != kNoPiece && chains_[other].tail == kNoPiece &&
          chains_[other].head == upcoming_[upcoming_.size() - k] &&
          (model_.pieces[piece].train < 0 || chains_[other].owner_ahead >= 0))
        offer(other);
    }

    // That no other source fits does not show that this one does: only features can.
    const double odds = own.tail == kNoPiece ? 1e6 : std::exp(std::min(identity, 30.0));
    confidence[piece] = static_cast<float>(odds / (odds + 1.0) / (1.0 + rivals));
    if (best.kind != Kind::kNone) apply(best, index);
    if (best.other != spare) free_.push_back(spare);
    if (chains_[index].empty()) free_.push_back(index);
    return best.kind == Kind::kNone ? 0.0 : best.gain;
  }

  void apply(const Move& move, Index index) {
    const Index piece = chains_[index].head;
    Index theirs = chains_[move.other].head;
    Index left = kNoPiece;
    if (move.kind == Kind::kMove) {
      left = std::exchange(next_[piece], theirs);
    } else if (move.kind == Kind::kSwap) {
      left = theirs;
      std::swap(chains_[index].owner_ahead, chains_[move.other].owner_ahead);
    } else {
      Index cut = piece;
      while (next_[cut] != move.kept) cut = next_[cut];
      left = std::exchange(next_[cut], kNoPiece);
      for (Index last = piece; theirs != kNoPiece; last = next_[last]) {
        if (next_[last] == kNoPiece || theirs < next_[last]) std::swap(next_[last], theirs);
      }
    }
    set_head(index, left, move.own_future);
    set_head(move.other, piece, move.other_future);
  }

  // Moves `piece` into the past of its chain, and retires the chains that have been silent longest.
  void pass(Index piece) {
    const Index index = chain_of_[piece];
    Chain& chain = chains_[index];
    const double gain = model_.take(chain.path, piece).total;
    if (chain.tail != kNoPiece) {
      next_[chain.tail] = piece;
      std::erase(live_, index);
    }
    chain.past += gain;
    chain.tail = piece;
    if (chain.owner_ahead >= 0 && last_pinned_[chain.owner_ahead] == piece) chain.owner_ahead = kFree;
    set_head(index, std::exchange(next_[piece], kNoPiece), chain.future - gain);
    live_.push_back(index);
    if (++passed_ % 8 != 0) return;
    std::array<std::size_t, 2> seen = {};
    for (auto other = live_.rbegin(); other != live_.rend(); ++other) {
      const bool confirmed = chains_[*other].total() > std::min(birth, 0.0);
      if (++seen[confirmed] <= (confirmed ? kConfirmed : kTentative)) continue;
      if (chains_[*other].head == kNoPiece) free_.push_back(*other);
      *other = kNoPiece;
    }
    std::erase(live_, kNoPiece);
  }

  const PathModel& model_;
  Scope scope_;
  std::vector<Index> next_;                    // By piece: the one after it in its chain.
  std::vector<Index> chain_of_;                // By piece, once it is the head of a chain.
  std::map<std::int32_t, Index> last_pinned_;  // By owner.
  std::size_t passed_ = 0;
  std::vector<Chain> chains_;
  std::vector<Index> free_, live_, upcoming_;
};

}  // namespace timesep::paths
