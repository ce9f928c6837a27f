#include "timesep/separate.hpp"

#include <mutex>

#include "support/parallel.hpp"
#include "timing/checks.hpp"
#include "timing/decoder.hpp"

namespace timesep {

// Drifting trains look further ahead than steady sources, and so need fewer paths, unless there are many at once.
// Features raise the stakes of every event, and with them the margin from which a path can come back.
Pruning Pruning::suited_to(const Parameters& parameters) {
  const auto* drifting = std::get_if<Drifting>(&parameters.model);
  if (drifting == nullptr) {
    return {.cap = std::clamp<std::size_t>(25 * std::get<Steady>(parameters.model).sources.size(), 100, 400)};
  }
  const double at_once = drifting->period / parameters.clutter.gap;
  const bool features = std::ranges::any_of(parameters.features, &Feature::telling);
  return {.margin = features ? 13.0 : 9.0,
          .cap = static_cast<std::size_t>(std::fmax(40.0, std::fmin(6.0 * at_once * at_once, 160.0)))};
}

Labelling separate(const Events& events, const Parameters& parameters, const std::optional<Pruning>& given,
                   const Control& control) {
  const Pruning pruning = given.value_or(Pruning::suited_to(parameters));
  const std::size_t count = events.times.size();
  check(parameters);
  check(events, parameters.features.size());
  check(pruning, parameters, count);
  const Pieces pieces(parameters, pruning);

  struct Piece {
    std::vector<Decision> decisions;
    std::vector<std::int32_t> origins;
  };
  std::vector<Piece> done((count + pieces.length - 1) / pieces.length);
  Labelling labelling;
  labelling.sources.reserve(count);
  labelling.trains.reserve(count);
  labelling.confidence.reserve(count);
  Stitcher stitcher;
  stitcher.use(parameters);
  std::size_t stitched = 0;
  std::mutex stitching;

  parallel_for(done.size(), control, [&](std::size_t piece, const Worker& worker) {
    const std::size_t begin = piece * pieces.length;
    const std::size_t lead = pieces.lead_before(begin);
    const std::size_t length = std::min(pieces.length, count - begin);
    Scene scene(parameters, extent_of(parameters).horizon);
    scene.view(slice(events, parameters.features.size(), begin - lead, count - begin + lead));
    const auto decoder = Decoder::make(parameters, pruning, scene);
    auto& decisions = decoder->outcome.decisions;
    decisions.reserve(2 * lead + length + 256);
    decoder->run(lead + length, std::numeric_limits<double>::infinity(), worker.check);
    decisions.resize(lead + length);
    auto origins = echo_origins(scene, parameters, lead, length);

    const std::scoped_lock lock(stitching);
    done[piece] = {std::move(decisions), std::move(origins)};
    for (; stitched < done.size() && !done[stitched].decisions.empty(); ++stitched) {
      const Piece next = std::move(done[stitched]);
      const std::size_t skipped = pieces.lead_before(stitched * pieces.length);
      const std::size_t first = stitched * pieces.length - skipped;
      stitcher.begin_piece(first);
      stitcher.add(std::span(next.decisions).subspan(skipped), next.origins, events.times.subspan(first), labelling);
    }
  });
  return labelling;
}

std::vector<std::int64_t> find_echoes(std::span<const double> times, double jitter, double step) {
  check(Events{times}, 0);
  check(Parameters{.model = Steady{}, .step = step, .echo_jitter = jitter});
  require(jitter > 0.0 && times.size() <= 100'000'000, "find_echoes needs a positive jitter and at most 1e8 events");
  EchoFinder finder(jitter, step, std::numeric_limits<double>::infinity(), false);
  std::vector<std::int64_t> origins(times.size());
  for (std::size_t event = 0; event < times.size(); ++event) {
    origins[event] = finder.find(times, static_cast<std::int32_t>(event)).origin;
  }
  return origins;
}

}  // namespace timesep
