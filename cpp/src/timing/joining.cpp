#include "timing/joining.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "timing/lanes.hpp"

namespace timesep {
namespace {

using namespace paths;

// These bound the work, and are guesses.
constexpr int kGlance = 3;               // Fixes ahead over which the move of one piece is judged.
constexpr int kLeastLook = 12;           // A swap is judged over this many,
constexpr int kMostLook = 64;            // or up to this many
constexpr double kLookMoments = 4.0;     // within this time.
constexpr double kHopeless = 25.0;       // Nats by which a move may trail, part of the way through.
constexpr std::size_t kTentative = 48;   // Chains that are offered each piece: the latest that are no sources,
constexpr std::size_t kConfirmed = 256;  // the latest that are,
constexpr std::size_t kUpcoming = 8;     // and the next to start.
constexpr int kRounds = 8;
constexpr double kEnough = 0.03;  // Nats for each piece that a sweep must gain for another to follow.

using Index = std::int32_t;

struct Chain {
  Path path;
  double past = 0.0;  // The scores of the pieces that the sweep has passed, and of those to come.
  double future = 0.0;
  Index tail = kNoPiece;  // The last of those, and the first of these.
  Index head = kNoPiece;

  [[nodiscard]] double total() const { return past + future; }
  [[nodiscard]] bool empty() const { return tail == kNoPiece && head == kNoPiece; }
};

class Joiner {
 public:
  Joiner(const PathModel& model, double birth)
      : birth(birth), model_(model), next_(model.pieces.size(), kNoPiece), chain_of_(next_.size()) {}

  double birth;
  std::vector<float> confidence;

  // Each chain's score and first piece, the best first.
  [[nodiscard]] std::vector<std::pair<double, Index>> chains() const {
    std::vector<bool> follows(next_.size());
    for (const Index piece : next_) {
      if (piece != kNoPiece) follows[piece] = true;
    }
    std::vector<std::pair<double, Index>> chains;
    for (Index first = 0; first < std::ssize(next_); ++first) {
      if (follows[first]) continue;
      Path path;
      double score = 0.0;
      for (Index piece = first; piece != kNoPiece; piece = next_[piece]) score += model_.take(path, piece).total;
      if (score > -model_.blind_birth || next_[first] != kNoPiece) chains.emplace_back(score, first);
    }
    std::ranges::sort(chains, std::greater{});
    return chains;
  }

  // The best `most` sources. The first needs only to beat clutter: a birth is the price of another.
  [[nodiscard]] std::vector<std::vector<Index>> sources(
      std::size_t most = std::numeric_limits<std::size_t>::max()) const {
    std::vector<std::vector<Index>> sources;
    for (const auto& [score, first] : chains()) {
      std::vector<Index> own;
      for (Index piece = first; piece != kNoPiece; piece = next_[piece]) own.push_back(piece);
      const bool vouched =
          sources.empty() && std::ranges::any_of(own, [&](Index piece) { return model_.pieces[piece].train >= 0; });
      const double margin = model_.pieces[first].fixes > 0 ? kMargin : 0.0;
      const double bar = vouched ? std::min(birth, 0.0) - model_.blind_birth : birth + margin;
      if (sources.size() == most || score <= bar) continue;
      sources.push_back(std::move(own));
    }
    std::ranges::sort(sources);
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
      if (score > birth && next_[first] != kNoPiece) upcoming_.push_back(first);
      set_head(allocate(), first, score);
    }
    std::ranges::sort(upcoming_, std::greater{});
    double gained = 0.0;
    for (Index piece = 0; piece < std::ssize(next_); ++piece) {
      if (piece % 256 == 255 && control.poll) control.poll(1.0);
      if (!upcoming_.empty() && upcoming_.back() == piece) upcoming_.pop_back();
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

  void set_head(Index chain, Index piece, double future) {
    chains_[chain].head = piece;
    chains_[chain].future = piece == kNoPiece ? 0.0 : future;
    if (piece != kNoPiece) chain_of_[piece] = chain;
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

  // What merging adds to the futures of `own`, which has no past, and of `other`. Stops once that is hopeless.
  [[nodiscard]] double merged(const Chain& own, const Chain& other) const {
    std::array<Path, 2> apart = {own.path, other.path};
    std::array<Index, 2> heads = {own.head, other.head};
    Path together = other.path;
    double gain = 0.0;
    while (heads[0] != kNoPiece && heads[1] != kNoPiece) {
      const int side = heads[1] < heads[0] ? 1 : 0;
      gain += model_.take(together, heads[side]).total - model_.take(apart[side], heads[side]).total;
      heads[side] = next_[heads[side]];
      if (gain < -birth - kHopeless) return gain;
    }
    const int side = heads[0] == kNoPiece ? 1 : 0;
    return gain + look(together, heads[side], true) - look(apart[side], heads[side], true);
  }

  // Makes the best move that concerns `piece`, which is next in its chain.
  double improve(Index piece) {
    const Index index = chain_of_[piece];
    const Index spare = allocate();
    const Chain& own = chains_[index];
    const Index rest = next_[piece];
    const bool alone = own.tail == kNoPiece && rest == kNoPiece;
    Path after = own.path;
    const auto [stay, identity] = model_.take(after, piece);
    const double without = own.future - stay - look(after, rest, false) + look(own.path, rest, false);
    const double opening = look(own.path, piece, false);
    std::optional<double> far;

    Move best;
    double rivals = 0.0;
    const auto consider = [&](Kind kind, Index other, bool emptied, double own_future, double other_future) {
      const Chain& them = chains_[other];
      const double gain = (emptied ? 0.0 : worth(own.past + own_future)) + worth(them.past + other_future) -
                          worth(own.total()) - (them.empty() ? 0.0 : worth(them.total()));
      if (kind != Kind::kMerge) rivals += std::exp(std::min(gain, 30.0));
      if (gain > best.gain) best = {gain, kind, other, own_future, other_future};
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
      const double trial = look(them.path, piece, false) - opening;
      if (trial < -kHopeless - (own.tail == kNoPiece ? birth : 0.0) && (them.head == kNoPiece || own.tail == kNoPiece))
        return;
      const double taken = model_.take(joined, piece).total;
      if (rest != kNoPiece || them.head != kNoPiece) {
        consider(Kind::kMove, other, alone, without,
                 them.future + taken + look(joined, them.head, false) - look(them.path, them.head, false));
      }
      if (own.tail == kNoPiece && them.head != kNoPiece && !alone) {
        consider(Kind::kMerge, other, true, 0.0, them.future + own.future + merged(own, them));
      }
      if (them.tail == kNoPiece && (own.tail == kNoPiece || !them.empty())) return;
      const double back = look(own.path, them.head, false) - look(them.path, them.head, false);
      if (trial + back < -(them.empty() ? 0.0 : kHopeless)) return;
      if (!far) far = look(own.path, piece, true);
      consider(Kind::kSwap, other, own.tail == kNoPiece && them.head == kNoPiece,
               them.future + look(own.path, them.head, true) - look(them.path, them.head, true),
               own.future + look(them.path, piece, true) - *far);
    };
    offer(spare);
    for (const Index other : live_) offer(other);
    for (std::size_t k = 1; model_.pieces[piece].train < 0 && k <= std::min(kUpcoming, upcoming_.size()); ++k) {
      const Index other = chain_of_[upcoming_[upcoming_.size() - k]];
      if (other != kNoPiece && chains_[other].tail == kNoPiece &&
          chains_[other].head == upcoming_[upcoming_.size() - k])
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
    } else {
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
    set_head(index, std::exchange(next_[piece], kNoPiece), chain.future - gain);
    live_.push_back(index);
    if (piece % 8 != 0) return;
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
  std::vector<Index> next_;      // By piece: the one after it in its chain.
  std::vector<Index> chain_of_;  // By piece, once it is the head of a chain.
  std::vector<Chain> chains_;
  std::vector<Index> free_, live_, upcoming_;
};

// How fast sources move is not known, so it is tried over a range, and the best after two sweeps is kept.
double likeliest_moment(PathModel& model, double birth, const Control& control) {
  std::pair best(0.0, 16.0 * model.gap);
  for (int step = 0; !model.axes.empty(); ++step) {
    const double moment = std::ldexp(kLeastMoment * model.gap, 2 * step);
    if (!(moment <= std::min(model.span, kMostMoment * model.gap))) break;
    model.start(moment);
    Joiner joiner(model, birth);
    joiner.sweep(control);
    joiner.sweep(control);
    best = std::max(best, {joiner.objective(), moment});
  }
  return best.second;
}

}  // namespace

Joined join(PathModel& model, std::optional<std::size_t> wanted, const Control& control) {
  const double birth = kBirth;
  model.blind_birth = kBlindBirth + kBirthGrowth * std::pow(std::log1p(model.events / kBirthEvents), 2);
  model.measure_scatter();
  model.start(likeliest_moment(model, birth, control));
  Joiner joiner(model, birth);
  // Clutter could explain every stray event, so it starts too thin, and paths get their chance to form.
  double clutter = kFirstClutter;
  for (int round = 0; round < kRounds; ++round) {
    const double gained = joiner.sweep(control);
    if (gained < 1.0 + kEnough * static_cast<double>(model.pieces.size()) && round > 0 &&
        (model.axes.empty() || clutter == 1.0))
      break;
    clutter = std::min(kAnnealing * clutter, 1.0);
    if (round + 2 < kRounds && model.axes.size() + model.cues.size() > 0) model.maximise(joiner.sources(), clutter);
  }
  // A count that is given moves the price of a source until it is met, and never changes a count that already is.
  for (int step = 0; wanted; ++step) {
    const double change = std::pow(1.5, step);
    if (change >= 1e5) break;
    const std::size_t found = joiner.sources().size();
    if (found == *wanted || (found > *wanted && joiner.birth < birth)) break;
    if (found < *wanted && joiner.birth < -birth) break;
    const Joiner before = joiner;
    joiner.birth += found > *wanted ? change : -change;
    joiner.sweep(control);
    joiner.sweep(control);
    if (found > *wanted && joiner.sources().size() < *wanted) return {before.sources(*wanted), before.confidence};
  }
  auto sources = joiner.sources(wanted.value_or(model.pieces.size()));
  merge_lanes(model, sources);
  return {sources, std::move(joiner.confidence)};
}

}  // namespace timesep
