/* A traced case's further iterations: where each rank's time goes, and when it runs its tasks. */
#ifndef CM_TIMELINE_H
#define CM_TIMELINE_H

#include "src/measure/marks.h"
#include "src/measure/sampling.h"

enum { CM_TRACED_ITERATIONS = 9, CM_TASK_NAMES = 16 };

/* The time of an iteration that goes to tasks of each name. Unused names are empty. */
struct cm_task_times {
    char names[CM_TASK_NAMES][CM_TASK_NAME_BYTES];
    double time_s[CM_TASK_NAMES];
};

/* One rank's. It starts zeroed, and every rank of a team has the same `count`. */
struct cm_timeline {
    int count;
    double start_s[CM_TRACED_ITERATIONS]; /* by cm_now(), as the tasks' are */
    double time_s[CM_TRACED_ITERATIONS], spent_s[CM_OCCUPATIONS][CM_TRACED_ITERATIONS];
    struct cm_task_times task_times; /* medians */
    int shown;                       /* the iteration of median length, whose tasks are kept */
    double slowest_s;                /* that length, on the slowest rank */
    struct cm_rows tasks;
    size_t kept_tasks; /* how many of them a results file has room for */
};

static inline bool cm_is_traced(const struct cm_case *c)
{
    return c->traced && !c->graph;
}

/* Collective. Runs the iterations: as many as there are `samples`, or as the timeline holds. */
void cm_trace_case(struct cm_timer *, struct cm_instance *, const struct cm_samples *samples,
                   struct cm_timeline *);

/*
 * Collective. Gives the leader's case its metrics and its answers for cm_task_s, and settles every
 * rank's `kept_tasks`. The rank and the count are the whole job's.
 */
void cm_summarise_timeline(const struct cm_team *, struct cm_instance *, struct cm_timeline *,
                           int world_rank, int world_ranks);

/* The place of a name, which is added if it is new; -1 if there is no room. */
int cm_task_place(struct cm_task_times *, const char *name);

#endif
