/* Going along a row of any length in vectors, for the CPU kernels. */
#ifndef CM_LAYERS_SWEEP_H
#define CM_LAYERS_SWEEP_H

#include "kernels/simd.h"

#include <stdbool.h>
#include <string.h>

/* A vector's place in its row. Only the last has fewer than LANES lanes. */
struct place {
    int64_t column;
    int lanes;
    bool streaming;
};

/*
 * Runs the statements with `at` as each place in turn. They appear three times, so that the loops
 * over whole vectors test neither `lanes` nor `streaming`.
 */
#define SWEEP(at, width, streams, ...)                                                             \
    do {                                                                                           \
        struct place at = {0, LANES, true};                                                        \
        if (streams)                                                                               \
            for (; at.column < (width); at.column += LANES) {                                      \
                __VA_ARGS__                                                                        \
            }                                                                                      \
        for (at.streaming = false; at.column + LANES <= (width); at.column += LANES) {             \
            __VA_ARGS__                                                                            \
        }                                                                                          \
        at.lanes = (int)((width)-at.column);                                                       \
        if (at.lanes > 0) {                                                                        \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    } while (0)

/* Lanes past the row's end are `absent`. */
CM_SIMD_INLINE floats get_or(struct place at, const float *row, float absent)
{
    floats value = broadcast(absent);
    if (at.lanes == LANES) {
        memcpy(&value, row + at.column, sizeof value);
        return value;
    }
    floats part = value;
    for (int i = 0; i < at.lanes; i++)
        part[i] = row[at.column + i];
    return part;
}

CM_SIMD_INLINE floats get(struct place at, const float *row)
{
    return get_or(at, row, 0);
}

/* Asks for what will be read, once, a page later. */
CM_SIMD_INLINE void look_ahead(struct place at, const float *row)
{
    __builtin_prefetch((const char *)(row + at.column) + 4096, 0, 0);
}

/* A prefetch is only a hint: on Zen 4, asking three times for each line is up to a quarter faster.
 */
CM_SIMD_INLINE void request(const float *vector)
{
    CM_UNROLL
    for (int asked = 0; asked < 3 * CM_SIMD_BYTES; asked += 64)
        __builtin_prefetch(vector, 0, 2);
}

/* These bring a row into the second-level cache, at the sweep's pace or at half of it. */
CM_SIMD_INLINE void ask_for(struct place at, const float *row)
{
    request(row + at.column);
}

CM_SIMD_INLINE void ask_for_half(struct place at, const float *row)
{
    request(row + (uint64_t)at.column / 2);
}

/* Two pages on, into the rows that follow. */
CM_SIMD_INLINE void ask_ahead(struct place at, const float *row)
{
    request(row + at.column + 2048);
}

/* Into the cache. */
CM_SIMD_INLINE void keep(struct place at, float *row, floats value)
{
    if (at.lanes == LANES) {
        memcpy(row + at.column, &value, sizeof value);
        return;
    }
    floats part = value;
    for (int i = 0; i < at.lanes; i++)
        row[at.column + i] = part[i];
}

CM_SIMD_INLINE void put(struct place at, float *row, floats value)
{
    if (at.streaming)
        store_streaming((floats *)(row + at.column), value);
    else
        keep(at, row, value);
}

CM_SIMD_INLINE float sum_of_lanes(floats value)
{
#if CM_SIMD_BYTES == 64
    return _mm512_reduce_add_ps(value);
#else
    float sum = 0;
    CM_UNROLL
    for (int i = 0; i < LANES; i++)
        sum += value[i];
    return sum;
#endif
}

/* Kept in two parts, since one that grew along a whole row would swallow its smallest terms. */
struct positive_sum {
    floats recent, earlier;
};

CM_SIMD_INLINE void add_to(struct place at, struct positive_sum *sum, floats term)
{
    sum->recent += term;
    if (__builtin_expect((uint64_t)at.column % 8192 == 8192 - LANES, 0))
        *sum = (struct positive_sum){{0}, sum->earlier + sum->recent};
}

CM_SIMD_INLINE float total(struct positive_sum sum)
{
    return sum_of_lanes(sum.recent + sum.earlier);
}

CM_SIMD_INLINE floats square_root(floats x)
{
#if CM_SIMD_BYTES == 64
    return _mm512_sqrt_ps(x);
#elif CM_SIMD_BYTES == 32
    return _mm256_sqrt_ps(x);
#elif defined __x86_64__
    return _mm_sqrt_ps(x);
#else
    for (int i = 0; i < LANES; i++)
        x[i] = __builtin_sqrtf(x[i]);
    return x;
#endif
}

CM_SIMD_INLINE floats minimum(floats a, floats b)
{
#if CM_SIMD_BYTES == 64
    return _mm512_min_ps(a, b);
#elif CM_SIMD_BYTES == 32
    return _mm256_min_ps(a, b);
#else
    return select_where(a < b, a, b);
#endif
}

/* 2^x, within 6e-7 of its value from 2^-64 to 2^64. Beyond those it may stay at them. */
CM_SIMD_INLINE floats exp2_bounded(floats x)
{
#if CM_SIMD_BYTES == 64
    /* A table of sixteenths leaves a quadratic, which keeps up with memory on a shared core too. */
    const floats sixteenths = {1,           1.04427378f, 1.09050773f, 1.13878863f,
                               1.18920712f, 1.24185781f, 1.29683955f, 1.35425555f,
                               1.41421356f, 1.47682615f, 1.54221083f, 1.61049033f,
                               1.68179283f, 1.75625216f, 1.83400809f, 1.91520656f};
    floats shifted = x + 0x1.8p19f, rounded = shifted - 0x1.8p19f, f = x - rounded;
    floats power = _mm512_permutexvar_ps((__m512i)shifted, sixteenths) *
                   (1 + f * (0.693187833f + f * 0.240226507f));
    /* An infinite exponent scales even the NaN that it leaves as a fraction to 0 or infinity. */
    return _mm512_scalef_ps(power, rounded);
#else
    return exp2_negative(minimum(broadcast(64), x));
#endif
}

#endif
