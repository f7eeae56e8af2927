/*
 * Vectors for CPU kernels. A source that uses them is compiled once for each instruction set (see
 * Makefile.am), with CM_SIMD_BYTES as the width, and names its entry points with CM_SIMD_NAME.
 */
#ifndef CM_SIMD_H
#define CM_SIMD_H

#include <stdint.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if CM_SIMD_BYTES == 64
#define CM_SIMD_NAME(name) name##_avx512
#elif CM_SIMD_BYTES == 32
#define CM_SIMD_NAME(name) name##_avx2
#else
#define CM_SIMD_NAME(name) name##_portable
#endif

#define CM_SIMD_INLINE static inline __attribute__((always_inline))
#define CM_UNROLL _Pragma("GCC unroll 16")

typedef float floats __attribute__((vector_size(CM_SIMD_BYTES)));
typedef double doubles __attribute__((vector_size(CM_SIMD_BYTES)));
typedef int32_t ints __attribute__((vector_size(CM_SIMD_BYTES)));
typedef uint32_t words __attribute__((vector_size(CM_SIMD_BYTES)));
/* In a caller's tensor, which needs no alignment. */
typedef floats loose_floats __attribute__((aligned(4), may_alias));

enum { LANES = CM_SIMD_BYTES / 4 };

/* Subtracting zero, unlike adding it, changes no value, so it costs nothing. */
CM_SIMD_INLINE floats broadcast(float value)
{
    return value - (floats){0};
}

CM_SIMD_INLINE floats select_where(ints mask, floats chosen, floats otherwise)
{
    return (floats)((mask & (ints)chosen) | (~mask & (ints)otherwise));
}

/* `b` if either is NaN. */
CM_SIMD_INLINE floats maximum(floats a, floats b)
{
#if CM_SIMD_BYTES == 64
    return _mm512_max_ps(a, b);
#elif CM_SIMD_BYTES == 32
    return _mm256_max_ps(a, b);
#else
    return select_where(a > b, a, b);
#endif
}

/* 2^f for f within a half of zero. */
CM_SIMD_INLINE floats exp2_fraction(floats f)
{
    floats power = broadcast(1.3276471e-3f);
    power = power * f + 9.6755413e-3f;
    power = power * f + 5.5507133e-2f;
    power = power * f + 2.4022120e-1f;
    power = power * f + 6.9314697e-1f;
    return power * f + 1.0000001f;
}

/*
 * 2^x for x <= 0, within 3e-7 of its value. Below 2^-64 it gives 2^-64, which no sum that holds a 1
 * can see, and which keeps products with it clear of the slow subnormal numbers.
 */
CM_SIMD_INLINE floats exp2_negative(floats x)
{
    x = maximum(broadcast(-64), x);
    /* Adding 1.5 * 2^23 rounds to an integer, and leaves that in the low bits. */
    floats shifted = x + 0x1.8p23f;
    floats power = exp2_fraction(x - (shifted - 0x1.8p23f));
    return (floats)((words)power + ((words)shifted << 23));
}

/* Past the caches, where the instruction set can; finish with fence_streaming. */
CM_SIMD_INLINE void store_streaming(floats *to, floats value)
{
#if CM_SIMD_BYTES == 64
    _mm512_stream_ps((float *)to, value);
#elif CM_SIMD_BYTES == 32
    _mm256_stream_ps((float *)to, value);
#elif defined __x86_64__
    _mm_stream_ps((float *)to, value);
#else
    *to = value;
#endif
}

CM_SIMD_INLINE void fence_streaming(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

#endif
