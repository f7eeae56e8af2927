/* A case whose load comes and goes on the common clock. A sample is one cycle's load. */
#ifndef CM_STEPS_H
#define CM_STEPS_H

#include "src/measure/measurement.h"

/* Collective, in place of cm_sample. Sets the measurement's samples and cycles. */
void cm_sample_steps(struct cm_runner *, struct cm_measurement *, double iteration_s,
                     double least_s);
/* Collective, after cm_metering_account. Adds the swing, and how well the ranks kept step. */
void cm_describe_steps(const struct cm_runner *, struct cm_measurement *);

/* Not collective. How many cycles a planned case runs, to last at least so long. */
int64_t cm_step_cycles(const struct cm_instance *, double least_s);

#endif
