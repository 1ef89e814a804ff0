/* What the Python types of this module share. Memory comes as plain addresses, and the caller
 * answers for them. That keeps the module free of libtorch. */
#ifndef REFDIST_BINDING_H
#define REFDIST_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "channel.h"

extern PyType_Spec channel_spec, mailbox_spec;
PyObject *rotate(PyObject *module, PyObject *args);

/* Runs `callback(subject, is_stalled)` from a wait, which has released the GIL. */
typedef struct {
    PyObject *callback, *subject;
    PyThreadState *thread;
} python_watch;

bool notify_python(void *watch, bool is_stalled);

/* Each of these sets an exception and returns false, or NULL, if it fails. */
bool has_count(Py_ssize_t given, Py_ssize_t wanted);
bool is_rank(long rank, long size);
bool read_span(PyObject *address, PyObject *bytes, rd_span *span);
bool read_reduction(PyObject *dtype, PyObject *op, size_t bytes, rd_reduction *how);
bool fits(const Py_buffer *memory, size_t bytes);
const rd_kernels *kernels_named(const char *name);

void free_instance(PyObject *self);

#endif
