/* Placing a job that goes on without the ranks that have no working GPU. */
#ifndef CM_SURVIVORS_H
#define CM_SURVIVORS_H

#include "src/cluster/placement.h"
#include "src/results/format.h"

/* End with cm_absence_free. */
struct cm_absence {
    struct cm_rows rows; /* of cm_absent_table; every rank has them all */
    bool here;           /* this rank has no part in the placement's world */
    bool total;          /* no GPU works, so all ranks are placed on CPUs, only to say so */
    bool stuck;          /* a thread is stuck in the driver, so the process must end by _exit */
};

/*
 * Collective over `tasks`, and like cm_place. The placement's world has the ranks with a working
 * GPU, numbered anew, and the watchdog is theirs alone. False only for a launch that is at fault.
 */
bool cm_place_survivors(struct cm_placement *, const struct cm_team *tasks, int backend,
                        struct cm_absence *, struct cm_error *);
void cm_absence_free(struct cm_absence *);

#endif
