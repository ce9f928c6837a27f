#include "convert.hpp"

namespace timesep::bindings {

void bind_timing(py::module_& /*module*/) {}

}  // namespace timesep::bindings
