/* Element types, and their conversion to and from float64 on the host and on a GPU. */
#ifndef CLUSTERMARK_DTYPE_H
#define CLUSTERMARK_DTYPE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define CM_INLINE static inline __host__ __device__
#else
#define CM_INLINE static inline
#endif

/*
 * Kernels compute in the first CM_DTYPE_COUNT types; the others are for communication. tf32 is
 * stored as fp32 and multiplied with an 11-bit significand. MXFP8 and NVFP4 name products of
 * elements with block scales, and no buffer has either as its type.
 */
enum cm_dtype {
    CM_FP64,
    CM_FP32,
    CM_TF32,
    CM_FP16,
    CM_BF16,
    CM_FP8_E4M3,
    CM_FP8_E5M2,
    CM_MXFP8,
    CM_NVFP4,
    CM_INT8,
    CM_UINT8,
    CM_INT32,
    CM_UINT32,
    CM_INT64,
    CM_UINT64,
};
enum { CM_DTYPE_COUNT = CM_INT8 + 1, CM_ELEMENT_COUNT = CM_UINT64 + 1 };
/* Sets of types, as a parameter's `excluded` takes them. */
enum {
    CM_BLOCK_SCALED_DTYPES = 1 << CM_MXFP8 | 1 << CM_NVFP4,
    CM_NARROW_DTYPES = 1 << CM_FP8_E4M3 | 1 << CM_FP8_E5M2 | CM_BLOCK_SCALED_DTYPES | 1 << CM_INT8,
};

/* Indexed by type, and ended by NULL: those that kernels compute in, and all. */
extern const char *const cm_dtype_names[], *const cm_element_names[];

CM_INLINE bool cm_dtype_is_integer(enum cm_dtype dtype)
{
    return dtype >= CM_INT8;
}

CM_INLINE bool cm_dtype_is_unsigned(enum cm_dtype dtype)
{
    return dtype == CM_UINT8 || dtype == CM_UINT32 || dtype == CM_UINT64;
}

CM_INLINE bool cm_dtype_is_fp8(enum cm_dtype dtype)
{
    return dtype == CM_FP8_E4M3 || dtype == CM_FP8_E5M2;
}

CM_INLINE int cm_dtype_size(enum cm_dtype dtype)
{
    if (dtype == CM_FP64 || dtype >= CM_INT64)
        return 8;
    return dtype <= CM_TF32 || dtype >= CM_INT32 ? 4 : dtype <= CM_BF16 ? 2 : 1;
}

/*
 * Significand bits, the hidden one included: one rounding errs by at most 2^-bits. For an integer
 * type, the bits of its magnitude that a float64 holds.
 */
CM_INLINE int cm_dtype_bits(enum cm_dtype dtype)
{
    if (cm_dtype_size(dtype) == 8)
        return 53;
    if (cm_dtype_is_integer(dtype))
        return 8 * cm_dtype_size(dtype) - !cm_dtype_is_unsigned(dtype);
    if (cm_dtype_is_fp8(dtype))
        return dtype == CM_FP8_E4M3 ? 4 : 3;
    return dtype == CM_FP32 ? 24 : dtype == CM_BF16 ? 8 : 11;
}

CM_INLINE float cm_float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

CM_INLINE float cm_float_from_half(uint16_t half)
{
    uint32_t sign = (uint32_t)(half & 0x8000u) << 16, rest = half & 0x7fffu;
    if (rest >= 0x7c00u)
        return cm_float_from_bits(sign | 0x7f800000u | rest << 13);
    if (rest < 0x400u)
        return (float)rest * (sign ? -0x1p-24f : 0x1p-24f);
    return cm_float_from_bits(sign | ((rest << 13) + (112u << 23)));
}

/* Moved into an fp16, whose exponent's bias is 8 greater. It has no infinity, and one NaN. */
CM_INLINE float cm_float_from_e4m3(uint8_t code)
{
    uint32_t rest = code & 0x7fu;
    rest = rest == 0x7fu ? 0x7e00u : rest << 7;
    return 256 * cm_float_from_half((uint16_t)((code & 0x80u) << 8 | rest));
}

/* The code of a format narrower than fp32, truncated, and at most `largest` without its sign. */
CM_INLINE uint32_t cm_narrow(float value, int exponent_bits, int fraction_bits, uint32_t largest)
{
    uint32_t bits, bias = (1u << (exponent_bits - 1)) - 1;
    memcpy(&bits, &value, sizeof bits);
    uint32_t rest = bits & 0x7fffffffu, code;
    if (rest < (128 - bias) << 23)
        code = (uint32_t)(cm_float_from_bits(rest) * (float)(1u << (bias - 1 + fraction_bits)));
    else
        code = (rest - ((127 - bias) << 23)) >> (23 - fraction_bits);
    return bits >> 31 << (exponent_bits + fraction_bits) | (code < largest ? code : largest);
}

/* The host may keep elements in storage of another type. */
typedef uint16_t __attribute__((may_alias)) cm_any_half;
typedef uint32_t __attribute__((may_alias)) cm_any_word;
typedef uint64_t __attribute__((may_alias)) cm_any_long;
typedef float __attribute__((may_alias)) cm_any_float;

CM_INLINE double cm_load(enum cm_dtype dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case CM_FP64:
        return ((const double *)data)[index];
    case CM_FP16:
        return cm_float_from_half(((const cm_any_half *)data)[index]);
    case CM_BF16:
        return cm_float_from_bits((uint32_t)((const cm_any_half *)data)[index] << 16);
    case CM_FP8_E4M3:
        return cm_float_from_e4m3(((const uint8_t *)data)[index]);
    case CM_FP8_E5M2:
        return cm_float_from_half((uint16_t)(((const uint8_t *)data)[index] << 8));
    case CM_INT8:
        return ((const int8_t *)data)[index];
    case CM_UINT8:
        return ((const uint8_t *)data)[index];
    case CM_INT32:
        return (int32_t)((const cm_any_word *)data)[index];
    case CM_UINT32:
        return ((const cm_any_word *)data)[index];
    case CM_INT64:
        return (double)(int64_t)((const cm_any_long *)data)[index];
    case CM_UINT64:
        return (double)((const cm_any_long *)data)[index];
    default:
        return ((const cm_any_float *)data)[index];
    }
}

/* For values that the type holds exactly. Others are truncated. */
CM_INLINE void cm_store(enum cm_dtype dtype, void *data, int64_t index, double value)
{
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    if (dtype == CM_FP64)
        ((double *)data)[index] = value;
    else if (dtype <= CM_TF32)
        ((float *)data)[index] = narrow;
    else if (dtype == CM_BF16)
        ((uint16_t *)data)[index] = (uint16_t)(bits >> 16);
    else if (dtype == CM_FP16)
        ((uint16_t *)data)[index] = (uint16_t)cm_narrow(narrow, 5, 10, 0x7bff);
    else if (dtype == CM_FP8_E4M3)
        ((uint8_t *)data)[index] = (uint8_t)cm_narrow(narrow, 4, 3, 0x7e);
    else if (dtype == CM_FP8_E5M2)
        ((uint8_t *)data)[index] = (uint8_t)cm_narrow(narrow, 5, 2, 0x7b);
    else if (dtype <= CM_UINT8)
        ((uint8_t *)data)[index] = (uint8_t)(int64_t)value;
    else if (dtype <= CM_UINT32)
        ((cm_any_word *)data)[index] = (uint32_t)(int64_t)value;
    else
        ((cm_any_long *)data)[index] = (uint64_t)(int64_t)value;
}

#endif
