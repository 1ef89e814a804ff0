/* A buffer with a constructor, and a class that only its metaclass can build. */
#include <Python.h>

static int get(PyObject *self, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, self, "ab", 2, 1, flags);
}
static PyType_Slot slots[] = {{Py_bf_getbuffer, get}, {Py_tp_new, PyType_GenericNew}, {0}};
static PyType_Spec spec = {"odd.Blob", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};

static PyObject *build(PyObject *cls, PyObject *args, PyObject *kwargs) {
    return PyType_GenericAlloc((PyTypeObject *)cls, 0);
}
static PyTypeObject Meta = {PyVarObject_HEAD_INIT(NULL, 0) "odd._Meta", .tp_call = build};
static PyTypeObject Mixin = {
    PyVarObject_HEAD_INIT(NULL, 0) "odd._Mixin", sizeof(PyObject), .tp_flags = Py_TPFLAGS_BASETYPE};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "odd", NULL, -1};

PyMODINIT_FUNC PyInit_odd(void) {
    PyObject *module = PyModule_Create(&definition);
    Meta.tp_base = &PyType_Type;
    PyType_Ready(&Meta), PyType_Ready(&Mixin);
    PyModule_AddObject(module, "Blob", PyType_FromSpec(&spec));
    PyModule_AddObject(module, "Record", PyObject_CallFunction((PyObject *)&Meta, "s(O){}", "Record", &Mixin));
    return module;
}
