/* What a CPU kernel is given. */
#ifndef CM_LAYERS_SIMD_SHARE_H
#define CM_LAYERS_SIMD_SHARE_H

#include "kernels/layers/cpu.h"
#include "kernels/layers/sweep.h"

/* One thread's part of a call. Kernels copy it, so that no store can be thought to change it. */
struct share {
    struct cm_layer_operands t;
    const struct cm_layer_call *call;
    int64_t first, end, width;
    bool streaming;
    float *scratch; /* a row */
};

CM_SIMD_INLINE float *row_of(const struct share *s, const void *tensor, int64_t row)
{
    return (float *)tensor + row * s->width;
}

/* Past the share's last row, that one again. */
CM_SIMD_INLINE float *row_within(const struct share *s, const void *tensor, int64_t row)
{
    return row_of(s, tensor, row < s->end ? row : s->end - 1);
}

#endif
