#include "clicks/delays.hpp"

#include <algorithm>
#include <cmath>

namespace timesep::clicks {
namespace {

constexpr std::size_t kMostTried = 6;
constexpr double kCoherent = 0.6;
constexpr float kCertain = 10.0F;     // The surprise of a peak that is surely no noise.
constexpr double kCrosstalk = 300.0;  // Of energy: 25 dB. A guess.

struct Pairing {
  std::size_t group, peak;
  double merit, lag;
};

/// Whether `peak` comes at the very moment of one of `others`, and is far weaker than a sound through water would be.
bool is_crosstalk(const Peak& peak, std::span<const Peak> others) {
  const auto after = std::ranges::lower_bound(others, peak.at, {}, &Peak::at);
  return std::any_of(after - (after != others.begin()), after + (after != others.end()), [&](const Peak& other) {
    return other.strength > kCrosstalk * peak.strength && other.energy > peak.energy &&
           std::abs(other.at - peak.at) <= std::max(other.width, peak.width);
  });
}

}  // namespace

void drop_crosstalk(std::vector<Peak>& earlier, std::vector<Peak>& peaks, std::vector<Group>& groups) {
  std::erase_if(groups, [&](const Group& group) { return is_crosstalk(group.first.peak, peaks); });
  std::erase_if(peaks, [&](const Peak& peak) { return is_crosstalk(peak, earlier); });
  earlier.insert(earlier.end(), peaks.begin(), peaks.end());
  std::ranges::inplace_merge(earlier, earlier.end() - std::ssize(peaks), {}, &Peak::at);
}

std::vector<Peak> join_channel(std::span<Group> groups, std::span<const Peak> peaks, const White& white,
                               std::size_t column, double max_delay, Gauge& gauge) {
  std::vector<Pairing> pairings, near;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const Arrival& first = groups[group].first;
    const double reach = max_delay + first.pulse.size();
    near.clear();
    std::size_t certain = 0;
    for (auto peak = std::ranges::lower_bound(peaks, first.peak.at - reach, {}, &Peak::at);
         peak != peaks.end() && peak->at <= first.peak.at + reach; ++peak) {
      // Of equal matches, as an animal's next click or an echo may be, prefer the nearer and the one of like level.
      const double unlike = 0.04 * std::abs(std::log(peak->energy / first.peak.energy)) +
                            0.06 * std::abs(peak->at - first.peak.at) / reach;
      near.push_back({group, static_cast<std::size_t>(peak - peaks.begin()), -unlike, 0.0});
      certain += peak->surprise > kCertain;
    }
    std::ranges::stable_sort(near, std::greater(), &Pairing::merit);
    near.resize(std::min(near.size(), kMostTried));
    for (Pairing& pairing : near) {
      const Peak& peak = peaks[pairing.peak];
      const Repeat repeat = gauge.align(first, white, peak);
      // Far apart, or in reverberation, waveforms differ. Two loud peaks with no rival are one click all the same.
      const bool alone = certain == 1 && std::min(peak.surprise, first.peak.surprise) > kCertain;
      if ((repeat.coherence < kCoherent && !alone) || std::abs(repeat.lag) > max_delay + 1) continue;
      pairings.push_back({group, pairing.peak, pairing.merit + repeat.coherence, repeat.lag});
    }
  }
  std::ranges::stable_sort(pairings, std::greater(), &Pairing::merit);
  std::vector<bool> taken(peaks.size());
  for (const Pairing& pairing : pairings) {
    Group& group = groups[pairing.group];
    if (taken[pairing.peak] || !std::isnan(group.delays[column])) continue;
    taken[pairing.peak] = true;
    group.delays[column] = pairing.lag;
    const auto [less, more] = std::minmax(group.surprise, peaks[pairing.peak].surprise);
    group.surprise = more + std::max(less, 0.0F);
  }
  std::vector<Peak> rest;
  for (std::size_t peak = 0; peak < peaks.size(); ++peak) {
    if (!taken[peak]) rest.push_back(peaks[peak]);
  }
  return rest;
}

}  // namespace timesep::clicks
