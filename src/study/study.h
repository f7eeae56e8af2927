/* A scaling study: one plan at several sizes, each a batch script in the study's folder. */
#ifndef CM_STUDY_H
#define CM_STUDY_H

#include "src/plan/sweep.h"
#include "src/study/site.h"

enum { CM_MOST_TRIALS = 1000 };
#define CM_REPORT_NAME "report"
#define CM_SUITE_COPY "suite.yaml"

enum cm_trial_state {
    CM_TO_RUN, /* from the start, or from where it stopped */
    CM_IN_QUEUE,
    CM_PASSED,
    CM_FAILED_FOR_GOOD, /* running it again would change nothing */
    CM_LEFT_OUT,        /* the plan has no case for this size */
};

/* One repeat of one point: a script, a job, a log and a results file, all of one name. */
struct cm_trial {
    char name[48];
    int nodes, ranks_per_node, repeat;
    char digest[24];   /* that its results will have */
    double estimate_s; /* of the whole plan */
    int minutes;       /* its time limit */

    enum cm_trial_state state;
    bool wrong;
    struct cm_error detail;          /* of the state */
    char job[24];                    /* that is in the queue, or was started for it */
    const struct cm_trial *held_for; /* that must pass first */
};

struct cm_study {
    struct cm_site site;
    char *folder;        /* absolute */
    const char *subject; /* the workload's or suite's name, as given */
    const char *suite_text, *label;
    char *command;
    struct cm_words arguments; /* of `run`, after the workload or suite */
    enum cm_backend backend;
    int cases;              /* the most that a trial has */
    bool has_layouts;       /* each job finds its own cases, for the devices that it gets */
    char *digest;           /* of the plan, at any size */
    double most_node_hours; /* 0: no limit */
    int most_minutes;       /* that the partition gives a job */
    bool as_steps;

    struct cm_trial *trials; /* from the smallest up */
    int trial_count;
    char report_job[24]; /* if one is in the queue */

    bool is_new; /* the folder */
    json_t *manifest;
    struct cm_claim *claim;
};

static inline int cm_trial_ranks(const struct cm_trial *trial)
{
    return trial->nodes * trial->ranks_per_node;
}

/* ---- nodes.c ---- */

/*
 * Settles the back end, and a node's GPUs and ranks, asking Slurm for what the site does not say.
 * `inside_node` is the largest point of a study that has no whole node, else 0.
 */
bool cm_study_settle_nodes(struct cm_study *, int asked_backend, int inside_node, bool dry_run,
                           struct cm_error *);
/* Sets `most_minutes`, and refuses a longer time: Slurm would leave the job waiting for ever. */
bool cm_study_settle_time(struct cm_study *, bool dry_run, struct cm_error *);

/* ---- estimate.c ---- */

/* Sets the estimate and the time limit, or leaves the trial out. */
void cm_estimate_trial(struct cm_trial *, const struct cm_study *, const struct cm_plan *,
                       const struct cm_device_info *, bool energy);
int cm_report_minutes(const struct cm_study *);
/* How long before a time limit the job is told to stop. */
int cm_notice_s(int minutes);
/* The most times that a trial's job can start. */
int cm_study_starts(const struct cm_study *);

/* ---- script.c ---- */

/* The texts, to free. */
char *cm_trial_script(const struct cm_study *, const struct cm_trial *);
char *cm_report_script(const struct cm_study *);
/* What Slurm calls the job of a trial or the report, to free. No other folder's job is so named. */
char *cm_job_name(const struct cm_study *, const char *name);

/* ---- folder.c ---- */

/* FOLDER/NAME.SUFFIX, to free. */
char *cm_study_path(const struct cm_study *, const char *name, const char *suffix);
/* Sets `folder`, which need not exist. */
bool cm_study_locate(struct cm_study *, const char *folder, struct cm_error *);
/* Keeps any other `submit` out of the folder, and refuses one that holds something else. */
bool cm_study_open(struct cm_study *, struct cm_error *);
/* Sets a trial's state from its results. */
void cm_study_read_trial(const struct cm_study *, struct cm_trial *);
bool cm_study_write_scripts(struct cm_study *, struct cm_error *);
/* Records the trials' jobs, for the report. */
bool cm_study_write_manifest(struct cm_study *, struct cm_error *);
bool cm_study_was_submitted(const struct cm_study *);
/* Frees the study, and removes a new folder that nothing was written to. */
void cm_study_close(struct cm_study *);

/* ---- queue.c and steps.c ---- */

/* Marks the trials that Slurm has queued or is running. */
bool cm_study_read_queue(struct cm_study *, struct cm_error *);
/* The trial that the others wait for, which may have failed; NULL once the smallest has passed. */
struct cm_trial *cm_study_gate(const struct cm_study *);
bool cm_study_needs_report(const struct cm_study *);
/* Each starts what is missing and then the report, and gives the exit status. */
int cm_study_submit(struct cm_study *, struct cm_error *);
int cm_study_run_steps(struct cm_study *, struct cm_error *);

/* ---- account.c ---- */

/* Prints the trials and the node-hours of those still to run. False if those are too many. */
bool cm_study_account(const struct cm_study *, struct cm_error *);

#endif
