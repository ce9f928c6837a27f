#include "timing/listings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "timing/features.hpp"
#include "timing/path_constants.hpp"

namespace timesep {
namespace {

using namespace paths;

struct Arrival {
  std::int64_t event;
  double lag;
  double cosine;  // Of its click's bearing, without the sign.
};

// The baseline, as a time, that the most arrivals agree on; 0 if none is far enough from abeam to tell.
double likeliest_baseline(std::span<const Arrival> arrivals) {
  std::vector<double> baselines;
  for (const Arrival& one : arrivals) {
    if (one.cosine > 0.5) baselines.push_back(one.lag / one.cosine);
  }
  std::ranges::sort(baselines);
  std::span<const double> best;
  for (auto first = baselines.begin(); first != baselines.end(); ++first) {
    const std::span alike(first, std::upper_bound(first, baselines.end(), *first * (1.0 + 4.0 * kPlaneWaveError)));
    if (alike.size() > best.size()) best = alike;
  }
  return best.empty() ? 0.0 : best[best.size() / 2];
}

}  // namespace

std::vector<std::int64_t> second_listings(const Events& events, std::span<const Feature> features,
                                          std::span<const std::int64_t> echo_of, double step) {
  const auto bearing =
      std::ranges::find_if(features, [](const Feature& one) { return one.kind == Kind::kPosition && one.turn > 0.0; });
  if (bearing == features.end()) return {};
  std::vector<Arrival> arrivals;
  for (std::int64_t event = 0; event < std::ssize(echo_of); ++event) {
    const std::int64_t click = echo_of[event];
    if (click < 0 || click >= event) continue;
    const double value = given(*bearing, events.features[click * features.size() + (bearing - features.begin())]);
    const double cosine = std::abs(std::cos(2.0 * std::numbers::pi * value / (bearing->turn * bearing->unit)));
    if (!std::isnan(cosine)) arrivals.push_back({event, events.times[event] - events.times[click], cosine});
  }
  const double baseline = likeliest_baseline(arrivals);
  if (!(baseline > step * kSectors)) return {};

  std::vector<std::int64_t> listings;
  std::array<int, kSectors> leads = {};  // Of the arrivals that agree over those that do not, by their cosine.
  for (const Arrival& one : arrivals) {
    const bool agrees = std::abs(one.lag - baseline * one.cosine) <= kPlaneWaveError * baseline + step;
    leads[std::min(static_cast<int>(one.cosine * kSectors), kSectors - 1)] += agrees ? 1 : -1;
    if (agrees) listings.push_back(one.event);
  }
  const auto agreeing = std::ranges::count_if(leads, [](int lead) { return lead >= kSectorLead; });
  return 2 * agreeing > kSectors ? listings : std::vector<std::int64_t>{};
}

}  // namespace timesep
