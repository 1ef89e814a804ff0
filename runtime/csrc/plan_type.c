/* refdist._core.Plan: one rank's part in calls of one shape, with no address in it. */
#include "binding.h"

#include <string.h>

static void destroy(PyObject *self) {
    Py_XDECREF(((Plan *)self)->source);
    PyMem_Free(((Plan *)self)->blocks);
    free_instance(self);
}

static bool read_kind(Plan *self, const char *name) {
    static const char *const names[] = {"all_reduce", "share", "exchange", "send", "receive"};
    for (self->kind = ALL_REDUCE; self->kind <= RECEIVE; self->kind++)
        if (!strcmp(names[self->kind], name)) return true;
    PyErr_Format(PyExc_ValueError, "there is no kind of plan named %s", name);
    return false;
}

static bool read_blocks(Plan *self, PyObject *blocks) {
    Py_ssize_t count = PyTuple_Size(blocks);
    if (!is_rank(0, (long)(count + 1) / 2)) return false;
    if (!(self->blocks = PyMem_Calloc((size_t)count, sizeof(plan_block)))) return PyErr_NoMemory();
    for (; self->blocks_count < count; self->blocks_count++) {
        plan_block *block = &self->blocks[self->blocks_count];
        Py_ssize_t offset, bytes;
        PyObject *item = PyTuple_GetItem(blocks, self->blocks_count);
        if (item == Py_None) continue;
        if (!is_instance(item, &PyTuple_Type) ||
            !PyArg_ParseTuple(item, "inn", &block->tensor, &offset, &bytes))
            return false;
        if (block->tensor < 0 || block->tensor >= self->tensors || offset < 0 || bytes < 0)
            return PyErr_Format(PyExc_ValueError, "a block is out of range");
        block->offset = (size_t)offset;
        block->bytes = (size_t)bytes;
        if (block->bytes > self->longest) self->longest = block->bytes;
    }
    return true;
}

static bool read_how(Plan *self, PyObject *reduction) {
    PyObject *dtype, *op;
    rd_reduction how = {.kernels = rd_kernels_at(0)};
    if (reduction == Py_None && self->kind != ALL_REDUCE) return true;
    if (!is_instance(reduction, &PyTuple_Type) || !PyArg_ParseTuple(reduction, "OO", &dtype, &op))
        return false;
    for (int position = 0; position < self->blocks_count; position++)
        if (!read_reduction(dtype, op, self->blocks[position].bytes, &how)) return false;
    self->dtype = how.dtype;
    self->op = how.op;
    return self->reduces = true;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"source",  "kind",      "tensors", "blocks", "signature",
                            "balance", "reduction", "peer",    "tag",    NULL};
    Plan *self = (Plan *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    PyObject *source, *blocks, *reduction = Py_None;
    const char *kind;
    unsigned long long signature, balance = 0, tag = 0;
    self->peer = -1;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OsiO!K|KOiK", names, &source, &kind,
                                     &self->tensors, &PyTuple_Type, &blocks, &signature, &balance,
                                     &reduction, &self->peer, &tag) ||
        !is_rank(0, self->tensors / 2 + (self->tensors < MAX_TENSORS)) || !read_kind(self, kind) ||
        !read_blocks(self, blocks) || !read_how(self, reduction)) {
        Py_DECREF(self);
        return NULL;
    }
    self->source = Py_NewRef(source);
    self->claim = (rd_claim){signature, balance};
    self->tag = tag;
    return (PyObject *)self;
}

bool locate(const Plan *plan, char *const *addresses, rd_span *spans) {
    for (int position = 0; position < plan->blocks_count; position++) {
        const plan_block *block = &plan->blocks[position];
        char *start = block->bytes ? addresses[block->tensor] : NULL;
        if (block->bytes && !start) return PyErr_Format(PyExc_ValueError, "an address is null");
        spans[position] = (rd_span){start ? start + block->offset : NULL, block->bytes};
    }
    return true;
}

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "Plan(source, kind, tensors, blocks, signature, balance=0, reduction=None, peer=-1, tag=0)"
     "\n--\n\nA block is the position of a tensor, an offset and a length. all_reduce and a "
     "message have one.\nOther calls have what goes to each rank, and then what comes from each."},
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {0, NULL},
};

PyType_Spec plan_spec = {
    "refdist._core.Plan", sizeof(Plan), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots,
};
