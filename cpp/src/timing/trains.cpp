// From trains to sources: the one search again, with whole trains as its events and sources as its tracks.
#include "timesep/trains.hpp"

#include <tuple>

#include "timing/checks.hpp"
#include "timing/pulse.hpp"
#include "timing/scene.hpp"
#include "timing/search.hpp"
#include "timing/steady.hpp"

namespace timesep {
namespace {

// A drifting train as seen from before and from after. Times are in periods.
struct Ends {
  double start = 0.0;
  double end = 0.0;
  double count = 0.0;
  float first_interval = 0.0F;
  Pulse pulse;
  double regular = 0.0;  // Intervals, with their sum and sum of squares below, and the events skipped.
  double sum = 0.0;
  double squares = 0.0;
  double skipped = 0.0;
};

class LinkingModel {
 public:
  struct Track {
    std::int32_t last = -1;
    std::int32_t longest = -1;  ///< The train that ends latest.
  };
  static constexpr double kBestWait = 0.0;

  struct Trains {
    std::vector<Ends> ends;
    std::vector<Level> heads, tails;  ///< By train, then feature.
    std::vector<float> rarity;
    std::vector<LevelFilter> filters;
  };

  LinkingModel(const Trains& trains, const Drifting& drifting, double events, std::optional<std::size_t> sources)
      : trains_(trains), ends_(trains.ends), drifting_(drifting), sources_(sources) {
    double span = 30.0;
    for (const Ends& ends : ends_) span = std::max(span, ends.end - ends_.front().start);
    log_chance_ = -std::log(std::min(span, kLongestPause));
    // Longer input has more chances to fake an overlap.
    birth_ = sources ? 1e4 : log_chance_ - 9.0 - 2.0F * std::log1p(events / 1000.0);
  }

  [[nodiscard]] static std::size_t initial_tracks() { return 0; }
  [[nodiscard]] static Track initial(std::size_t /*k*/, std::int32_t /*train*/) { return {}; }
  [[nodiscard]] std::size_t most_tracks() const { return sources_.value_or(4 * kMostSources); }
  [[nodiscard]] double clutter(std::int32_t train) const { return log_chance_ + 1.5F - 1.2F * ends_[train].count; }
  [[nodiscard]] double birth(std::int32_t train) const { return train == 0 ? std::max(birth_, log_chance_) : birth_; }
  [[nodiscard]] static Track born(std::int32_t train) { return {train, train}; }
  [[nodiscard]] static Choice choice(const Track& track, std::int32_t /*train*/) { return {track.last, 0}; }
  [[nodiscard]] static std::uint64_t key(const Track& track) { return scramble(track.last); }
  void take(Track& track, std::int32_t train) const {
    track = {train, ends_[train].end > ends_[track.longest].end ? train : track.longest};
  }

  [[nodiscard]] double wait(const Track& track, std::int32_t train) const {
    const double next = ends_[std::min<std::size_t>(train + 1, ends_.size() - 1)].start;
    return weight_ *
           fast_log(static_cast<float>(kLeft + 1.0 / (1.0 + std::max(next - ends_[track.longest].end, 0.0) / kPause)));
  }

  [[nodiscard]] Prospect prospect(const Track& track, std::int32_t train) const {
    const Ends& before = ends_[track.longest];
    const Ends& after = ends_[train];
    const double gap = after.start - before.end;
    const double overlap = (std::min(before.end, after.end) - after.start) / std::max(after.end - after.start, 1e-9);
    double score = std::max(
        -std::log(kPause) - 2.0 * fast_log(static_cast<float>(1.0 + std::clamp(gap, 0.0, 1e9) / kPause)), log_chance_);
    if (drifting_.rhythmic) {
      const float change = (after.first_interval - before.pulse.mean) / 0.15F;
      const float usual = after.first_interval / static_cast<float>(drifting_.spread);
      score += fast_log(0.2F + 0.8F * student(change * change) * static_cast<float>(drifting_.spread) / 0.15F /
                                   (student(usual * usual) + 0.02F));
    }
    score = log_chance_ + weight_ * (score - log_chance_);
    const float alike = likeness(track.longest, train);
    // Two trains with one steady interval and the same features are taking turns at one emitter's events.
    const float jitter = std::sqrt(std::min(before.pulse.variance, after.pulse.variance));
    const bool halves = drifting_.rhythmic && alike > 3.0F && jitter < 0.005F &&
                        std::abs(after.pulse.mean - before.pulse.mean) < 3.0F * jitter;
    if (gap <= 0.0 && !halves) score -= 3.0 + 2.0 * overlap * after.count;
    return {.take = score + alike, .wait = wait(track, train)};
  }

  /// Log likelihood ratio, from their features, that two trains are of one source.
  [[nodiscard]] float likeness(std::int32_t before, std::int32_t after) const {
    constexpr float kCaution = 2.0F;  // Over a pause, real features stray further than a random walk does.
    const std::size_t features = trains_.filters.size();
    const double gap = std::abs(ends_[after].start - ends_[before].end) * drifting_.period;
    float score = 0.0F;
    for (std::size_t f = 0; f < features; ++f) {
      const Level& tail = trains_.tails[before * features + f];
      const Level& head = trains_.heads[after * features + f];
      if (tail.variance < 0.0F || head.variance < 0.0F) continue;
      const LevelFilter& filter = trains_.filters[f];
      const float variance = kCaution * (tail.variance + head.variance + filter.drift(gap));
      const float rarity = std::min(trains_.rarity[after * features + f], 1e3F);
      const float lost = variance / (variance + 1.0F);  // Once the value may be anywhere, it says nothing.
      score += fast_log(1e-6F + lost * lost + (1.0F - lost) * filter.fit(tail.mean, variance, head.mean, rarity));
    }
    return score;
  }

 private:
  static constexpr double kPause = 8.0;  ///< Median pause, in periods: that of sperm whales.
  static constexpr double kLongestPause = 3000.0;
  static constexpr double kLeft = 0.05;  ///< Probability that a source never comes back.

  const Trains& trains_;
  const std::vector<Ends>& ends_;
  const Drifting& drifting_;
  std::optional<std::size_t> sources_;
  double log_chance_;
  double birth_;
  /// Timing alone cannot show that a train is another animal's, so it only breaks ties between the sources there are.
  double weight_ = trains_.filters.empty() ? 0.35F : 1.0;
};

std::vector<Ends> follow_pulses(std::span<const double> times, const Parameters& parameters, const Labelling& labelling,
                                std::size_t trains) {
  const auto& drifting = std::get<Drifting>(parameters.model);
  const PulseFilter filter(drifting, parameters.step);
  std::vector<Ends> all(trains);
  for (std::size_t event = 0; event < times.size(); ++event) {
    if (labelling.trains[event] < 0) continue;
    Ends& ends = all[labelling.trains[event]];
    const double now = (times[event] - times[0]) / drifting.period;
    if (ends.count > 0.0) {
      const auto gap = static_cast<float>(now - ends.end);
      const float expected = fast_exp(ends.pulse.next);
      filter.update(ends.pulse, gap);
      if (ends.pulse.intervals == 1 || ends.pulse.regular > 0) {
        ends.regular += 1.0;
        ends.sum += gap;
        ends.squares += static_cast<double>(gap) * gap;
      } else {
        ends.skipped += std::max(std::round(gap / expected) - 1.0F, 0.0F);
      }
      if (ends.count < 6.0) ends.first_interval = ends.pulse.mean;
    } else {
      ends.start = now;
    }
    ends.end = now;
    ends.count += 1.0;
  }
  return all;
}

// Filters each telling feature along every train, both ways.
void follow_features(const Events& events, const Parameters& parameters, const Labelling& labelling,
                     std::span<const Train> trains, LinkingModel::Trains& seen) {
  const Parameters features_only{.model = Steady{}, .features = parameters.features};
  const auto count = static_cast<std::size_t>(std::ranges::count_if(parameters.features, &Feature::telling));
  if (count == 0) return;
  Scene scene(features_only, 1.0);
  scene.view(events);
  scene.prepare(events.times.size());
  seen.heads.resize(trains.size() * count);
  seen.tails.resize(trains.size() * count);
  seen.rarity.resize(trains.size() * count, 1.0F);
  std::vector<double> latest(trains.size());
  for (std::size_t f = 0; f < parameters.features.size(); ++f) {
    if (!parameters.features[f].telling) continue;
    const std::size_t place = seen.filters.size();
    LevelFilter& filter = seen.filters.emplace_back(parameters.features[f]);
    const Scene::Column& column = scene.column(f);
    for (const bool forward : {true, false}) {
      for (std::int32_t k = 0; k < scene.size(); ++k) {
        const std::int32_t event = forward ? k : scene.size() - 1 - k;
        const std::int64_t train = labelling.trains[event];
        if (train < 0) continue;
        const double gap = std::abs(scene.time(event) - std::exchange(latest[train], scene.time(event)));
        filter.update((forward ? seen.tails : seen.heads)[train * count + place], gap, column.values[event],
                      column.rarity[event]);
        float& rarity = seen.rarity[train * count + place];
        if (!forward && !std::isnan(column.values[event]))
          rarity = 1.0F / std::lerp(1.0F / rarity, 1.0F / column.rarity[event], 0.4F);
      }
    }
    filter.outliers = 0.0F;
  }
}

void link(const LinkingModel::Trains& seen, const Drifting& drifting, std::size_t events,
          std::optional<std::size_t> sources, std::span<Train> trains, const Control& control) {
  constexpr std::size_t kLag = 128;
  LinkingModel model(seen, drifting, static_cast<double>(events), sources);
  Outcome outcome;
  // A new source pays its whole price at once and earns it back slowly, hence the wide margin.
  Search search(model, {.margin = sources ? 1e6 : 30.0, .cap = 32, .sum = !seen.filters.empty()}, outcome);
  for (std::size_t train = 0; train < trains.size(); ++train) {
    search.step();
    if (search.undecided() < 4 * kLag) continue;
    search.decide(3 * kLag);
    if (control.poll) control.poll(static_cast<double>(train) / static_cast<double>(trains.size()));
  }
  search.decide(search.undecided());
  std::int32_t count = 0;
  for (std::size_t train = 0; train < trains.size(); ++train) {
    const auto& [choice, confidence] = outcome.decisions[train];
    trains[train].source = choice.previous >= 0 ? trains[choice.previous].source : choice.source < 0 ? -1 : count++;
    // That no other source fits does not show that this one does: only features can.
    const float odds =
        choice.previous < 0 ? 1e6F : fast_exp(model.likeness(choice.previous, static_cast<std::int32_t>(train)));
    trains[train].confidence = confidence * odds / (odds + 1.0F);
  }
}

}  // namespace

std::vector<Train> find_sources(const Events& events, const Parameters& parameters, const Labelling& labelling,
                                std::optional<std::size_t> sources, const Control& control) {
  check(parameters);
  check(events, parameters.features.size());
  require(labelling.trains.size() == events.times.size() && labelling.sources.size() == events.times.size(),
          "the labelling is of ", labelling.trains.size(), " events, but there are ", events.times.size());
  std::vector<Train> trains;
  for (std::int64_t event = 0; event < std::ssize(events.times); ++event) {
    const std::int64_t train = labelling.trains[event];
    if (train < 0) continue;
    require(train <= std::ssize(trains), "train ", train, " comes too early; number trains by their first events");
    if (train == std::ssize(trains)) trains.push_back({.first = event, .source = labelling.sources[event]});
    trains[train].last = event;
    ++trains[train].count;
  }

  if (const auto* steady = std::get_if<Steady>(&parameters.model)) {
    for (Train& train : trains) {
      require(train.source >= 0 && train.source < std::ssize(steady->sources), "the labelling is not of these sources");
      const Source& source = steady->sources[train.source];
      std::tie(train.mean, train.std, train.miss) = std::tuple(source.mean, source.std, source.miss);
    }
    return trains;
  }
  if (trains.empty()) return trains;

  const auto& drifting = std::get<Drifting>(parameters.model);
  LinkingModel::Trains seen;
  seen.ends = follow_pulses(events.times, parameters, labelling, trains.size());
  follow_features(events, parameters, labelling, trains, seen);
  link(seen, drifting, events.times.size(), sources, trains, control);
  for (std::size_t k = 0; k < trains.size(); ++k) {
    const Ends& ends = seen.ends[k];
    const double mean = drifting.rhythmic ? ends.sum / ends.regular : std::numeric_limits<double>::quiet_NaN();
    trains[k].mean = mean * drifting.period;
    trains[k].std = std::sqrt(std::max(ends.squares / ends.regular - mean * mean, 0.0)) * drifting.period;
    trains[k].miss = drifting.rhythmic ? ends.skipped / (ends.skipped + ends.count) : 0.0;
  }
  return trains;
}

}  // namespace timesep
