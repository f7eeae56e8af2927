/* The shapes at which a candidate is tried, besides those that it is timed at. */
#ifndef CM_TRIAL_SHAPES_H
#define CM_TRIAL_SHAPES_H

#include "src/trial/trial.h"

enum { CM_MOST_SWEPT = 10 };

/* Each is sizes such as "m=37 n=53". The case's other parameters stay as the user gave them. */
struct cm_gate_shapes {
    const char *operation;
    const char *on_cpus; /* the timed shape's defaults there */
    const char *round;   /* the first call's */
    const char *hard;    /* an odd one, for the hard values too */
    const char *swept[CM_MOST_SWEPT];
    const char *long_sums; /* NULL where it adds nothing up */
    const char *adding;    /* NULL unless a call may add to its output */
};

/* Of an operation that has none, every member is NULL. */
const struct cm_gate_shapes *cm_gate_shapes(const struct cm_workload *);
struct cm_spec cm_with_sizes(const struct cm_spec *, const char *sizes);
/* Such as "dtype=fp32 m=37 n=53 k=71", to free. */
char *cm_shape_text(const struct cm_spec *);

#endif
