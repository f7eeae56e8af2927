/* What the two CPU kernels share. Each first chooses its ROWS and VECTORS of accumulators. */
#ifndef CM_ATTENTION_SIMD_PRODUCT_H
#define CM_ATTENTION_SIMD_PRODUCT_H

#include "kernels/counts.h"
#include "kernels/simd.h"

enum { PANEL = VECTORS * LANES, WIDEST = 128, LINE = 16 };
/* An odd number of cache lines in a row spreads a column over all of the cache's sets. */
enum { HEAD_PITCH = WIDEST + LINE };

typedef floats strip[VECTORS];

static inline int round_up(int64_t count, int multiple)
{
    return (int)(cm_pieces(count, multiple) * multiple);
}

/* sums[i] = the sum over l of numbers[i x down + l x along] x the strip at strips + l x pitch */
CM_SIMD_INLINE void multiply(strip sums[ROWS], const void *matrix, int down, int along,
                             const void *strips, int pitch, int depth)
{
    CM_UNROLL
    for (int i = 0; i < ROWS; i++) {
        CM_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[i][v] = broadcast(0);
    }
    const float *numbers = matrix;
    const floats *vectors = strips;
#pragma GCC unroll 2
    for (int l = 0; l < depth; l++, numbers += along, vectors += pitch / LANES) {
        CM_UNROLL
        for (int i = 0; i < ROWS; i++) {
            floats number = broadcast(numbers[i * down]);
            CM_UNROLL
            for (int v = 0; v < VECTORS; v++)
                sums[i][v] += number * vectors[v];
        }
    }
}

CM_SIMD_INLINE void copy_row(float *to, const float *from, int width)
{
    for (int d = 0; d < width; d += LANES)
        *(floats *)(to + d) = *(const loose_floats *)(from + d);
}

/*
 * The rows of two tensors that are to be packed next. One head's rows lie too far apart for the
 * processor to foresee, so one pair is asked for beside each product.
 */
struct coming {
    const float *tensors[2];
    int64_t at, stride;
    int rows;
};

CM_SIMD_INLINE void prefetch_row(struct coming *c, int width)
{
    if (c->rows <= 0)
        return;
    for (int d = 0; d < width; d += LINE) {
        __builtin_prefetch(c->tensors[0] + c->at + d, 0, 2);
        __builtin_prefetch(c->tensors[1] + c->at + d, 0, 2);
    }
    c->at += c->stride;
    c->rows--;
}

#endif
