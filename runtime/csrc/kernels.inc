/* One set of kernels. kernels.c includes this once for each instruction set, having defined
 * SET (its name), TARGET (its function attribute) and, where the CPU converts float16, F16C.
 * The compiler vectorises the loops. */

#define NAME(stem) JOIN(stem, SET)
#define EACH(T) _Pragma("omp simd") for (size_t i = 0; i < bytes / sizeof(T); i++)

/* One side is in another core's cache, and the hardware does not fetch ahead across pages. */
TARGET static void NAME(copy)(char *to, const char *from, size_t bytes) {
    size_t at = 0;
    for (; at + 64 <= bytes; at += 64) {
        __builtin_prefetch(from + at + 2048, 0);
        __builtin_prefetch(to + at + 2048, 1);
        memcpy(to + at, from + at, 64);
    }
    if (at < bytes) memcpy(to + at, from + at, bytes - at);
}

#define COMBINE(stem, T, result)                                                               \
    TARGET static void NAME(stem)(void *out, const void *left, const void *right, size_t bytes) { \
        EACH(T) {                                                                              \
            T a = ((const T *)left)[i], b = ((const T *)right)[i];                             \
            ((T *)out)[i] = (T)(result);                                                       \
        }                                                                                      \
    }

/* Sums and products wrap, which is the same for both signs when done without one. */
#define INTEGERS(U, I)                      \
    COMBINE(sum_##U, U, a + b)              \
    COMBINE(product_##U, U, 1u * a * b)     \
    COMBINE(min_##U, U, b < a ? b : a)      \
    COMBINE(max_##U, U, b > a ? b : a)      \
    COMBINE(min_##I, I, b < a ? b : a)      \
    COMBINE(max_##I, I, b > a ? b : a)

/* MIN and MAX pass a NaN on, as torch.minimum does. */
#define FLOATS(T)                                                                             \
    COMBINE(sum_##T, T, a + b)                                                                \
    COMBINE(product_##T, T, a * b)                                                            \
    COMBINE(min_##T, T, (b < a) | (b != b) ? b : a)                                           \
    COMBINE(max_##T, T, (b > a) | (b != b) ? b : a)                                           \
    TARGET static void NAME(divide_##T)(void *values, int count, size_t bytes) {              \
        EACH(T) ((T *)values)[i] /= (T)count;                                                 \
    }

INTEGERS(u8, i8)
INTEGERS(u16, i16)
INTEGERS(u32, i32)
INTEGERS(u64, i64)
COMBINE(all_bits, u8, a & b)
COMBINE(any_bits, u8, a | b)
COMBINE(odd_bits, u8, a ^ b)
FLOATS(f32)
FLOATS(f64)

/* One head of a rotary embedding. `out` is not `in`. */
#define ROTATE(stem, T, first, second)                                                        \
    TARGET static void NAME(stem)(void *out, const void *in, const void *cos, const void *sin, \
                                  size_t width) {                                             \
        const T *x = in, *c = cos, *s = sin;                                                  \
        _Pragma("omp simd") for (size_t pair = 0; pair < width / 2; pair++) {                 \
            size_t i = first, j = second;                                                     \
            T a = x[i], b = x[j];                                                             \
            ((T *)out)[i] = a * c[i] - b * s[i];                                              \
            ((T *)out)[j] = b * c[j] + a * s[j];                                              \
        }                                                                                     \
    }
ROTATE(halves_f32, f32, pair, pair + width / 2)
ROTATE(halves_f64, f64, pair, pair + width / 2)
ROTATE(neighbours_f32, f32, 2 * pair, 2 * pair + 1)
ROTATE(neighbours_f64, f64, 2 * pair, 2 * pair + 1)

#define WIDEN(stem, convert)                                                   \
    TARGET static void NAME(stem)(float *out, const void *in, size_t bytes) {  \
        EACH(u16) out[i] = convert(((const u16 *)in)[i]);                      \
    }
#define NARROW(stem, convert)                                                  \
    TARGET static void NAME(stem)(void *out, const float *in, size_t bytes) {  \
        EACH(u16) ((u16 *)out)[i] = convert(in[i]);                            \
    }

WIDEN(widen_bf16, from_bf16)
NARROW(narrow_bf16, to_bf16)

#ifdef F16C
TARGET static void NAME(widen_f16)(float *out, const void *in, size_t bytes) {
    const u16 *halves = in;
    size_t i = 0;
    for (; i + 8 <= bytes / 2; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
    for (; i < bytes / 2; i++) out[i] = from_f16(halves[i]);
}

TARGET static void NAME(narrow_f16)(void *out, const float *in, size_t bytes) {
    u16 *halves = out;
    size_t i = 0;
    for (; i + 8 <= bytes / 2; i += 8)
        _mm_storeu_si128((void *)(halves + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < bytes / 2; i++) halves[i] = to_f16(in[i]);
}
#else
WIDEN(widen_f16, from_f16)
NARROW(narrow_f16, to_f16)
#endif

#define INTEGER_ROW(U, T)                                                            \
    {NAME(sum_##U), NULL, NAME(product_##U), NAME(min_##T), NAME(max_##T),           \
     NAME(all_bits), NAME(any_bits), NAME(odd_bits)}
#define FLOAT_ROW(T) {NAME(sum_##T), NAME(sum_##T), NAME(product_##T), NAME(min_##T), NAME(max_##T)}
#define COMPLEX_ROW(T) {NAME(sum_##T), NAME(sum_##T), complex_product_##T}

static const rd_kernels NAME(kernels) = {
    .name = TEXT(SET),
    .copy = NAME(copy),
    .combine = {
        INTEGER_ROW(u8, u8), INTEGER_ROW(u8, i8), INTEGER_ROW(u16, u16), INTEGER_ROW(u16, i16),
        INTEGER_ROW(u32, u32), INTEGER_ROW(u32, i32), INTEGER_ROW(u64, u64), INTEGER_ROW(u64, i64),
        FLOAT_ROW(f32), FLOAT_ROW(f32), FLOAT_ROW(f32), FLOAT_ROW(f64),
        COMPLEX_ROW(f32), COMPLEX_ROW(f64),
    },
    .divide = {NAME(divide_f32), NAME(divide_f64)},
    .widen = {NAME(widen_f16), NAME(widen_bf16)},
    .narrow = {NAME(narrow_f16), NAME(narrow_bf16)},
    .rotate = {{NAME(halves_f32), NAME(neighbours_f32)}, {NAME(halves_f64), NAME(neighbours_f64)}},
};

#undef SET
#undef TARGET
#undef F16C
