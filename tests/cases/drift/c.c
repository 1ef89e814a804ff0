#include <Python.h>
#include <structmember.h>

typedef struct {
    PyObject_HEAD
    int size, count;
} Derived;

static PyObject *name(PyObject *self, PyObject *unused) { return PyUnicode_FromString("base"); }
static PyObject *close_(PyObject *self, PyObject *unused) { Py_RETURN_NONE; }
static PyObject *get_size(Derived *self, void *unused) { return PyLong_FromLong(self->size); }
static PyObject *first(PyObject *module, PyObject *text) { return PyUnicode_Substring(text, 0, 1); }

static int init(Derived *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"size", NULL};
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "i", names, &self->size)) return -1;
    self->count = self->size;
    return 0;
}

static PyObject *scale(Derived *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"factor", "offset", NULL};
    double factor;
    int offset = 1;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "d|i", names, &factor, &offset)) return NULL;
    return PyFloat_FromDouble(self->size * factor + offset);
}

static PyObject *derived_type;

static PyObject *make(PyObject *unused, PyObject *args, PyObject *kwargs) {
    return PyObject_Call(derived_type, args, kwargs);
}

static PyObject *parse(PyObject *cls, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"text", NULL};
    const char *text;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "s", names, &text)) return NULL;
    return PyLong_FromString(text, NULL, 10);
}

static PyObject *add(PyObject *module, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"a", "b", "clamp", NULL};
    int a, b = 2, clamp = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "i|i$p", names, &a, &b, &clamp)) return NULL;
    return PyLong_FromLong(clamp && a + b > 10 ? 10 : a + b);
}

#define KEYWORDS (METH_VARARGS | METH_KEYWORDS)
#define OPEN (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE)

static PyMethodDef base_methods[] = {{"name", name, METH_NOARGS, "name($self, /)\n--\n\n"}, {NULL}};
static PyMethodDef handle_methods[] = {
    {"close", close_, METH_NOARGS, "close($self, /)\n--\n\n"}, {NULL}};
static PyMethodDef derived_methods[] = {
    {"scale", (PyCFunction)scale, KEYWORDS, "scale($self, /, factor, offset=1)\n--\n\n"},
    {"make", (PyCFunction)make, KEYWORDS | METH_STATIC, "make(size)\n--\n\n"},
    {"parse", (PyCFunction)parse, KEYWORDS | METH_CLASS, "parse($type, /, text)\n--\n\n"},
    {NULL}};
static PyMemberDef members[] = {{"count", T_INT, offsetof(Derived, count), 0}, {NULL}};
static PyGetSetDef getters[] = {{"size", (getter)get_size, NULL}, {NULL}};
static PyMethodDef functions[] = {
    {"add", (PyCFunction)add, KEYWORDS, "add($module, /, a, b=2, *, clamp=False)\n--\n\n"},
    {"first", first, METH_O, "first($module, text, /)\n--\n\n"},
    {NULL}};

static PyType_Slot base_slots[] = {
    {Py_tp_methods, base_methods}, {Py_tp_new, PyType_GenericNew}, {Py_tp_doc, "Base()\n--\n\n"}, {0}};
static PyType_Slot derived_slots[] = {
    {Py_tp_methods, derived_methods}, {Py_tp_members, members}, {Py_tp_getset, getters},
    {Py_tp_init, init}, {Py_tp_doc, "Derived(size)\n--\n\n"}, {0}};
static PyType_Slot handle_slots[] = {{Py_tp_methods, handle_methods}, {0}};
static PyType_Slot no_slots[] = {{0}};

static PyType_Spec base_spec = {"sample.Base", sizeof(PyObject), 0, OPEN, base_slots};
static PyType_Spec options_spec = {"sample.Options", sizeof(PyObject), 0, OPEN, no_slots};
static PyType_Spec other_spec = {"sample.Other", sizeof(PyObject), 0, OPEN, no_slots};
static PyType_Spec derived_spec = {"sample.Derived", sizeof(Derived), 0, OPEN, derived_slots};
static PyType_Spec handle_spec = {
    "sample.Handle", sizeof(PyObject), 0, OPEN | Py_TPFLAGS_DISALLOW_INSTANTIATION, handle_slots};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "sample", NULL, -1, functions};

PyMODINIT_FUNC PyInit_sample(void) {
    PyObject *module = PyModule_Create(&definition), *base = PyType_FromSpec(&base_spec);
    derived_type = PyType_FromSpecWithBases(&derived_spec, base);
    PyObject_SetAttrString(base, "Options", PyType_FromSpec(&options_spec));
    PyModule_AddObjectRef(module, "Base", base);
    PyModule_AddObjectRef(module, "Derived", derived_type);
    PyModule_AddObject(module, "Other", PyType_FromSpec(&other_spec));
    PyModule_AddObject(module, "Handle", PyType_FromSpec(&handle_spec));
    PyModule_AddIntConstant(module, "LIMIT", 10);
    PyModule_AddObject(
        module, "__all__",
        Py_BuildValue("[ssssss]", "Base", "Other", "Derived", "LIMIT", "add", "first"));
    return module;
}
