/* A rank's part in one expert-parallel layer: its buffers, its launches and their order. */
#ifndef CM_MOE_EXPERTS_H
#define CM_MOE_EXPERTS_H

#include "collectives/moe/check.h"
#include "collectives/moe/shuffle.h"
#include "collectives/parallel/line.h"
#include "kernels/combine/combine.h"
#include "kernels/step/ops.h"

struct cm_experts {
    struct cm_case *c;
    cm_combine *combine;
    struct cm_ops ops; /* for the layers; the products have groups */
    struct cm_mixture mixture;
    struct cm_routing routing;
    struct cm_shuffle shuffle;
    struct cm_mixture_check check;

    struct cm_buffer *x, *y, *matrices[CM_EXPERT_MATRICES];
    struct cm_buffer *packed;            /* the rows that leave, and then their results */
    struct cm_buffer *arrived, *results; /* in a group of one, both are `packed` */
    struct cm_buffer *grouped, *gate, *up, *active; /* a chunk's */
    struct cm_buffer *gemm_workspace;

    struct cm_comm *comm; /* the group's */
    struct cm_line line;
    struct {
        void *widening, *narrowing; /* plans of products */
        struct cm_event *moved;
    } chunks[CM_MAX_CHUNKS];
};

/* With `c`, `combine` and `mixture` set. Declares the buffers, or skips the case. */
void cm_experts_plan(struct cm_experts *, int chunks);
/* Collective. */
void cm_experts_setup(struct cm_experts *, bool overlap);
void cm_experts_enqueue(struct cm_experts *);
void cm_experts_verify(struct cm_experts *);

#endif
