#include <pybind11/pybind11.h>

#include "shapes.h"

namespace py = pybind11;
using namespace py::literals;

PYBIND11_MODULE(sample, m) {
    m.attr("__all__") = py::make_tuple("Base", "Other", "Derived", "LIMIT", "add", "first");
    m.attr("LIMIT") = 10;
    py::class_<Base> base(m, "Base");
    base.def(py::init<>()).def("name", &Base::name, "The name.\n\n1. It is short.");
    py::class_<Base::Options>(base, "Options").def(py::init<>());
    py::class_<Other>(m, "Other").def(py::init<>());
    py::class_<Derived, Base>(m, "Derived")
        .def(py::init<int>(), "size"_a)
        .def_readwrite("count", &Derived::count)
        .def_readonly("size", &Derived::size)
        .def("scale", &Derived::scale, "factor"_a, "offset"_a = 1)
        .def_static("make", &Derived::make, "size"_a);
    py::class_<Handle>(m, "Handle").def("close", &Handle::close);
    py::enum_<Color>(m, "Color").value("RED", Color::RED).value("GREEN", Color::GREEN);
    m.def("add", &add, "a"_a, "b"_a = 2, py::kw_only(), "clamp"_a = false);
    m.def("first", &first);
    m.def("convert", &to_text, "number"_a, "To text.");
    m.def("convert", &to_number, "text"_a, "base"_a);
}
