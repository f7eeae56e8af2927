/* One case from plan to summary, on any team of ranks. Each call is collective over the team. */
#ifndef CM_MEASUREMENT_H
#define CM_MEASUREMENT_H

#include "src/device/peaks.h"
#include "src/measure/sampling.h"
#include "src/measure/timeline.h"
#include "src/meter/metering.h"

struct cm_measurement;

/* What a team keeps from case to case. Disjoint teams can each run one at the same time. */
struct cm_runner {
    const struct cm_registry *registry;
    struct cm_placement *placement;
    const struct cm_team *team;
    struct cm_metering *metering; /* NULL if the caller accounts for energy itself */
    struct cm_peaks peaks;
    bool resolve_energy;        /* lengthen each case until the meters give an energy */
    struct cm_health *health;   /* NULL if no inventory is kept */
    const char *topology_path;  /* --topology, or NULL */
    struct cm_divider *divider; /* what src/division/ keeps from case to case */
    const char *switches;       /* above this rank's node, from the top, joined by dots; or NULL */
    bool isolates_faults;       /* a bad GPU drops out, and the others go on without it */
    /* For a front end with a method of its own; each is optional. */
    int64_t batch;     /* iterations in a sample */
    bool unchecked;    /* verify nothing, and say so in the rows */
    const int *colour; /* with group=N: ranks of one colour are a group, consecutive or not */
    void (*observe)(void *observer, const struct cm_measurement *); /* on every rank, at the end */
    void *observer;
    double least_s; /* sample for at least so long */

    int nodes;
    bool one_model; /* all its devices are alike */
    struct cm_timer timer;
    struct cm_comm *comm; /* made when a case first needs it */
};

/* The members above the gap are the caller's to set. */
void cm_runner_open(struct cm_runner *);
void cm_runner_close(struct cm_runner *);
/* Gives a case the communicator that it needs, or skips it. The runner keeps one at a time. */
void cm_runner_connect(struct cm_runner *, struct cm_case *);

/* This rank's part of a finished case. The status and reason in `instance` are the whole team's. */
struct cm_measurement {
    struct cm_instance instance;
    bool wrong_here;
    bool at_fault; /* the case's status is this rank's own */
    struct cm_error own_reason;
    double verification_s;
    struct cm_samples samples;
    struct cm_part_samples parts;
    struct cm_timeline timeline;
    double allocated_bytes, peak_memory_bytes; /* measured, in a model's step */
    struct cm_metered metered;
    struct cm_cycle *cycles; /* one for each sample, where the load comes and goes */

    /* The leader's only. */
    struct cm_summary_row row;
    double *rank_median_s; /* NULL if there are no samples */
    int *world_ranks;
};

void cm_measure(struct cm_runner *, const struct cm_spec *, struct cm_measurement *);
/* The last step of cm_measure: fills in what the leader has. */
void cm_summarise(struct cm_runner *, struct cm_measurement *);
/* The iterations of the timed loop; NaN if the devices idled too much for them to share its energy.
 */
double cm_paced_iterations(const struct cm_team *, const struct cm_measurement *);
/* Not collective. */
void cm_measurement_free(struct cm_measurement *);

#endif
