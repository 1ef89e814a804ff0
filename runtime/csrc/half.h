/* Conversions between float and the two 16-bit formats. They round to the nearest even. */
#ifndef REFDIST_HALF_H
#define REFDIST_HALF_H

#include <stdint.h>
#include <string.h>

static inline float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float from_bf16(uint16_t half) { return from_bits((uint32_t)half << 16); }

static inline uint16_t to_bf16(float value) {
    uint32_t bits = to_bits(value);
    return value != value ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* The exponent's bias is 15 in float16 and 127 in float. */
#define REBIAS ((127u - 15u) << 23)

static inline float from_f16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7fff;
    if (size < 0x0400) return from_bits(sign | to_bits((float)size * 0x1p-24f));
    return from_bits(sign | ((size << 13) + (size < 0x7c00 ? REBIAS : 2 * REBIAS)));
}

static inline uint16_t to_f16(float value) {
    uint32_t sign = to_bits(value) >> 16 & 0x8000, size = to_bits(value) & 0x7fffffff, half;
    if (size > 0x7f800000) {
        half = 0x7e00 | (size >> 13 & 0x3ff);
    } else if (size >= to_bits(65520.0f)) {
        half = 0x7c00;
    } else if (size < to_bits(0x1p-14f)) {
        /* Floats near a half are spaced as subnormal float16 values are, so the sum rounds. */
        half = to_bits(from_bits(size) + 0.5f) - to_bits(0.5f);
    } else {
        half = (size - REBIAS + 0xfff + (size >> 13 & 1)) >> 13;
    }
    return (uint16_t)(sign | half);
}

#endif
