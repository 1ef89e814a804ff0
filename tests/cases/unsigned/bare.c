/* An extension that states no signature, with each way in which Python can call into C. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

typedef struct {
    PyObject_HEAD
    long total;
    PyObject *label;
} Counter;

static PyTypeObject CounterType;

static PyObject *counter_of(long total) {
    return PyObject_CallFunction((PyObject *)&CounterType, "l", total);
}

static int init(Counter *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"start", "label", NULL};
    PyObject *label = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "l|O", names, &self->total, &label)) return -1;
    Py_INCREF(label);
    Py_XSETREF(self->label, label);
    return 0;
}

static PyObject *bump(Counter *self, PyObject *step) {
    long number = PyLong_AsLong(step);
    if (PyErr_Occurred()) return NULL;
    return PyLong_FromLong(self->total += number);
}

static PyObject *scaled(Counter *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"factor", "rounds", NULL};
    double factor;
    int rounds = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "d|$p", names, &factor, &rounds)) return NULL;
    return PyFloat_FromDouble(rounds ? (long)(self->total * factor) : self->total * factor);
}

static PyObject *reset(Counter *self, PyObject *unused) { self->total = 0; Py_RETURN_NONE; }
static PyObject *enter(PyObject *self, PyObject *unused) { Py_INCREF(self); return self; }
static PyObject *leave(PyObject *self, PyObject *args) { Py_RETURN_NONE; }
static PyObject *zero(PyObject *unused, PyObject *nothing) { return counter_of(0); }
static PyObject *parse(PyObject *cls, PyObject *text) {
    return PyObject_CallFunction(cls, "N", PyLong_FromUnicodeObject(text, 10));
}
static PyObject *get_total(Counter *self, void *unused) { return PyLong_FromLong(self->total); }
static int set_total(Counter *self, PyObject *value, void *unused) {
    self->total = PyLong_AsLong(value);
    return PyErr_Occurred() ? -1 : 0;
}
static PyObject *is_zero(Counter *self, void *unused) { return PyBool_FromLong(!self->total); }
static PyObject *get_digit(Counter *self, PyObject *place) { return PyUnicode_FromFormat("%S", place); }
static int set_digit(Counter *self, PyObject *place, PyObject *value) { return 0; }
static PyObject *negative(Counter *self) { return counter_of(-self->total); }
static PyObject *times(PyObject *left, PyObject *right) {
    int is_left = PyObject_TypeCheck(left, &CounterType);
    if (!PyLong_Check(is_left ? right : left)) Py_RETURN_NOTIMPLEMENTED;
    return counter_of(((Counter *)(is_left ? left : right))->total * PyLong_AsLong(is_left ? right : left));
}
static PyObject *call(Counter *self, PyObject *args, PyObject *kwargs) {
    const char *unit;
    return PyArg_ParseTuple(args, "s", &unit) ? PyBytes_FromFormat("%ld %s", self->total, unit) : NULL;
}
static PyObject *next(Counter *self) { return self->total > 0 ? PyLong_FromLong(self->total--) : NULL; }

static Py_ssize_t length(Counter *self) { return self->total; }
static int contains(Counter *self, PyObject *number) { return PyLong_AsLong(number) <= self->total; }
static PyObject *compare(Counter *self, PyObject *other, int operation) {
    if (!PyObject_TypeCheck(other, &CounterType)) Py_RETURN_NOTIMPLEMENTED;
    Py_RETURN_RICHCOMPARE(self->total, ((Counter *)other)->total, operation);
}

static PyMethodDef methods[] = {
    {"bump", (PyCFunction)bump, METH_O},
    {"scaled", (PyCFunction)scaled, METH_VARARGS | METH_KEYWORDS},
    {"reset", (PyCFunction)reset, METH_NOARGS},
    {"zero", zero, METH_NOARGS | METH_STATIC},
    {"parse", parse, METH_O | METH_CLASS},
    {"__enter__", enter, METH_NOARGS},
    {"__exit__", leave, METH_VARARGS},
    {NULL}};
static PyMemberDef members[] = {{"label", T_OBJECT, offsetof(Counter, label), 0}, {NULL}};
static PyGetSetDef getters[] = {
    {"total", (getter)get_total, (setter)set_total}, {"is_zero", (getter)is_zero}, {NULL}};
static PyNumberMethods numbers = {.nb_multiply = times, .nb_negative = (unaryfunc)negative};
static PySequenceMethods sequence = {.sq_contains = (objobjproc)contains};
static PyMappingMethods mapping = {(lenfunc)length, (binaryfunc)get_digit, (objobjargproc)set_digit};
static PyTypeObject CounterType = {
    PyVarObject_HEAD_INIT(NULL, 0) "bare.Counter", sizeof(Counter),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_new = PyType_GenericNew,
    .tp_init = (initproc)init, .tp_methods = methods, .tp_members = members, .tp_getset = getters,
    .tp_as_number = &numbers, .tp_as_mapping = &mapping, .tp_call = (ternaryfunc)call,
    .tp_as_sequence = &sequence, .tp_richcompare = (richcmpfunc)compare,
    .tp_iter = PyObject_SelfIter, .tp_iternext = (iternextfunc)next};

static PyObject *add(PyObject *module, PyObject *args) {
    long a, b = 1;
    return PyArg_ParseTuple(args, "l|l", &a, &b) ? PyLong_FromLong(a + b) : NULL;
}
static PyObject *find(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    Py_ssize_t at = count == 2 ? PySequence_Index(args[0], args[1]) : -1;
    PyErr_Clear();
    if (at < 0) Py_RETURN_NONE;
    return PyLong_FromSsize_t(at);
}
static PyObject *words(PyObject *module, PyObject *text) { return PyUnicode_Split(text, NULL, -1); }
static PyObject *pair(PyObject *module, PyObject *data) {
    return Py_BuildValue("nO", PyObject_Length(data), data);
}
static PyObject *table(PyObject *module, PyObject *unused) { return Py_BuildValue("{sd}", "pi", 3.14); }
static PyObject *apply(PyObject *module, PyObject *function) { return PyObject_CallFunction(function, "i", 1); }
static PyObject *convert(PyObject *module, PyObject *value) {
    return PyLong_Check(value) ? PyObject_Str(value) : PyNumber_Long(value);
}
static PyObject *references(PyObject *module, PyObject *value) { return PyLong_FromSsize_t(Py_REFCNT(value)); }
static PyObject *warn(PyObject *module, PyObject *unused) {
    if (PyErr_WarnEx(PyExc_UserWarning, "old", 1)) return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"add", add, METH_VARARGS}, {"find", (PyCFunction)find, METH_FASTCALL}, {"words", words, METH_O},
    {"pair", pair, METH_O}, {"table", table, METH_NOARGS}, {"apply", apply, METH_O},
    {"convert", convert, METH_O}, {"references", references, METH_O}, {"warn", warn, METH_NOARGS},
    {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "bare", NULL, -1, functions};

PyMODINIT_FUNC PyInit_bare(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddType(module, &CounterType);
    return module;
}
