/* A workload with a list of values for each parameter, and the cases that they multiply out to. */
#ifndef CM_SWEEP_H
#define CM_SWEEP_H

#include "src/plan/spec.h"

struct cm_plan {
    int count, room;
    struct cm_spec *specs;
};

/* Start with a workload, a back end and sampling. A parameter without values has its default. */
struct cm_sweep {
    const struct cm_workload *workload;
    enum cm_backend backend;
    struct cm_sampling sampling;
    struct cm_values values[CM_MAX_PARAMS];
};

bool cm_sweep_set(struct cm_sweep *, const char *key, const char *text, struct cm_error *);
/* Adds its cases; the last parameter varies fastest. */
bool cm_sweep_expand(struct cm_sweep *, struct cm_plan *, struct cm_error *);
void cm_sweep_free(struct cm_sweep *);

bool cm_plan_add(struct cm_plan *, const struct cm_spec *, struct cm_error *);
/* Keeps the first of cases that have the same key and sampling. */
void cm_plan_drop_repeats(struct cm_plan *);

#endif
