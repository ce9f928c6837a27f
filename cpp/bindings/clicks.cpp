#include "timesep/clicks.hpp"

#include <algorithm>

#include "convert.hpp"
#include "timesep/click_trains.hpp"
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
            std::copy_n(block.data(), out.size(), out.data());
          }};
}

/// A row for each click, and a column for each of its fields in their order.
py::array_t<double> to_table(const std::vector<Click>& clicks) {
  constexpr py::ssize_t kFields = 12;
  std::vector<double> table;
  table.reserve(kFields * clicks.size());
  for (const Click& click : clicks) {
    table.insert(table.end(), {click.time, click.surprise, click.level, click.duration, click.peak_frequency,
                               click.centre_frequency, click.pulse_gap, static_cast<double>(click.channel), click.snr,
                               click.mid_frequency, click.length, click.crest});
  }
  return to_array(std::move(table), {std::ssize(clicks), kFields});
}

/// From a table for each animal, whose columns are a click's time, crest, channel, centre frequency and duration.
std::vector<std::vector<Click>> as_animals(const std::vector<Input<double>>& tables) {
  std::vector<std::vector<Click>> animals;
  for (const Input<double>& table : tables) {
    std::vector<Click>& clicks = animals.emplace_back();
    for (py::ssize_t row = 0; row < table.shape(0); ++row) {
      clicks.push_back({.time = table.at(row, 0),
                        .duration = table.at(row, 4),
                        .centre_frequency = table.at(row, 3),
                        .channel = static_cast<std::int32_t>(table.at(row, 2)),
                        .crest = table.at(row, 1)});
    }
  }
  return animals;
}

}  // namespace

void bind_clicks(py::module_& module) {
  module.def("longest_clip", &longest_clip, "fs"_a);
  py::class_<DetectOptions>(module, "DetectOptions")
      .def(py::init([](std::optional<std::pair<double, double>> band, std::optional<double> dead_time,
                       double false_alarms, std::optional<double> threshold, bool whiten, double max_delay,
                       std::vector<int> channels, bool cache) {
             return DetectOptions{band ? std::optional(Band{band->first, band->second}) : std::nullopt,
                                  dead_time,
                                  false_alarms,
                                  threshold,
                                  whiten,
                                  max_delay,
                                  std::move(channels),
                                  cache ? make_white_cache() : nullptr};
           }),
           py::kw_only(), "band"_a, "dead_time"_a, "false_alarms"_a, "threshold"_a, "whiten"_a, "max_delay"_a,
           "channels"_a, "cache"_a);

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

  module.def(
      "copied_events",
      [](const Input<double>& times, const Input<std::int64_t>& trains) {
        const auto at = as_span(times);
        const auto labels = as_span(trains);
        return to_array(without_gil(1, {}, [&](const Control&) { return copied_events(at, labels); }));
      },
      "times"_a, "trains"_a);

  module.def(
      "pulse_interval",
      [](const Input<float>& clips, double fs, double longest) {
        const auto samples = as_span(clips);
        const std::size_t length = clips.shape(1);
        const auto found =
            without_gil(1, {}, [&](const Control&) { return pulse_interval(samples, length, fs, longest); });
        return std::pair{found.seconds, found.support};
      },
      "clips"_a, "fs"_a, "longest"_a);

  module.def(
      "find_machines",
      [](const Input<double>& times, const Input<std::int64_t>& trains, const Input<double>& levels,
         const Input<double>& pulse_gaps, const Input<std::int64_t>& clocks) {
        Machines found =
            find_machines(as_span(times), as_span(trains), as_span(levels), as_span(pulse_gaps), as_span(clocks));
        return std::pair{std::move(found.trains), to_array(std::move(found.labels))};
      },
      "times"_a, "trains"_a, "levels"_a, "pulse_gaps"_a, "clocks"_a);

  module.def(
      "find_paces",
      [](const Input<double>& times, const Input<double>& levels, const Input<double>& lengths, int threads) {
        const auto at = as_span(times), loud = as_span(levels), lasting = as_span(lengths);
        std::vector<std::pair<double, double>> paces;
        for (const Rhythm& one :
             without_gil(threads, {}, [&](const Control& control) { return find_paces(at, loud, lasting, control); })) {
          paces.emplace_back(one.period, one.count);
        }
        return paces;
      },
      "times"_a, "levels"_a, "lengths"_a, "threads"_a);

  module.def(
      "strongest_sounds",
      [](const Input<double>& levels, const Input<double>& lengths, std::size_t count) {
        return to_array(strongest_sounds(as_span(levels), as_span(lengths), count));
      },
      "levels"_a, "lengths"_a, "count"_a);

  module.def(
      "followed_feature",
      [](const Input<double>& values, double period, double fixed, double of_value, double of_spread) {
        return followed_feature(as_span(values), {fixed, of_value, of_spread}, period);
      },
      "values"_a, "period"_a, "fixed"_a, "of_value"_a, "of_spread"_a = 0.0);

  module.def(
      "times_on_one_channel",
      [](const Input<double>& times, const Input<std::int64_t>& sources, const Input<double>& delays) {
        return to_array(times_on_one_channel(as_span(times), as_span(sources), as_span(delays), delays.shape(1)));
      },
      "times"_a, "sources"_a, "delays"_a);

  module.def(
      "with_echoes",
      [](const Parameters& parameters, const Input<double>& times, const Input<double>& features,
         const Labelling& labelling) {
        return with_echoes(parameters, {as_span(times), as_span(features)}, labelling);
      },
      "parameters"_a, "times"_a, "features"_a, "labelling"_a);

  module.def(
      "with_reflections",
      [](const Parameters& parameters, const Input<double>& times, const Input<double>& features,
         const Input<std::int64_t>& trains, std::size_t level, double least_spread) {
        return with_reflections(parameters, {as_span(times), as_span(features)}, as_span(trains), level, least_spread);
      },
      "parameters"_a, "times"_a, "features"_a, "trains"_a, "level"_a, "least_spread"_a);

  module.def(
      "with_more_clutter",
      [](const Parameters& parameters, const Input<double>& times, const Input<double>& features,
         const Input<double>& more_times, const Input<double>& more_features) {
        return with_more_clutter(parameters, {as_span(times), as_span(features)},
                                 {as_span(more_times), as_span(more_features)});
      },
      "parameters"_a, "times"_a, "features"_a, "more_times"_a, "more_features"_a);

  module.def(
      "click_odds",
      [](const Input<double>& surprises, double false_alarms, double seconds, std::size_t channels) {
        return to_array(click_odds(as_span(surprises), false_alarms, seconds, channels));
      },
      "surprises"_a, "false_alarms"_a, "seconds"_a, "channels"_a);

  module.def(
      "rescore",
      [](const Input<double>& times, const Input<double>& surprises, const Input<double>& peak_times,
         const Input<double>& scores, double length) {
        auto found = rescore(as_span(times), as_span(surprises), as_span(peak_times), as_span(scores), length);
        return std::pair{to_array(std::move(found.candidates)), to_array(std::move(found.peaks))};
      },
      "times"_a, "surprises"_a, "peak_times"_a, "scores"_a, "length"_a);

  module.def(
      "clips_of",
      [](const py::object& sound, const DetectOptions& options, const std::vector<Input<double>>& tables, int threads) {
        const Sound view = as_sound(sound);
        const auto animals = as_animals(tables);
        const py::ssize_t length = longest_clip(view.fs);
        std::vector<py::array_t<float>> all;
        for (auto& clips : without_gil(
                 threads, {}, [&](const Control& control) { return clips_of(view, options, animals, control); })) {
          const py::ssize_t count = std::ssize(clips) / length;
          all.push_back(to_array(std::move(clips), {count, length}));
        }
        return all;
      },
      "sound"_a, "options"_a, "animals"_a, "threads"_a);

  module.def(
      "listen",
      [](const py::object& sound, const DetectOptions& options, const std::vector<Input<double>>& tables,
         std::pair<double, double> span, int threads) {
        const Sound view = as_sound(sound);
        const auto animals = as_animals(tables);
        std::vector<Voice> voices;
        const auto peaks = without_gil(threads, {}, [&](const Control& control) {
          voices = learn_voices(view, options, animals, span.first, span.second, control);
          return listen(view, options, voices, control);
        });
        std::vector<std::pair<py::array_t<double>, double>> heard;
        for (std::size_t k = 0; k < voices.size(); ++k) {
          heard.emplace_back(to_table(peaks[k]), static_cast<double>(voices[k].pulse.size()) / view.fs);
        }
        return heard;
      },
      "sound"_a, "options"_a, "animals"_a, "span"_a, "threads"_a,
      "For each animal, the peaks that its voice finds, and the seconds that the voice lasts.");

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
