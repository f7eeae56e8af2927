/* From the answers to a roll call: whether the job has hung, and who is at fault. No MPI. */
#ifndef CM_STALL_H
#define CM_STALL_H

#include "src/cluster/team.h"
#include "src/cluster/watch.h"

struct cm_answer {
    bool given;
    double idle_s;  /* since its last progress */
    double limit_s; /* the timeout, and what the case is allowed */
    struct cm_activity activity;
};

/* The texts are the caller's to free. */
struct cm_stall {
    char *text;
    char *ranks, *hosts; /* NULL where they cannot be told */
    struct cm_activity where;
};

/* False if the job may yet be well. `hosts` has a name for each rank. */
bool cm_find_stall(const struct cm_answer *, const char (*hosts)[CM_HOST_BYTES], int ranks,
                   struct cm_stall *);

#endif
