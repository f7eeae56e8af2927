/* The processes that descend from this one, which must be a subreaper so that none can get away. */
#ifndef CM_FAMILY_H
#define CM_FAMILY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Start it zeroed. Strangers are remembered, so that only a new process costs a look. */
struct cm_family {
    struct cm_pids {
        pid_t *items;
        size_t count, room;
    } members, strangers;
    bool lingers; /* one has outlasted cm_family_end */
};

/* Adds a child that was just started. Its own are found only by a census. */
void cm_family_add(struct cm_family *, pid_t);
void cm_family_census(struct cm_family *);
/* The members' memory that no file backs, swapped out or not. */
int64_t cm_family_bytes(const struct cm_family *);
/* Kills and reaps all. False if one is left after so long, as one that hangs in a driver is. */
bool cm_family_end(struct cm_family *, double seconds);
void cm_family_free(struct cm_family *);

#endif
