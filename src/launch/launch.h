/* What every run checks of the way that it was started. Each call is collective. */
#ifndef CM_LAUNCH_H
#define CM_LAUNCH_H

#include "src/measure/measurement.h"

/*
 * Straight after MPI has started: whether it has the launcher's tasks, and all have the same
 * arguments. If not, all ranks get the error.
 */
bool cm_check_launcher(const struct cm_team *world, int argc, char **argv, struct cm_error *);

struct cm_inspection {
    struct cm_rows warnings; /* the leader's, of cm_warning_table */
};

/*
 * On an open runner of all ranks. `communicates`: some case will. The leader prints the warnings.
 * False, on all ranks, for what must be refused. Either way, end with cm_inspection_free.
 */
bool cm_inspect(struct cm_runner *, bool communicates, struct cm_inspection *, struct cm_error *);
void cm_inspection_free(struct cm_inspection *);

#endif
