#include "timesep/clicks.hpp"

#include <algorithm>

#include "convert.hpp"
#include "timesep/shapes.hpp"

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
    table.insert(table.end(), {click.time, click.surprise, click.level, click.duration, click.peak_frequency,
                               click.centre_frequency, click.pulse_gap, static_cast<double>(click.channel)});
  }
  return to_array(std::move(table), {std::ssize(clicks), 8});
}

}  // namespace

void bind_clicks(py::module_& module) {
  module.def("longest_clip", &longest_clip, "fs"_a);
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

  module.def(
      "whitened_clips",
      [](const py::object& sound, const DetectOptions& options, int channel, const Input<std::int64_t>& starts,
         py::ssize_t length, int threads, const Progress& progress) {
        const Sound view = as_sound(sound);
        const auto places = as_span(starts);
        return to_array(without_gil(threads, progress,
                                    [&](const Control& control) {
                                      return whitened_clips(view, options, channel, places, length, control);
                                    }),
                        {starts.size(), length});
      },
      "sound"_a, "options"_a, "channel"_a, "starts"_a, "length"_a, "threads"_a, "progress"_a = py::none());

  py::class_<Voice>(module, "Voice")
      .def(py::init([](int channel, std::pair<double, double> band, std::vector<float> pulse, std::vector<float> colour,
                       std::vector<float> profile, std::size_t centre, std::int64_t begin, std::int64_t end,
                       double rate) {
             return Voice{channel,
                          {band.first, band.second},
                          std::move(pulse),
                          std::move(colour),
                          std::move(profile),
                          centre,
                          begin,
                          end,
                          rate};
           }),
           py::kw_only(), "channel"_a, "band"_a, "pulse"_a, "colour"_a, "profile"_a, "centre"_a, "begin"_a, "end"_a,
           "rate"_a);

  module.def(
      "listen",
      [](const py::object& sound, const DetectOptions& options, const std::vector<Voice>& voices, int threads) {
        const Sound view = as_sound(sound);
        std::vector<py::array_t<double>> tables;
        for (const auto& clicks :
             without_gil(threads, {}, [&](const Control& control) { return listen(view, options, voices, control); })) {
          tables.push_back(to_table(clicks));
        }
        return tables;
      },
      "sound"_a, "options"_a, "voices"_a, "threads"_a);

  module.def(
      "label_shapes",
      [](const Input<double>& times, const Input<float>& clips, std::vector<Source> sources, bool timing,
         const std::optional<Input<float>>& templates, bool last, std::size_t slack, double noise, bool detect,
         std::size_t width, const Progress& progress) {
        const py::ssize_t length = clips.shape(1) - 2 * slack, count = std::ssize(sources);
        const ShapeOptions options{std::move(sources),
                                   timing,
                                   templates ? Template::kGiven
                                   : last    ? Template::kLast
                                             : Template::kMean,
                                   templates ? as_span(*templates) : std::span<const float>(),
                                   static_cast<std::size_t>(length),
                                   slack,
                                   noise,
                                   detect,
                                   width};
        const auto at = as_span(times);
        const auto samples = as_span(clips);
        auto found = without_gil(1, progress,
                                 [&](const Control& control) { return label_shapes(at, samples, options, control); });
        return std::tuple{to_array(std::move(found.labels)), to_array(std::move(found.templates), {count, length}),
                          found.score};
      },
      "times"_a, "clips"_a, py::kw_only(), "sources"_a, "timing"_a, "templates"_a, "last"_a, "slack"_a, "noise"_a,
      "detect"_a, "width"_a, "progress"_a);
}

}  // namespace timesep::bindings
