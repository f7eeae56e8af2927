/* A kernel that does no more than show that it has run. It waits for no load. */
#ifndef CM_LAUNCH_KERNEL_H
#define CM_LAUNCH_KERNEL_H

#include <clustermark/workload.h>

/* It adds 1 to `*count`, and stores `number` in `*last`. */
struct cm_tick {
    unsigned long long *count;
    double *last, number;
};

struct cm_launch_impl {
    struct cm_impl impl;
    void (*launch)(struct cm_stream *, const struct cm_tick *);
};

extern const struct cm_launch_impl cm_launch_thread, cm_launch_cuda;

#endif
