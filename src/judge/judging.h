/* `judge`, from MPI's start to the ranking. */
#ifndef CM_JUDGING_H
#define CM_JUDGING_H

#include "src/cli/run.h"

struct cm_judging {
    struct cm_run run; /* the options that `run` has too, and the settings */
    char **paths;
    int path_count;
    double compile_timeout_s;
};

/* As cm_run_job. */
int cm_judge_job(struct cm_judging *, struct cm_error *error);

#endif
