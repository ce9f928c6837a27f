#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "timesep/parameters.hpp"
#include "timing/echoes.hpp"
#include "timing/features.hpp"

namespace timesep {

/// The events of one search, with what can be worked out for each before any label is known.
class Scene {
 public:
  struct Column {
    std::vector<float> values;  ///< From the feature's origin, in its unit.
    std::vector<float> rarity;  ///< One over the density of such values.
    std::vector<std::uint8_t> bins;
  };
  using Bursts = std::array<float, 4>;

  /// `parameters` must outlive the scene.
  Scene(const Parameters& parameters, double horizon);

  /// Sets the events, which may only grow between calls.
  void view(const Events& events) { events_ = events; }
  /// Works out the values of the events below `count`.
  void prepare(std::size_t count) {
    if (!bare_ && prepared_ < count) prepare_more(count);
  }

  [[nodiscard]] std::int32_t size() const { return static_cast<std::int32_t>(events_.times.size()); }
  [[nodiscard]] std::span<const double> times() const { return events_.times; }
  [[nodiscard]] double time(std::int32_t event) const { return events_.times[event]; }
  [[nodiscard]] const Column& column(std::size_t feature) const { return columns_[feature]; }
  /// Whether clutter has one rate for all events.
  [[nodiscard]] bool bare() const { return bare_ && events_.log_odds.empty(); }
  [[nodiscard]] bool has_odds() const { return !events_.log_odds.empty(); }
  /// One over the odds that the event is real, or 0 if all are.
  [[nodiscard]] double doubt(std::int32_t event) const;
  /// Rate of bursts at the event, for each length, if each event brought on one more.
  [[nodiscard]] Bursts bursts(std::int32_t event) const { return bursts_.empty() ? Bursts{} : bursts_[event]; }
  [[nodiscard]] EchoFinder::Echo echo(std::int32_t event) const {
    return echoes_.empty() ? EchoFinder::Echo{} : echoes_[event];
  }
  /// Rate of events of no source at the event's time, times the likelihood ratio of its features.
  [[nodiscard]] double clutter_rate(const Parameters& parameters, std::int32_t event) const;
  /// Expected number of clutter events.
  [[nodiscard]] double clutter_total(const Clutter& clutter) const;

 private:
  void prepare_more(std::size_t count);

  const Parameters& parameters_;
  Events events_;
  bool bursty_;
  bool bare_;
  std::size_t prepared_ = 0;
  std::vector<Column> columns_;
  std::vector<Bursts> bursts_;
  std::optional<EchoFinder> echo_finder_;
  std::vector<EchoFinder::Echo> echoes_;
};

/// The telling features of a scene, as a track meets them.
class FeatureModel {
 public:
  FeatureModel(const Parameters& parameters, const Scene& scene);

  [[nodiscard]] bool empty() const { return used_.empty(); }

  [[nodiscard]] float score(const Levels& levels, double gap, std::int32_t event) const {
    float score = 0.0F;
    for (const auto& [f, filter, column] : used_) {
      score += fast_log(filter.ratio(levels[f], gap, column->values[event], column->rarity[event]));
    }
    return score;
  }

  /// Adds to each of `scores` that of an event from `first` on, for levels known at the time `since`.
  TIMESEP_INLINE void add_scores(const Levels& levels, const double* times, double since, std::int32_t first, int count,
                                 float* scores) const {
    for (const Used& used : used_) {
      const LevelFilter filter = used.filter;
      const Level level = levels[used.index];
      const float* values = used.column->values.data() + first;
      const float* rarity = used.column->rarity.data() + first;
#pragma omp simd
      for (int k = 0; k < count; ++k)
        scores[k] += fast_log(filter.ratio(level, times[first + k] - since, values[k], rarity[k]));
    }
  }

  void update(Levels& levels, double gap, std::int32_t event) const {
    for (const auto& [f, filter, column] : used_)
      filter.update(levels[f], gap, column->values[event], column->rarity[event]);
  }

 private:
  struct Used {
    std::size_t index;
    LevelFilter filter;
    const Scene::Column* column;
  };
  std::vector<Used> used_;
};

/// `count` of `events` from `first` on.
[[nodiscard]] Events slice(const Events& events, std::size_t features, std::size_t first, std::size_t count);

}  // namespace timesep
