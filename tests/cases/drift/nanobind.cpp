#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "shapes.h"

namespace nb = nanobind;
using namespace nb::literals;

NB_MODULE(sample, m) {
    m.attr("__all__") = nb::make_tuple("Base", "Other", "Derived", "LIMIT", "add", "first");
    m.attr("LIMIT") = 10;
    nb::class_<Base> base(m, "Base");
    base.def(nb::init<>()).def("name", &Base::name, "The name.\n\n1. It is short.");
    nb::class_<Base::Options>(base, "Options").def(nb::init<>());
    nb::class_<Other>(m, "Other").def(nb::init<>());
    nb::class_<Derived, Base>(m, "Derived")
        .def(nb::init<int>(), "size"_a)
        .def_rw("count", &Derived::count)
        .def_ro("size", &Derived::size)
        .def("scale", &Derived::scale, "factor"_a, "offset"_a = 1)
        .def_static("make", &Derived::make, "size"_a);
    nb::class_<Handle>(m, "Handle").def("close", &Handle::close);
    nb::enum_<Color>(m, "Color").value("RED", Color::RED).value("GREEN", Color::GREEN);
    m.def("add", &add, "a"_a, "b"_a = 2, nb::kw_only(), "clamp"_a = false);
    m.def("first", &first);
    m.def("convert", &to_text, "number"_a, "To text.");
    m.def("convert", &to_number, "text"_a, "base"_a);
}
