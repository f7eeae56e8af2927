/*
 * Attention over a sequence that is divided among a ring of ranks, which may be one. Each keeps its
 * queries, and its block of K and V goes round the ring.
 *
 * A rank holds an early run of positions and a late one: rank 0 the first and the last, and so on
 * inwards. Under a causal mask a visiting block then costs every rank the same half: from a lower
 * rank only its early keys count, and one from a higher rank is seen only by the late queries.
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

    /* Set by planning. */
    struct cm_positions positions;
    double forward_bytes, backward_bytes; /* that a pass sends, as a mean over the ranks */

    /* The rest is the context's own. No scratch keeps anything from one call to the next. */
    struct cm_attention share; /* the problem, as long as the longest block */
    int64_t kv_width;          /* elements of K at one position */
    int64_t chunk_length;      /* in positions; a block's last chunks may be short or empty */
    int pieces;                /* what chunks are to the backward pass */
    int64_t piece_length;
    struct cm_buffer *staging, *partial, *sums, *workspace;
    struct cm_ring ring;
    void *plan, *backward_plan;
};

struct cm_positions cm_context_positions(int64_t seq, int ranks, int rank);

/* Declares the scratch. False if the case cannot run, which it then has been told. */
bool cm_context_plan(struct cm_case *, struct cm_context *);
/* The communicator is NULL for a ring of one. */
void cm_context_setup(struct cm_context *, struct cm_line *, struct cm_comm *);

/* The audit may be NULL. A ring of several ranks leaves the line drained. */
void cm_context_forward(struct cm_context *, const struct cm_context_tensors *, struct cm_audit *);
void cm_context_backward(struct cm_context *, const struct cm_context_tensors *, struct cm_audit *);

#endif
