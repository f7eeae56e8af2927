/*
 * A rank's weights, their gradients and the optimiser's state: five flat arrays with the same
 * order. Each block's matrices lie together, and the norms of all blocks come last.
 */
#ifndef CM_TRAINING_PARAMETERS_H
#define CM_TRAINING_PARAMETERS_H

#include "collectives/training/layout.h"
#include "collectives/transformer/transformer.h"

/* Every weight has a multiple of the unit. Kernels take an array in long rows, and then units. */
enum { CM_WEIGHT_UNIT = 64, CM_LONG_ROW = 1024 };

/* One block of the model on this rank. Its matrices are what is gathered and reduced at once. */
struct cm_block {
    enum cm_block_kind kind;
    int64_t layer;
    struct cm_block_weights weights;
    struct cm_block *owner; /* of the matrices: itself, or a tied head's embedding */
    int64_t count;          /* of the matrices, without the padding that makes the shards equal */
    int64_t first, share;   /* of this rank's shard of them, or of them all, in the arrays */
    int64_t first_norm;
};

/* A run of the arrays that holds one weight, or a part of it. */
struct cm_segment {
    const struct cm_block *block;
    struct cm_weight weight; /* the pattern's offset is the run's place in the whole weight */
    int64_t first;
};

struct cm_parameters {
    int shards, shard; /* 1 and 0 where every replica holds it all */
    int64_t chunk_layers;

    /* In the model's order. */
    struct cm_block *blocks, *embedding, *layers, *head;
    int64_t block_count;
    struct cm_segment *segments;
    int64_t segment_count, first_norm, count;

    struct cm_buffer *master, *mean, *variance, *gradient;
    struct cm_buffer *weights; /* in the model's type; `master` itself in fp32 */
    struct cm_adamw adamw;     /* `step` counts those that have been enqueued */
};

/* Declares the arrays for a stage that has so many chunks. False if the case cannot run. */
bool cm_parameters_plan(struct cm_case *, struct cm_parameters *, struct cm_transformer *,
                        const struct cm_parallel_layout *, int chunks);
/* Enqueues the start of training: the first weights, and moments of zero. */
void cm_parameters_reset(struct cm_case *, struct cm_parameters *);
/* Enqueues a step of AdamW. */
void cm_parameters_update(struct cm_parameters *, struct cm_transformer *);

#endif
