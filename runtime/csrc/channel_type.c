/* refdist._core.Channel. One thread may use it at a time. */
#include "binding.h"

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
    channel->may_lend = true;
    rd_set_up_lender(&channel->lender);
    self->may_spin = may_spin;
    return (PyObject *)self;
}

/* A shorter call keeps the GIL, unless it has to wait for a late rank. */
#define BRIEF_BYTES (16 * 1024)

int run_collective(Channel *self, const Plan *plan, char *const *addresses, PyObject *callback) {
    rd_channel *channel = &self->channel;
    rd_span spans[2 * RD_MAX_RANKS];
    rd_reduction how = {self->kernels, plan->dtype, plan->op};
    if (plan->blocks_count != (plan->kind == ALL_REDUCE ? 1 : 2 * channel->size) ||
        plan->kind >= SEND) {
        PyErr_SetString(PyExc_ValueError, "the plan is for another group, or for a message");
        return -1;
    }
    if (!locate(plan, addresses, spans)) return -1;
    python_watch watch = watch_of(callback, plan->source, self->may_spin);
    if (plan->longest > BRIEF_BYTES) watch.base.settle(&watch.base);
    rd_status status =
        plan->kind == ALL_REDUCE
            ? rd_all_reduce(channel, plan->claim.signature, spans[0], &how, &watch.base)
            : rd_exchange(channel, plan->claim, plan->kind == SHARE, spans, spans + channel->size,
                          plan->reduces ? &how : NULL, &watch.base);
    take_gil(&watch);
    if (status == RD_NO_MEMORY) PyErr_NoMemory();
    return status == RD_DONE ? 1 : status == RD_MISMATCH ? 0 : -1;
}

static PyObject *run(Channel *self, PyObject *args) {
    PyObject *list, *callback;
    Plan *plan;
    char *addresses[MAX_TENSORS];
    if (!PyArg_ParseTuple(args, "O!O!O", types_of(self)->plan, &plan, &PyList_Type, &list, &callback))
        return NULL;
    for (int position = 0; position < plan->tensors; position++) {
        PyObject *number = PyList_GetItem(list, position);
        if (!number || !read_address(number, &addresses[position])) return NULL;
    }
    if (!PyCallable_Check(callback)) return PyErr_Format(PyExc_TypeError, "expected a function");
    int outcome = run_collective(self, plan, addresses, callback);
    return outcome < 0 ? NULL : PyBool_FromLong(outcome);
}

static PyObject *has_arrived(Channel *self, PyObject *number) {
    long rank = PyLong_AsLong(number);
    if (!is_rank(rank, self->channel.size)) return NULL;
    return PyBool_FromLong(rd_has_arrived(&self->channel, (int)rank));
}

static PyMethodDef methods[] = {
    {"run", METHOD(run), METH_VARARGS,
     "run($self, plan, addresses, watch, /)\n--\n\n"
     "Carry out a collective. False, with nothing written, if the ranks disagree."},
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
