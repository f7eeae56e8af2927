/* Going through a plan's cases, from the first that the file lacks, until the end or a signal. */
#ifndef CM_CASES_H
#define CM_CASES_H

#include "src/cli/run.h"
#include "src/division/run_case.h"
#include "src/launch/launch.h"
#include "src/results/store.h"

struct cm_course {
    struct cm_run *run;
    struct cm_runner *runner;
    struct cm_store *store; /* NULL if nothing is written */
    int next;               /* the first case that is not done */
    bool complete;          /* the file was so already */
    bool stopped;           /* by a signal */
    struct cm_saved done;   /* the leader's; new rows and warnings join those of earlier launches */
};

/* Collective. Prints the rows, and gives the leader the exit status. */
int cm_run_cases(struct cm_course *);

/* ---- Its steps, for a front end that adds cases of its own. All but the last are collective. ----
 */

/* Runs the cases of the plan that are not done. False if a signal or an error cut that short. */
bool cm_course_follow(struct cm_course *, struct cm_error *);
/* Whether any rank has had a signal. If so, the leader says whose, and leaves that for the file. */
bool cm_course_is_stopped(struct cm_course *);
/* Runs and records a case as number `next`, which moves on unless the case was stopped. */
void cm_course_run(struct cm_course *, const struct cm_planned_case *, struct cm_error *);
/* The leader's. Joins the parts, and says where they are; and how to go on, unless `all` is done.
 */
void cm_course_close(const struct cm_course *, bool all, struct cm_error *);

#endif
