/* refdist._core.Mailbox. Only `ring`, `bell` and `wait` may run beside another call. */
#include "binding.h"

#include <string.h>

#include "mailbox.h"

typedef struct {
    PyObject_HEAD
    Py_buffer memory;
    rd_mailbox mailbox;
    bool may_spin;
} Mailbox;

static void destroy(PyObject *self) {
    PyBuffer_Release(&((Mailbox *)self)->memory);
    free_instance(self);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"memory", "rank", "size", "capacity", "may_spin", NULL};
    Mailbox *self = (Mailbox *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    rd_mailbox *mailbox = &self->mailbox;
    unsigned capacity;
    int may_spin;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "w*iiIp", names, &self->memory, &mailbox->rank,
                                     &mailbox->size, &capacity, &may_spin) ||
        !is_rank(mailbox->rank, mailbox->size) ||
        !fits(&self->memory, rd_mailbox_bytes(mailbox->size, capacity))) {
        Py_DECREF(self);
        return NULL;
    }
    if (capacity % RD_CACHE_LINE) {
        Py_DECREF(self);
        return PyErr_Format(PyExc_ValueError, "the capacity must be whole cache lines");
    }
    mailbox->memory = self->memory.buf;
    mailbox->capacity = capacity;
    self->may_spin = may_spin;
    return (PyObject *)self;
}

static PyObject *put(Mailbox *self, PyObject *args) {
    int receiver;
    const char *label;
    Py_ssize_t label_bytes;
    PyObject *address, *bytes;
    rd_span data;
    if (!PyArg_ParseTuple(args, "iy#OO", &receiver, &label, &label_bytes, &address, &bytes) ||
        !is_rank(receiver, self->mailbox.size) || !read_span(address, bytes, &data))
        return NULL;
    if (label_bytes > RD_MAX_LABEL || data.bytes > self->mailbox.capacity)
        return PyErr_Format(PyExc_ValueError, "the message is too long");
    rd_cell *cell = rd_vacant(&self->mailbox, receiver);
    if (!cell) Py_RETURN_FALSE;
    cell->label_bytes = (uint32_t)label_bytes;
    cell->data_bytes = (uint32_t)data.bytes;
    memcpy(cell->label, label, (size_t)label_bytes);
    if (data.bytes) memcpy(cell->data, data.data, data.bytes);
    rd_post(&self->mailbox, receiver);
    Py_RETURN_TRUE;
}

static PyObject *peek(Mailbox *self, PyObject *Py_UNUSED(nothing)) {
    for (int sender = 0; sender < self->mailbox.size; sender++) {
        const rd_cell *cell = rd_oldest(&self->mailbox, sender);
        if (cell) return Py_BuildValue("iy#", sender, cell->label, (Py_ssize_t)cell->label_bytes);
    }
    Py_RETURN_NONE;
}

static PyObject *take(Mailbox *self, PyObject *args) {
    int sender;
    PyObject *address, *bytes;
    rd_span room;
    if (!PyArg_ParseTuple(args, "iOO", &sender, &address, &bytes) ||
        !is_rank(sender, self->mailbox.size) || !read_span(address, bytes, &room))
        return NULL;
    const rd_cell *cell = rd_oldest(&self->mailbox, sender);
    if (!cell) return PyErr_Format(PyExc_ValueError, "there is no message");
    size_t taken = cell->data_bytes < room.bytes ? cell->data_bytes : room.bytes;
    if (taken) memcpy(room.data, cell->data, taken);
    rd_release(&self->mailbox, sender);
    return PyLong_FromSize_t(taken);
}

static rd_beacon *own_bell(Mailbox *self) { return rd_bell(&self->mailbox, self->mailbox.rank); }

static PyObject *bell(Mailbox *self, PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromUnsignedLong(atomic_load(&own_bell(self)->count));
}

static PyObject *ring(Mailbox *self, PyObject *Py_UNUSED(nothing)) {
    rd_raise(own_bell(self));
    Py_RETURN_NONE;
}

static PyObject *wait_for_bell(Mailbox *self, PyObject *args) {
    unsigned seen;
    python_watch context;
    if (!PyArg_ParseTuple(args, "IOO", &seen, &context.callback, &context.subject)) return NULL;
    rd_watch watch = {notify_python, &context, self->may_spin};
    context.thread = PyEval_SaveThread();
    bool has_rung = rd_wait(own_bell(self), seen, &watch);
    PyEval_RestoreThread(context.thread);
    return has_rung ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"put", (PyCFunction)put, METH_VARARGS,
     "put($self, receiver, label, address, nbytes, /)\n--\n\nSend, unless the ring is full."},
    {"peek", (PyCFunction)peek, METH_NOARGS,
     "peek($self, /)\n--\n\nThe sender and the label of a waiting message, if there is one."},
    {"take", (PyCFunction)take, METH_VARARGS,
     "take($self, sender, address, nbytes, /)\n--\n\n"
     "Remove a message, copy as much of its data as fits, and return that length."},
    {"bell", (PyCFunction)bell, METH_NOARGS, "bell($self, /)\n--\n\nHow often the bell has rung."},
    {"ring", (PyCFunction)ring, METH_NOARGS, "ring($self, /)\n--\n\nRing this rank's own bell."},
    {"wait", (PyCFunction)wait_for_bell, METH_VARARGS,
     "wait($self, seen, watch, subject, /)\n--\n\nBlock until `bell()` differs from `seen`."},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Mailbox(memory, rank, size, capacity, may_spin)\n--\n\n"
                "One rank's end of the messages between all pairs of ranks."},
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {Py_tp_methods, methods},
    {0, NULL},
};

PyType_Spec mailbox_spec = {
    "refdist._core.Mailbox", sizeof(Mailbox), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots,
};
