#include "timing/fitted.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "support/require.hpp"
#include "timesep/windows.hpp"
#include "timing/checks.hpp"

namespace timesep {
namespace {

// The most used parameters that have any source, with the sources and classes that only others have.
Parameters pooled(const Fitted& fitted) {
  const std::vector<Segment>& segments = fitted.segments;
  const auto rank = [&](std::size_t k) {
    const auto& [first, parameters] = segments[k];
    const std::size_t end = k + 1 < segments.size() ? segments[k + 1].first : fitted.n_events;
    return std::pair(!parameters.sources().empty() || !parameters.classes().empty(), end - first);
  };
  std::vector<std::size_t> ranked(segments.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater{}, rank);

  Parameters pool = segments[ranked.front()].parameters;
  std::vector<Source> sources(pool.sources().begin(), pool.sources().end());
  std::vector<Drifting> classes(pool.classes().begin(), pool.classes().end());
  for (const std::size_t k : std::span(ranked).subspan(1)) {
    const Parameters& more = segments[k].parameters;
    if (pool.gated || more.gated) continue;
    // Sources of one window are several, however alike they are.
    const std::size_t n_sources = sources.size();
    const std::size_t n_classes = classes.size();
    for (const Source& one : more.sources()) {
      const auto alike = [&](const Source& old) { return std::abs(one.mean - old.mean) <= one.std + old.std; };
      if (sources.size() < kMostSources && one.echo_of < 0 &&
          std::ranges::none_of(std::span(sources).first(n_sources), alike))
        sources.push_back(one);
    }
    for (const Drifting& one : more.classes()) {
      const auto alike = [&](const Drifting& old) {
        return std::abs(std::log(one.period / old.period)) <= 2 * old.spread;
      };
      if (classes.size() < kMostClasses && std::ranges::none_of(std::span(classes).first(n_classes), alike))
        classes.push_back(one);
    }
    if (pool.echo_jitter == 0.0 && more.echo_jitter != 0.0) {
      pool.echo_jitter = more.echo_jitter;
      pool.echoes = more.echoes;
    }
  }
  if (classes.empty()) {
    pool.model = Steady{std::move(sources)};
  } else if (sources.empty() && classes.size() == 1) {
    pool.model = classes.front();
  } else {
    pool.model = Mixed{std::move(sources), std::move(classes)};
  }
  return pool;
}

}  // namespace

void check(const Fitted& fitted) {
  const auto& [names, features, segments, opening, n_events] = fitted;
  check(features);
  require(names.size() == features.size() && std::set(names.begin(), names.end()).size() == names.size(),
          "the fit needs a name of its own for each of its ", features.size(), " features");
  require(!segments.empty() && segments.front().first == 0 && std::ranges::is_sorted(segments, {}, &Segment::first) &&
              segments.back().first <= n_events,
          "the fit needs segments in order, from event 0 up to its ", n_events, " events");
  for (const Segment& segment : segments) {
    check(segment.parameters);
    require(segment.parameters.features.size() == features.size(), "the fit has ", features.size(),
            " features, and its segment at event ", segment.first, " has ", segment.parameters.features.size());
  }
  check(Events{opening}, 0);
}

std::vector<Segment> Fitted::segments_for(std::span<const double> times) const {
  check(*this);
  if (segments.size() == 1) return segments;
  const bool again =
      !opening.empty() && std::ranges::equal(times.first(std::min(times.size(), opening.size())), opening);
  std::vector<Segment> chosen = again ? segments : std::vector<Segment>{};
  chosen.push_back({again ? n_events : 0, pooled(*this)});
  return chosen;
}

std::vector<std::int64_t> sources_of_events(const Labelling& labelling, std::span<const Train> trains,
                                            std::span<const std::int32_t> fixed) {
  std::vector<std::int64_t> labels;
  labels.reserve(labelling.trains.size());
  for (const std::int64_t train : labelling.trains) labels.push_back(train < 0 ? -1 : trains[train].source);
  for (const Train& train : trains) labels[train.first] = train.source;
  std::map<std::int64_t, std::int64_t> numbers;
  for (const std::int32_t pin : fixed) {
    while (std::ssize(numbers) <= pin) numbers.emplace(std::ssize(numbers), std::ssize(numbers));
  }
  for (std::int64_t& label : labels) {
    if (label >= 0) label = numbers.try_emplace(label, std::ssize(numbers)).first->second;
  }
  return labels;
}

Labelled separate(const Events& events, const Fitted& fitted, const Control& control, const Sought& sought) {
  check(events, fitted.features.size());
  std::vector<double> offsets(events.times.begin(), events.times.end());
  for (double& offset : offsets) offset -= events.times.front();
  Events counted = events;
  counted.times = offsets;
  std::vector<Segment> segments = fitted.segments_for(offsets);
  std::erase_if(segments, [&](const Segment& one) { return one.first > 0 && one.first >= offsets.size(); });

  Labeller labeller(counted, fitted.features.size());
  for (std::size_t k = 0; k < segments.size(); ++k) {
    const auto& [first, parameters] = segments[k];
    const std::size_t end = k + 1 < segments.size() ? segments[k + 1].first : offsets.size();
    const auto begun = static_cast<double>(first);
    const auto poll = [&](double share) {
      if (control.poll)
        control.poll(std::lerp(begun, static_cast<double>(end), share) / static_cast<double>(offsets.size() + 1));
    };
    labeller.keep(first);
    labeller.propose(parameters, Pruning::suited_to(parameters), end, {control.threads, poll});
  }
  Labelled labelled{std::move(labeller.labelling()), {}};
  labelled.labels = sources_of_events(
      labelled, find_sources(counted, segments, fitted.features, labelled, {}, control, sought), events.fixed);
  for (std::size_t event = 0; event < labelled.echo_of.size(); ++event) {
    if (labelled.labels[event] >= 0) labelled.echo_of[event] = -1;
  }
  return labelled;
}

}  // namespace timesep
