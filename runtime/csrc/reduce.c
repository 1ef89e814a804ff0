#include "reduce.h"

#include <string.h>

bool rd_can_reduce(const rd_kernels *kernels, long dtype, long op, size_t bytes) {
    static const size_t widths[RD_DTYPES] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};
    bool is_known = dtype >= 0 && dtype < RD_DTYPES && op >= 0 && op < RD_OPS;
    return is_known && kernels->combine[dtype][op] && bytes % widths[dtype] == 0;
}

/* Partial results stay in the first-level cache. */
#define BLOCK 4096

static void reduce_block(const rd_reduction *how, char *out, const char *const *sources, int count,
                         size_t at, size_t bytes) {
    _Alignas(64) char partial[BLOCK];
    rd_combiner combine = how->kernels->combine[how->dtype][how->op];
    const char *left = sources[0] + at;
    for (int source = 1; source < count; source++) {
        char *target = source == count - 1 ? out : partial;
        combine(target, left, sources[source] + at, bytes);
        left = target;
    }
    if (count == 1) memmove(out, left, bytes);
    if (how->op == RD_AVG)
        how->kernels->divide[how->dtype == RD_F64 || how->dtype == RD_C128](out, count, bytes);
}

/* Half precision is rounded once, at the end. */
static void reduce_half_block(const rd_reduction *how, char *out, const char *const *sources,
                              int count, size_t at, size_t bytes) {
    _Alignas(64) float partial[BLOCK / 2], next[BLOCK / 2];
    const rd_kernels *kernels = how->kernels;
    int format = how->dtype == RD_BF16;
    kernels->widen[format](partial, sources[0] + at, bytes);
    for (int source = 1; source < count; source++) {
        kernels->widen[format](next, sources[source] + at, bytes);
        kernels->combine[RD_F32][how->op](partial, partial, next, 2 * bytes);
    }
    if (how->op == RD_AVG) kernels->divide[0](partial, count, 2 * bytes);
    kernels->narrow[format](out, partial, bytes);
}

void rd_reduce(const rd_reduction *how, char *out, char *echo, const char *const *sources,
               int count, size_t bytes) {
    bool is_half = how->dtype == RD_F16 || how->dtype == RD_BF16;
    for (size_t at = 0; at < bytes; at += BLOCK) {
        size_t length = bytes - at < BLOCK ? bytes - at : BLOCK;
        (is_half ? reduce_half_block : reduce_block)(how, out + at, sources, count, at, length);
        if (echo) how->kernels->copy(echo + at, out + at, length);
    }
}
