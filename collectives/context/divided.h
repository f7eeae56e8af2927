/* What the workloads share that divide one problem of attention among all ranks, by positions. */
#ifndef CM_DIVIDED_H
#define CM_DIVIDED_H

#include "collectives/context/context.h"

#define CM_DIVIDED_PARAMS CM_ATTENTION_PARAMS("1", "1", "2048", "32768")

struct cm_divided {
    struct cm_attention_backward_case tensors; /* without `dout` for the forward pass */
    struct cm_line line;

    struct cm_positions (*positions_of)(int64_t seq, int ranks, int rank);
    struct cm_buffer *post; /* through which the ranks tell each other's verifiers their totals */
};

/* Declares the tensors of the case's `pass`. No rank may hold more than the first. */
bool cm_divided_plan(struct cm_case *, struct cm_divided *,
                     struct cm_positions (*positions_of)(int64_t seq, int ranks, int rank));
/* In this iteration. */
struct cm_context_tensors cm_divided_tensors(const struct cm_case *, const struct cm_divided *);
/* Collective, and ends `setup`. Before a backward pass, it runs the forward pass once. */
void cm_divided_prepare(struct cm_case *, struct cm_divided *, void (*forward)(struct cm_case *));
void cm_divided_verify(struct cm_case *, struct cm_divided *);

#endif
