/*
 * Data parallelism: has each block's weights ready when its turn comes, and sums its gradients over
 * the replicas while the next blocks compute.
 *
 * Unsharded, a block's gradients are one bucket, all-reduced after its last backward pass. Sharded,
 * its weights are gathered into a slot a layer ahead, and its gradients reduce-scattered from one.
 */
#ifndef CM_TRAINING_REPLICAS_H
#define CM_TRAINING_REPLICAS_H

#include "collectives/training/parameters.h"

/* One pass of one microbatch through a block. */
struct cm_block_turn {
    struct cm_block *block;
    bool backward;
};

struct cm_replicas {
    struct cm_parameters *parameters;
    const struct cm_parallel_layout *layout;
    struct cm_transformer *transformer;
    bool holds; /* a chunk's microbatches come together, and its slots are kept through them */

    struct cm_shelf {
        int depth;
        int64_t share;
        struct cm_buffer *weights, *gradients, *arrivals;
        struct cm_slot *weight_slots, *gradient_slots;
    } shelves[CM_BLOCK_KINDS];
    struct cm_block_progress *progress; /* for each block */

    const struct cm_block_turn *turns;
    int64_t turn_count, turn;
    struct cm_block *due; /* its gradients are ready to travel */
};

/* With the first four members set, declares the slots. */
void cm_replicas_plan(struct cm_case *, struct cm_replicas *, int chunks);
/* The turns are all those of a step, in order, and must last as long as the case. */
void cm_replicas_setup(struct cm_replicas *, const struct cm_block_turn *, int64_t count);

void cm_replicas_begin_step(struct cm_replicas *);
/* Each turn lies between these two. The gradients are for a backward one. */
const struct cm_block *cm_replicas_begin_turn(struct cm_replicas *, struct cm_block_tensors *,
                                              struct cm_block_gradients *);
void cm_replicas_end_turn(struct cm_replicas *);
/*
 * Starts the transfers that are waiting, within a turn. They would hold up any that follow them on
 * the line, so the best time is just after the block's own first one.
 */
void cm_replicas_start_transfers(struct cm_replicas *);
/* After this, `gradient` holds the whole step's. */
void cm_replicas_end_step(struct cm_replicas *);

#endif
