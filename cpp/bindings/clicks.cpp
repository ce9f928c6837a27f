#include "timesep/clicks.hpp"

#include <algorithm>

#include "convert.hpp"

namespace timesep::bindings {
namespace {

/// A view of a Python `Sound`, which must outlive it. Its `read` takes the GIL, on whichever thread calls it.
Sound as_sound(const py::object& sound) {
  const auto channels = sound.attr("channels").cast<int>();
  return {sound.attr("fs").cast<double>(), channels, sound.attr("frames").cast<std::int64_t>(),
          [&sound, channels](std::int64_t start, std::span<float> out) {
            const py::gil_scoped_acquire gil;
            const Input<float> block = sound.attr("read")(start, start + out.size() / channels);
            if (static_cast<std::size_t>(block.size()) != out.size()) {
              throw py::value_error("the sound gave another number of samples than were asked for");
            }
            const py::gil_scoped_release released;
            std::ranges::copy(as_span(block), out.begin());
          }};
}

/// A row for each click, and a column for each of its fields in their order.
py::array_t<double> to_table(const std::vector<Click>& clicks) {
  std::vector<double> table;
  table.reserve(8 * clicks.size());
  for (const Click& click : clicks) {
    table.insert(table.end(), {click.time, click.log_odds, click.level, click.duration, click.peak_frequency,
                               click.centre_frequency, click.pulse_gap, static_cast<double>(click.channel)});
  }
  return to_array(std::move(table), {std::ssize(clicks), 8});
}

}  // namespace

void bind_clicks(py::module_& module) {
  py::class_<DetectOptions>(module, "DetectOptions")
      .def(py::init([](std::optional<std::pair<double, double>> band, std::optional<double> dead_time,
                       double false_alarms, std::optional<double> threshold, bool whiten, double max_delay,
                       std::vector<int> channels) {
             return DetectOptions{band ? std::optional(Band{band->first, band->second}) : std::nullopt,
                                  dead_time,
                                  false_alarms,
                                  threshold,
                                  whiten,
                                  max_delay,
                                  std::move(channels)};
           }),
           py::kw_only(), "band"_a, "dead_time"_a, "false_alarms"_a, "threshold"_a, "whiten"_a, "max_delay"_a,
           "channels"_a);

  module.def(
      "detect_clicks",
      [](const py::object& sound, const DetectOptions& options, int threads, const Progress& progress) {
        const Sound view = as_sound(sound);
        auto found = without_gil(threads, progress,
                                 [&](const Control& control) { return detect_clicks(view, options, control); });
        return std::pair{to_table(found.clicks), to_array(std::move(found.delays))};
      },
      "sound"_a, "options"_a, "threads"_a, "progress"_a);
}

}  // namespace timesep::bindings
