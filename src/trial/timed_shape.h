/* One timed shape, from its samples to its line. */
#ifndef CM_TRIAL_TIMED_SHAPE_H
#define CM_TRIAL_TIMED_SHAPE_H

#include "src/trial/gates.h"

/* Writes the line of a declined shape too. False if the trial has ended. */
bool cm_time_shape(struct cm_trial *, const struct cm_spec *, const struct cm_admission *,
                   struct cm_scores *);

#endif
