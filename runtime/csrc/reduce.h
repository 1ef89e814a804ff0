/* Elementwise reductions over several buffers, always folded in the order given. */
#ifndef REFDIST_REDUCE_H
#define REFDIST_REDUCE_H

#include "kernels.h"

typedef struct {
    const rd_kernels *kernels;
    rd_dtype dtype;
    rd_op op;
} rd_reduction;

bool rd_can_reduce(const rd_kernels *kernels, long dtype, long op, size_t bytes);

/* `out` may be one of the sources. `echo`, unless NULL, gets a second copy of the result. */
void rd_reduce(const rd_reduction *how, char *out, char *echo, const char *const *sources,
               int count, size_t bytes);

#endif
