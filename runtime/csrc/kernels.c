#include "kernels.h"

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
#define TARGET __attribute__((target("avx2,f16c,prfchw")))
#define F16C
#include "kernels.inc"

#define SET avx512
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,f16c,prfchw")))
#define F16C
#include "kernels.inc"
#endif

void rd_stream(char *to, const char *from, size_t bytes) {
    size_t at = 0;
#ifdef __x86_64__
    size_t head = -(uintptr_t)to % 64;
    if (head + 64 <= bytes) {
        memcpy(to, from, head);
        for (at = head; at + 64 <= bytes; at += 64) {
            __builtin_prefetch(from + at + 2048, 0);
            for (size_t part = at; part < at + 64; part += 16)
                _mm_stream_si128((void *)(to + part), _mm_loadu_si128((const void *)(from + part)));
        }
        _mm_sfence();
    }
#endif
    memcpy(to + at, from + at, bytes - at);
}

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
