#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <new>
#include <utility>
#include <vector>

#include "support/require.hpp"
#include "support/simd.hpp"
#include "timesep/separate.hpp"
#include "timing/lattice.hpp"
#include "timing/survivor_table.hpp"

namespace timesep {

inline constexpr double kImpossible = -std::numeric_limits<double>::infinity();

/// What a model says of one track at one event.
struct Prospect {
  double take = kImpossible;  ///< Score of giving it the event.
  double wait = 0.0;          ///< Look-ahead if it goes without; after the last event, its closing score.
  bool over = false;          ///< Whether going without ends it, for the score `wait`.
  bool changed = false;       ///< Whether going without changes its key.
  bool overdue = false;       ///< Whether it has timed out.
};

/// The one search. It sums, or maximises, over all labellings, the product of the scores of their events.
///
/// A survivor is a set of tracks, which are pooled, so that each (track, event) pair is scored once. For each event
/// it extends every survivor by every label, merges those with equal keys, and prunes. A `Model` has:
///
///     using Track;                          A source's state after some event.
///     static constexpr double kBestWait;    About the most that a fresh track's `wait` can be.
///     size_t initial_tracks(); Track initial(k, event);      The tracks of the only survivor before `event`.
///     double clutter(event);                Score of giving the event to no track. Called first at each event.
///     double birth(event); Track born(event);                Score of starting a track with it, and that track.
///     size_t most_tracks();
///     Prospect prospect(Track&, event);     Called for each event after the track's last, in order.
///     Choice choice(const Track&, event);   What taking the event means. A birth's source is `initial_tracks()`.
///     void take(Track&, event);             Moves the track on to the event.
///     double wait(const Track&, event);     Look-ahead of a track that has just taken the event.
///     uint64_t key(const Track&);           Equal for tracks with the same future; see `hash_of`.
template <class Model>
class Search {
 public:
  Search(Model& model, const Pruning& pruning, Outcome& outcome)
      : model_(model), pruning_(pruning), outcome_(outcome), margin_(pruning.margin) {}

  /// Events that have been searched, decided or not.
  [[nodiscard]] std::int32_t events() const { return event_; }
  [[nodiscard]] std::size_t undecided() const { return lattice_.steps(); }
  /// Survivors extended so far: a measure of the time spent.
  [[nodiscard]] std::size_t work() const { return work_; }

  /// Log of the summed (or the best) score of the survivors, if the events ended here.
  [[nodiscard]] double evidence() const {
    double best = kImpossible;
    double mass = 0.0;
    for (const Survivor& path : survivors_) best = std::max(best, path.score + path.wait);
    for (const Survivor& path : survivors_) mass += std::exp(path.score + path.wait - best);
    return survivors_.empty() ? banked_ : banked_ + best + (pruning_.sum ? std::log(mass) : 0.0);
  }

  /// Searches the next event. Among very many paths it calls `check`, and cannot go on if that throws.
  void step(const std::function<void()>& check = {}) {
    if (survivors_.empty()) begin();
    work_ += survivors_.size();
    const double clutter = model_.clutter(event_);
    const double birth = model_.birth(event_);
    for (const Id id : live_) {
      Slot& slot = slots_[id];
      new (&slot.prospect) Prospect(model_.prospect(tracks_[id], event_));  // A copy would stall on its fields.
      slot.child = kNone;
      if (slot.prospect.changed) slot.key = model_.key(tracks_[id]);
    }
    if (!step_alone(clutter, birth)) {
      propose(clutter, birth, check);
      merge(check);
      prune();
      survive(check);
      if (survivors_.size() == 1) decide(undecided());
      if (pruning_.timeout == Timeout::kRestart && best_overdue_) restart();
    }
    ++event_;
  }

  /// Makes the oldest `count` undecided events final, and drops the survivors that disagree.
  void decide(std::size_t count) {
    if (count == 0) return;
    ranks_.clear();
    for (const Survivor& path : survivors_) ranks_.push_back(path.score + path.wait);
    const double before = count == undecided() && survivors_.size() > 1 ? evidence() : kImpossible;
    const auto agrees = lattice_.decide(count, ranks_, !pruning_.sum, outcome_);
    for (Decision& decision : std::span(outcome_.decisions).last(cut_ > 0.0F ? count : 0))
      decision.confidence /= 1.0F + kCutDoubt * cut_;
    for (std::size_t s = 0; s < survivors_.size(); ++s) {
      if (!agrees[s]) survivors_[s].score = kImpossible;
    }
    if (undecided() == 0) std::erase_if(survivors_, [](const Survivor& path) { return path.score == kImpossible; });
    if (before > kImpossible) banked_ += before - evidence();
  }

 private:
  using Id = std::uint32_t;
  static constexpr Id kNone = std::numeric_limits<Id>::max();
  static constexpr std::size_t kMostArcs = 20'000'000;
  /// The true path may be among those that the cap cuts, and then some links are wrong however sure they seem: so
  /// many for each nat cut, over so many events. Fitted to overlaid sperm whales.
  static constexpr float kCutDoubt = 0.7F;
  static constexpr float kCutMemory = 128.0F;

  struct Slot {
    Prospect prospect;
    std::uint64_t key = 0;
    Id child = kNone;          ///< The track that it becomes by taking this event, once needed.
    std::uint32_t choice = 0;  ///< Of a fresh track, the lattice's number for the choice that made it.
    bool used = false;
  };
  struct Survivor {
    double score;
    double wait;          ///< Summed over its tracks.
    std::uint32_t begin;  ///< Its tracks are `members_[begin, end)`.
    std::uint32_t end;
  };
  struct Extension {
    double rank;
    std::uint64_t key;
    std::uint32_t from;
    Id parent;  ///< The track that takes the event, if any.
    Id child;   ///< What it becomes, or a newborn track; none for clutter.
    std::uint32_t node;
  };
  struct Node {
    double rank;
    std::uint32_t best;  ///< Its best extension.
    float mass;          ///< Of all its extensions, relative to the best.
    std::uint32_t survivor;
  };

  [[nodiscard]] double ahead(const Prospect& prospect) const {
    return pruning_.look_ahead || prospect.over ? prospect.wait : 0.0;
  }

  static void pace(std::uint32_t item, const std::function<void()>& check) {
    if ((item & 0xFFFFU) == 0xFFFFU && check) [[unlikely]] {
      check();
    }
  }

  Id allocate() {
    if (free_.empty()) {
      free_.push_back(tracks_.size());
      tracks_.emplace_back();
      slots_.emplace_back();
    }
    live_.push_back(free_.back());
    free_.pop_back();
    return live_.back();
  }

  void begin() {
    members_.clear();
    for (std::size_t k = 0; k < model_.initial_tracks(); ++k) {
      const Id id = members_.emplace_back(allocate());
      tracks_[id] = model_.initial(k, event_);
      slots_[id] = {.prospect = {}, .key = model_.key(tracks_[id])};
    }
    survivors_ = {{0.0, 0.0, 0, static_cast<std::uint32_t>(members_.size())}};
  }

  void restart() {
    decide(undecided());
    banked_ = evidence();
    survivors_.clear();
  }

  // Most steps have one survivor and one plausible label, and need no copy, table or lattice.
  bool step_alone(double clutter, double birth) {
    if (undecided() > 0 || !pruning_.look_ahead || pruning_.timeout != Timeout::kIgnore) return false;
    const Survivor& path = survivors_[0];
    double best = kImpossible;
    double second = std::max(clutter, birth + Model::kBestWait);
    double wait = 0.0;
    Id taker = kNone;
    for (std::uint32_t m = path.begin; m < path.end; ++m) {
      const Prospect& prospect = slots_[members_[m]].prospect;
      if (prospect.over) return false;
      wait += prospect.wait;
      const double gain = prospect.take - prospect.wait;
      second = std::max(second, std::min(gain, best) + Model::kBestWait);
      taker = gain > best ? members_[m] : taker;
      best = std::max(gain, best);
    }
    if (clutter - std::max(best, birth) - Model::kBestWait > pruning_.margin) {
      decide_alone(Choice{}, clutter, wait);
      return true;
    }
    if (!(best - second > pruning_.margin)) return false;
    typename Model::Track track = tracks_[taker];
    model_.take(track, event_);
    const double fresh = model_.wait(track, event_);
    if (best + fresh - second <= pruning_.margin) return false;

    const Prospect& prospect = slots_[taker].prospect;
    decide_alone(model_.choice(tracks_[taker], event_), prospect.take, wait - prospect.wait + fresh);
    tracks_[taker] = track;
    slots_[taker].key = model_.key(track);
    return true;
  }

  void decide_alone(const Choice& choice, double score, double wait) {
    if (outcome_.wants_expectations) outcome_.expectations.emplace_back() = {event_, choice, 1.0F};
    outcome_.decide(choice, 1.0F);
    survivors_[0].score += score;
    survivors_[0].wait = wait;
  }

  // The track that `parent` becomes by taking this event, or with no parent the one that the event starts.
  Id spawn(Id parent) {
    const Id id = allocate();
    Choice choice{-1, static_cast<std::int16_t>(model_.initial_tracks())};
    if (parent == kNone) {
      tracks_[id] = model_.born(event_);
    } else {
      choice = model_.choice(tracks_[parent], event_);
      tracks_[id] = tracks_[parent];
      model_.take(tracks_[id], event_);
    }
    slots_[id] = {.prospect = {.wait = model_.wait(tracks_[id], event_)},
                  .key = model_.key(tracks_[id]),
                  .choice = lattice_.add(choice)};
    return id;
  }

  void propose(double clutter, double birth, const std::function<void()>& check) {
    lattice_.add(Choice{});  // Choice 0 is clutter.
    extensions_.clear();
    extensions_.reserve(std::bit_ceil(survivors_.size() * (widest_ + 2)));  // Growing would copy, deaf to `check`.
    double floor = std::numeric_limits<double>::lowest();
    Id newborn = kNone;
    const auto offer = [&](double rank, std::uint64_t key, std::uint32_t from, Id parent, Id child) {
      if (rank < floor) return;
      floor = std::max(floor, rank - margin_);
      extensions_.push_back({rank, key, from, parent, child, 0});
    };

    for (std::uint32_t from = 0; from < survivors_.size(); ++from) {
      pace(from, check);
      const Survivor& path = survivors_[from];
      double base = path.score;
      std::uint64_t key = 0;
      for (std::uint32_t m = path.begin; m < path.end; ++m) {
        const Slot& slot = slots_[members_[m]];
        base += ahead(slot.prospect);
        key += slot.prospect.over ? 0 : slot.key;
      }
      for (std::uint32_t m = path.begin; m < path.end; ++m) {
        const Id id = members_[m];
        const double rank = base + slots_[id].prospect.take - ahead(slots_[id].prospect);
        if (rank + Model::kBestWait < floor) continue;
        if (slots_[id].child == kNone) {
          const Id child = spawn(id);
          slots_[id].child = child;
        }
        const Slot& slot = slots_[id];
        const Slot& child = slots_[slot.child];
        offer(rank + ahead(child.prospect), key - (slot.prospect.over ? 0 : slot.key) + child.key, from, id,
              slot.child);
      }
      offer(base + clutter, key, from, kNone, kNone);
      if (base + birth + Model::kBestWait >= floor && path.end - path.begin < model_.most_tracks()) {
        if (newborn == kNone) newborn = spawn(kNone);
        offer(base + birth + ahead(slots_[newborn].prospect), key + slots_[newborn].key, from, kNone, newborn);
      }
    }
    require(!extensions_.empty(), "no source can have made event ", event_, "; allow clutter, or give other sources");
    std::erase_if(extensions_, [&](const Extension& extension) { return extension.rank < floor; });
    if (pruning_.timeout == Timeout::kDrop) {
      const auto late = [&](const Extension& extension) { return overdue(extension); };
      if (!std::ranges::all_of(extensions_, late)) std::erase_if(extensions_, late);
    }
    require(lattice_.arcs() + extensions_.size() < kMostArcs, "the search outgrew ", kMostArcs, " paths by event ",
            event_, "; give it a margin or a cap, as the default search has");
  }

  [[nodiscard]] bool overdue(const Extension& extension) const {
    const Survivor& path = survivors_[extension.from];
    return std::any_of(members_.begin() + path.begin, members_.begin() + path.end,
                       [&](Id id) { return id != extension.parent && slots_[id].prospect.overdue; });
  }

  // Keys are 64-bit hashes, taken on trust: two of a million survivors collide once in 4e7 steps.
  void merge(const std::function<void()>& check) {
    table_.reset(extensions_.size(), check);
    nodes_.clear();
    nodes_.reserve(std::bit_ceil(extensions_.size()));
    for (std::uint32_t e = 0; e < extensions_.size(); ++e) {
      pace(e, check);
      Extension& extension = extensions_[e];
      extension.node = pruning_.merge ? table_.number(extension.key) : e;
      if (extension.node == nodes_.size()) {
        nodes_.push_back({extension.rank, e, 1.0F, kNone});
        continue;
      }
      Node& node = nodes_[extension.node];
      const float ratio = pruning_.sum ? fast_exp(-std::abs(static_cast<float>(extension.rank - node.rank))) : 0.0F;
      if (extension.rank > node.rank) {
        node = {extension.rank, e, 1.0F + node.mass * ratio, kNone};
      } else {
        node.mass += ratio;
      }
    }
    for (Node& node : nodes_) {
      if (node.mass > 1.0F) node.rank += fast_log(node.mass);
    }
  }

  // Numbers the nodes that survive, the best first.
  void prune() {
    const auto best = std::ranges::max_element(nodes_, {}, &Node::rank);
    double least = kImpossible;
    margin_ = pruning_.margin;
    if (nodes_.size() > pruning_.cap) {
      ranks_.clear();
      for (const Node& node : nodes_) ranks_.push_back(node.rank);
      std::ranges::nth_element(ranks_, ranks_.begin() + pruning_.cap - 1, std::greater{});
      least = ranks_[pruning_.cap - 1];
      // What the cap cuts now, it will mostly cut at the next event, so such paths need not be proposed.
      if (pruning_.margin < Pruning::kNoMargin) margin_ = std::min(margin_, best->rank - least + 1.5);
    }
    kept_.assign(1, best - nodes_.begin());
    for (std::uint32_t n = 0; n < nodes_.size() && kept_.size() < pruning_.cap; ++n) {
      if (nodes_[n].rank >= least && n != kept_[0]) kept_.push_back(n);
    }
    if (pruning_.restore && nodes_.size() > pruning_.cap) {
      std::array<float, 2> masses = {};
      for (const Node& node : nodes_) masses[node.rank < least] += fast_exp(static_cast<float>(node.rank - best->rank));
      const float cut = fast_log(1.0F + masses[1] / masses[0]);
      banked_ += cut;
      cut_ += cut / kCutMemory;
    }
    cut_ *= cut_ > 1e-9F ? 1.0F - 1.0F / kCutMemory : 0.0F;
    best_overdue_ = pruning_.timeout == Timeout::kRestart && overdue(extensions_[best->best]);
  }

  void survive(const std::function<void()>& check) {
    next_survivors_.clear();
    if (const std::size_t most = kept_.size() * (widest_ + 1); most > next_members_.size()) {
      renew(next_members_, most, check);
    }
    std::uint32_t end = 0;
    for (const std::uint32_t n : kept_) {
      pace(next_survivors_.size(), check);
      Node& node = nodes_[n];
      const Extension& extension = extensions_[node.best];
      const Survivor& path = survivors_[extension.from];
      if (path.end - path.begin > widest_) {
        widest_ = path.end - path.begin;
        next_members_.resize(std::max(next_members_.size(), kept_.size() * (widest_ + 1)));
      }
      const std::uint32_t begin = end;
      double wait = 0.0;
      const auto keep = [&](Id id) {
        Slot& slot = slots_[id];
        if (slot.prospect.over) return;
        slot.used = true;
        wait += slot.prospect.wait;
        next_members_[end++] = id;
      };
      for (std::uint32_t m = path.begin; m < path.end; ++m) {
        keep(members_[m] == extension.parent ? extension.child : members_[m]);
      }
      if (extension.parent == kNone && extension.child != kNone) keep(extension.child);
      node.survivor = next_survivors_.size();
      next_survivors_.push_back({node.rank - (pruning_.look_ahead ? wait : 0.0), wait, begin, end});
    }

    for (std::uint32_t e = 0; e < extensions_.size(); ++e) {
      pace(e, check);
      const Extension& extension = extensions_[e];
      const Node& node = nodes_[extension.node];
      if (node.survivor == kNone || (!pruning_.sum && e != node.best)) continue;
      const float share = node.mass > 1.0F ? fast_exp(static_cast<float>(extension.rank - node.rank)) : 1.0F;
      lattice_.add({extension.from, node.survivor, extension.child == kNone ? 0 : slots_[extension.child].choice,
                    node.mass > 1.0F || e == node.best ? share : 0.0F});
    }
    lattice_.end_step(survivors_.size(), next_survivors_.size());
    survivors_.swap(next_survivors_);
    members_.swap(next_members_);
    std::erase_if(live_, [&](Id id) {
      if (std::exchange(slots_[id].used, false)) return false;
      free_.push_back(id);
      return true;
    });
  }

  Model& model_;
  Pruning pruning_;
  Outcome& outcome_;
  double margin_;
  double banked_ = 0.0;  ///< Evidence that the survivors' scores no longer hold.
  float cut_ = 0.0F;     ///< Nats an event that the cap has cut of late.
  std::int32_t event_ = 0;
  std::size_t work_ = 0;
  std::size_t widest_ = 0;  ///< Most tracks that a survivor has had.
  bool best_overdue_ = false;

  std::vector<typename Model::Track> tracks_;
  std::vector<Slot> slots_;
  std::vector<Id> live_, free_, members_, next_members_;
  std::vector<Survivor> survivors_, next_survivors_;
  std::vector<Extension> extensions_;
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> kept_;
  std::vector<double> ranks_;
  SurvivorTable table_;
  Lattice lattice_;
};

}  // namespace timesep
