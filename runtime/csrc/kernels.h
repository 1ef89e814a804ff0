/* The inner loops, compiled once for each instruction set and chosen at run time. */
#ifndef REFDIST_KERNELS_H
#define REFDIST_KERNELS_H

#include <stdbool.h>
#include <stddef.h>

/* _kernels.py uses these numbers. */
typedef enum {
    RD_U8, RD_I8, RD_U16, RD_I16, RD_U32, RD_I32, RD_U64, RD_I64,
    RD_F16, RD_BF16, RD_F32, RD_F64, RD_C64, RD_C128, RD_DTYPES
} rd_dtype;
typedef enum { RD_SUM, RD_AVG, RD_PRODUCT, RD_MIN, RD_MAX, RD_AND, RD_OR, RD_XOR, RD_OPS } rd_op;

typedef void (*rd_combiner)(void *out, const void *left, const void *right, size_t bytes);
typedef void (*rd_rotator)(void *out, const void *in, const void *cos, const void *sin, size_t width);

/* An index of two is float or double for `divide` and `rotate`, else float16 or bfloat16. */
typedef struct {
    const char *name;
    void (*copy)(char *to, const char *from, size_t bytes);
    rd_combiner combine[RD_DTYPES][RD_OPS];
    void (*divide[2])(void *values, int count, size_t bytes);
    void (*widen[2])(float *out, const void *in, size_t bytes);
    void (*narrow[2])(void *out, const float *in, size_t bytes);
    rd_rotator rotate[2][2]; /* Second: whether neighbours pair up, and not halves. */
} rd_kernels;

/* A result of this size would only push everything else out of the cache. */
#define RD_STREAMED_BYTES (4 * 1024 * 1024)

/* A copy that goes past the cache. */
void rd_stream(char *to, const char *from, size_t bytes);

/* The sets of kernels that this CPU can run, fastest first. NULL past the last. */
const rd_kernels *rd_kernels_at(int position);

#endif
