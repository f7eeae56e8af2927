/*
 * Tensor-parallel products between narrow and wide tensors. Each of the two is the other's backward
 * pass, with the same weights.
 */
#ifndef CM_LINEAR_H
#define CM_LINEAR_H

#include "collectives/transformer/transformer.h"

/* Consecutive matrices of a block, and the wide tensor of each. */
struct cm_linear {
    enum cm_block_kind kind;
    const struct cm_block_tensors *weights;
    int first, count;
    void *wide[3];
};

/* This rank's rows within a narrow tensor that has all of them. */
void *cm_own_part(const struct cm_transformer *, void *narrow);
/* Fetches the other ranks' rows of a narrow tensor. */
void cm_gather_rows(struct cm_transformer *, void *narrow);
/* Sums `room.terms` over the ranks, into this rank's rows. */
void cm_sum_terms(struct cm_transformer *, void *sum);

/* wide = narrow W^T, for each matrix. `narrow` comes with this rank's rows, and gains the rest. */
void cm_expand(struct cm_transformer *, const struct cm_linear *, void *narrow);
/*
 * This rank's rows of the sum of wide W, over the matrices and the ranks. `later` lets the sum over
 * the ranks run beside the compute, until cm_await_sum.
 */
void *cm_contract(struct cm_transformer *, const struct cm_linear *, bool later);
void cm_await_sum(struct cm_transformer *);
/* On a single rank: adds that sum to `narrow`. */
void cm_contract_onto(struct cm_transformer *, const struct cm_linear *, void *narrow);

/* dW = wide^T narrow, where one is the product's input and the other its output's gradient. */
void cm_matrix_gradients(struct cm_transformer *, const struct cm_linear *, const void *narrow,
                         const struct cm_block_gradients *);

#endif
