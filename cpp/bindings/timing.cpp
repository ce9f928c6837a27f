#include "convert.hpp"
#include "timesep/stream.hpp"
#include "timesep/trains.hpp"

namespace timesep::bindings {
namespace {

using Doubles = Input<double>;

Events as_events(const Doubles& times, const Doubles& features, const Doubles& log_odds) {
  return {as_span(times), as_span(features), as_span(log_odds)};
}

// A view that keeps the labelling alive.
template <class T>
auto column(std::vector<T> Labelling::* member) {
  return [member](const py::object& self) {
    const auto& values = self.cast<const Labelling&>().*member;
    return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data(), self);
  };
}

}  // namespace

void bind_timing(py::module_& module) {
  bind_parameters(module);
  PYBIND11_NUMPY_DTYPE(Train, first, last, count, mean, std, miss, source, confidence);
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

  module.def(
      "separate",
      [](const Doubles& times, const Doubles& features, const Doubles& log_odds, const Parameters& parameters,
         const Pruning& pruning, int threads, const Progress& progress) {
        const Events events = as_events(times, features, log_odds);
        return without_gil(threads, progress,
                           [&](const Control& control) { return separate(events, parameters, pruning, control); });
      },
      "times"_a, "features"_a, "log_odds"_a, "parameters"_a, "pruning"_a, py::kw_only(), "threads"_a, "progress"_a);
  module.def(
      "fit",
      [](const Doubles& times, const Doubles& features, const Doubles& log_odds, const std::vector<Parameters>& starts,
         const Pruning& pruning, int iterations, double tolerance, bool hard, int threads) {
        const Events events = as_events(times, features, log_odds);
        const FitOptions options{iterations, tolerance, hard, pruning};
        return without_gil(threads, {}, [&](const Control& control) { return fit(events, starts, options, control); });
      },
      "times"_a, "features"_a, "log_odds"_a, "starts"_a, "pruning"_a, py::kw_only(), "iterations"_a, "tolerance"_a,
      "hard"_a, "threads"_a);
  module.def(
      "find_sources",
      [](const Doubles& times, const Doubles& features, const Doubles& log_odds, const Parameters& parameters,
         const Labelling& labelling, std::optional<std::size_t> sources) -> py::array {
        const Events events = as_events(times, features, log_odds);
        return to_array(without_gil(1, {}, [&](const Control& control) {
          return find_sources(events, parameters, labelling, sources, control);
        }));
      },
      "times"_a, "features"_a, "log_odds"_a, "parameters"_a, "labelling"_a, "sources"_a);
  module.def(
      "guess_drifting",
      [](const Doubles& times, double step) {
        const auto view = as_span(times);
        return without_gil(1, {}, [&](const Control&) { return guess_drifting(view, step); });
      },
      "times"_a, "step"_a);
  module.def(
      "find_echoes",
      [](const Doubles& times, double jitter, double step) {
        const auto view = as_span(times);
        return to_array(without_gil(1, {}, [&](const Control&) { return find_echoes(view, jitter, step); }));
      },
      "times"_a, "jitter"_a, "step"_a);

  py::class_<Stream>(module, "Stream")
      .def(py::init<const Parameters&>(), "parameters"_a)
      .def(
          "push",
          [](Stream& stream, const Doubles& times, const Doubles& features, const Doubles& log_odds, double now) {
            const Events events = as_events(times, features, log_odds);
            return without_gil(1, {}, [&](const Control& control) { return stream.push(events, now, control); });
          },
          "times"_a, "features"_a, "log_odds"_a, "now"_a)
      .def("close",
           [](Stream& stream) {
             return without_gil(1, {}, [&](const Control& control) { return stream.close(control); });
           })
      .def("retune", &Stream::retune, "parameters"_a)
      .def_property_readonly(
          "delay", [](const Stream& stream) { return std::pair(stream.delay().events, stream.delay().time); });
}

}  // namespace timesep::bindings
