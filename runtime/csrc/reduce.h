/* Elementwise reductions over several buffers, always folded in the order given. */
#ifndef REFDIST_REDUCE_H
#define REFDIST_REDUCE_H

#include <stdbool.h>
#include <stddef.h>

/* _shm/_kernels.py uses these numbers. */
typedef enum {
    RD_U8, RD_I8, RD_U16, RD_I16, RD_U32, RD_I32, RD_U64, RD_I64,
    RD_F16, RD_BF16, RD_F32, RD_F64, RD_C64, RD_C128, RD_DTYPES
} rd_dtype;
typedef enum { RD_SUM, RD_AVG, RD_PRODUCT, RD_MIN, RD_MAX, RD_AND, RD_OR, RD_XOR, RD_OPS } rd_op;

typedef struct rd_kernels rd_kernels;

typedef struct {
    const rd_kernels *kernels;
    rd_dtype dtype;
    rd_op op;
} rd_reduction;

/* The sets of kernels that this CPU can run, fastest first. NULL past the last. */
const rd_kernels *rd_kernels_at(int position);
const char *rd_kernels_name(const rd_kernels *kernels);

bool rd_can_reduce(const rd_kernels *kernels, long dtype, long op, size_t bytes);

/* `out` may be one of the sources. `echo`, unless NULL, gets a second copy of the result. */
void rd_reduce(const rd_reduction *how, char *out, char *echo, const char *const *sources,
               int count, size_t bytes);

#endif
