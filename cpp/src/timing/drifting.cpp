#include "timing/drifting.hpp"

#include <algorithm>
#include <cmath>

namespace timesep {
namespace {

// Trains that are under way when the events begin all seem to be born within about an interval.
constexpr double kOpening = 2.0;      // Periods.
constexpr double kOpeningRate = 0.5;  // Births a period.
// A storm pays most of its price event by event, or it would be pruned before it had shown its worth.
constexpr float kStormStart = -2.5F;
constexpr float kStormLoan = 9.0F;
constexpr float kStormInstalment = 0.15F;
constexpr float kStormShare = 0.75F;      // Of all events.
constexpr std::int32_t kStormWindow = 8;  // Events each way that give the local rate, or whose calm ends a storm.
// So does a rare birth: what it costs beyond this is lent, and paid back over the train's first intervals.
constexpr float kDearestBirth = -4.0F;
constexpr int kInstalments = 4;
constexpr float kOutOfSight = 1e9F;
constexpr float kLoneEnd = -30.0F;  // A train of one event is clutter by another name.

}  // namespace

DriftingModel::DriftingModel(const Parameters& parameters, Scene& scene, const Extent& extent)
    : parameters_(parameters),
      drifting_(std::get<Drifting>(parameters.model)),
      scene_(scene),
      filter_(drifting_, parameters.step),
      features_(parameters, scene),
      horizon_(extent.horizon),
      loan_(std::max(kDearestBirth - fast_log(static_cast<float>(drifting_.birth * drifting_.period)), 0.0F)) {}

double DriftingModel::clutter(std::int32_t event) {
  const double now = scene_.time(event);
  while (in_sight_ < scene_.size() && in_sight_ <= event + kReach && scene_.time(in_sight_) - now <= horizon_) {
    scene_.prepare(in_sight_ + 1);
    const double rate = std::clamp(scene_.clutter_rate(parameters_, in_sight_++) * drifting_.period, 1e-30, 1e30);
    clutter_.push_back(fast_log(static_cast<float>(rate)));
    prices_.resize(in_sight_ + 8);  // Vectors may read past the last event.
    prices_[in_sight_ - 1] = fast_log(static_cast<float>(rate) + fast_exp(static_cast<float>(drifting_.price) + -0.3F));
  }
  const double* times = scene_.times().data() + event + 1;
  const double inverse = 1.0 / drifting_.period;
  const int count = in_sight_ - event - 1;
  for (int k = 0; k < count; ++k) gaps_[k] = static_cast<float>((times[k] - now) * inverse);
  std::fill_n(gaps_.begin() + count, 16, kOutOfSight);
  const std::int32_t low = std::max(event - kStormWindow, 0);
  const std::int32_t high = std::min(event + kStormWindow, in_sight_ - 1);
  const double span = std::max(scene_.time(high) - scene_.time(low), parameters_.step) * inverse;
  storm_ = fast_log(static_cast<float>(kStormShare * std::max(high - low - 2, 1) / std::clamp(span, 1e-9, 1e9)));
  return clutter_[event];
}

Prospect DriftingModel::weather(Track& track, std::int32_t event) const {
  if (track.last < 0) return {.take = storm_ + track.waits[0] + kStormStart - kStormShare, .wait = track.waits[0]};
  const float expected = kStormShare * static_cast<float>(event - track.last);
  Prospect prospect{.take = storm_ - expected - std::min(track.owed, kStormInstalment), .wait = -expected};
  if (event - track.last > kStormWindow) {
    track.last = -1;
    prospect.wait = track.waits[0] = -track.owed - expected;
    prospect.changed = true;
  }
  return prospect;
}

double DriftingModel::birth(std::int32_t event) const {
  if (drifting_.birth == 0.0) return kImpossible;
  const bool opening = scene_.time(event) - scene_.time(0) < kOpening * drifting_.period;
  return fast_log(static_cast<float>(drifting_.birth * drifting_.period + (opening ? kOpeningRate : 0.0))) + loan_;
}

TIMESEP_INLINE void DriftingModel::look_ahead(const DriftingModel& model, Track& track) {
  const PulseFilter filter = model.filter_;
  const Pulse pulse = track.pulse;
  const std::int32_t first = track.last + 1;
  const float* gaps = model.gaps_.data();
  const float* prices = model.prices_.data() + first;
  const float longest = filter.longest(pulse);
  int padded = 0;
  while (gaps[padded] < longest) padded += 8;
  const int count = std::min(padded, model.in_sight_ - first);
  const PulseFilter::Forecast forecast = filter.forecast(pulse);

  std::array<float, kReach + 8> scores;
  if (!filter.rhythmic()) {
#pragma omp simd
    for (int k = 0; k < padded; ++k)
      scores[k] = fast_log(PulseFilter::loose_density(forecast.inverse_interval, gaps[k]));
  } else if (pulse.intervals == 0) {
#pragma omp simd
    for (int k = 0; k < padded; ++k) scores[k] = fast_log(filter.first_density(gaps[k]));
  } else {
#pragma omp simd
    for (int k = 0; k < padded; ++k) scores[k] = fast_log(filter.read(forecast, gaps[k]).density());
  }
  model.features_.add_scores(track.levels, model.scene_.times().data(), model.scene_.time(track.last), first, count,
                             scores.data());

  // Keep the options that are not far worse than ending, and of those the best.
  const float instalment = pulse.intervals < kInstalments ? model.loan_ / kInstalments : 0.0F;
  const float owed = instalment * static_cast<float>(kInstalments - pulse.intervals);
  const float end = pulse.intervals == 0 ? kLoneEnd : fast_log(filter.end(pulse)) - owed;
  // A young track cannot yet earn a dear event's full price, though it will soon.
  const float discount =
      pulse.intervals < 3 ? 0.5F * std::max(static_cast<float>(model.drifting_.price) - 2.0F, 0.0F) : 0.0F;
  std::array<float, kReach + 8> worth;
#pragma omp simd
  for (int k = 0; k < padded; ++k) worth[k] = gaps[k] < longest ? scores[k] - prices[k] + discount : kLoneEnd;
  float least = pulse.intervals == 0 ? -12.0F : end - 6.0F;
  const int most = pulse.intervals == 0 && model.drifting_.spread > 1.2 ? kOptions : kUsualOptions;
  for (;; least += 0.5F) {
    int options = 0;
#pragma omp simd reduction(+ : options)
    for (int k = 0; k < padded; ++k) options += worth[k] > least ? 1 : 0;
    if (options <= most) break;
  }
  auto& values = track.waits;
  int options = 0;
  for (int k = 0; k < count; ++k) {
    track.events[options] = first + k;
    values[options] = worth[k];
    options += worth[k] > least ? 1 : 0;
  }
  for (int k = 0; k < options; ++k) track.scores[k] = scores[track.events[k] - first] - instalment;
  track.events[options] = -1;
  track.options = options;
  track.cursor = 0;
  values[options] = end;
  const int lanes = (options + 8) & ~7;
#pragma omp simd
  for (int k = 0; k < lanes; ++k) values[k] = fast_exp(std::min(values[k], 60.0F));
  for (int k = options; k-- > 0;) values[k] += values[k + 1];
#pragma omp simd
  for (int k = 0; k < lanes; ++k) values[k] = fast_log(values[k]);
}

DriftingModel::Track DriftingModel::born(std::int32_t event) const {
  Track track{};
  track.last = event;
  features_.update(track.levels, 0.0, event);
  vectorised<look_ahead>(*this, track);
  return track;
}

void DriftingModel::take(Track& track, std::int32_t event) const {
  if (track.weather) {
    track.owed = track.last < 0 ? kStormLoan : std::max(track.owed - kStormInstalment, 0.0F);
    track.last = event;
    track.waits[0] = 0.0F;
    return;
  }
  const double gap = scene_.time(event) - scene_.time(track.last);
  filter_.update(track.pulse, static_cast<float>(gap / drifting_.period));
  features_.update(track.levels, gap, event);
  track.before = track.last;
  track.last = event;
  vectorised<look_ahead>(*this, track);
}

Extent extent_of(const Drifting& drifting, const Parameters& /*parameters*/) {
  return {drifting.period * std::max(12.0, 3.0 * std::exp(2.0 * drifting.spread)), DriftingModel::kReach, 96};
}

double constant_score(const Drifting& drifting, const Scene& scene) {
  if (scene.size() == 0) return 0.0;
  const double births = drifting.birth * (scene.time(scene.size() - 1) - scene.time(0)) + kOpening * kOpeningRate;
  return -scene.size() * std::log(drifting.period) - (drifting.birth > 0.0 ? births : 0.0);
}

}  // namespace timesep
