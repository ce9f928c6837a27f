// EM and alternating maximisation, from many starts (Algorithms 2.6 to 2.8 of the thesis).
#include "support/parallel.hpp"
#include "timesep/separate.hpp"
#include "timing/background_fit.hpp"
#include "timing/checks.hpp"
#include "timing/decoder.hpp"
#include "timing/drifting.hpp"

namespace timesep {
namespace {

struct Pass {
  Outcome outcome;
  double likelihood = 0.0;
};

Pass expect(const Parameters& parameters, Scene& scene, const FitOptions& options, const Worker& worker) {
  const auto decoder = Decoder::make(parameters, options.pruning.value_or(Pruning::suited_to(parameters)), scene);
  decoder->outcome.wants_expectations = !options.hard && options.iterations > 0;
  decoder->run(scene.size(), std::numeric_limits<double>::infinity(), worker.check);
  Pass pass{std::move(decoder->outcome), decoder->evidence()};
  const auto* drifting = std::get_if<Drifting>(&parameters.model);
  if (drifting != nullptr) pass.likelihood += constant_score(*drifting, scene);
  if (drifting != nullptr || !std::get<Steady>(parameters.model).plain) {
    pass.likelihood -= scene.clutter_total(parameters.clutter);
  }
  for (std::int32_t event = 0; options.hard && event < scene.size(); ++event) {
    pass.outcome.expectations.push_back({event, pass.outcome.decisions[event].choice, 1.0F});
  }
  return pass;
}

Parameters maximise(Parameters parameters, const Scene& scene, const Outcome& outcome) {
  maximise_clutter(parameters, scene, outcome.expectations);
  maximise_features(parameters, scene, outcome.decisions);
  if (auto* steady = std::get_if<Steady>(&parameters.model)) {
    maximise(*steady, parameters.step, scene, outcome.expectations);
  } else {
    maximise(std::get<Drifting>(parameters.model), parameters, scene, outcome.decisions);
  }
  return parameters;
}

// The terms for the window's ends and the pruning both move with the parameters, so an M-step is only a proposal.
Fit fit_one(const Events& events, const Parameters& start, const FitOptions& options, const Worker& worker) {
  Scene scene(start, extent_of(start).horizon);
  scene.view(events);
  scene.prepare(scene.size());
  Pass best = expect(start, scene, options, worker);
  Fit fit{.parameters = start, .labelling = {}, .history = {best.likelihood}, .converged = scene.size() == 0};
  for (int iteration = 0; iteration < options.iterations && !fit.converged; ++iteration) {
    worker.check();
    Parameters proposal = maximise(fit.parameters, scene, best.outcome);
    Pass pass = expect(proposal, scene, options, worker);
    fit.converged = !(pass.likelihood - best.likelihood >= options.tolerance);
    if (!(pass.likelihood > best.likelihood)) break;
    fit.parameters = std::move(proposal);
    fit.history.push_back(pass.likelihood);
    best = std::move(pass);
  }
  Stitcher stitcher;
  stitcher.use(fit.parameters);
  stitcher.begin_piece(0);
  stitcher.add(best.outcome.decisions, echo_origins(scene, start, 0, scene.size()), events.times, fit.labelling);
  return fit;
}

}  // namespace

std::vector<Fit> fit(const Events& events, std::span<const Parameters> starts, const FitOptions& options,
                     const Control& control) {
  require(options.iterations >= 0, "iterations is ", options.iterations, "; give 0 or more");
  require(events.times.size() <= 10'000'000, "fit was given ", events.times.size(), " events; give it a few thousand");
  for (const Parameters& start : starts) {
    check(start);
    check(events, start.features.size());
    if (options.pruning) check(*options.pruning, start, events.times.size());
  }
  std::vector<Fit> fits(starts.size());
  parallel_for(starts.size(), control, [&](std::size_t item, const Worker& worker) {
    fits[item] = fit_one(events, starts[item], options, worker);
  });
  return fits;
}

}  // namespace timesep
