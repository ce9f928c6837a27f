#include "timing/interval.hpp"

#include "timing/scene.hpp"

namespace timesep {

IntervalFilter::IntervalFilter(const Drifting& drifting, double step, double unit)
    : log_period_(static_cast<float>(std::log(drifting.period / unit))),
      inverse_spread_(static_cast<float>(1.0 / drifting.spread)),
      longest_first_(static_cast<float>(std::max(3.0, std::exp(3.0 * drifting.spread)) * drifting.period / unit)),
      shortest_(static_cast<float>(std::max(1.5 * step, 1e-5 * drifting.period) / unit)),
      variance_(static_cast<float>(drifting.scale * drifting.scale)),
      jitter_(static_cast<float>(least_jitter(step) / unit)),
      gain_(static_cast<float>(drifting.gain)),
      momentum_(static_cast<float>(drifting.momentum)),
      jump_(static_cast<float>(drifting.jump)),
      again_(static_cast<float>(drifting.again)),
      rhythmic_(drifting.rhythmic) {
  for (std::size_t regularity = 0; regularity < habits_.size(); ++regularity) {
    const auto [skip, pause, end] = drifting.habits[regularity];
    habits_[regularity] = {static_cast<float>(1.0 - skip - pause - end),
                           static_cast<float>(skip * (1.0 - drifting.again)), static_cast<float>(pause),
                           static_cast<float>(end)};
  }
}

void IntervalFilter::update(IntervalState& state, float gap) const {
  // All were tuned on overlaid sperm whales.
  constexpr float kLeastVariance = 1e-8F;
  constexpr float kMostVariance = 0.2F * 0.2F;
  constexpr float kLeastGain = 0.1F;     // Of the running mean and variance.
  constexpr float kVarianceGain = 0.8F;  // Over that of the mean, while the train is young.
  constexpr float kShrinkage = 0.08F;    // Of the log variance towards the class's, at each interval.
  const float share = 1.0F / static_cast<float>(state.intervals + 1);
  state.intervals = std::min(state.intervals + 1, 1000);
  if (!rhythmic_) {
    if (state.intervals == 1) state.next = log_period_;
    state.next +=
        fast_log(1.0F + std::max(share / (1.0F + 4.0F * share), 0.05F) * (gap * fast_exp(-state.next) - 1.0F));
    state.mean = state.next = std::max(state.next, log_period_ - 10.0F);
    return;
  }
  if (state.intervals == 1) {
    state.next = state.mean = state.latest = fast_log(gap);
    state.variance = 2.0F * variance_;
  } else if (const Reading reading = read(forecast(state), gap); reading.pause > reading.beat) {
    state.variance = std::max(state.variance, variance_) * 2.0F;
    state.regular = 0;
  } else {
    const float surprise = reading.error * reading.error / (state.variance * reading.stretch);
    const float weight = student_weight(surprise);
    const float interval = state.next + reading.error * std::min(1.0F, 4.0F * weight);
    state.excess = state.next + reading.error - interval;
    state.change = interval - state.latest;
    state.latest = interval;
    state.mean += std::max(share, kLeastGain) * (interval - state.mean);
    state.next = state.mean + gain_ * (interval - state.mean) + momentum_ * state.change + jump_ * state.excess;
    state.variance *= 1.0F + std::max(kVarianceGain * share, kLeastGain) * (weight * surprise - 1.0F);
    state.variance *= fast_exp(kShrinkage * fast_log(variance_ / state.variance));
    state.regular = reading.beats > 1.0F ? 0 : std::min(state.regular + 1, 1000);
  }
  state.next = std::clamp(state.next, log_period_ - 12.0F, log_period_ + 12.0F);
  const float rounding = jitter_ > 1e-6F ? jitter_ * fast_exp(-state.next) : 0.0F;
  state.variance = std::max(std::clamp(state.variance, kLeastVariance, kMostVariance), 2.0F * rounding * rounding);
}

}  // namespace timesep
