/* One case of a plan on all the ranks, whole or in groups: measured, and recorded. */
#ifndef CM_RUN_CASE_H
#define CM_RUN_CASE_H

#include "src/record/record.h"

struct cm_planned_case {
    const struct cm_spec *spec;
    int index;
    const char *label;
    /* Of a retest; otherwise NULL and 0. */
    const int *retest_of;
    const int *partners; /* in place of the schedule: whom this rank meets in each round, or -1 */
    int rounds;
};

/* Collective, after cm_runner_open and before the launch is recorded. False for bad input. */
bool cm_divider_open(struct cm_runner *, struct cm_error *);
/* Collective, before cm_runner_close. */
void cm_divider_close(struct cm_runner *);

/*
 * Collective. Adds the case's rows to the leader's `rows`, and gives every rank its worst status.
 * `store` is NULL on all ranks if nothing is to be written. A stopped case leaves nothing.
 */
enum cm_status cm_run_case(struct cm_runner *, const struct cm_planned_case *, struct cm_store *,
                           struct cm_rows *rows, struct cm_error *);

/* Adds one row for a case on so many ranks, with its work and no measurements. */
void cm_describe_case(const struct cm_planned_case *, const struct cm_device_info *, int ranks,
                      struct cm_rows *rows);

/*
 * On nodes that are alike: how many rounds a case takes one after another, and the ranks of each
 * team in them. 0 and the reason if the ranks cannot be so divided.
 */
int cm_case_rounds(const struct cm_spec *, int nodes, int ranks_per_node, int *members,
                   struct cm_error *why);

#endif
