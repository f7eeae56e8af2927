/* Going through a plan's cases, from the first that the file lacks, until the end or a signal. */
#ifndef CM_CASES_H
#define CM_CASES_H

#include "src/cli/run.h"
#include "src/launch/launch.h"
#include "src/results/store.h"

struct cm_course {
    struct cm_run *run;
    struct cm_runner *runner;
    struct cm_store *store; /* NULL if nothing is written */
    int next;               /* the first case that is not done */
    bool complete;          /* the file was so already */
    struct cm_saved done;   /* the leader's; new rows and warnings join those of earlier launches */
};

/* Collective. Prints the rows, and gives the leader the exit status. */
int cm_run_cases(struct cm_course *);

#endif
