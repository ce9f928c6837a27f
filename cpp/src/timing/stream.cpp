#include "timesep/stream.hpp"

#include <cmath>
#include <deque>
#include <optional>

#include "timing/checks.hpp"
#include "timing/decoder.hpp"

namespace timesep {

struct Stream::State {
  Parameters parameters;
  Pruning pruning;
  std::vector<double> times, features, log_odds;
  std::size_t held_from = 0;  ///< The event at the start of those vectors.
  std::size_t first = 0;      ///< The first event of the present piece, lead included, and one past its last.
  std::size_t end = 0;
  std::size_t final = 0;  ///< Events that have been labelled.
  double complete = -std::numeric_limits<double>::infinity();
  std::optional<Scene> scene;
  std::unique_ptr<Decoder> decoder;
  Stitcher stitcher;
  Labelling ready;
  std::deque<Segment> planned;

  void use(const Parameters& next) {
    check(next);
    decoder.reset();
    parameters = next;
    pruning = Pruning::suited_to(next);
    stitcher.use(parameters);
    begin_piece();
  }

  void begin_piece() {
    const Pieces pieces(parameters, pruning);
    first = final - pieces.lead_before(final - held_from);
    end = final + pieces.length;
    // Later parameters may want a longer lead than these.
    if (const std::size_t old = final - held_from - std::min(final - held_from, Pieces::kLongestLead);
        old > times.size() / 2) {
      times.erase(times.begin(), times.begin() + old);
      features.erase(features.begin(), features.begin() + old * parameters.features.size());
      if (!log_odds.empty()) log_odds.erase(log_odds.begin(), log_odds.begin() + old);
      held_from += old;
    }
    decoder.reset();
    scene.emplace(parameters);
    decoder = Decoder::make(parameters, pruning, *scene);
    stitcher.begin_piece(first);
  }

  Labelling advance(const Control& control) {
    const std::size_t before = final;
    const auto poll = [&] {
      if (control.poll)
        control.poll(static_cast<double>(final - before) / static_cast<double>(held_from + times.size() - before + 1));
    };
    while (true) {
      if (!planned.empty() && planned.front().first == final) {
        use(planned.front().parameters);
        planned.pop_front();
        continue;
      }
      if (!planned.empty()) end = std::min(end, planned.front().first);
      scene->view(slice({times, features, log_odds}, parameters.features.size(), first - held_from,
                        held_from + times.size() - first));
      decoder->run(end - first, complete, poll);
      const std::size_t decided = std::min(end, first + decoder->outcome.decided);
      if (decided > final) {
        stitcher.add(std::span(decoder->outcome.decisions).subspan(final - first, decided - final), scene->times(),
                     ready);
        final = decided;
      }
      if (final < end) return std::exchange(ready, {});
      begin_piece();
      poll();
    }
  }
};

Stream::Stream(const Parameters& parameters) : state_(std::make_unique<State>()) { state_->use(parameters); }

Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

Labelling Stream::push(const Events& events, double now, const Control& control) {
  State& state = *state_;
  require(state.complete < std::numeric_limits<double>::infinity(), "the stream is closed; start another");
  require(now < std::numeric_limits<double>::infinity(), "now is ", now, "; give a finite time, or close the stream");
  check(events, state.parameters.features.size());
  if (!events.times.empty()) {
    require(events.times.front() >= state.complete, "an event at ", events.times.front(),
            " is late: the stream has reached ", state.complete, "; push events in time order");
    require(state.times.empty() || state.log_odds.empty() == events.log_odds.empty(),
            "give log_odds with every push, or with none");
    state.times.insert(state.times.end(), events.times.begin(), events.times.end());
    state.features.insert(state.features.end(), events.features.begin(), events.features.end());
    state.log_odds.insert(state.log_odds.end(), events.log_odds.begin(), events.log_odds.end());
    state.complete = events.times.back();
  }
  state.complete = std::max(state.complete, now);
  return state.advance(control);
}

Labelling Stream::close(const Control& control) {
  state_->complete = std::numeric_limits<double>::infinity();
  return state_->advance(control);
}

void Stream::retune(const Parameters& parameters) {
  retune(Segment{std::numeric_limits<std::size_t>::max(), parameters});  // For its checks.
  state_->planned.clear();
  state_->use(parameters);
}

void Stream::retune(const Segment& segment) {
  State& state = *state_;
  check(segment.parameters);
  require(segment.parameters.features.size() == state.parameters.features.size(), "the stream has ",
          state.parameters.features.size(), " features, and the new parameters have ",
          segment.parameters.features.size());
  const std::size_t least = state.planned.empty() ? state.final : state.planned.back().first;
  require(segment.first >= least, "the segment begins at event ", segment.first, "; give ", least, " or later");
  state.planned.push_back(segment);
}

Stream::Delay Stream::delay() const {
  const Extent extent = extent_of(state_->parameters);
  return {extent.reach + kOpenLags * extent.lag, (1 + kOpenLags) * extent.horizon};
}

}  // namespace timesep
