#pragma once
#include <array>

#include "timing/mixed.hpp"

namespace timesep {

/// A track's echoes so far.
struct EchoState {
  static constexpr int kPending = 4;   ///< An echo comes before the fourth click after its own.
  static constexpr int kPatience = 6;  ///< Clicks without an echo after which the lag is forgotten. A guess.

  std::array<std::int32_t, kPending> pending = {};  ///< Clicks whose echo may still come, the oldest first.
  std::int32_t count = 0;
  std::int32_t missed = kPatience;  ///< Clicks since the last that had an echo.
  std::int32_t last = -1;           ///< That echo.
  double lag = 0.0;

  [[nodiscard]] bool locked() const { return missed < kPatience; }
};

/// Each click of a track has an echo with probability q, at a lag whose density is Student's t:
///
///     while the track has no lag     q = onset,  about the typical lag, at the scale `spread`
///     n clicks after its last echo   q = share,  about that echo's lag, at the scale `echo_jitter` sqrt(n)
///
/// An echo's features are its click's, but for a shift and noise.
class EchoFilter {
 public:
  /// The best reading of an event as an echo.
  struct Reading {
    double score = kImpossible;
    int click = 0;  ///< Its place among the pending ones.
  };

  EchoFilter(const Parameters& parameters, const Scene& scene);

  [[nodiscard]] Reading read(const EchoState& state, std::int32_t event) const;
  /// How many of the pending clicks are past having an echo at the time `now`.
  [[nodiscard]] int expired(const EchoState& state, double now) const;
  /// The score of the oldest `count` pending clicks having no echo.
  [[nodiscard]] double unechoed(const EchoState& state, int count) const { return count * log_none_[state.locked()]; }
  /// How many of the pending clicks are written off when `event` is taken as a click.
  [[nodiscard]] int displaced(const EchoState& state, std::int32_t event) const {
    return std::max(expired(state, scene_.time(event)), state.count + 1 - EchoState::kPending);
  }
  void take_click(EchoState& state, std::int32_t event) const;
  void take_echo(EchoState& state, int click, std::int32_t event) const;
  /// The longest lag that a track can take up.
  [[nodiscard]] double longest() const { return lag_ + kSpreads * spread_; }

 private:
  static constexpr double kSpreads = 4.0;   ///< Scales beyond which no first echo is sought,
  static constexpr double kJitters = 12.0;  ///< and no later one.

  const Parameters& parameters_;
  const Scene& scene_;
  double lag_, spread_, jitter_;
  std::array<double, 2> log_echo_, log_none_;  ///< By whether the track has a lag.
};

/// A model of the search in which any track may also take an event as the echo of one of its last clicks.
class EchoingModel {
 public:
  struct Track {
    MixedModel::Track clicks;
    EchoState echoes;
    std::int8_t echoed = -1;  ///< The pending click that the present event would echo, if that beats being a click.
  };
  static constexpr double kBestWait = MixedModel::kBestWait;

  EchoingModel(const Parameters& parameters, Scene& scene, const Extent& extent)
      : scene_(scene), clicks_(parameters, scene, extent), filter_(parameters, scene), horizon_(extent.horizon) {}

  [[nodiscard]] std::size_t initial_tracks() const { return clicks_.initial_tracks(); }
  [[nodiscard]] std::size_t most_tracks() const { return clicks_.most_tracks(); }
  [[nodiscard]] Track initial(std::size_t k, std::int32_t event) const { return {clicks_.initial(k, event), {}}; }

  double clutter(std::int32_t event) {
    const bool closing = event + 1 == scene_.size() || scene_.time(event + 1) - scene_.time(event) > horizon_;
    next_ = closing ? std::numeric_limits<double>::infinity() : scene_.time(event + 1);
    return clicks_.clutter(event);
  }
  [[nodiscard]] double birth(std::int32_t event) const { return clicks_.birth(event); }
  [[nodiscard]] Track born(std::int32_t event) const {
    Track track{clicks_.born(event), {}};
    filter_.take_click(track.echoes, event);
    return track;
  }

  [[nodiscard]] Prospect prospect(Track& track, std::int32_t event) const {
    Prospect prospect = clicks_.prospect(track.clicks, event);
    prospect.take += filter_.unechoed(track.echoes, filter_.displaced(track.echoes, event));
    const auto [score, click] = filter_.read(track.echoes, event);
    track.echoed = static_cast<std::int8_t>(score > prospect.take ? click : -1);
    prospect.take = std::max(prospect.take, score);
    const int expired = filter_.expired(track.echoes, next_);
    prospect.wait += filter_.unechoed(track.echoes, expired);
    prospect.over = prospect.over && expired == track.echoes.count;
    return prospect;
  }

  [[nodiscard]] Choice choice(const Track& track, std::int32_t event) const {
    if (track.echoed < 0) return clicks_.choice(track.clicks, event);
    return {track.echoes.pending[track.echoed], Choice::kEcho};
  }

  void take(Track& track, std::int32_t event) const {
    if (track.echoed >= 0) return filter_.take_echo(track.echoes, track.echoed, event);
    clicks_.take(track.clicks, event);
    filter_.take_click(track.echoes, event);
  }

  [[nodiscard]] double wait(const Track& track, std::int32_t event) const {
    return clicks_.wait(track.clicks, event) + filter_.unechoed(track.echoes, filter_.expired(track.echoes, next_));
  }

  [[nodiscard]] std::uint64_t key(const Track& track) const {
    return hash_of(clicks_.key(track.clicks) + (track.echoes.locked() ? track.echoes.last + 1 : 0));
  }

 private:
  const Scene& scene_;
  MixedModel clicks_;
  EchoFilter filter_;
  double horizon_;
  double next_ = 0.0;
};

/// The M-step: refits the echoes' lags, probabilities and features to those of `decisions`.
void maximise_echoes(Parameters& parameters, const Scene& scene, std::span<const Decision> decisions);

}  // namespace timesep
