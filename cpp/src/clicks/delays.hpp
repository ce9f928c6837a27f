#pragma once
#include <functional>
#include <span>
#include <vector>

#include "clicks/measure.hpp"

namespace timesep::clicks {

/// One click's arrivals.
struct Group {
  Arrival first;               ///< On the first channel that heard it.
  std::size_t column = 0;      ///< That channel's place among those used.
  float surprise = 0.0F;       ///< Of all arrivals together.
  std::vector<double> delays;  ///< In samples after `first`, for each channel used; NaN where it was not heard.
};

/// Drops the `peaks` of a channel that are crosstalk from the `earlier` channels, and the `groups` that began with
/// crosstalk from this one. Then adds `peaks` to `earlier`. Both are sorted by place.
void drop_crosstalk(std::vector<Peak>& earlier, std::vector<Peak>& peaks, std::vector<Group>& groups);

/// Gives the `peaks` of a channel to the groups that earlier channels began, and returns the rest.
///
/// This is Algorithm 5.2 of the thesis with two changes, which keep it right when several clicks fall within the
/// longest delay: only the click's own pulse is correlated, and the best matches are made first.
[[nodiscard]] std::vector<Peak> join_channel(std::span<Group> groups, std::span<const Peak> peaks, const White& white,
                                             std::size_t column, double max_delay, Gauge& gauge);

}  // namespace timesep::clicks
