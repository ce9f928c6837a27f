#include "convert.hpp"

namespace timesep::bindings {

void bind_song(py::module_& /*module*/) {}

}  // namespace timesep::bindings
