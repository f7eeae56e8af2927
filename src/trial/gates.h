/* The gates that a candidate passes before it is timed. */
#ifndef CM_TRIAL_GATES_H
#define CM_TRIAL_GATES_H

#include "src/trial/state.h"

/* What the gates found at a shape that is to be timed. */
struct cm_admission {
    struct cm_error declined; /* why; it is then not timed */
    enum cm_sameness sameness;
};

/* Gives an admission for each of the plan's shapes. False if the trial has ended. */
bool cm_pass_gates(struct cm_trial *, const struct cm_plan *, struct cm_admission *);

#endif
