/* refdist._core.Post. Any thread may use it. */
#include "binding.h"

#include <stdlib.h>

static void destroy(PyObject *self) {
    if (((Post *)self)->post) rd_close_post(((Post *)self)->post);
    PyBuffer_Release(&((Post *)self)->memory);
    free_instance(self);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"memory", "rank", "size", "capacity", "may_spin", NULL};
    Post *self = (Post *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    unsigned capacity;
    int rank, may_spin;
    if (PyArg_ParseTupleAndKeywords(args, kwargs, "w*iiIp", names, &self->memory, &rank,
                                    &self->size, &capacity, &may_spin) &&
        is_rank(rank, self->size) && fits(&self->memory, rd_mailbox_bytes(self->size, capacity))) {
        rd_mailbox mailbox = {self->memory.buf, capacity, rank, self->size};
        self->may_spin = may_spin;
        if (!capacity || capacity % RD_CACHE_LINE)
            PyErr_Format(PyExc_ValueError, "the capacity must be whole cache lines");
        else if (!(self->post = rd_open_post(mailbox)))
            PyErr_NoMemory();
    }
    if (!self->post) Py_CLEAR(self);
    return (PyObject *)self;
}

rd_transfer *start_transfer(Post *self, const Plan *plan, char *address, uint64_t context, int peer) {
    rd_span data;
    if (plan->kind < SEND || plan->tensors != 1 || plan->blocks_count != 1)
        return (void *)PyErr_Format(PyExc_ValueError, "the plan is not for a message");
    if (((plan->kind == SEND || peer != -1) && !is_rank(peer, self->size)) ||
        !locate(plan, &address, &data))
        return NULL;
    rd_envelope envelope = {context, plan->tag, plan->claim.signature};
    rd_transfer *transfer = rd_start(self->post, plan->kind == SEND, peer, envelope, data);
    return transfer ? transfer : (void *)PyErr_NoMemory();
}

static PyObject *start(Post *self, PyObject *args) {
    Plan *plan;
    PyObject *number;
    char *address;
    unsigned long long context;
    int peer;
    if (!PyArg_ParseTuple(args, "O!OKi", types_of(self)->plan, &plan, &number, &context, &peer) ||
        !read_address(number, &address))
        return NULL;
    rd_transfer *transfer = start_transfer(self, plan, address, context, peer);
    return transfer ? PyLong_FromUnsignedLongLong(rd_track(self->post, transfer)) : NULL;
}

static PyObject *collect(Post *self, PyObject *Py_UNUSED(nothing)) {
    rd_transfer *transfer = rd_collect(self->post);
    if (!transfer) Py_RETURN_NONE;
    PyObject *result = Py_BuildValue("KiiI", (unsigned long long)transfer->id, transfer->outcome,
                                     transfer->peer, transfer->number);
    free(transfer);
    return result;
}

static PyObject *ends(Post *self, PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromUnsignedLongLong(rd_tracked_ends(self->post));
}

static PyObject *drive(Post *self, PyObject *args) {
    unsigned long long seen;
    PyObject *callback;
    if (!PyArg_ParseTuple(args, "KO", &seen, &callback)) return NULL;
    python_watch watch = watch_of(callback, Py_None, self->may_spin);
    /* Nothing should wait for the GIL while a thread with a watch drives in the background. */
    if (callback != Py_None) watch.base.settle(&watch.base);
    bool is_done = rd_drive(self->post, NULL, seen, &watch.base);
    take_gil(&watch);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(is_done);
}

static PyObject *poll_once(Post *self, PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromUnsignedLongLong(rd_poll(self->post));
}

static PyObject *doze(Post *self, PyObject *Py_UNUSED(nothing)) {
    bool is_needed;
    Py_BEGIN_ALLOW_THREADS
    is_needed = rd_doze(self->post);
    Py_END_ALLOW_THREADS
    return PyBool_FromLong(is_needed);
}

static PyObject *cancel(Post *self, PyObject *args) {
    unsigned long long context;
    if (!PyArg_ParseTuple(args, "K", &context)) return NULL;
    rd_cancel(self->post, context);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"start", METHOD(start), METH_VARARGS,
     "start($self, plan, address, context, peer, /)\n--\n\nStart a transfer, and give its id."},
    {"collect", METHOD(collect), METH_NOARGS,
     "collect($self, /)\n--\n\n"
     "The id, outcome, peer and sender's number of a transfer that has ended, if there is one."},
    {"ends", METHOD(ends), METH_NOARGS, "ends($self, /)\n--\n\nHow many transfers have ended."},
    {"drive", METHOD(drive), METH_VARARGS,
     "drive($self, seen, watch, /)\n--\n\nMove all transfers until `ends()` differs from `seen`.\n"
     "With None for a watch, give up when nothing moves, and return False."},
    {"poll", METHOD(poll_once), METH_NOARGS,
     "poll($self, /)\n--\n\nDo what needs no wait. The result changes if anything has moved."},
    {"doze", METHOD(doze), METH_NOARGS,
     "doze($self, /)\n--\n\nSleep until a transfer needs a thread. False if there are none."},
    {"cancel", METHOD(cancel), METH_VARARGS,
     "cancel($self, context, /)\n--\n\nEnd the transfers of one group."},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Post(memory, rank, size, capacity, may_spin)\n--\n\n"
                "One rank's end of the messages between all pairs of ranks."},
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {Py_tp_methods, methods},
    {0, NULL},
};

PyType_Spec post_spec = {
    "refdist._core.Post", sizeof(Post), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots,
};
