/* For workloads that probe the device itself. */
#ifndef CM_PROBE_H
#define CM_PROBE_H

#include <clustermark/workload.h>

#include <time.h>

/* In place of the common `cache`, so that each buffer has one copy, which never moves. */
#define CM_ALWAYS_HOT_PARAM                                                                        \
    {                                                                                              \
        "cache", CM_CHOICE, "hot", .help = "buffers do not rotate",                                \
                                   .choices = (const char *const[]){"cold", "hot", NULL},          \
                                   .excluded = 1, .namesake = true                                 \
    }

static inline int64_t cm_host_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif
