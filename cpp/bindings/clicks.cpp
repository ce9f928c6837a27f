#include "convert.hpp"

namespace timesep::bindings {

void bind_clicks(py::module_& /*module*/) {}

}  // namespace timesep::bindings
