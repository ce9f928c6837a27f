#pragma once
#include <array>
#include <vector>

#include "timing/pulse.hpp"
#include "timing/scene.hpp"
#include "timing/search.hpp"
#include "timing/steady.hpp"

namespace timesep {

/// Drifting trains as a model of the search.
///
/// A track scores all the events that could follow it as soon as it is made, and keeps the best few. Its look-ahead
/// is the sum over those still to come, each less the price that an event fetches elsewhere, and over ending. So a
/// track whose next click is missing falls back at once, and births need no test of their own.
///
/// Rain or shrimp can bring far more clutter than usual, which must not be taken for many trains. So every path also
/// has one track for the weather: while a storm is on, most of the events there are, at their local rate, are its.
class DriftingModel {
 public:
  static constexpr int kReach = 256;
  static constexpr int kOptions = 39;
  /// Only a newborn, where periods differ widely, keeps more: many of a fast train's events precede a slow one's next.
  static constexpr int kUsualOptions = 12;
  static constexpr std::int16_t kStorm = 1;  ///< The `Choice::detail` of clutter that a storm brought.
  static constexpr double kBestWait = 1.0;

  struct Track {
    std::int32_t last = -1;
    std::int32_t before = -1;
    std::int32_t cursor = 0;  ///< The first of `options` that is still to come.
    std::int32_t options = 0;
    std::array<std::int32_t, kOptions + 1> events;
    std::array<float, kOptions> scores;
    std::array<float, kOptions + 1> waits;  ///< The look-ahead at each cursor.
    bool weather = false;  ///< If so, `last` is -1 in a calm, and `waits[0]` is what the last storm left to pay.
    float owed = 0.0F;     ///< Of the price of the present storm.
    Pulse pulse;
    Levels levels;
  };

  DriftingModel(const Parameters& parameters, Scene& scene, const Extent& extent);

  [[nodiscard]] std::size_t initial_tracks() const {
    return drifting_.storms && filter_.rhythmic() && !scene_.has_odds() ? 1 : 0;
  }
  [[nodiscard]] static std::size_t most_tracks() { return kMostSources; }
  [[nodiscard]] static Track initial(std::size_t /*k*/, std::int32_t /*event*/) {
    Track track{};
    track.weather = true;
    return track;
  }

  double clutter(std::int32_t event);
  [[nodiscard]] double birth(std::int32_t event) const;
  [[nodiscard]] Track born(std::int32_t event) const;

  [[nodiscard]] Prospect prospect(Track& track, std::int32_t event) const {
    if (track.weather) return weather(track, event);
    Prospect prospect;
    if (track.events[track.cursor] == event) prospect.take = track.scores[track.cursor++];
    prospect.wait = track.waits[track.cursor];
    prospect.over = track.cursor == track.options;
    return prospect;
  }

  [[nodiscard]] static Choice choice(const Track& track, std::int32_t /*event*/) {
    return track.weather ? Choice{.detail = kStorm} : Choice{track.last, 0};
  }
  void take(Track& track, std::int32_t event) const;
  [[nodiscard]] static double wait(const Track& track, std::int32_t /*event*/) { return track.waits[0]; }

  /// The last two events. That is approximate, since the filters remember more.
  [[nodiscard]] std::uint64_t key(const Track& track) const {
    if (track.weather) return track.last < 0 ? 0 : 1;
    return scramble((static_cast<std::uint64_t>(track.last) << 32U) + (filter_.rhythmic() ? track.before + 1 : 0));
  }

 private:
  [[nodiscard]] Prospect weather(Track& track, std::int32_t event) const;
  TIMESEP_INLINE static void look_ahead(const DriftingModel& model, Track& track);

  const Parameters& parameters_;
  const Drifting& drifting_;
  Scene& scene_;
  PulseFilter filter_;
  FeatureModel features_;
  double horizon_;
  float loan_;
  float storm_ = 0.0F;          ///< Score of the present event in a storm.
  std::int32_t in_sight_ = 0;   ///< One past the last event within reach and horizon.
  std::vector<float> clutter_;  ///< For each event in sight.
  std::vector<float> prices_;
  std::array<float, kReach + 16> gaps_ = {};  ///< From the present event to those in sight.
};

[[nodiscard]] Extent extent_of(const Drifting& drifting, const Parameters& parameters);

/// The score that `DriftingModel` leaves out, being the same on every path.
[[nodiscard]] double constant_score(const Drifting& drifting, const Scene& scene);

/// The M-step: refits `drifting` to the trains of `decisions`.
void maximise(Drifting& drifting, const Parameters& parameters, const Scene& scene,
              std::span<const Decision> decisions);

}  // namespace timesep
