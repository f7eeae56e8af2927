/* A training step on one rank: the model, wrapped in a layout and a schedule. */
#ifndef CM_TRAINING_STEP_H
#define CM_TRAINING_STEP_H

#include "collectives/context/context.h"
#include "collectives/pipeline/executor.h"
#include "collectives/training/batches.h"
#include "collectives/training/replicas.h"

struct cm_training {
    struct cm_parallel_layout layout;
    struct cm_transformer transformer;
    struct cm_parameters parameters;
    struct cm_replicas replicas;
    struct cm_batches batches;
    struct cm_context context;
    struct cm_executor executor;
    struct cm_line line;
    bool recomputes;

    /* What forward tasks keep for backward ones, by slot. */
    struct cm_buffer *residuals, *activations, *head_activations;
    const void **inputs;
    struct cm_buffer *losses; /* [microbatch][row], on the last stage */

    struct cm_audit *audit; /* set for a step whose operations are to be checked */
};

/* False if the case cannot run, which it then has been told. */
bool cm_training_plan(struct cm_case *, struct cm_training *);
void cm_training_setup(struct cm_case *, struct cm_training *);
/* Enqueues the forward and backward passes of a batch, and the optimiser's step. */
void cm_training_step(struct cm_training *);

#endif
