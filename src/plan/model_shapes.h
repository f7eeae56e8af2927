/* A case's `model`, and the parameters that take their values from it. */
#ifndef CM_MODEL_SHAPES_H
#define CM_MODEL_SHAPES_H

#include "src/plan/sweep.h"

/* Before a new model is laid over a sweep: forgets the sizes that would hide that model's. */
void cm_sweep_forget_shapes(struct cm_sweep *);
/* Once the defaults are in: a sweep without any model has no projections to go through. */
void cm_sweep_narrow_projections(struct cm_sweep *, uint64_t given);
/*
 * Gives a new case its model's sizes, for the parameters that were not given; the others have
 * their defaults. False, with no error, for a combination that is no case.
 */
bool cm_spec_take_shapes(struct cm_spec *, struct cm_error *);
/* Adds the model, if there is one, to a row's metrics. */
void cm_spec_describe_model(const struct cm_spec *, json_t *metrics);

#endif
