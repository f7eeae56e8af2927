/* Turns a hardware counter, which may wrap or start afresh, into joules that only rise. */
#ifndef CM_COUNTER_H
#define CM_COUNTER_H

#include <clustermark/meter.h>

/* Set the first two members, and zero the rest. */
struct cm_counter {
    double unit_j;
    uint64_t range; /* it goes on from 0 here; 0 if that is not known */

    bool begun;
    uint64_t last;
    double moved_s, total_j, power_w;
};

/*
 * Sets the reading's energy, from the count at its time. Where the counter has started afresh, by
 * going back or because the caller says so, the step that it lost is filled in from the reading's
 * power, or else from that of the step before.
 */
void cm_counter_read(struct cm_counter *, uint64_t count, bool restarted, struct cm_reading *);

/* The whole number that a file such as those of sysfs starts with, followed by `unit` if given. */
bool cm_read_whole(const char *path, const char *unit, uint64_t *count);

#endif
