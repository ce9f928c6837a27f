#include "timesep/parameters.hpp"

namespace timesep {

std::span<Source> Parameters::sources() {
  if (auto* steady = std::get_if<Steady>(&model)) return steady->sources;
  if (auto* mixed = std::get_if<Mixed>(&model)) return mixed->sources;
  return {};
}

std::span<Drifting> Parameters::classes() {
  if (auto* drifting = std::get_if<Drifting>(&model)) return {drifting, 1};
  if (auto* mixed = std::get_if<Mixed>(&model)) return mixed->classes;
  return {};
}

std::span<const Source> Parameters::sources() const { return const_cast<Parameters*>(this)->sources(); }

std::span<const Drifting> Parameters::classes() const { return const_cast<Parameters*>(this)->classes(); }

bool Parameters::plain() const {
  const auto* steady = std::get_if<Steady>(&model);
  return steady != nullptr && steady->plain;
}

}  // namespace timesep
