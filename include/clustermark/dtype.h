/* Element types, and their conversion to and from float64 on the host and on a GPU. */
#ifndef CLUSTERMARK_DTYPE_H
#define CLUSTERMARK_DTYPE_H

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define CM_INLINE static inline __host__ __device__
#else
#define CM_INLINE static inline
#endif

/* tf32 is stored as fp32 and multiplied with an 11-bit significand. */
enum cm_dtype { CM_FP64, CM_FP32, CM_TF32, CM_FP16, CM_BF16, CM_DTYPE_COUNT };

/* Indexed by type, and ended by NULL. */
extern const char *const cm_dtype_names[];

CM_INLINE int cm_dtype_size(enum cm_dtype dtype)
{
    return dtype == CM_FP64 ? 8 : dtype == CM_FP32 || dtype == CM_TF32 ? 4 : 2;
}

/* Significand bits, the hidden one included: one rounding errs by at most 2^-bits. */
CM_INLINE int cm_dtype_bits(enum cm_dtype dtype)
{
    return dtype == CM_FP64 ? 53 : dtype == CM_FP32 ? 24 : dtype == CM_BF16 ? 8 : 11;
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

/* The host may keep elements in storage of another type. */
typedef uint16_t __attribute__((may_alias)) cm_any_half;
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
    default:
        return ((const cm_any_float *)data)[index];
    }
}

/* For values that the type holds exactly as zero or a normal number. Others are truncated. */
CM_INLINE void cm_store(enum cm_dtype dtype, void *data, int64_t index, double value)
{
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    if (dtype == CM_FP64) {
        ((double *)data)[index] = value;
    } else if (dtype == CM_BF16) {
        ((uint16_t *)data)[index] = (uint16_t)(bits >> 16);
    } else if (dtype == CM_FP16) {
        uint32_t rest = bits & 0x7fffffffu;
        rest = rest < 113u << 23 ? 0 : (rest - (112u << 23)) >> 13;
        ((uint16_t *)data)[index] = (uint16_t)((bits >> 16 & 0x8000u) | rest);
    } else {
        ((float *)data)[index] = narrow;
    }
}

#endif
