/* What the files of this folder share. Calls that take a runner are collective over all ranks. */
#ifndef CM_DIVIDER_H
#define CM_DIVIDER_H

#include "src/cluster/company.h"
#include "src/division/layout.h"
#include "src/division/run_case.h"

/* Making a communicator can take seconds, and a sweep may take turns between divisions. */
enum { CM_KEPT_GROUPS = 3 };

/* Always CM_FIT unless the runner isolates faults. See fitness.c. */
enum cm_fitness { CM_FIT, CM_UNSOUND, CM_LOST };

struct cm_divider {
    struct cm_layout layout;
    struct cm_end end;                       /* this rank's */
    struct cm_group *groups[CM_KEPT_GROUPS]; /* this rank's, the latest first */
    enum cm_fitness fitness;                 /* this rank's */
    int unfit, lost;                         /* how many ranks were so as the case began */
};

/* A finished case. Start it with its two tables set. */
struct cm_outcome {
    enum cm_status status;     /* the worst */
    struct cm_measurement own; /* this rank's part */
    int group;                 /* this rank's, or -1 */
    struct cm_rows rows;       /* the leader's, with no index or label yet */
    struct cm_rows pairs;      /* those of which this rank is the source */
};

/* The value of a parameter that the workload has. */
int64_t cm_spec_value(const struct cm_spec *, const char *name);
/* Not collective. Makes `own` a case that is planned for so many ranks, and not measured. */
void cm_outcome_plan(struct cm_outcome *, const struct cm_runner *, const struct cm_spec *,
                     int ranks);
/* Not collective. Adds a row for the whole job, as `own.instance` describes it. */
struct cm_summary_row *cm_outcome_add_row(struct cm_outcome *, const struct cm_runner *);
/* Not collective. Ends a planned case whose `own.instance` has been skipped: the leader gets its
 * row. */
void cm_outcome_skip(struct cm_outcome *, const struct cm_runner *);
/* Gives the outcome the worst of the ranks' statuses; or CM_STOPPED if any has that. */
void cm_outcome_agree(struct cm_outcome *, const struct cm_team *, enum cm_status own);
/* The leader's outcome gets a copy of each rank's row, which may be NULL. */
void cm_outcome_collect(struct cm_outcome *, const struct cm_team *, const struct cm_summary_row *);
/* Not collective. Adds the members to a row's metrics, and takes over the reference. */
void cm_add_metrics(struct cm_summary_row *, json_t *);
/* The count, or null if it is not known. */
json_t *cm_hops_json(int hops);

/* Not collective. Whether so many ranks, on so many nodes (0: not known), can be so divided. */
bool cm_can_group(int64_t group, int ranks, int nodes, struct cm_error *why);
/* `group` is the parameter's value. Ranks that are not fit are in no group. */
void cm_run_groups(struct cm_runner *, const struct cm_spec *, int64_t group, struct cm_outcome *);
/* Frees the kept groups. Their communicators are closed, unless they are to be abandoned. */
void cm_forget_groups(struct cm_divider *, bool abandon);

/* Not collective. Learns from a measurement whether this rank is still fit. */
void cm_fitness_note(struct cm_runner *job, const struct cm_measurement *);
/* After each case. */
void cm_fitness_agree(struct cm_runner *job);
/* Collective over the ranks that take no part in a case: gives each an empty measurement. */
void cm_sit_out(struct cm_runner *job, const struct cm_spec *, const struct cm_team *idle,
                struct cm_outcome *);
/* A single-device case, begun again without the ranks that spoil it. Each of those gets a row. */
void cm_run_singly(struct cm_runner *job, const struct cm_spec *, struct cm_outcome *);

/* Not collective. */
bool cm_can_pair(const struct cm_division *, int ranks, struct cm_error *why);
int cm_pair_rounds(const struct cm_spec *, int nodes, int ranks_per_node, struct cm_error *why);
void cm_run_pairs(struct cm_runner *, const struct cm_planned_case *, struct cm_outcome *);

#endif
