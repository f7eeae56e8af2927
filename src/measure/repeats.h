/* Whether a case gives the same bits again, on one rank and between ranks. */
#ifndef CM_REPEATS_H
#define CM_REPEATS_H

#include "src/measure/measurement.h"

static inline bool cm_changes_inputs(const struct cm_case *c)
{
    return c->workload->reset || c->changes_inputs;
}

/* One iteration on poisoned outputs and untouched inputs. Gives its time. */
double cm_run_afresh(struct cm_runner *, struct cm_instance *);
/* A few untimed iterations, each checksummed, if there are samples and they were not. */
void cm_repeat_iterations(struct cm_runner *, struct cm_measurement *);
/* Collective. The leader warns if ranks that must agree do not, and notes that in the metrics. */
void cm_compare_checksums(const struct cm_runner *, struct cm_measurement *);

#endif
