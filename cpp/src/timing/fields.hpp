#pragma once
// The one list of each struct's fields, from which both a fit's file and the Python records are made.
//
// A new field needs one line here. Older files lack it, so its default must give the behaviour that they had.
#include <array>
#include <tuple>
#include <utility>

#include "timesep/fitted.hpp"

namespace timesep {

template <class T, class Value>
struct Field {
  const char* name;
  Value T::* member;
};
template <class T, class Value>
Field(const char*, Value T::*) -> Field<T, Value>;

/// The `name` and the `fields` of a struct, or the names of an enumeration's `values` in order.
template <class T>
struct Layout;

template <>
struct Layout<Source> {
  static constexpr const char* name = "SteadySource";
  static constexpr std::tuple fields{
      Field{"mean", &Source::mean},
      Field{"std", &Source::std},
      Field{"miss", &Source::miss},
      Field{"stagger", &Source::stagger},
      Field{"known_rhythm", &Source::known_rhythm},
      Field{"known_miss", &Source::known_miss},
      Field{"echo_of", &Source::echo_of},
      Field{"jitters", &Source::jitters},
      Field{"echo_lag", &Source::echo_lag},
  };
};

template <>
struct Layout<Steady> {
  static constexpr const char* name = "Steady";
  static constexpr std::tuple fields{
      Field{"sources", &Steady::sources},
      Field{"plain", &Steady::plain},
  };
};

template <>
struct Layout<Habits> {
  static constexpr const char* name = "Habits";
  static constexpr std::tuple fields{
      Field{"skip", &Habits::skip},
      Field{"pause", &Habits::pause},
      Field{"end", &Habits::end},
  };
};

template <>
struct Layout<Drifting> {
  static constexpr const char* name = "Drifting";
  static constexpr std::tuple fields{
      Field{"period", &Drifting::period}, Field{"spread", &Drifting::spread},     Field{"scale", &Drifting::scale},
      Field{"gain", &Drifting::gain},     Field{"momentum", &Drifting::momentum}, Field{"jump", &Drifting::jump},
      Field{"birth", &Drifting::birth},   Field{"again", &Drifting::again},       Field{"habits", &Drifting::habits},
      Field{"price", &Drifting::price},   Field{"rhythmic", &Drifting::rhythmic},
  };
};

template <>
struct Layout<Mixed> {
  static constexpr const char* name = "Mixed";
  static constexpr std::tuple fields{
      Field{"sources", &Mixed::sources},
      Field{"classes", &Mixed::classes},
  };
};

template <>
struct Layout<Clutter> {
  static constexpr const char* name = "Clutter";
  static constexpr std::tuple fields{
      Field{"rate", &Clutter::rate},         Field{"noise", &Clutter::noise},
      Field{"bursts", &Clutter::bursts},     Field{"gap", &Clutter::gap},
      Field{"gains", &Clutter::gains},       Field{"dead_time", &Clutter::dead_time},
      Field{"off_time", &Clutter::off_time}, Field{"on_time", &Clutter::on_time},
  };
};

template <>
struct Layout<Kind> {
  static constexpr const char* name = "Kind";
  static constexpr std::array values = {"other", "level", "position", "signature"};
};

template <>
struct Layout<Feature> {
  static constexpr const char* name = "Feature";
  static constexpr std::tuple fields{
      Field{"origin", &Feature::origin},
      Field{"unit", &Feature::unit},
      Field{"turn", &Feature::turn},
      Field{"noise", &Feature::noise},
      Field{"least_noise", &Feature::least_noise},
      Field{"wander", &Feature::wander},
      Field{"outliers", &Feature::outliers},
      Field{"telling", &Feature::telling},
      Field{"knots", &Feature::knots},
      Field{"log_density", &Feature::log_density},
      Field{"edges", &Feature::edges},
      Field{"clutter", &Feature::clutter},
      Field{"kind", &Feature::kind},
      Field{"cells", &Feature::cells},
      Field{"regression", &Feature::regression},
      Field{"recent", &Feature::recent},
      Field{"shares", &Feature::shares},
      Field{"bandwidth", &Feature::bandwidth},
      Field{"echo_shift", &Feature::echo_shift},
      Field{"echo_noise", &Feature::echo_noise},
      Field{"relative_noise", &Feature::relative_noise},
      Field{"placeholders", &Feature::placeholders},
      Field{"elevation", &Feature::elevation},
  };
};

template <>
struct Layout<Echoes> {
  static constexpr const char* name = "Echoes";
  static constexpr std::tuple fields{
      Field{"lag", &Echoes::lag},     Field{"spread", &Echoes::spread},     Field{"onset", &Echoes::onset},
      Field{"share", &Echoes::share}, Field{"arrivals", &Echoes::arrivals},
  };
};

template <>
struct Layout<Parameters> {
  static constexpr const char* name = "Parameters";
  static constexpr std::tuple fields{
      Field{"model", &Parameters::model},
      Field{"clutter", &Parameters::clutter},
      Field{"features", &Parameters::features},
      Field{"step", &Parameters::step},
      Field{"echo_jitter", &Parameters::echo_jitter},
      Field{"echoes", &Parameters::echoes},
      Field{"gated", &Parameters::gated},
      Field{"screened", &Parameters::screened},
  };
};

template <>
struct Layout<Segment> {
  static constexpr const char* name = "Segment";
  static constexpr std::tuple fields{
      Field{"first", &Segment::first},
      Field{"parameters", &Segment::parameters},
  };
};

template <>
struct Layout<Fitted> {
  static constexpr const char* name = "Fitted";
  static constexpr std::tuple fields{
      Field{"names", &Fitted::names},     Field{"features", &Fitted::features}, Field{"segments", &Fitted::segments},
      Field{"opening", &Fitted::opening}, Field{"n_events", &Fitted::n_events},
  };
};

template <>
struct Layout<Timeout> {
  static constexpr const char* name = "Timeout";
  static constexpr std::array values = {"IGNORE", "DROP", "RESTART"};
};

template <>
struct Layout<Pruning> {
  static constexpr const char* name = "Pruning";
  static constexpr std::tuple fields{
      Field{"margin", &Pruning::margin},         Field{"cap", &Pruning::cap}, Field{"merge", &Pruning::merge},
      Field{"look_ahead", &Pruning::look_ahead}, Field{"sum", &Pruning::sum}, Field{"timeout", &Pruning::timeout},
      Field{"restore", &Pruning::restore},
  };
};

/// Stands for a field of any type, to count those of a struct.
template <std::size_t>
struct AnyField {
  template <class Value>
  operator Value() const;
};

template <class T, std::size_t... Index>
constexpr bool has_more_fields(std::index_sequence<Index...> /*listed*/) {
  return requires { T{AnyField<Index>{}..., AnyField<0>{}}; };
}

/// Calls `visit(name, member)` for each field of `T`.
template <class T, class Visit>
void for_each_field(const Visit& visit) {
  static_assert(!has_more_fields<T>(std::make_index_sequence<std::tuple_size_v<decltype(Layout<T>::fields)>>{}),
                "a field of this struct is missing from its Layout in fields.hpp");
  std::apply([&](const auto&... field) { (visit(field.name, field.member), ...); }, Layout<T>::fields);
}

}  // namespace timesep
