/*
 * Attention over a sequence that is divided among a ring of ranks, which may be one. Each keeps its
 * queries, and its block of K and V goes round the ring.
 */
#ifndef CM_CONTEXT_H
#define CM_CONTEXT_H

#include "collectives/parallel/ring.h"
#include "kernels/step/audit.h"

/* Of the positions that this rank holds. The last four are the backward pass's. */
struct cm_context_tensors {
    const void *q, *k, *v;
    void *out;
    float *lse;
    const void *dout;
    void *dq, *dk, *dv;
};

struct cm_context {
    /* The caller sets these before planning. */
    const struct cm_attention_impl *impl;
    const struct cm_attention_backward *backward; /* NULL for the forward pass alone */
    struct cm_attention problem;                  /* of the whole sequence */
    int rank, ranks, chunks;

    struct cm_positions positions; /* set by planning */
};

/* Declares the scratch. False if the case cannot run, which it then has been told. */
bool cm_context_plan(struct cm_case *, struct cm_context *);
/* The communicator is NULL for a ring of one. */
void cm_context_setup(struct cm_context *, struct cm_line *, struct cm_comm *);

/* The audit may be NULL. */
void cm_context_forward(struct cm_context *, const struct cm_context_tensors *, struct cm_audit *);
void cm_context_backward(struct cm_context *, const struct cm_context_tensors *, struct cm_audit *);

#endif
