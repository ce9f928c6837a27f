#include "timing/identities.hpp"

#include <algorithm>
#include <map>

#include "timing/decoder.hpp"
#include "timing/fitted.hpp"

namespace timesep {
namespace {

// Tuned on simulated whales and emitters, and on real groups of beaked and false killer whales, against the time of one
// window.
constexpr std::size_t kBlock = 512;     // Events that a window decides,
constexpr std::size_t kAhead = 128;     // and later ones that it sees,
constexpr double kBlockHorizons = 6.0;  // or so many horizons of each,
constexpr double kAheadHorizons = 2.0;
constexpr double kHorizonGaps = 24.0;     // where a horizon is no shorter than so many gaps.
constexpr std::size_t kMostWork = 2048;   // The past that a window sees, in events of trains,
constexpr std::size_t kWorkEach = 24;     // and no more than so many for each event that it decides.
constexpr std::size_t kStrayWork = 12;    // A stray event is a piece of its own, and takes as long as so many.
constexpr std::size_t kLongestTail = 32;  // A source's last events, by which it is known again,
constexpr std::size_t kShortestTail = 4;  // or as few as this if there are many sources.

// The search's horizon is brief where trains are quick bursts, but paths move on the scale of the typical gap.
double horizon_of(const Parameters& parameters) {
  return std::max(extent_of(parameters).horizon, kHorizonGaps * parameters.clutter.gap);
}

bool is_given(const Parameters& parameters) {
  return parameters.classes().empty() && std::ranges::any_of(parameters.sources(), &Source::known_rhythm);
}

}  // namespace

Stream::Delay Identities::delay(const Parameters& parameters) {
  if (is_given(parameters)) return {0, 0.0};
  return {kBlock + kAhead, (kBlockHorizons + kAheadHorizons) * horizon_of(parameters)};
}

Stream::Delay Identities::delay() const {
  double longest = 0.0;
  for (const Entry& entry : waiting_) longest = std::max(longest, entry.setting->horizon);
  return {waiting_.empty() ? 0 : kBlock + kAhead, (kBlockHorizons + kAheadHorizons) * longest};
}

void Identities::use(const Parameters& parameters, std::span<const Feature> features) {
  setting_ = std::make_shared<Setting>(Setting{parameters,
                                               {features.begin(), features.end()},
                                               horizon_of(parameters),
                                               is_given(parameters),
                                               std::ranges::any_of(features, &Feature::identifies),
                                               std::ranges::count(features, Kind::kSignature, &Feature::kind) > 0});
}

void Identities::add(const Events& events, const Labelling& labelling) {
  const std::size_t width = setting_->features.size();
  echoes_ = echoes_ || !labelling.echo_of.empty();
  for (std::size_t k = 0; k < events.times.size(); ++k) {
    const std::int64_t echo_of = labelling.echo_of.empty() ? -1 : labelling.echo_of[k];
    waiting_.push_back(
        {setting_, events.times[k], {}, labelling.trains[k], echo_of, labelling.sources[k], labelling.confidence[k]});
    std::ranges::copy(events.features.subspan(k * width, width), waiting_.back().features.begin());
  }
}

std::optional<double> Identities::oldest() const {
  return waiting_.empty() ? std::nullopt : std::optional(waiting_.front().time);
}

bool Identities::settle(double reached, Labelled& final) {
  for (; !waiting_.empty(); release(final)) {
    Entry& first = waiting_.front();
    const std::optional<std::int64_t> source = settled(first);
    if (!source) {
      return waiting_.size() >= kBlock + kAhead ||
             reached > first.time + (kBlockHorizons + kAheadHorizons) * first.setting->horizon;
    }
    first.source = *source;
  }
  return false;
}

std::size_t Identities::within(double horizons, std::size_t most) const {
  const auto end = waiting_.begin() + static_cast<std::ptrdiff_t>(std::min(most, waiting_.size()));
  const double until = waiting_.front().time + horizons * waiting_.front().setting->horizon;
  return std::ranges::upper_bound(waiting_.begin(), end, until, {}, &Entry::time) - waiting_.begin();
}

std::optional<std::int64_t> Identities::settled(const Entry& entry) const {
  if (entry.setting->given) return entry.steady;
  if (entry.echo_of >= 0 || (entry.train < 0 && !entry.setting->identified)) return -1;
  const auto known = entry.setting->identified ? source_of_train_.end() : source_of_train_.find(entry.train);
  return known == source_of_train_.end() ? std::nullopt : std::optional(known->second);
}

std::vector<std::size_t> Identities::context(std::size_t budget) const {
  // Each source's latest events come first, in rounds that double its tail. Then the rest, if paths are all there is.
  // A recent train of no source joins in from the second round, since it may yet grow into one.
  std::vector<std::size_t> ages(past_.size());
  std::unordered_map<std::int64_t, std::size_t> counts;
  for (std::size_t k = past_.size(); k-- > 0;) {
    const Entry& entry = past_[k];
    const bool tentative = entry.source < 0 && entry.train >= 0 && past_.size() - k <= kMostWork;
    ages[k] = tentative ? kShortestTail + counts[-2 - entry.train]++ : counts[entry.source]++;
  }
  std::vector<std::size_t> places;
  const auto choose = [&](std::size_t youngest, std::size_t oldest) {
    for (std::size_t k = past_.size(); k-- > 0 && budget > 0;) {
      if (ages[k] < youngest || ages[k] >= oldest) continue;
      budget -= std::min(budget, past_[k].train < 0 && past_[k].setting->identified ? kStrayWork : 1);
      places.push_back(k);
    }
  };
  choose(0, kShortestTail);
  for (std::size_t tail = kShortestTail; tail < kLongestTail; tail *= 2) choose(tail, 2 * tail);
  if (!past_.empty() && !past_.back().setting->signature) choose(kLongestTail, past_.size());
  std::ranges::sort(places);
  return places;
}

std::vector<std::int64_t> Identities::find(std::span<const Entry* const> window, const Control& control) {
  const std::vector<Feature>& described = window.back()->setting->features;
  std::vector<double> times, features;
  std::vector<Segment> segments;
  Labelling labelling;
  std::unordered_map<std::int64_t, std::int64_t> trains;
  for (std::size_t k = 0; k < window.size(); ++k) {
    const Entry& entry = *window[k];
    if (k == 0 || entry.setting != window[k - 1]->setting) segments.push_back({k, entry.setting->parameters});
    times.push_back(entry.time);
    features.insert(features.end(), entry.features.begin(), entry.features.begin() + std::ssize(described));
    labelling.sources.push_back(entry.steady);
    labelling.trains.push_back(entry.train < 0 ? -1
                                               : trains.try_emplace(entry.train, std::ssize(trains)).first->second);
    labelling.confidence.push_back(entry.confidence);
    labelling.echo_of.push_back(entry.echo_of < 0 ? -1 : static_cast<std::int64_t>(k));  // Its click may be gone.
  }
  return sources_of_events(labelling, find_sources({times, features}, segments, described, labelling, {}, control));
}

void Identities::identify(const Control& control, Labelled& final) {
  const std::size_t count = within(kBlockHorizons, kBlock);
  const std::size_t seen = within(kBlockHorizons + kAheadHorizons, kBlock + kAhead);
  const auto places = context(std::min(kMostWork, kWorkEach * count));
  std::vector<const Entry*> window;
  window.reserve(places.size() + seen);
  for (const std::size_t k : places) window.push_back(&past_[k]);
  const std::size_t old = window.size();
  for (std::size_t k = 0; k < seen; ++k) window.push_back(&waiting_[k]);
  const std::vector<std::int64_t> found = find(window, control);

  // Each number goes to the window's source that has most of its events, unless that has more of another's.
  std::map<std::pair<std::int64_t, std::int64_t>, std::size_t> shared;
  for (std::size_t k = 0; k < old; ++k) {
    if (found[k] >= 0 && window[k]->source >= 0) ++shared[{window[k]->source, found[k]}];
  }
  std::vector<std::pair<std::pair<std::int64_t, std::int64_t>, std::size_t>> ranked(shared.begin(), shared.end());
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& one) { return one.second; });
  std::vector<std::int64_t> numbers(std::ranges::max(found) + 1, -1);
  for (const auto& [pair, events] : ranked) {
    const auto [number, source] = pair;
    if (numbers[source] < 0 && std::ranges::find(numbers, number) == numbers.end()) numbers[source] = number;
  }
  for (std::size_t k = 0; k < count; ++k) {
    const std::int64_t source = found[old + k];
    if (source >= 0 && numbers[source] < 0) numbers[source] = n_sources_++;
    waiting_[k].source = source < 0 ? -1 : numbers[source];
  }
  // A source that was slow to show itself is also known by the events that went out as nobody's.
  for (std::size_t k = 0; k < old; ++k) {
    if (found[k] >= 0 && window[k]->source < 0) past_[places[k]].source = numbers[found[k]];
  }
  for (std::size_t k = 0; k < count; ++k) release(final);
}

void Identities::release(Labelled& final) {
  Entry& entry = waiting_.front();
  final.sources.push_back(entry.steady);
  final.trains.push_back(entry.train);
  final.confidence.push_back(entry.confidence);
  final.labels.push_back(entry.source);
  if (echoes_) {
    final.echo_of.resize(final.trains.size(), -1);
    final.echo_of.back() = entry.echo_of;
  }
  n_sources_ = std::max(n_sources_, entry.source + 1);
  if (entry.echo_of < 0 && !entry.setting->given) {
    if (entry.train >= 0 && entry.source >= 0) source_of_train_[entry.train] = entry.source;
    past_.push_back(std::move(entry));
  }
  waiting_.pop_front();
  if (past_.size() < kept_ + kMostWork) return;
  kept_ = 0;
  source_of_train_.clear();
  for (const std::size_t k : context(kMostWork)) {
    if (past_[k].train >= 0 && past_[k].source >= 0) source_of_train_[past_[k].train] = past_[k].source;
    std::swap(past_[kept_++], past_[k]);
  }
  past_.resize(kept_);
}

}  // namespace timesep
