/* How a training step is verified at any size. docs/training.md says what each check can see. */
#ifndef CM_TRAINING_CHECKS_H
#define CM_TRAINING_CHECKS_H

#include "collectives/training/step.h"

struct cm_training_checks {
    struct cm_audit *audit;
    struct cm_line_audit *line_audit;
    struct cm_buffer *total;

    /* Sampled runs of the arrays, and what the step that was not audited left in them. */
    struct cm_window *windows;
    int64_t window_count;
    double *losses, *scratch;
};

void cm_training_checks_plan(struct cm_case *, struct cm_training_checks *);
void cm_training_checks_setup(struct cm_case *, struct cm_training_checks *,
                              const struct cm_training *);

/* After the first step: the optimiser's results follow from the gradients and the first weights. */
void cm_check_first_step(struct cm_case *, struct cm_training_checks *, const struct cm_training *);
/*
 * Collective, and after that. Repeats the step with its operations and transfers checked one by
 * one, and requires the same losses and gradients.
 */
void cm_audit_first_step(struct cm_case *, struct cm_training_checks *, struct cm_training *);
/*
 * Collective, after any step. Requires finite losses and the same bits in every replica of a
 * weight. Gives the step's loss.
 */
double cm_check_any_step(struct cm_case *, struct cm_training_checks *, const struct cm_training *);

#endif
