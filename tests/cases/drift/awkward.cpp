// Bindings whose docstrings are no Python, or that break a checker's rules.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

namespace lib {
struct Unbound {};
struct Base { double weight = 0; };
struct Derived : Base {};
enum class Mode { None, Fast };
}

PYBIND11_MODULE(awkward, m) {
    m.def("early", [](lib::Base) {});
    py::class_<lib::Base>(m, "Base")
        .def(py::init<>())
        .def_readwrite("weight", &lib::Base::weight)
        .def("__eq__", [](lib::Base, lib::Base) { return true; })
        .def("size", [](lib::Base) { return 1; })
        .def("list", [](lib::Base) { return std::vector<int>(); }, "Says \"\"\"hi\"\"\" with a \\n.");
    py::class_<lib::Derived, lib::Base>(m, "Derived").def("size", [](lib::Derived) { return "one"; });
    py::enum_<lib::Mode>(m, "Mode").value("None", lib::Mode::None).value("Fast", lib::Mode::Fast);
    m.def("backwards", [](int, int) {}, py::arg("a") = 1, py::arg("b"));
    m.def("link", [](int, int) {}, py::arg("from"), py::arg("to"));
    m.def("hidden", [](lib::Unbound) {});
    m.def("place", [](lib::Base, lib::Base *) {}, py::arg("at") = lib::Base(), py::arg("other") = nullptr);
    m.def("scale", [](double x) { return x; });
    m.def("scale", [](int x) { return x; });
    m.def("scale", [](long x) { return x; });
    m.def_submodule("inner").def("make", [] { return lib::Base(); });
}
