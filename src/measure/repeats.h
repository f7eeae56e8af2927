/* Whether a case gives the same bits again, on one rank and between ranks. */
#ifndef CM_REPEATS_H
#define CM_REPEATS_H

#include "src/measure/measurement.h"

/* A few untimed iterations, each checksummed, if there are samples and they were not. */
void cm_repeat_iterations(struct cm_runner *, struct cm_measurement *);
/* Collective. The leader warns if ranks that must agree do not, and notes that in the metrics. */
void cm_compare_checksums(const struct cm_runner *, struct cm_measurement *);

#endif
