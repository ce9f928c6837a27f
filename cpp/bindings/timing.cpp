#include "convert.hpp"
#include "timesep/trains.hpp"
#include "timesep/windows.hpp"

namespace timesep::bindings {
namespace {

using Doubles = Input<double>;
using Pins = Input<std::int32_t>;

Events as_events(const Doubles& times, const Doubles& features, const Doubles& log_odds,
                 std::span<const std::int32_t> fixed = {}) {
  return {as_span(times), as_span(features), as_span(log_odds), fixed};
}

// A view that keeps the labelling alive.
template <class T>
auto column(std::vector<T> Labelling::* member) {
  return [member](const py::object& self) {
    const auto& values = self.cast<const Labelling&>().*member;
    return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data(), self);
  };
}

// The core's labeller, with the arrays that it views.
struct HeldLabeller {
  Doubles times, features, log_odds;
  Pins fixed;
  Labeller labeller;

  HeldLabeller(const Doubles& times, const Doubles& features, const Doubles& log_odds, const Pins& fixed,
               std::size_t n_features)
      : times(times),
        features(features),
        log_odds(log_odds),
        fixed(fixed),
        labeller(as_events(times, features, log_odds, as_span(fixed)), n_features) {}
};

}  // namespace

void bind_timing(py::module_& module) {
  bind_parameters(module);
  PYBIND11_NUMPY_DTYPE(Train, first, last, count, mean, std, miss, source, confidence, kind);
  module.attr("FREE") = kFree;
  module.attr("NO_SOURCE") = kNoSource;
  py::class_<Labelling>(module, "Labelling")
      .def_property_readonly("sources", column(&Labelling::sources))
      .def_property_readonly("trains", column(&Labelling::trains))
      .def_property_readonly("confidence", column(&Labelling::confidence))
      .def_property_readonly("echo_of", column(&Labelling::echo_of));
  py::class_<Fit>(module, "Fit")
      .def_readonly("parameters", &Fit::parameters)
      .def_readonly("labelling", &Fit::labelling)
      .def_readonly("history", &Fit::history)
      .def_readonly("converged", &Fit::converged);

  PYBIND11_NUMPY_DTYPE(Rhythm, period, excess, count);
  PYBIND11_NUMPY_DTYPE(Residue, unassigned, doubt, crowd, run, echo_excess, echo_lag, echo_jitter);
  py::class_<HeldLabeller>(module, "Labeller")
      .def(py::init<const Doubles&, const Doubles&, const Doubles&, const Pins&, std::size_t>(), "times"_a,
           "features"_a, "log_odds"_a, "fixed"_a, "n_features"_a)
      .def(
          "propose",
          [](HeldLabeller& held, const Parameters& parameters, const Pruning& pruning, std::size_t end, int threads,
             const Progress& progress) {
            without_gil(threads, progress,
                        [&](const Control& control) { held.labeller.propose(parameters, pruning, end, control); });
          },
          "parameters"_a, "pruning"_a, "end"_a, py::kw_only(), "threads"_a, "progress"_a)
      .def(
          "keep", [](HeldLabeller& held, std::size_t end) { held.labeller.keep(end); }, "end"_a)
      .def_property_readonly("labelling", [](HeldLabeller& held) -> Labelling& { return held.labeller.labelling(); });
  module.def(
      "residues",
      [](const Doubles& times, const Labelling& labelling, const std::vector<std::size_t>& edges, double step,
         int threads) -> py::array {
        const auto view = as_span(times);
        return to_array(without_gil(
            threads, {}, [&](const Control& control) { return residues(view, labelling, edges, step, control); }));
      },
      "times"_a, "labelling"_a, "edges"_a, "step"_a, py::kw_only(), "threads"_a);
  module.def(
      "fit",
      [](const Doubles& times, const Doubles& features, const Doubles& log_odds, const std::vector<Parameters>& starts,
         const Pruning& pruning, int iterations, double tolerance, bool hard, int threads, double rival) {
        const Events events = as_events(times, features, log_odds);
        const FitOptions options{iterations, tolerance, hard, pruning, rival};
        return without_gil(threads, {}, [&](const Control& control) { return fit(events, starts, options, control); });
      },
      "times"_a, "features"_a, "log_odds"_a, "starts"_a, "pruning"_a, py::kw_only(), "iterations"_a, "tolerance"_a,
      "hard"_a, "threads"_a, "rival"_a = FitOptions{}.rival);
  module.def(
      "fit_gates",
      [](const Doubles& times, const Doubles& features, const Doubles& log_odds, const Parameters& start) {
        const Events events = as_events(times, features, log_odds);
        return without_gil(1, {}, [&](const Control& control) { return fit_gates(events, start, control); });
      },
      "times"_a, "features"_a, "log_odds"_a, "start"_a);
  module.def(
      "find_sources",
      [](const Doubles& times, const Doubles& features, const Doubles& log_odds, const std::vector<Segment>& segments,
         const std::vector<Feature>& described, const Labelling& labelling, std::optional<std::size_t> sources,
         const std::optional<Pins>& fixed, const std::optional<std::pair<double, double>>& intervals, bool clocks,
         bool further) -> py::array {
        const Events events =
            as_events(times, features, log_odds, fixed ? as_span(*fixed) : std::span<const std::int32_t>{});
        Sought sought{.clocks = clocks, .further = further};
        if (intervals) std::tie(sought.shortest, sought.longest) = *intervals;
        return to_array(without_gil(1, {}, [&](const Control& control) {
          return find_sources(events, segments, described, labelling, sources, control, sought);
        }));
      },
      "times"_a, "features"_a, "log_odds"_a, "segments"_a, "described"_a, "labelling"_a, "sources"_a, py::kw_only(),
      "fixed"_a = py::none(), "intervals"_a = py::none(), "clocks"_a = true, "further"_a = false);
  module.def(
      "find_rhythms",
      [](const Doubles& times, double step) -> py::array {
        const auto view = as_span(times);
        const auto rhythms = without_gil(1, {}, [&](const Control&) { return find_rhythms(view, step); });
        return to_array(std::vector(rhythms.begin(), rhythms.end()));
      },
      "times"_a, "step"_a);
  module.def("scaled_feature", [](const Doubles& ordered) { return scaled_feature(as_span(ordered)); }, "ordered"_a);
}

}  // namespace timesep::bindings
