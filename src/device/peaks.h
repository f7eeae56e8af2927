/* What a device can do at best, from tables with sources. */
#ifndef CM_PEAKS_H
#define CM_PEAKS_H

#include <clustermark/workload.h>

/* What is not known is NaN. */
struct cm_peaks {
    double flops_per_s[CM_DTYPE_COUNT];
    double bytes_per_s;
    char source[256]; /* empty if no table has the device */
    bool measured;
};

/* Only the device's own memory bandwidth. */
struct cm_peaks cm_peaks_reported(const struct cm_device_info *);

/* Validates a whole table. If an entry matches the device, the first that does replaces `peaks`. */
bool cm_peaks_look_up(const char *path, const struct cm_device_info *, struct cm_peaks *peaks,
                      struct cm_error *);

static inline bool cm_is_memory_bound(double flops, double bytes)
{
    /* Under a FLOP for every four bytes, memory is the limit on any device. */
    return flops < bytes / 4;
}

/* The larger of the times that arithmetic and memory need, or NaN. */
double cm_peaks_limit_s(const struct cm_peaks *, const struct cm_work *);

#endif
