/* What a rank needs of the text: seeded random tokens, and the angles of its positions. */
#ifndef CM_TRAINING_BATCHES_H
#define CM_TRAINING_BATCHES_H

#include "collectives/training/layout.h"
#include "collectives/transformer/transformer.h"

struct cm_batches {
    int64_t count, microbatches, rows;
    /* [batch][microbatch][row], on the first stage and on the last. A target is the next token. */
    struct cm_buffer *tokens, *targets;
    struct cm_buffer *angles;
    struct cm_buffer *dlosses; /* the step's loss is the mean of all its tokens' */
};

void cm_batches_plan(struct cm_case *, struct cm_batches *, const struct cm_transformer *,
                     const struct cm_parallel_layout *);
void cm_batches_setup(struct cm_case *, const struct cm_batches *, const struct cm_transformer *,
                      const struct cm_parallel_layout *, const struct cm_positions *);

/* A microbatch's part of `tokens` or `targets`, in the step that follows so many others. */
const int32_t *cm_batch_at(const struct cm_case *, const struct cm_batches *,
                           const struct cm_buffer *, int64_t steps, int microbatch);

#endif
