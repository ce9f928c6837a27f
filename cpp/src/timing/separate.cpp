#include "timesep/separate.hpp"

#include <mutex>

#include "support/parallel.hpp"
#include "timesep/windows.hpp"
#include "timing/checks.hpp"
#include "timing/decoder.hpp"

namespace timesep {

// Drifting trains look further ahead than steady sources, and so need fewer paths, unless there are many at once.
// Features raise the stakes of every event, and with them the margin from which a path can come back.
Pruning Pruning::suited_to(const Parameters& parameters) {
  const std::size_t steady = std::clamp<std::size_t>(25 * parameters.sources().size(), 100, 400);
  if (parameters.classes().empty()) return {.cap = steady};
  const double at_once = trains_at_once(parameters);
  const bool features = std::ranges::any_of(parameters.features, &Feature::telling);
  const double paths = std::fmax(40.0, std::fmin(6.0 * at_once * at_once, 300.0));
  const auto cap = static_cast<std::size_t>(parameters.screened ? 64.0 : paths);  // Tuned on recordings.
  return {.margin = features || parameters.echo_jitter > 0.0 ? 13.0 : 6.5,
          .cap = parameters.sources().empty() ? cap : std::max(cap, steady),
          .restore = true};
}

struct Labeller::State {
  Events events;
  std::size_t features;
  Labelling labelling = {};
  std::size_t kept = 0;
  Stitcher stitcher = {};  ///< As it stands after the events on trial,
  Stitcher before = {};    ///< and before them.
  /// The trial: each piece's decisions, with those of its lead.
  std::vector<std::vector<Decision>> decisions = {};
  std::optional<Pieces> pieces = {};

  void stitch(std::size_t piece, std::size_t end) {
    const std::size_t begin = kept + piece * pieces->length;
    const std::size_t first = begin - pieces->lead_before(begin);
    const Events rest = slice(events, features, first, events.times.size() - first);
    stitcher.begin_piece(first);
    stitcher.add(std::span(decisions[piece]).subspan(begin - first, std::min(pieces->length, end - begin)), rest.times,
                 labelling, rest.fixed);
  }
};

Labeller::Labeller(const Events& events, std::size_t features) : state_(new State{events, features}) {
  check(events, features);
  state_->labelling.sources.reserve(events.times.size());
  state_->labelling.trains.reserve(events.times.size());
  state_->labelling.confidence.reserve(events.times.size());
}

Labeller::~Labeller() = default;

Labelling& Labeller::labelling() { return state_->labelling; }

void Labeller::propose(const Parameters& parameters, const Pruning& pruning, std::size_t end, const Control& control) {
  State& state = *state_;
  const std::size_t count = state.events.times.size();
  check(parameters);
  check(pruning, parameters, count);
  require(parameters.features.size() == state.features, "the events have ", state.features,
          " features, and the parameters have ", parameters.features.size());
  require(state.kept <= end && end <= count, "end is ", end, "; give a number from ", state.kept, " to ", count);
  keep(state.kept);
  state.stitcher.use(parameters);
  state.before = state.stitcher;
  const Pieces& pieces = state.pieces.emplace(parameters, pruning);
  state.decisions.assign((end - state.kept + pieces.length - 1) / pieces.length, {});
  std::size_t stitched = 0;
  std::mutex stitching;

  parallel_for(state.decisions.size(), control, [&](std::size_t piece, const Worker& worker) {
    const std::size_t begin = state.kept + piece * pieces.length;
    const std::size_t lead = pieces.lead_before(begin);
    const std::size_t length = std::min(pieces.length, end - begin);
    Scene scene(parameters);
    scene.view(slice(state.events, state.features, begin - lead, count - begin + lead));
    const auto decoder = Decoder::make(parameters, pruning, scene);
    decoder->outcome.decisions.reserve(2 * lead + length + 256);
    decoder->run(lead + length, std::numeric_limits<double>::infinity(), worker.check);

    const std::scoped_lock lock(stitching);
    state.decisions[piece] = std::move(decoder->outcome.decisions);
    for (; stitched < state.decisions.size() && !state.decisions[stitched].empty(); ++stitched) {
      state.stitch(stitched, end);
    }
  });
}

void Labeller::keep(std::size_t end) {
  State& state = *state_;
  Labelling& labelling = state.labelling;
  require(state.kept <= end && end <= labelling.trains.size(), "end is ", end, "; give a number from ", state.kept,
          " to ", labelling.trains.size());
  if (end < labelling.trains.size()) {
    labelling.sources.resize(state.kept);
    labelling.trains.resize(state.kept);
    labelling.confidence.resize(state.kept);
    labelling.echo_of.resize(std::min(labelling.echo_of.size(), state.kept));
    state.stitcher = state.before;
    for (std::size_t piece = 0; state.kept + piece * state.pieces->length < end; ++piece) state.stitch(piece, end);
  }
  state.kept = end;
  state.decisions.clear();
}

Labelling separate(const Events& events, const Parameters& parameters, const std::optional<Pruning>& pruning,
                   const Control& control) {
  check(parameters);
  Labeller labeller(events, parameters.features.size());
  labeller.propose(parameters, pruning.value_or(Pruning::suited_to(parameters)), events.times.size(), control);
  return std::move(labeller.labelling());
}

}  // namespace timesep
