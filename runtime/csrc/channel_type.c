/* refdist._core.Channel. One thread may use it at a time. */
#include "binding.h"

typedef struct {
    PyObject_HEAD
    Py_buffer memory;
    rd_channel channel;
    const rd_kernels *kernels;
    bool may_spin;
} Channel;

static void destroy(PyObject *self) {
    PyBuffer_Release(&((Channel *)self)->memory);
    free_instance(self);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"memory", "rank", "size", "slot_bytes", "kernels", "may_spin", NULL};
    Channel *self = (Channel *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    rd_channel *channel = &self->channel;
    unsigned slot_bytes;
    const char *name;
    int may_spin;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "w*iiIsp", names, &self->memory, &channel->rank,
                                     &channel->size, &slot_bytes, &name, &may_spin) ||
        !is_rank(channel->rank, channel->size) || !(self->kernels = kernels_named(name)) ||
        !fits(&self->memory, rd_channel_bytes(channel->size, slot_bytes))) {
        Py_DECREF(self);
        return NULL;
    }
    if (slot_bytes % RD_CACHE_LINE || slot_bytes / RD_CACHE_LINE < (unsigned)channel->size) {
        Py_DECREF(self);
        return PyErr_Format(PyExc_ValueError, "a slot needs whole cache lines, one for each rank");
    }
    channel->memory = self->memory.buf;
    channel->slot_bytes = slot_bytes;
    self->may_spin = may_spin;
    return (PyObject *)self;
}

static bool read_hash(PyObject *number, uint64_t *hash) {
    *hash = PyLong_AsUnsignedLongLongMask(number);
    return *hash != (uint64_t)-1 || !PyErr_Occurred();
}

static bool read_spans(PyObject *list, int size, rd_span *spans) {
    if (!PyList_Check(list) || PyList_Size(list) != size) {
        PyErr_SetString(PyExc_TypeError, "expected a list with one span for each rank");
        return false;
    }
    for (int rank = 0; rank < size; rank++) {
        PyObject *pair = PyList_GetItem(list, rank);
        PyObject *bytes = pair ? PyTuple_GetItem(pair, 1) : NULL;
        if (!bytes || !read_span(PyTuple_GetItem(pair, 0), bytes, &spans[rank])) return false;
    }
    return true;
}

static PyObject *finish(python_watch *watch, rd_status status) {
    PyEval_RestoreThread(watch->thread);
    return status == RD_GAVE_UP ? NULL : PyBool_FromLong(status == RD_DONE);
}

static PyObject *all_reduce(Channel *self, PyObject *const *args, Py_ssize_t count) {
    uint64_t signature;
    rd_span values;
    rd_reduction how = {.kernels = self->kernels};
    if (!has_count(count, 7) || !read_hash(args[0], &signature) ||
        !read_span(args[1], args[2], &values) ||
        !read_reduction(args[3], args[4], values.bytes, &how))
        return NULL;
    python_watch context = {args[5], args[6], PyEval_SaveThread()};
    rd_watch watch = {notify_python, &context, self->may_spin};
    return finish(&context, rd_all_reduce(&self->channel, signature, values, &how, &watch));
}

static PyObject *exchange(Channel *self, PyObject *const *args, Py_ssize_t count) {
    rd_channel *channel = &self->channel;
    rd_claim claim;
    rd_span sends[RD_MAX_RANKS], receives[RD_MAX_RANKS];
    rd_reduction how = {.kernels = self->kernels};
    if (!has_count(count, 8) || !read_hash(args[0], &claim.signature) ||
        !read_hash(args[1], &claim.balance) || !read_spans(args[3], channel->size, sends) ||
        !read_spans(args[4], channel->size, receives))
        return NULL;
    bool is_shared = args[2] == Py_True, reduces = args[5] != Py_None;
    PyObject *op = reduces ? PyTuple_GetItem(args[5], 1) : NULL;
    size_t bytes = receives[channel->rank].bytes;
    if (reduces && (!op || !read_reduction(PyTuple_GetItem(args[5], 0), op, bytes, &how)))
        return NULL;
    python_watch context = {args[6], args[7], PyEval_SaveThread()};
    rd_watch watch = {notify_python, &context, self->may_spin};
    const rd_reduction *reduction = reduces ? &how : NULL;
    return finish(&context,
                  rd_exchange(channel, claim, is_shared, sends, receives, reduction, &watch));
}

static PyObject *has_arrived(Channel *self, PyObject *number) {
    long rank = PyLong_AsLong(number);
    if (!is_rank(rank, self->channel.size)) return NULL;
    return PyBool_FromLong(rd_has_arrived(&self->channel, (int)rank));
}

#define METHOD(function) (PyCFunction)(void (*)(void))(function)

static PyMethodDef methods[] = {
    {"all_reduce", METHOD(all_reduce), METH_FASTCALL,
     "all_reduce($self, signature, address, nbytes, dtype, op, watch, subject, /)\n--\n\n"
     "Reduce in place. False, with nothing written, if the ranks' signatures differ."},
    {"exchange", METHOD(exchange), METH_FASTCALL,
     "exchange($self, signature, balance, is_shared, sends, receives, reduction, watch, subject, /)"
     "\n--\n\nAny other collective. False, with nothing written, if the ranks disagree."},
    {"has_arrived", METHOD(has_arrived), METH_O,
     "has_arrived($self, rank, /)\n--\n\nWhether a rank has reached the step that this one is in."},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Channel(memory, rank, size, slot_bytes, kernels, may_spin)\n--\n\n"
                "One rank's end of a group's collectives."},
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {Py_tp_methods, methods},
    {0, NULL},
};

PyType_Spec channel_spec = {
    "refdist._core.Channel", sizeof(Channel), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots,
};
