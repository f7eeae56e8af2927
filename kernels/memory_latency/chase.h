/* One thread follows a chain of addresses, so that each load has to wait for the one before. */
#ifndef CM_CHASE_H
#define CM_CHASE_H

#include <clustermark/workload.h>

/* Of the timed loads, by the device's own clocks. */
struct cm_chase_reading {
    int64_t nanoseconds, cycles; /* a CPU counts no cycles */
    int64_t end;                 /* bytes from `base` */
};

/* All addresses are the device's. */
struct cm_chase {
    const char *base, *start;
    int lead_in, loads; /* untimed, and then timed */
    struct cm_chase_reading *reading;
    double *end; /* the same as the reading's, plus 1 so that it is never 0 */
};

struct cm_chase_impl {
    struct cm_impl impl;
    /* A longer chain fits in no cache that may be lost between launches. */
    int64_t private_cache_bytes;
    void (*launch)(struct cm_stream *, const struct cm_chase *);
};

extern const struct cm_chase_impl cm_chase_cpu, cm_chase_cuda;

#endif
