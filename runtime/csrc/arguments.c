#include "arguments.h"

/* The parts of DLPack 1.x that are read here. */
enum { DL_CPU = 1, DL_COMPLEX = 5 };

typedef struct {
    char *data;
    int32_t device_type, device_id, dimensions;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef int (*dl_describer)(void *tensor, dl_tensor *out);

typedef struct {
    uint32_t major, minor;
    void *earlier, *allocate, *export, *import, *describe;
} dl_api;

/* Each value starts with one of these, so that no two lists of arguments share a key. */
enum { NUMBER, CONSTANT, LIST, TENSOR };

bool set_up_reader(reader *reader, PyObject *probes) {
    for (int position = 0; position < PROBES; position++)
        if (!(reader->probes[position] = PyTuple_GetItem(probes, position))) return false;
    if (!is_instance(reader->probes[TENSOR_TYPES], &PyTuple_Type) ||
        !is_instance(reader->probes[CONSTANT_TYPES], &PyTuple_Type))
        return false;
    if (reader->probes[DLPACK_API] == Py_None) return true;
    const dl_api *api = PyCapsule_GetPointer(reader->probes[DLPACK_API], "dlpack_exchange_api");
    if (api && api->major == 1) reader->describe = api->describe;
    return api != NULL;
}

static bool add(arguments *found, uint64_t word) {
    if (found->words == MAX_WORDS) return false;
    found->key[found->words++] = word;
    found->hash = (found->hash ^ word) * 0x9e3779b97f4a7c15u;
    found->hash ^= found->hash >> 29;
    return true;
}

static bool is_among(PyTypeObject *type, PyObject *types) {
    for (Py_ssize_t position = 0, count = PyTuple_Size(types); position < count; position++)
        if (PyTuple_GetItem(types, position) == (PyObject *)type) return true;
    return false;
}

/* A number or a flag, or -1 on an error. */
static Py_ssize_t ask(const reader *reader, int probe, PyObject *subject) {
    PyObject *answer = PyObject_CallFunctionObjArgs(reader->probes[probe], subject, NULL);
    Py_ssize_t number = answer ? PyLong_AsSsize_t(answer) : -1;
    Py_XDECREF(answer);
    return number;
}

/* DLPack shows neither a lazy sign nor a storage that has been freed or shrunk. */
static bool holds_its_values(const reader *reader, PyObject *tensor, bool is_complex, size_t width,
                             size_t length) {
    if (ask(reader, IS_NEG, tensor) || (is_complex && ask(reader, IS_CONJ, tensor))) return false;
    Py_ssize_t offset = ask(reader, STORAGE_OFFSET, tensor);
    PyObject *storage =
        offset < 0 ? NULL : PyObject_CallFunctionObjArgs(reader->probes[STORAGE], tensor, NULL);
    Py_ssize_t room = storage ? ask(reader, NBYTES, storage) : -1;
    Py_XDECREF(storage);
    return room >= 0 && ((size_t)offset + length) * width <= (size_t)room;
}

static bool read_tensor(const reader *reader, PyObject *tensor, arguments *found) {
    dl_tensor view;
    if (!reader->describe || found->count == MAX_TENSORS ||
        ((dl_describer)reader->describe)(tensor, &view) || view.device_type != DL_CPU)
        return false;
    found->addresses[found->count] = view.data ? view.data + view.byte_offset : NULL;
    found->tensors[found->count++] = Py_NewRef(tensor);
    uint64_t type = (uint64_t)view.type_code << 24 | (uint64_t)view.bits << 16 | view.lanes;
    if (!add(found, TENSOR | type << 8 | (uint64_t)view.dimensions << 40)) return false;
    size_t length = 1;
    bool is_contiguous = true;
    for (int axis = view.dimensions; axis--;) {
        is_contiguous &= view.shape[axis] == 1 || !view.strides || (size_t)view.strides[axis] == length;
        length *= (size_t)view.shape[axis];
        if (!add(found, (uint64_t)view.shape[axis])) return false;
    }
    size_t width = ((size_t)view.bits * view.lanes + 7) / 8;
    return !length || (is_contiguous && view.data &&
                       holds_its_values(reader, tensor, view.type_code == DL_COMPLEX, width, length));
}

static bool read_value(const reader *reader, PyObject *value, arguments *found, bool is_item) {
    PyTypeObject *type = Py_TYPE(value);
    if (type == &PyLong_Type) {
        long long number = PyLong_AsLongLong(value);
        return (number != -1 || !PyErr_Occurred()) &&
               add(found, NUMBER) && add(found, (uint64_t)number);
    }
    if (value != Py_None && is_among(type, reader->probes[TENSOR_TYPES]))
        return read_tensor(reader, value, found);
    if (is_item) return false;
    if (value == Py_None || is_among(type, reader->probes[CONSTANT_TYPES]))
        return add(found, CONSTANT) && add(found, (uintptr_t)value);
    if (type != &PyList_Type && type != &PyTuple_Type) return false;
    Py_ssize_t count = PySequence_Size(value);
    bool has_key = add(found, LIST | (uint64_t)count << 8);
    for (Py_ssize_t position = 0; has_key && position < count; position++) {
        PyObject *item = PySequence_GetItem(value, position);
        has_key = item && read_value(reader, item, found, true);
        Py_XDECREF(item);
    }
    return has_key;
}

int read_arguments(const reader *reader, PyObject *const *values, Py_ssize_t count, arguments *found) {
    found->words = found->count = 0;
    found->hash = 0;
    for (Py_ssize_t position = 0; position < count; position++) {
        if (read_value(reader, values[position], found, false)) continue;
        /* The checks in Python will say what is wrong. */
        if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return -1;
        PyErr_Clear();
        return 0;
    }
    return 1;
}

void drop_arguments(arguments *found) {
    while (found->count) Py_DECREF(found->tensors[--found->count]);
}
