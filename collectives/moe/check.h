/* The check of a rank's part in a mixture of experts. docs/moe.md gives the limits. */
#ifndef CM_MOE_CHECK_H
#define CM_MOE_CHECK_H

#include "collectives/moe/routing.h"

enum cm_expert_matrix { CM_GATE_MATRIX, CM_UP_MATRIX, CM_DOWN_MATRIX, CM_EXPERT_MATRICES };

/* Zero-initialise it and set all but the last member. */
struct cm_mixture_check {
    const struct cm_routing *routing;
    int member, chunks;
    /* Of the whole problem: [token][hidden], and [expert][output][input]. */
    struct cm_pattern x, matrices[CM_EXPERT_MATRICES];
    const struct cm_buffer *y;
    const struct cm_buffer *arrived; /* [chunk][member][seat][token]; NULL in a group of one */

    struct cm_mixture_samples *samples;
};

void cm_mixture_verify(struct cm_case *, struct cm_mixture_check *);

#endif
