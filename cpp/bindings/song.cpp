#include "timesep/song.hpp"

#include <pybind11/complex.h>

#include <tuple>

#include "convert.hpp"

namespace timesep::bindings {
namespace {

using song::Spectrogram;

template <class... Sizes>
std::vector<py::ssize_t> shape(Sizes... sizes) {
  return {static_cast<py::ssize_t>(sizes)...};
}

template <class T>
std::vector<T> to_vector(const Input<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <auto Method, class... Args>
auto by_frame(const Spectrogram& self, Args... args) {
  auto values = without_gil(1, {}, [&](const Control&) { return (self.*Method)(args...); });
  return to_array(std::move(values), shape(self.frames(), self.bins()));
}

Spectrogram make(const Input<float>& sound, const Input<float>& noise, std::size_t frame, std::size_t hop,
                 std::size_t bins, int threads) {
  const auto view = as_span(sound), floor = as_span(noise);
  const auto channels = static_cast<std::size_t>(sound.shape(0));
  return without_gil(threads, {}, [&](const Control& control) {
    return Spectrogram(view, channels, floor, {.frame = frame, .hop = hop, .bins = bins}, control);
  });
}

auto masked(const Spectrogram& self, const Input<float>& masks, int threads) {
  const auto view = as_span(masks);
  auto sound = without_gil(threads, {}, [&](const Control& control) { return self.masked(view, control); });
  return to_array(std::move(sound), shape(view.size() / self.frames() / self.bins(), self.channels(), self.samples()));
}

auto gram(const Input<float>& rows, int threads) {
  const auto view = as_span(rows);
  const auto count = static_cast<std::size_t>(rows.shape(0));
  auto products = without_gil(threads, {}, [&](const Control& control) { return song::gram(view, count, control); });
  return to_array(std::move(products), shape(count, count));
}

song::Aperture aperture(bool compact) { return compact ? song::Aperture::kCompact : song::Aperture::kWide; }

auto fit_singers(const Spectrogram& self, const Input<float>& presence, const Input<double>& drift,
                 const std::optional<Input<float>>& patterns, const std::optional<Input<float>>& kernels,
                 int iterations, std::size_t reach, bool compact, double share, float sharpness, float background,
                 float rivalry, bool plane_waves, bool masks, int threads, const Progress& progress) {
  const auto count = static_cast<std::size_t>(drift.shape(0));
  song::Singers start{count, to_vector(presence), to_vector(drift), {}, {}};
  if (patterns) start.patterns = to_vector(*patterns);
  if (kernels) start.kernels = to_vector(*kernels);
  const song::SingerOptions options{.iterations = iterations,
                                    .reach = reach,
                                    .aperture = aperture(compact),
                                    .share = share,
                                    .sharpness = sharpness,
                                    .background = background,
                                    .rivalry = rivalry,
                                    .plane_waves = plane_waves,
                                    .masks = masks};
  auto fit = without_gil(threads, progress, [&](const Control& control) {
    return song::fit_singers(self, std::move(start), options, control);
  });
  const std::size_t n = self.channels(), pairs = song::channel_pairs(n).size(), bins = self.bins();
  return std::tuple{to_array(std::move(fit.singers.presence), shape(count + 1, bins / song::kTile, self.frames())),
                    to_array(std::move(fit.singers.drift), shape(count, n)),
                    to_array(std::move(fit.singers.patterns), shape(count, pairs, 3, bins)),
                    to_array(std::move(fit.singers.kernels), shape(count, pairs, song::kTaps, 3)),
                    to_array(std::move(fit.sums), shape(2, count, pairs, 4, bins)),
                    to_array(std::move(fit.scores), shape(bins / song::kTile, count, count)),
                    to_array(std::move(fit.masks), shape(masks ? count + 1 : 0, self.frames(), bins))};
}

auto fit_lines(const Spectrogram& self, std::size_t count, int iterations, double dirichlet, double noise_median,
               int threads, const Progress& progress) {
  const song::LineOptions options{.iterations = iterations, .dirichlet = dirichlet, .noise_median = noise_median};
  auto posteriors = without_gil(threads, progress,
                                [&](const Control& control) { return song::fit_lines(self, count, options, control); });
  return to_array(std::move(posteriors), shape(count, self.frames(), self.bins()));
}

auto wiener_filter(const Spectrogram& self, const Input<float>& images, const Input<double>& drift, int iterations,
                   float contrast, bool compact, int threads, const Progress& progress) {
  const auto rough = as_span(images);
  const auto rates = as_span(drift);
  const song::WienerOptions options{.iterations = iterations, .contrast = contrast, .aperture = aperture(compact)};
  auto result = without_gil(threads, progress, [&](const Control& control) {
    return song::wiener_filter(self, rough, rates, options, control);
  });
  return to_array(std::move(result), shape(rates.size() / self.channels(), self.channels(), self.samples()));
}

auto share_out(const Spectrogram& self, const Input<float>& images, const Input<double>& lags, double contested,
               const Input<float>& first, const Input<float>& second, const Input<float>& last, int threads,
               const Progress& progress) {
  const auto rough = as_span(images);
  const auto shifts = as_span(lags);
  const song::ShareNetwork network{as_span(first), as_span(second), as_span(last)};
  auto result = without_gil(threads, progress, [&](const Control& control) {
    return song::share_out(self, rough, shifts, contested, network, control);
  });
  return to_array(std::move(result), shape(shifts.size() / self.channels(), self.channels(), self.samples()));
}

auto share_cues(const Spectrogram& self, const Input<float>& images, const Input<double>& lags, double contested,
                int threads) {
  const auto rough = as_span(images);
  const auto shifts = as_span(lags);
  auto found = without_gil(
      threads, {}, [&](const Control& control) { return song::share_cues(self, rough, shifts, contested, control); });
  const std::size_t count = found.places.size(), images_count = shifts.size() / self.channels() + 1;
  return std::pair{to_array(std::move(found.places), shape(count)),
                   to_array(std::move(found.cues), shape(count, images_count, song::kCues, song::kTile))};
}

}  // namespace

void bind_song(py::module_& module) {
  module.attr("SONG_TILE") = song::kTile;
  module.attr("SONG_MOST_CHANNELS") = song::kMostChannels;
  module.attr("SONG_UNITS") = song::kUnits;
  module.def("song_gram", &gram, "rows"_a, py::kw_only(), "threads"_a);
  module.def("song_pairs", &song::channel_pairs, "channels"_a);
  py::class_<Spectrogram>(module, "Spectrogram")
      .def(py::init(&make), "sound"_a, "noise"_a, py::kw_only(), "frame"_a, "hop"_a, "bins"_a, "threads"_a)
      .def_property_readonly("channels", &Spectrogram::channels)
      .def_property_readonly("frames", &Spectrogram::frames)
      .def_property_readonly("bins", &Spectrogram::bins)
      .def("power", &by_frame<&Spectrogram::power>)
      .def("weights", &by_frame<&Spectrogram::weights>)
      .def("cross_spectra", &by_frame<&Spectrogram::cross_spectra, std::size_t, std::size_t>, "a"_a, "b"_a)
      .def("masked", &masked, "masks"_a, py::kw_only(), "threads"_a)
      .def("fit_singers", &fit_singers, "presence"_a, "drift"_a, "patterns"_a, "kernels"_a, py::kw_only(),
           "iterations"_a, "reach"_a, "compact"_a, "share"_a, "sharpness"_a, "background"_a, "rivalry"_a,
           "plane_waves"_a, "masks"_a, "threads"_a, "progress"_a)
      .def("fit_lines", &fit_lines, "count"_a, py::kw_only(), "iterations"_a, "dirichlet"_a, "noise_median"_a,
           "threads"_a, "progress"_a)
      .def("wiener_filter", &wiener_filter, "images"_a, "drift"_a, py::kw_only(), "iterations"_a, "contrast"_a,
           "compact"_a, "threads"_a, "progress"_a)
      .def("share_out", &share_out, "images"_a, "lags"_a, "contested"_a, "first"_a, "second"_a, "last"_a, py::kw_only(),
           "threads"_a, "progress"_a)
      .def("share_cues", &share_cues, "images"_a, "lags"_a, "contested"_a, py::kw_only(), "threads"_a);
}

}  // namespace timesep::bindings
