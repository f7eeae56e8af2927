/* What every run checks of the way that it was started. Calls that take a team are collective. */
#ifndef CM_LAUNCH_H
#define CM_LAUNCH_H

#include "src/device/nics.h"
#include "src/measure/measurement.h"
#include "src/plan/sweep.h"

/*
 * Straight after MPI has started: whether it has the launcher's tasks, and all have the same
 * arguments. If not, all ranks get that error, and otherwise any that a rank came with. Where each
 * task is a world of its own, all but the first end here, so that the error is given once.
 */
bool cm_check_launcher(struct cm_team *world, int argc, char **argv, struct cm_error *);

struct cm_inspection {
    struct cm_rank_row rank; /* this one */
    json_t *libraries;       /* their versions, by name */
    json_t *nccl_files;      /* see cm_nccl_config_files */
    struct cm_nics nics;
    /* The leader's. */
    struct cm_rows warnings, settings;
    json_t *network; /* what NCCL chose; empty if it was not started */
};

/*
 * Collective, on an open runner of all ranks, before NCCL is first used. Starts NCCL only if some
 * case will. The leader prints the warnings. End with cm_inspection_free.
 */
void cm_inspect(struct cm_runner *, const struct cm_plan *, struct cm_inspection *);
void cm_inspection_free(struct cm_inspection *);

/* The loaded NCCL's version, such as 22809; 0 if the runner's back end does not use NCCL. */
int cm_nccl_version(const struct cm_runner *);

/* cm_inspect's two steps, which print nothing. The second makes the runner's communicator, if it is
 * NCCL's. */
void cm_inspect_hosts(struct cm_runner *, struct cm_inspection *);
void cm_inspect_network(struct cm_runner *, struct cm_inspection *);

#endif
