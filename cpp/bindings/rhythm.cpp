#include "convert.hpp"

namespace timesep::bindings {

void bind_rhythm(py::module_& /*module*/) {}

}  // namespace timesep::bindings
