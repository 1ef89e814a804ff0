#include <pybind11/chrono.h>
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

struct Late {};
struct Size {
    Size(int) {}
};
struct Open {};

PYBIND11_MODULE(conversions, m) {
    m.def("early", []() { return Late(); });
    m.def("early_wrong", []() { return Late(); });
    py::class_<Late>(m, "Late").def(py::init<>());
    py::class_<Size>(m, "Size").def(py::init<int>());
    py::class_<Open>(m, "Open", py::dynamic_attr());
    py::implicitly_convertible<int, Size>();
    for (const char *name : {"text", "text_wrong"}) m.def(name, [](std::string) {});
    for (const char *name : {"count", "count_wrong"}) m.def(name, [](int n, double) { return n; });
    for (const char *name : {"items", "items_wrong"}) m.def(name, [](std::vector<std::string>) {});
    for (const char *name : {"implicit", "implicit_wrong"}) m.def(name, [](Size) {});
    m.def("pointer", [](Late *) {});
    m.def("pointer_wrong", [](const Late &) {}, py::arg("late") = Late());
    m.def("others", [](std::chrono::seconds, std::map<int, int>, std::function<int(int)>) {});
    m.def("merged", [](int) {});
    m.def("merged", [](std::string) {});
    m.def("merged", [](int, int) {});
    m.def("merged", [](std::string, int) {});
    py::options options;
    options.disable_function_signatures();
    m.def("sketched", [](int, int) {}, py::arg("a"), py::arg("b") = 1, "sketched(a, b)");
}
