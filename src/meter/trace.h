/* One meter's readings over a time, and the energy in a window of them. */
#ifndef CM_TRACE_H
#define CM_TRACE_H

#include "src/results/format.h"

#include <clustermark/meter.h>

struct cm_trace_point {
    struct cm_reading reading;
    double integral_j; /* of the power, over all readings so far, kept or not */
    int64_t gaps;      /* intervals that the integral lacks */
};

/* Start it zeroed. It keeps every reading at first, and ever fewer as it grows long. */
struct cm_trace {
    struct cm_trace_point *points, last;
    int count, thinnings;
    int64_t seen;
};

void cm_trace_add(struct cm_trace *, const struct cm_reading *);
void cm_trace_free(struct cm_trace *);

/*
 * Over the readings from `start_s` plus the meter's lag to `end_s`, during all of which so many
 * `iterations` ran at an even pace. What the window is too short for is NaN.
 */
struct cm_energy_row cm_trace_energy(const struct cm_trace *, const struct cm_meter *,
                                     double start_s, double end_s, double iterations);
/* The better of a row's two energies, for one iteration. */
double cm_joules_per_iteration(const struct cm_energy_row *);

#endif
