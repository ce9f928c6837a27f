#include "timing/pulse.hpp"

#include "timing/steady.hpp"

namespace timesep {

PulseFilter::PulseFilter(const Drifting& drifting, double step)
    : inverse_spread_(static_cast<float>(1.0 / drifting.spread)),
      longest_first_(static_cast<float>(std::max(3.0, std::exp(3.0 * drifting.spread)))),
      shortest_(static_cast<float>(std::max(1.5 * step / drifting.period, 1e-5))),
      variance_(static_cast<float>(drifting.scale * drifting.scale)),
      jitter_(static_cast<float>(least_jitter(step) / drifting.period)),
      gain_(static_cast<float>(drifting.gain)),
      momentum_(static_cast<float>(drifting.momentum)),
      jump_(static_cast<float>(drifting.jump)),
      again_(static_cast<float>(drifting.again)),
      rhythmic_(drifting.rhythmic) {
  for (std::size_t mood = 0; mood < habits_.size(); ++mood) {
    const auto [skip, pause, end] = drifting.habits[mood];
    habits_[mood] = {static_cast<float>(1.0 - skip - pause - end), static_cast<float>(skip * (1.0 - drifting.again)),
                     static_cast<float>(pause), static_cast<float>(end)};
  }
}

void PulseFilter::update(Pulse& pulse, float gap) const {
  constexpr float kLeastVariance = 1e-8F;
  constexpr float kMostVariance = 0.2F * 0.2F;
  const float share = 1.0F / static_cast<float>(pulse.intervals + 1);
  pulse.intervals = std::min(pulse.intervals + 1, 1000);
  if (!rhythmic_) {
    pulse.next +=
        fast_log(1.0F + std::max(share / (1.0F + 4.0F * share), 0.05F) * (gap * fast_exp(-pulse.next) - 1.0F));
    pulse.mean = pulse.next = std::max(pulse.next, -10.0F);
    return;
  }
  if (pulse.intervals == 1) {
    pulse.next = pulse.mean = pulse.latest = fast_log(gap);
    pulse.variance = 2.0F * variance_;
  } else if (const Reading reading = read(forecast(pulse), gap); reading.pause > reading.beat) {
    pulse.variance = std::max(pulse.variance, variance_) * 2.0F;
    pulse.regular = 0;
  } else {
    const float surprise = reading.error * reading.error / (pulse.variance * reading.stretch);
    const float weight = 5.0F / (4.0F + surprise);  // The share of an error that Student's t believes.
    const float interval = pulse.next + reading.error * std::min(1.0F, 4.0F * weight);
    pulse.excess = pulse.next + reading.error - interval;
    pulse.change = interval - pulse.latest;
    pulse.latest = interval;
    pulse.mean += std::max(share, 0.1F) * (interval - pulse.mean);
    pulse.next = pulse.mean + gain_ * (interval - pulse.mean) + momentum_ * pulse.change + jump_ * pulse.excess;
    pulse.variance *= 1.0F + std::max(0.8F * share, 0.1F) * (weight * surprise - 1.0F);
    pulse.variance *= fast_exp(0.08F * fast_log(variance_ / pulse.variance));
    pulse.regular = reading.beats > 1.0F ? 0 : std::min(pulse.regular + 1, 1000);
  }
  pulse.next = std::clamp(pulse.next, -12.0F, 12.0F);
  const float rounding = jitter_ > 1e-6F ? jitter_ * fast_exp(-pulse.next) : 0.0F;
  pulse.variance = std::max(std::clamp(pulse.variance, kLeastVariance, kMostVariance), 2.0F * rounding * rounding);
}

}  // namespace timesep
