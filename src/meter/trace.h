/* One meter's readings over a time, and what a window of them gives. */
#ifndef CM_TRACE_H
#define CM_TRACE_H

#include "src/results/format.h"

#include <clustermark/meter.h>

/* The account's columns from `observed_s` on. */
enum { CM_REASON_TIMES = 9 };

/* All but the reading take in the readings that were not kept. */
struct cm_trace_point {
    struct cm_reading reading;
    double integral_j;                /* of the power so far */
    int64_t gaps;                     /* intervals that the integral lacks */
    double reason_s[CM_REASON_TIMES]; /* so far */
    double stale_s;                   /* the counter last moved at most so long ago */
    double peak_w;                    /* since the point before */
};

/* Start it zeroed. It keeps every reading at first, and ever fewer as it grows long. */
struct cm_trace {
    struct cm_trace_point *points, last;
    int count, thinnings;
    int64_t seen;
    bool last_kept;
};

void cm_trace_add(struct cm_trace *, const struct cm_reading *);
void cm_trace_free(struct cm_trace *);
/* How many points are not later than this. */
int cm_trace_count_until(const struct cm_trace *, double time_s);

/*
 * Over a window within `start_s` and `end_s` that leaves out the meter's lag. So many `iterations`
 * ran between them at an even pace. What the window is too short for is NaN.
 */
struct cm_energy_row cm_trace_energy(const struct cm_trace *, const struct cm_meter *,
                                     double start_s, double end_s, double iterations);
/* The better of a row's two energies, for one iteration. */
double cm_joules_per_iteration(const struct cm_energy_row *);

/* The highest power read after `start_s` and by `end_s`; with no reading there, the one before. */
double cm_trace_peak(const struct cm_trace *, double start_s, double end_s);
/* Sets the row's clocks, temperature and times by reason, from the readings between the two. */
void cm_trace_conditions(const struct cm_trace *, double start_s, double end_s,
                         struct cm_account_row *);

#endif
