/*
 * Rounding floats to the narrow types, on the host and on a GPU, with the bits that the CUDA
 * toolkit's host code gives. Ties go to even. fp16 and bf16 overflow to infinity, and the others
 * saturate.
 */
#ifndef CM_NARROW_H
#define CM_NARROW_H

#include <clustermark/dtype.h>

CM_INLINE uint32_t cm_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

CM_INLINE uint32_t cm_magnitude_bits(float value)
{
    return cm_float_bits(value) & 0x7fffffffu;
}

CM_INLINE bool cm_float_is_nan(float value)
{
    return cm_magnitude_bits(value) > 0x7f800000u;
}

/* A carry out of the fraction raises the exponent, as it should. */
CM_INLINE uint32_t cm_drop_bits(uint32_t bits, int count)
{
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

/* For a format with fewer exponent bits than fp32. `largest` and `nan` are codes without a sign. */
CM_INLINE uint32_t cm_round_to_code(float value, int exponent_bits, int fraction_bits,
                                    uint32_t largest, uint32_t nan)
{
    uint32_t magnitude = cm_magnitude_bits(value), rebias = 128 - (1u << (exponent_bits - 1));
    /* The last place of this power of two is the format's least subnormal, so a sum rounds there.
     */
    uint32_t anchor = (rebias + 24 - fraction_bits) << 23;
    uint32_t subnormal =
        cm_float_bits(cm_float_from_bits(magnitude) + cm_float_from_bits(anchor)) - anchor;
    uint32_t normal = cm_drop_bits(magnitude - (rebias << 23), 23 - fraction_bits);
    uint32_t code = magnitude < (rebias + 1) << 23 ? subnormal : normal;
    uint32_t sign = cm_float_bits(value) >> 31 << (exponent_bits + fraction_bits);
    return cm_float_is_nan(value) ? nan : sign | (code < largest ? code : largest);
}

CM_INLINE uint16_t cm_fp16_from_float(float value)
{
    return (uint16_t)cm_round_to_code(value, 5, 10, 0x7c00, 0x7fff);
}

CM_INLINE uint16_t cm_bf16_from_float(float value)
{
    return (uint16_t)(cm_float_is_nan(value) ? 0x7fff : cm_drop_bits(cm_float_bits(value), 16));
}

CM_INLINE uint8_t cm_e4m3_from_float(float value)
{
    return (uint8_t)cm_round_to_code(value, 4, 3, 0x7e, 0x7f);
}

CM_INLINE uint8_t cm_e5m2_from_float(float value)
{
    return (uint8_t)cm_round_to_code(value, 5, 2, 0x7b, 0x7f);
}

/* In the low four bits. The format has no NaN, which becomes 6. */
CM_INLINE uint8_t cm_e2m1_from_float(float value)
{
    return (uint8_t)cm_round_to_code(value, 2, 1, 7, 7);
}

/* NVFP4's scale: the magnitude, in E4M3. */
CM_INLINE uint8_t cm_ue4m3_from_float(float value)
{
    return cm_e4m3_from_float(value) & 0x7f;
}

/*
 * MXFP8's scale: the magnitude, as a power of two from 2^-127. The toolkit cannot round this one to
 * nearest. It is rounded up, so that no element of its block saturates.
 */
CM_INLINE uint8_t cm_ue8m0_from_float(float value)
{
    uint32_t magnitude = cm_magnitude_bits(value);
    uint32_t code = magnitude <= 0x400000u ? 0 : (magnitude + 0x7fffffu) >> 23;
    return (uint8_t)(cm_float_is_nan(value) ? 0xff : code < 0xfe ? code : 0xfe);
}

/* dtype.h widens the other types. */
CM_INLINE float cm_float_from_e2m1(uint8_t code)
{
    return 0x1p14f * cm_float_from_half((uint16_t)((code & 8u) << 12 | (code & 7u) << 9));
}

CM_INLINE float cm_float_from_ue8m0(uint8_t code)
{
    return cm_float_from_bits(code == 0xff ? 0x7fffffffu : code ? (uint32_t)code << 23 : 0x400000u);
}

#endif
