/* The narrow floating-point formats, rounded to nearest with ties to even. */
#ifndef EMULATOR_CUBLASLT_NARROW_H
#define EMULATOR_CUBLASLT_NARROW_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A carry out of the fraction raises the exponent, as it should. */
static inline uint32_t shift_right_rounding(uint32_t bits, int places)
{
    return (bits + (1U << (places - 1)) - 1 + (bits >> places & 1)) >> places;
}

static inline float round_to_tf32(float value)
{
    if (isnan(value))
        return value;
    return float_of_bits(shift_right_rounding(bits_of_float(value), 13) << 13);
}

static inline float float_of_bf16(uint16_t bits)
{
    return float_of_bits((uint32_t)bits << 16);
}

static inline uint16_t bf16_of_float(float value)
{
    return isnan(value) ? 0x7fff : shift_right_rounding(bits_of_float(value), 16);
}

static inline float float_of_fp16(uint16_t bits)
{
    uint32_t magnitude = bits & 0x7fffU;
    float value;
    if (magnitude >= 0x7c00)
        value = magnitude == 0x7c00 ? INFINITY : NAN;
    else if (magnitude < 0x400)
        value = magnitude * 0x1p-24F;
    else
        value = float_of_bits((magnitude << 13) + ((127 - 15) << 23));
    return bits & 0x8000 ? -value : value;
}

static inline float float_of_e4m3(uint8_t bits)
{
    int exponent = bits >> 3 & 15, fraction = bits & 7;
    float value = exponent ? ldexpf(8 + fraction, exponent - 10) : ldexpf(fraction, -9);
    return (bits & 0x7f) == 0x7f ? NAN : bits & 0x80 ? -value : value;
}

/* Of the low four bits. */
static inline float float_of_e2m1(unsigned bits)
{
    static const float magnitudes[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
    return bits & 8 ? -magnitudes[bits & 7] : magnitudes[bits & 7];
}

static inline uint16_t fp16_of_float(float value)
{
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    float magnitude = fabsf(value);
    if (isnan(value))
        return 0x7fff;
    if (magnitude >= 0x1p16F)
        return sign | 0x7c00;
    if (magnitude < 0x1p-14F)
        return sign | (uint16_t)lrintf(magnitude * 0x1p24F);
    return sign | shift_right_rounding(bits_of_float(magnitude) - ((127 - 15) << 23), 13);
}

#endif
