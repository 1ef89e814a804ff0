/* Read the arguments of a call into a key that stands for its shape, and the tensors' addresses.
 * Only plain CPU tensors, None, integers, lists of those, and known constants have a key. */
#ifndef REFDIST_ARGUMENTS_H
#define REFDIST_ARGUMENTS_H

#include "binding.h"

#define MAX_WORDS 2048

/* The items of the tuple that Python gives, in order. */
enum {
    TENSOR_TYPES, CONSTANT_TYPES, DLPACK_API, IS_NEG, IS_CONJ, STORAGE_OFFSET, STORAGE, NBYTES, PROBES
};

typedef struct {
    PyObject *probes[PROBES]; /* Borrowed from that tuple. */
    void *describe;           /* DLPack's function, or NULL if this torch has none. */
} reader;

typedef struct {
    int words, count;
    uint64_t hash;
    uint64_t key[MAX_WORDS];
    PyObject *tensors[MAX_TENSORS];
    char *addresses[MAX_TENSORS];
} arguments;

bool set_up_reader(reader *reader, PyObject *probes);

/* 1 if they have a key, 0 if not, and -1 with an exception. `drop_arguments` must follow. */
int read_arguments(const reader *reader, PyObject *const *values, Py_ssize_t count, arguments *found);
void drop_arguments(arguments *found);

#endif
