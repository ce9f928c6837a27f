#include <pybind11/native_enum.h>

#include "record.hpp"
#include "timesep/separate.hpp"

namespace timesep::bindings {

void bind_parameters(py::module_& module) {
  module.attr("MOST_SOURCES") = kMostSources;
  module.attr("MOST_FEATURES") = kMostFeatures;
  module.attr("MOST_CLASSES") = kMostClasses;
  module.attr("MOST_STAGGER") = kMostStagger;
  Record<Source>(module, "SteadySource", "A source whose intervals are independent and normal.")
      .field("mean", &Source::mean)
      .field("std", &Source::std)
      .field("miss", &Source::miss)
      .field("stagger", &Source::stagger)
      .field("known_rhythm", &Source::known_rhythm)
      .field("known_miss", &Source::known_miss)
      .field("echo_of", &Source::echo_of)
      .field("jitters", &Source::jitters)
      .field("echo_lag", &Source::echo_lag);
  Record<Steady>(module, "Steady", "Sources that keep their rhythm.")
      .field("sources", &Steady::sources)
      .field("plain", &Steady::plain);
  Record<Habits>(module, "Habits", "What a drifting train does after an event.")
      .field("skip", &Habits::skip)
      .field("pause", &Habits::pause)
      .field("end", &Habits::end);
  Record<Drifting>(module, "Drifting", "Trains that are born, wander, skip, pause and end.")
      .field("period", &Drifting::period)
      .field("spread", &Drifting::spread)
      .field("scale", &Drifting::scale)
      .field("gain", &Drifting::gain)
      .field("momentum", &Drifting::momentum)
      .field("jump", &Drifting::jump)
      .field("birth", &Drifting::birth)
      .field("again", &Drifting::again)
      .field("habits", &Drifting::habits)
      .field("price", &Drifting::price)
      .field("rhythmic", &Drifting::rhythmic);
  Record<Mixed>(module, "Mixed", "Steady sources and classes of drifting train side by side.")
      .field("sources", &Mixed::sources)
      .field("classes", &Mixed::classes);
  Record<Clutter>(module, "Clutter", "Events of no source.")
      .field("rate", &Clutter::rate)
      .field("noise", &Clutter::noise)
      .field("bursts", &Clutter::bursts)
      .field("gap", &Clutter::gap)
      .field("gains", &Clutter::gains)
      .field("dead_time", &Clutter::dead_time)
      .field("off_time", &Clutter::off_time)
      .field("on_time", &Clutter::on_time);
  py::native_enum<Kind>(module, "Kind", "enum.Enum")
      .value("other", Kind::kOther)
      .value("level", Kind::kLevel)
      .value("position", Kind::kPosition)
      .value("signature", Kind::kSignature)
      .finalize();
  Record<Feature>(module, "Feature", "How one feature is spread, and how it wanders for each source.")
      .field("origin", &Feature::origin)
      .field("unit", &Feature::unit)
      .field("turn", &Feature::turn)
      .field("noise", &Feature::noise)
      .field("least_noise", &Feature::least_noise)
      .field("wander", &Feature::wander)
      .field("outliers", &Feature::outliers)
      .field("telling", &Feature::telling)
      .field("knots", &Feature::knots)
      .field("log_density", &Feature::log_density)
      .field("edges", &Feature::edges)
      .field("clutter", &Feature::clutter)
      .field("kind", &Feature::kind)
      .field("cells", &Feature::cells)
      .field("regression", &Feature::regression)
      .field("recent", &Feature::recent)
      .field("shares", &Feature::shares)
      .field("bandwidth", &Feature::bandwidth)
      .field("echo_shift", &Feature::echo_shift)
      .field("echo_noise", &Feature::echo_noise);
  Record<Echoes>(module, "Echoes", "How events are echoed.")
      .field("lag", &Echoes::lag)
      .field("spread", &Echoes::spread)
      .field("onset", &Echoes::onset)
      .field("share", &Echoes::share);
  Record<Parameters>(module, "Parameters", "All that the search needs to label events.")
      .field("model", &Parameters::model)
      .field("clutter", &Parameters::clutter)
      .field("features", &Parameters::features)
      .field("step", &Parameters::step)
      .field("echo_jitter", &Parameters::echo_jitter)
      .field("echoes", &Parameters::echoes);
  Record<Segment>(module, "Segment", "Parameters that hold from one event on.")
      .field("first", &Segment::first)
      .field("parameters", &Segment::parameters);
  py::native_enum<Timeout>(module, "Timeout", "enum.Enum")
      .value("IGNORE", Timeout::kIgnore)
      .value("DROP", Timeout::kDrop)
      .value("RESTART", Timeout::kRestart)
      .finalize();
  module.attr("NO_CAP") = Pruning::kNoCap;
  Record<Pruning>(module, "Pruning", "Which paths the search keeps.")
      .factory("suited_to", &Pruning::suited_to)
      .field("margin", &Pruning::margin)
      .field("cap", &Pruning::cap)
      .field("merge", &Pruning::merge)
      .field("look_ahead", &Pruning::look_ahead)
      .field("sum", &Pruning::sum)
      .field("timeout", &Pruning::timeout)
      .field("restore", &Pruning::restore);
}

}  // namespace timesep::bindings
