#include "reduce.h"

#include <stdint.h>
#include <string.h>

#include "half.h"

/* A tensor made from a foreign buffer need not be aligned. */
#define ELEMENT(T, name) typedef T __attribute__((aligned(1), may_alias)) name
ELEMENT(uint8_t, u8);
ELEMENT(int8_t, i8);
ELEMENT(uint16_t, u16);
ELEMENT(int16_t, i16);
ELEMENT(uint32_t, u32);
ELEMENT(int32_t, i32);
ELEMENT(uint64_t, u64);
ELEMENT(int64_t, i64);
ELEMENT(float, f32);
ELEMENT(double, f64);

typedef void (*combiner)(void *out, const void *left, const void *right, size_t bytes);

struct rd_kernels {
    const char *name;
    combiner combine[RD_DTYPES][RD_OPS];
    void (*divide[2])(void *values, int count, size_t bytes);
    void (*widen[2])(float *out, const void *in, size_t bytes);
    void (*narrow[2])(void *out, const float *in, size_t bytes);
};

/* These are in no set: where FMA exists, compilers fuse this pattern even when told not to. */
#define COMPLEX_PRODUCT(T)                                                                        \
    static void complex_product_##T(void *out, const void *left, const void *right, size_t bytes) { \
        const T *a = left, *b = right;                                                            \
        for (size_t i = 0; i < bytes / sizeof(T); i += 2) {                                       \
            T real = a[i] * b[i] - a[i + 1] * b[i + 1], imag = a[i] * b[i + 1] + a[i + 1] * b[i]; \
            ((T *)out)[i] = real;                                                                 \
            ((T *)out)[i + 1] = imag;                                                             \
        }                                                                                         \
    }
COMPLEX_PRODUCT(f32)
COMPLEX_PRODUCT(f64)

#define JOIN_(stem, set) stem##_##set
#define JOIN(stem, set) JOIN_(stem, set)
#define TEXT_(set) #set
#define TEXT(set) TEXT_(set)

#define SET portable
#define TARGET
#include "kernels.inc"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#define SET avx2
#define TARGET __attribute__((target("avx2,f16c")))
#define F16C
#include "kernels.inc"

#define SET avx512
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,f16c")))
#define F16C
#include "kernels.inc"
#endif

const rd_kernels *rd_kernels_at(int position) {
#ifdef __x86_64__
    unsigned a, b, c, d;
    bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
    if (has_f16c && has_avx512 && position-- == 0) return &kernels_avx512;
    if (has_f16c && __builtin_cpu_supports("avx2") && position-- == 0) return &kernels_avx2;
#endif
    return position == 0 ? &kernels_portable : NULL;
}

const char *rd_kernels_name(const rd_kernels *kernels) { return kernels->name; }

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
    combiner combine = how->kernels->combine[how->dtype][how->op];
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
        if (echo) memcpy(echo + at, out + at, length);
    }
}
