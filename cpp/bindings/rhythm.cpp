#include "timesep/rhythm.hpp"

#include <pybind11/complex.h>
#include <pybind11/native_enum.h>

#include "convert.hpp"

namespace timesep::bindings {

void bind_rhythm(py::module_& module) {
  py::native_enum<Phase>(module, "Phase", "enum.Enum")
      .value("none", Phase::none)
      .value("fixed", Phase::fixed)
      .value("restarted", Phase::restarted)
      .finalize();

  module.def("check_map_size", &check_map_size, "rows"_a, "columns"_a);

  module.def(
      "sum_pairs",
      [](const Input<double>& times, const Input<double>& intervals, const Input<double>& widths,
         const std::optional<Input<std::int64_t>>& reaches, Phase phase, double start, double step, std::size_t columns,
         std::size_t first_level, std::size_t last_level, int threads, const Progress& progress) {
        std::vector<MapRow> rows(intervals.size());
        for (py::ssize_t row = 0; row < intervals.size(); ++row) {
          rows[row] = {intervals.at(row), widths.at(row), reaches ? reaches->at(row) : 0};
        }
        const MapOptions options{phase, start, step, columns, first_level, last_level};
        const auto view = as_span(times);
        auto sums = without_gil(threads, progress,
                                [&](const Control& control) { return sum_pairs(view, rows, options, control); });
        return std::pair{to_array(std::move(sums.pairs)), to_array(std::move(sums.values))};
      },
      "times"_a, "intervals"_a, "widths"_a, py::kw_only(), "reaches"_a = py::none(), "phase"_a, "start"_a = 0.0,
      "step"_a = std::numeric_limits<double>::max(), "columns"_a = 1, "first_level"_a = 1,
      "last_level"_a = MapOptions{}.last_level, "threads"_a = 0, "progress"_a = py::none());

  module.def(
      "find_sequence",
      [](const Input<double>& times, double interval, double tolerance) {
        const auto view = as_span(times);
        return to_array(without_gil(1, {}, [&](const Control& control) {
          return find_sequence(view, {.interval = interval, .tolerance = tolerance}, control);
        }));
      },
      "times"_a, "interval"_a, "tolerance"_a);
}

}  // namespace timesep::bindings
