#pragma once
#include <sstream>
#include <stdexcept>

namespace timesep {

/// Throws std::invalid_argument with the `parts` joined: they name the value and the remedy.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) refuse(parts...);
}

}  // namespace timesep
