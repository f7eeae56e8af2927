/* The tensor-core backward pass's main kernel, for mma_gradients.cu, which runs the whole pass. */
#ifndef CM_ATTENTION_MMA_BACKWARD_H
#define CM_ATTENTION_MMA_BACKWARD_H

#include "kernels/attention/backward.h"

enum { CM_MMA_BACKWARD_STEP = 64 }; /* the most queries that it takes at once */

static inline int64_t cm_mma_backward_padded(int64_t queries)
{
    return (queries + CM_MMA_BACKWARD_STEP - 1) / CM_MMA_BACKWARD_STEP * CM_MMA_BACKWARD_STEP;
}

void *cm_mma_backward_plan(struct cm_case *, const struct cm_attention *);

/*
 * Adds to the `partial` of dQ, and to those of dK and dV unless they have a `result`, which it
 * overwrites. `offsets` is [head][2][padded query]: -lse x sqrt(head_dim), then -delta.
 */
void cm_mma_backward_launch(void *plan, struct cm_stream *, const struct cm_attention *,
                            const struct cm_attention_backward_operands *, const float *offsets);

#endif
