// From a labelling to the pieces of paths, and from the joined pieces to trains with sources.
#include "timesep/trains.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "support/require.hpp"
#include "timesep/click_trains.hpp"
#include "timing/checks.hpp"
#include "timing/interval.hpp"
#include "timing/joining.hpp"
#include "timing/listings.hpp"
#include "timing/pieces.hpp"

namespace timesep {
namespace {

using namespace paths;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

using Indices = std::span<const std::int32_t>;

// A long train that has not ended, to which a later one may be locked.
struct Ongoing {
  std::int32_t piece;
  Indices events;
  bool steady;
};

const Parameters& parameters_at(std::span<const Segment> segments, std::int64_t event) {
  return std::ranges::upper_bound(segments.subspan(1), static_cast<std::size_t>(event), {}, &Segment::first)[-1]
      .parameters;
}

// The trains' extents, with the rhythms of those that are steady. The others have no source yet.
std::vector<Train> list_trains(std::span<const Segment> segments, const Labelling& labelling) {
  std::vector<Train> trains;
  for (std::int64_t event = 0; event < std::ssize(labelling.trains); ++event) {
    const std::int64_t train = labelling.trains[event];
    if (train < 0) continue;
    if (train >= std::ssize(trains)) {
      require(train == std::ssize(trains), "train ", train, " comes too early; number trains by their first events");
      const Parameters& parameters = parameters_at(segments, event);
      const std::int32_t index = labelling.sources[event];
      const bool steady = index < std::ssize(parameters.sources());
      require(index >= 0 && (steady || !parameters.classes().empty()), "the labelling is not of these sources");
      const Source& source = steady ? parameters.sources()[index] : Source{};
      trains.push_back({event, event, 0, source.mean, source.std, source.miss, steady ? index : -1});
      const bool clock = source.std < kClockJitter * source.mean;
      if (steady)
        trains.back().kind = clock                    ? TrainKind::kClock
                             : source.stagger.empty() ? TrainKind::kUsual
                                                      : TrainKind::kPattern;
    }
    trains[train].last = event;
    ++trains[train].count;
  }
  return trains;
}

// Whether the same steady sources, and nothing else, are there throughout.
bool only_steady(std::span<const Segment> segments) {
  const auto alike = [](const Source& a, const Source& b) { return std::abs(a.mean - b.mean) <= a.std + b.std; };
  return std::ranges::all_of(segments, [&](const Segment& segment) {
    return segment.parameters.classes().empty() &&
           std::ranges::equal(segment.parameters.sources(), segments.front().parameters.sources(), alike);
  });
}

// The geometric mean, over stretches of events, of their mean gaps. Long silences hardly move it.
double typical_gap(std::span<const double> times) {
  constexpr std::size_t kStretch = 256;
  const double least = 1e-6 * (times.back() - times.front()) / static_cast<double>(times.size());
  double sum = 0.0;
  for (std::size_t first = 0; first + 1 < times.size(); first += kStretch) {
    const auto count = static_cast<double>(std::min(kStretch, times.size() - 1 - first));
    sum += count * std::log(least + (times[first + static_cast<std::size_t>(count)] - times[first]) / count);
  }
  return std::exp(sum / static_cast<double>(times.size() - 1));
}

// The rate of `strays` during a train, and over as many more to either side as make up a fair number.
double clutter_during(std::span<const double> times, Indices strays, const Train& train, double gap) {
  std::size_t low = std::ranges::lower_bound(strays, train.first) - strays.begin();
  std::size_t high = std::ranges::lower_bound(strays, train.last) - strays.begin();
  double from = times[train.first];
  double to = times[train.last];
  if (high - low < 2 * kNeighbours) {
    const std::size_t more = kNeighbours - (high - low) / 2;
    low -= std::min(low, more);
    high = std::min(high + more, strays.size());
    from = low > 0 ? times[strays[low]] : times.front();
    to = high < strays.size() ? times[strays[high - 1]] : times.back();
  }
  return static_cast<double>(high - low + 1) / (to - from + gap);
}

// The share of clutter whose features would let it pass for a train's next event: the inverse of the geometric mean of
// their likelihood ratios, over its first events.
double share_alike(const Events& events, Indices own, std::span<const Feature> features) {
  own = own.first(std::min(own.size(), kCueEvents));
  std::array<FeatureState, kMostFeatures> states;
  std::array<Measurement, kMostFeatures> seen;
  double nats = 0.0;
  for (std::size_t k = 0; k < own.size() && !features.empty(); ++k) {
    measure(features, &events.features[own[k] * features.size()], seen.data());
    const double gap = k > 0 ? events.times[own[k]] - events.times[own[k - 1]] : 0.0;
    for (std::size_t f = 0; f < features.size(); ++f) {
      if (!features[f].telling) continue;
      const FeatureFilter filter(features[f]);
      nats += fast_log(filter.ratio(states[f], gap, seen[f]) + 1e-30F);
      filter.update(states[f], gap, seen[f]);
    }
  }
  return std::exp(-std::max(nats, 0.0) / static_cast<double>(own.size()));
}

// Whether nearly every event of `own` comes at the same phase of the interval of `others` that it falls in.
bool is_locked(std::span<const double> times, Indices own, Indices others) {
  const auto phase = [&](std::int32_t event) {
    const auto next = std::ranges::lower_bound(others.subspan(1, others.size() - 2), event);
    return (times[event] - times[next[-1]]) / (times[*next] - times[next[-1]]);
  };
  const double usual = phase(own[own.size() / 2]);
  double slips = (1.0 - kLockedShare) * static_cast<double>(own.size());
  return std::ranges::all_of(own, [&](std::int32_t event) {
    if (!(std::abs(phase(event) - usual) < kLockedPhase)) slips -= 1.0;
    return slips >= 0.0;
  });
}

// Measures the rhythm of a drifting train, under the class that is nearest to it.
void follow_intervals(std::span<const double> times, Indices own, const Parameters& parameters, double clutter,
                      bool directed, Train& train, Piece& piece) {
  const double usual = std::max((piece.end - piece.start) / std::max(piece.count - 1, 1), 1e-100);
  const Drifting& drifting = *std::ranges::min_element(parameters.classes(), {}, [&](const Drifting& one) {
    return std::abs(std::log(one.period / usual)) / one.spread;
  });
  const IntervalFilter filter(drifting, parameters.step, drifting.period);
  IntervalState state;
  std::array<double, 3> moments = {};
  double skipped = 0.0;
  piece.first_pace = 0.0F;
  for (std::size_t k = 1; k < own.size(); ++k) {
    const auto gap = static_cast<float>((times[own[k]] - times[own[k - 1]]) / drifting.period);
    const IntervalFilter::Forecast forecast = filter.forecast(state);
    // Were the train clutter, its own events would add to the rate of that.
    const float density = k == 1 ? filter.first_density(gap) : filter.read(forecast, gap).density();
    piece.evidence +=
        fast_log(density + 1e-30F) - fast_log(static_cast<float>((clutter + kOwnRate / usual) * drifting.period));
    filter.update(state, gap);
    if (state.intervals == 1 || state.regular > 0) {
      moments = {moments[0] + 1.0, moments[1] + gap, moments[2] + static_cast<double>(gap) * gap};
    } else {
      skipped += std::max(std::round(gap * forecast.inverse_interval) - 1.0F, 0.0F);
    }
    if (k <= kFixEvents) piece.first_pace = state.mean;
  }
  const float unit = drifting.rhythmic ? static_cast<float>(std::log(drifting.period)) : kNaN;
  piece.first_pace += unit;
  piece.last_pace = state.mean + unit;
  // The search vouches for its train, but less so where it had much clutter to choose from, with no direction. A
  // gate has not looked at the timing of a few pulses.
  const double vouched =
      parameters.gated && own.size() < kFixEvents ? 0.0 : piece.count / (directed ? 1.0 : 1.0 + clutter * usual);
  piece.evidence = drifting.rhythmic ? std::max(piece.evidence, kLeastEvidence * static_cast<float>(vouched)) : 0.0F;
  const double mean = drifting.rhythmic ? moments[1] / moments[0] : kNaN;
  train.mean = mean * drifting.period;
  train.std = std::sqrt(std::max(moments[2] / moments[0] - mean * mean, 0.0)) * drifting.period;
  train.miss = drifting.rhythmic ? skipped / (skipped + piece.count) : 0.0;
  const bool exact = moments[0] >= kFixEvents && train.std < kExactJitter * train.mean;
  if (!std::isnan(train.mean)) train.kind = exact ? TrainKind::kClock : TrainKind::kUsual;
}

bool is_open(const Sought& sought) { return sought.shortest == 0.0 && std::isinf(sought.longest); }

bool is_sought(const Train& train, const Sought& sought) {
  return (is_open(sought) || (train.mean >= sought.shortest && train.mean <= sought.longest)) &&
         (sought.clocks || train.kind != TrainKind::kClock);
}

// A source's usual pace is that at which it spends most of its time.
void mark_buzzes(std::span<const double> times, std::span<Train> trains) {
  std::map<std::int32_t, std::array<double, 2>> paces;
  for (const Train& train : trains) {
    if (train.kind != TrainKind::kUsual) continue;
    const double duration = times[train.last] - times[train.first];
    paces[train.source][0] += duration;
    paces[train.source][1] += duration * std::log(train.mean);
  }
  for (Train& train : trains) {
    if (train.kind != TrainKind::kUsual || train.source < 0) continue;
    const auto [duration, sum] = paces[train.source];
    if (duration * std::log(kBuzzPace * train.mean) < sum) train.kind = TrainKind::kBuzz;
  }
}

// The events of each train side by side, and those that nothing explains.
struct Members {
  std::vector<std::size_t> ends;
  std::vector<std::int32_t> events, strays;
  std::vector<std::int32_t> owners;  // By train: the source that it is pinned to.

  Members(const Labelling& labelling, std::span<const Train> trains, Indices fixed)
      : ends(trains.size()), events(labelling.trains.size()), owners(trains.size(), kFree) {
    std::transform_exclusive_scan(trains.begin(), trains.end(), ends.begin(), std::size_t{0}, std::plus{},
                                  [](const Train& train) { return train.count; });
    for (std::int32_t event = 0; event < std::ssize(events); ++event) {
      if (const std::int64_t train = labelling.trains[event]; train >= 0) {
        events[ends[train]++] = event;
        if (!fixed.empty() && fixed[event] >= 0) owners[train] = fixed[event];
      } else if (labelling.echo_of.empty() || labelling.echo_of[event] < 0) {
        strays.push_back(event);
      }
    }
  }
  [[nodiscard]] Indices of(std::size_t train) const {
    return std::span(events).first(ends[train]).subspan(train > 0 ? ends[train - 1] : 0);
  }
};

using Placed = std::vector<std::pair<std::int32_t, std::int64_t>>;  // The piece and first event of a train or stray.

// Measures `trains`, and gives `model` a piece for each that may belong to a source, and for the stray events.
Placed make_pieces(const Events& events, std::span<const Segment> segments, std::span<const Feature> features,
                   const Labelling& labelling, const Members& members, const Sought& sought, std::span<Train> trains,
                   PathModel& model) {
  const std::span<const double> times = events.times;
  const bool screened = segments.front().parameters.screened;
  model.span = times.back() - times.front();
  std::vector<bool> telling(features.size());
  for (std::size_t f = 0; f < features.size(); ++f) {
    telling[f] =
        std::ranges::any_of(segments, [&](const Segment& segment) { return segment.parameters.features[f].telling; });
  }
  PieceMaker maker(events, features, telling, model);
  std::vector<std::int32_t> strays = members.strays;
  const std::size_t unseen = std::erase_if(strays, [&](auto event) { return screened && !maker.locates(event); });
  model.events = static_cast<double>(std::max<std::size_t>(times.size() - unseen, 1));
  model.gap = typical_gap(times) * (static_cast<double>(times.size()) / model.events);
  maker.find_self_noise(strays);
  Placed placed;
  auto stray = model.axes.empty() ? strays.end() : strays.begin();
  const auto add_strays = [&](std::int64_t before) {
    for (; stray != strays.end() && *stray < before; ++stray) {
      const std::int32_t pin = events.fixed.empty() ? kFree : events.fixed[*stray];
      const Piece piece{
          .start = times[*stray], .end = times[*stray], .owner = pin, .sought = is_open(sought) && !screened};
      if (pin != kNoSource) placed.emplace_back(maker.add(piece, {stray, 1}), *stray);
    }
  };
  const std::vector<std::int64_t> origins =
      screened ? copied_events(times, labelling.trains) : std::vector<std::int64_t>{};
  std::vector<Ongoing> going;
  std::vector<std::pair<double, double>> leads;  // The times in which a buzz may start.
  for (std::size_t k = 0; k < trains.size(); ++k) {
    Train& train = trains[k];
    add_strays(train.first);
    const Indices own = members.of(k);
    const bool steady = train.source >= 0;
    Piece piece{.start = times[train.first],
                .end = times[train.last],
                .count = static_cast<std::int32_t>(train.count),
                .owner = members.owners[k]};
    const double clutter = clutter_during(times, strays, train, model.gap);
    if (steady) {
      piece.first_pace = piece.last_pace = static_cast<float>(std::log(train.mean));
      piece.evidence = kSteadyEvidence * static_cast<float>(piece.count - 1);
    } else {
      const Parameters& parameters = parameters_at(segments, train.first);
      const bool directed = !model.axes.empty();  // Then its features are weighed on the path.
      const double rivals = directed ? clutter : clutter * share_alike(events, own, parameters.features);
      follow_intervals(times, own, parameters, rivals, directed, train, piece);
    }
    if (steady || train.kind == TrainKind::kClock)
      piece.jitter = static_cast<float>(std::max(train.std / train.mean, 1e-5));
    piece.log_clutter =
        static_cast<float>(std::log(clutter + kOwnRate * (piece.count - 1) / (piece.end - piece.start + model.gap)));

    if (screened) {
      const auto copies = std::ranges::count_if(own, [&](std::int32_t event) { return origins[event] >= 0; });
      if (piece.owner < 0 && 2 * copies > piece.count) continue;
      piece.evidence += maker.agreement(own);
    }
    piece.sought = piece.owner >= 0 || is_sought(train, sought);
    std::erase_if(leads, [&](const auto& lead) { return lead.second < piece.start; });
    const bool buzz = train.mean < sought.shortest && train.kind == TrainKind::kUsual &&
                      std::ranges::any_of(leads, [&](const auto& lead) { return lead.first < piece.start; });
    if (!piece.sought && !buzz) continue;
    piece.pace = buzz ? kNaN : static_cast<float>(std::log(train.mean));
    if (buzz) piece.first_pace = piece.last_pace = kNaN;
    if (sought.shortest > 0.0)
      leads.emplace_back(piece.end - sought.shortest, piece.end + kBuzzLead * std::fmax(train.mean, sought.shortest));

    // One rhythm with a pattern in it, such as a heart's with the breath, may be read as several trains in step.
    std::erase_if(going, [&](const Ongoing& other) { return other.events.back() < train.first; });
    const bool lockable = model.axes.empty() && own.size() >= kLockedEvents && piece.owner < 0;
    const auto leader = std::ranges::find_if(going, [&](const Ongoing& other) {
      return lockable && !(other.steady && steady) &&
             (is_locked(times, own, other.events) || is_locked(times, other.events, own));
    });
    placed.emplace_back(leader == going.end() ? maker.add(piece, own) : leader->piece, train.first);
    if (lockable) going.push_back({placed.back().first, own, steady});
  }
  add_strays(std::ssize(times));
  if (model.pieces.empty()) return placed;
  model.measure_scatter();
  maker.allow_hops();
  return placed;
}

}  // namespace

std::vector<Train> find_sources(const Events& events, std::span<const Segment> segments,
                                std::span<const Feature> features, const Labelling& labelling,
                                std::optional<std::size_t> sources, const Control& control, const Sought& sought) {
  const std::span<const double> times = events.times;
  check(features);
  check(events, features.size());
  require(!segments.empty() && std::ranges::is_sorted(segments, {}, &Segment::first),
          "give one or more segments, in order");
  for (const Segment& segment : segments) {
    check(segment.parameters);
    require(segment.parameters.features.size() == features.size(), "every segment must have ", features.size(),
            " features");
  }
  require(labelling.trains.size() == times.size() && labelling.sources.size() == times.size() &&
              (labelling.echo_of.empty() || labelling.echo_of.size() == times.size()),
          "the labelling is of ", labelling.trains.size(), " events, but there are ", times.size());
  require(0.0 <= sought.shortest && sought.shortest < sought.longest, "intervals run from ", sought.shortest, " to ",
          sought.longest, "; give the shortest and the longest that are sought");
  std::vector<Train> trains = list_trains(segments, labelling);
  const bool given = std::ranges::any_of(segments.front().parameters.sources(), &Source::known_rhythm);
  const bool identified = std::ranges::any_of(features, &Feature::identifies);
  const auto direct = std::ranges::count(segments.front().parameters.sources(), -1, &Source::echo_of);
  const bool settled = given || (!identified && std::cmp_less_equal(direct, sources.value_or(direct)));
  if (times.empty() || (events.fixed.empty() && settled && only_steady(segments))) {
    for (Train& train : trains) train.source = is_sought(train, sought) ? train.source : -1;
    return trains;
  }

  const Members members(labelling, trains, events.fixed);
  PathModel model;
  model.further = sought.further;
  Placed placed;
  if (times.back() > times.front())
    placed = make_pieces(events, segments, features, labelling, members, sought, trains, model);
  const Joined joined = model.pieces.empty() ? Joined{} : join(model, sources, control);

  std::int32_t unpinned = events.fixed.empty() ? 0 : std::max(std::ranges::max(events.fixed) + 1, 0);
  std::vector<std::int32_t> source_of(model.pieces.size(), -1);
  for (const std::vector<std::int32_t>& own : joined.sources) {
    const auto owner = [&](std::int32_t piece) { return model.pieces[piece].owner; };
    const std::int32_t pinned = owner(std::ranges::max(own, {}, owner));
    const std::int32_t source = pinned >= 0 ? pinned : unpinned++;
    for (const std::int32_t piece : own) source_of[piece] = source;
  }
  for (std::size_t k = 0; k < members.owners.size(); ++k) trains[k].source = std::max(members.owners[k], kNoSource);
  const auto add_stray = [&](std::int64_t event, std::int32_t source) -> Train& {
    return trains.emplace_back(Train{event, event, 1, kNaN, kNaN, 0.0, source});
  };
  for (const auto& [piece, first] : placed) {
    const std::int64_t index = labelling.trains[first];
    if (piece == kNoPiece) continue;
    if (index >= 0 ? members.owners[index] >= 0 : source_of[piece] < 0 || model.pieces[piece].owner >= 0) continue;
    Train& train = index >= 0 ? trains[index] : add_stray(first, -1);
    train.source = source_of[piece];
    train.confidence = joined.confidence[piece];
  }
  for (std::int64_t event = 0; event < std::ssize(events.fixed); ++event) {
    if (events.fixed[event] >= 0 && labelling.trains[event] < 0) add_stray(event, events.fixed[event]);
  }
  for (const std::int64_t event : second_listings(events, features, labelling.echo_of, segments[0].parameters.step)) {
    const std::int64_t train = labelling.trains[labelling.echo_of[event]];
    const bool free = events.fixed.empty() || events.fixed[event] == kFree;
    if (free && train >= 0 && trains[train].source >= 0) add_stray(event, trains[train].source);
  }
  mark_buzzes(times, trains);
  return trains;
}

std::vector<Train> find_sources(const Events& events, const Parameters& parameters, const Labelling& labelling,
                                std::optional<std::size_t> sources, const Control& control, const Sought& sought) {
  const std::array segments = {Segment{0, parameters}};
  return find_sources(events, segments, parameters.features, labelling, sources, control, sought);
}

}  // namespace timesep
