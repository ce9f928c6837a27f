#pragma once
#include <variant>

#include "timing/drifting.hpp"
#include "timing/steady.hpp"

namespace timesep {

/// Steady sources and drifting trains as one model of the search. Either part may be empty.
class MixedModel {
 public:
  using SteadyPart = SteadyModel<FeatureStates>;
  using DriftingPart = DriftingModel<FeatureStates>;
  using Track = std::variant<SteadyPart::Track, DriftingPart::Track>;
  static constexpr double kBestWait = DriftingPart::kBestWait;

  MixedModel(const Parameters& parameters, Scene& scene, const Extent& extent)
      : steady_(parameters, scene, extent),
        drifting_(parameters, scene, extent),
        drifts_(!parameters.classes().empty()) {}

  [[nodiscard]] std::size_t initial_tracks() const { return steady_.initial_tracks(); }
  [[nodiscard]] std::size_t most_tracks() const { return initial_tracks() + DriftingPart::most_tracks(); }
  [[nodiscard]] Track initial(std::size_t k, std::int32_t event) const { return steady_.initial(k, event); }

  double clutter(std::int32_t event) {
    if (drifts_) drifting_.clutter(event);
    return steady_.clutter(event);
  }
  [[nodiscard]] double birth(std::int32_t event) const { return drifting_.birth(event); }
  [[nodiscard]] Track born(std::int32_t event) const { return drifting_.born(event); }

  [[nodiscard]] Prospect prospect(Track& track, std::int32_t event) const {
    return track.index() == 0 ? steady_.prospect(get<0>(track), event) : drifting_.prospect(get<1>(track), event);
  }
  [[nodiscard]] Choice choice(const Track& track, std::int32_t event) const {
    return track.index() == 0 ? steady_.choice(get<0>(track), event) : drifting_.choice(get<1>(track), event);
  }
  void take(Track& track, std::int32_t event) const {
    track.index() == 0 ? steady_.take(get<0>(track), event) : drifting_.take(get<1>(track), event);
  }
  [[nodiscard]] double wait(const Track& track, std::int32_t event) const {
    return track.index() == 0 ? steady_.wait(get<0>(track), event) : DriftingPart::wait(get<1>(track), event);
  }
  [[nodiscard]] std::uint64_t key(const Track& track) const {
    return track.index() == 0 ? steady_.key(get<0>(track)) : drifting_.key(get<1>(track));
  }

 private:
  SteadyPart steady_;
  DriftingPart drifting_;
  bool drifts_;
};

}  // namespace timesep
