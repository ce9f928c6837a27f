#pragma once
#include <string>

#include "convert.hpp"

namespace timesep::bindings {

/// Binds a plain struct as a Python record: built from keywords, copied with `replace`, printed and pickled.
template <class T>
class Record {
 public:
  Record(py::module_& module, const char* name, const char* doc) : class_(module, name, doc) {
    class_.attr("fields") = py::list();
    class_.def(py::init([](const py::kwargs& changes) { return changed(T{}, changes); }))
        .def(
            "replace", [](const T& self, const py::kwargs& changes) { return changed(self, changes); },
            "A copy with these fields changed.")
        .def("__repr__", [name](const py::object& self) { return py::str("{}(**{})").format(name, values(self)); })
        .def(py::pickle([](const py::object& self) { return values(self); },
                        [](const py::dict& state) { return changed(T{}, state); }));
  }

  template <class Value>
  Record& field(const char* name, Value T::* member) {
    class_.def_property(
        name, [member](const T& self) { return self.*member; },
        [member](T& self, const Value& value) { self.*member = value; });
    class_.attr("fields").attr("append")(name);
    return *this;
  }

  template <class Function>
  Record& factory(const char* name, Function function) {
    class_.def_static(name, function);
    return *this;
  }

 private:
  static T changed(T value, const py::dict& changes) {
    const py::object self = py::cast(std::move(value));
    for (const auto& [name, change] : changes) py::setattr(self, name, change);
    return self.cast<T>();
  }

  static py::dict values(const py::object& self) {
    py::dict values;
    for (const auto& name : self.attr("fields")) values[name] = self.attr(name);
    return values;
  }

  py::class_<T> class_;
};

}  // namespace timesep::bindings
