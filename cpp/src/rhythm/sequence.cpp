#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "rhythm/sorted.hpp"
#include "support/require.hpp"
#include "timesep/rhythm.hpp"

namespace timesep {
namespace {

constexpr double kMissed = 0.1;      // The assumed share of events that go undetected.
constexpr double kMargin = 4.0;      // Nats by which a run must beat the best that chance is expected to offer.
constexpr std::size_t kNearby = 16;  // Events on either side that give the local rate.

/// The best run that starts at an event. Its score is a log likelihood ratio against Poisson events.
struct Run {
  std::size_t next = 0;  ///< 0 if the run ends here.
  double score = 0;
};

std::vector<Run> link_events(std::span<const double> times, const SequenceOptions& options, const Control& control) {
  const std::size_t count = times.size();
  std::vector<Run> runs(count);
  std::vector<std::size_t> cursors(options.most_missed + 1, count - 1);
  for (std::size_t event = count - 1; event-- > 0;) {
    if (event % 65536 == 0 && control.poll) control.poll(1 - static_cast<double>(event) / static_cast<double>(count));
    for (int missed = 0; missed <= options.most_missed; ++missed) {
      const double due = times[event] + (missed + 1) * options.interval;
      const double tolerance = options.tolerance * std::sqrt(missed + 1.0);
      std::size_t& after = cursors[missed];
      while (after > event + 1 && times[after - 1] >= due) --after;
      const std::size_t next = after > event + 1 && due - times[after - 1] < times[after] - due ? after - 1 : after;
      if (std::abs(times[next] - due) > tolerance || times[next] == times[event]) continue;

      const std::size_t first = next - std::min(next, kNearby), last = std::min(next + kNearby, count - 1);
      const double rate = static_cast<double>(last - first) / (times[last] - times[first]);
      // A triangular density over the tolerance, kept above 0 at its ends.
      const double density = (1.1 - std::abs(times[next] - due) / tolerance) / (1.2 * tolerance);
      const double gain = std::log((1 - kMissed) * density / rate) + missed * std::log(kMissed);
      if (gain + runs[next].score > 0) runs[event] = {next, gain + runs[next].score};
      break;
    }
  }
  return runs;
}

}  // namespace

std::vector<std::int64_t> find_sequence(std::span<const double> times, const SequenceOptions& options,
                                        const Control& control) {
  require_sorted(times);
  require(options.interval > 0 && options.tolerance > 0 && std::isfinite(options.interval + options.tolerance),
          "interval is ", options.interval, " and tolerance is ", options.tolerance, "; give finite numbers above 0");
  require(options.most_missed >= 0 && options.most_missed <= 100, "most_missed is ", options.most_missed,
          "; give 0 to 100");
  if (times.empty()) return {};
  const auto runs = link_events(times, options, control);
  const double enough = std::log(static_cast<double>(times.size())) + kMargin;

  std::vector<std::size_t> heads;
  for (std::size_t event = 0; event < runs.size(); ++event) {
    if (runs[event].score > enough) heads.push_back(event);
  }
  std::ranges::stable_sort(heads, std::greater{}, [&](std::size_t event) { return runs[event].score; });

  std::vector<std::int64_t> events;
  std::map<std::size_t, std::size_t> kept;  // The last event of each kept run, and its first.
  for (const std::size_t head : heads) {
    const auto later = kept.lower_bound(head);
    const double until = later == kept.end() ? INFINITY : times[later->second] - options.interval / 2;
    if (times[head] >= until) continue;
    const std::size_t before = events.size();
    std::size_t last = head;
    events.push_back(static_cast<std::int64_t>(head));
    while (runs[last].next != 0 && times[runs[last].next] < until) {
      last = runs[last].next;
      events.push_back(static_cast<std::int64_t>(last));
    }
    if (runs[head].score - runs[last].score > enough) {
      kept.emplace(last, head);
    } else {
      events.resize(before);
    }
  }
  std::ranges::sort(events);
  return events;
}

}  // namespace timesep
