/* What `run` was asked for, shared by the dry run, the real one, and the verbs built on them. */
#ifndef CM_RUN_H
#define CM_RUN_H

#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/launch/survivors.h"
#include "src/measure/measurement.h"
#include "src/plan/request.h"

/* clang-format off */
#define CM_TIMEOUT_OPTION \
    {"timeout", "S", "end the job after S seconds without progress (default: 120 or more)"}

/* Those that say what and how to measure, for the option table of any verb that takes them. */
#define CM_RUN_OPTIONS \
    {"samples", "N", "take N samples of each case (default: until the median settles)"}, \
    {"seconds", "S", "sample each case for S seconds; with --samples, whichever ends first"}, \
    {"warmup", "N", "untimed iterations before sampling (default: 20 ms of them)"}, \
    {"energy", NULL, "measure idle power, and lengthen each case until the meters resolve it"}, \
    {"timing", "stream|isolated", "iterations back to back (default), or each after a barrier"}, \
    CM_TIMEOUT_OPTION, \
    {"label", "TEXT", "kept with every row"}, \
    {"backend", "auto|cuda|cpu", "auto (default) takes the GPUs where there are any"}, \
    {"peaks", "FILE", "more peak rates: a table of devices, or the results of `run peaks`"}, \
    {"topology", "FILE", "Slurm's topology.conf, where it is not in the usual place"}, \
    {"memory", "SIZE", "a rank's memory, such as 80G, for layout=all and for a dry run"}, \
    {"share-device", NULL, "let ranks share a GPU: for trying things out, never for figures"}
/* clang-format on */

struct cm_run;
struct cm_course;
struct cm_part_writer;

/* A front end, in place of `run`'s own plan and printing. Every rank makes these calls. */
struct cm_listener {
    /* Fills `run->plan` alike on all ranks, for a runner that is open. */
    bool (*plan)(struct cm_run *, struct cm_runner *, struct cm_error *);
    /* The launch has passed its checks. */
    void (*launched)(struct cm_run *, struct cm_runner *);
    /* Only the leader has rows. False, which must be so on all ranks, leaves the rest undone. */
    bool (*case_done)(struct cm_run *, int index, const struct cm_summary_row *, size_t count);
    /* The leader's only, before MPI ends. Gives the exit status, in place of ours. */
    int (*concluded)(struct cm_run *, int status);
};

/* A front end that judges the hardware, so that ranks without a working GPU do not stop it. */
struct cm_examiner {
    /* Collective. Fills `run->plan` from the loaded request. */
    bool (*plan)(struct cm_run *, struct cm_runner *, struct cm_error *);
    /* The leader's: adds to the launch's record. */
    void (*record)(const void *run, struct cm_part_writer *);
    /* In place of cm_run_cases. */
    int (*conduct)(struct cm_course *);
};

struct cm_run {
    struct cm_request request;
    struct cm_plan plan;
    int argc;
    char **argv;
    int backend;
    enum cm_output_format format;
    const char *output, *peaks, *topology;
    char *label;
    double timeout_s;     /* 0: the default */
    int64_t memory_bytes; /* 0: the device's */
    bool force, resume, energy, share_device;
    /* Optional. With one, a file is written only if `output` names it, and no request is loaded. */
    const struct cm_listener *listener;
    const struct cm_examiner *examiner; /* optional, and never beside a listener */
    struct cm_absence absence;          /* with an examiner */
    void *context;

    /* In a job: the device for which all ranks choose layouts, and whether this one is to keep
     * quiet. */
    const struct cm_device_info *common_device;
    bool follows;
    bool has_layouts; /* set with the plan: it was asked for layout=all, and so depends on the ranks
                       */
};

/* A run with nothing asked for. End with cm_run_free. */
struct cm_run cm_run_new(const struct cm_registry *, int argc, char **argv);
void cm_run_free(struct cm_run *);
/* Reads CM_RUN_OPTIONS, and the words: a workload or suite, and its settings. */
void cm_run_read_options(const struct cm_arguments *, struct cm_run *, struct cm_error *);
/* Reads those of CM_RUN_OPTIONS that the verb has. */
void cm_run_read_method(const struct cm_arguments *, struct cm_run *, struct cm_error *);
/* Reads --format, -o, --force and --resume. */
void cm_run_read_output(const struct cm_arguments *, struct cm_run *, struct cm_error *);
/* The value of an option, such as --ranks, that sizes a dry run; 1 if it is not given. */
int cm_read_dry_count(const struct cm_arguments *, const char *name, struct cm_error *);
/* CM_TIMEOUT_OPTION's value, or 0. */
double cm_read_timeout(const struct cm_arguments *, struct cm_error *);

/* Makes the plan from a loaded request, and refuses it if any case is bad input. */
bool cm_run_plan(struct cm_run *, const struct cm_device_info *, int ranks, struct cm_error *);
/* After that: refuses a --memory that had no effect on the plan. */
bool cm_run_uses_memory(const struct cm_run *, struct cm_error *);
/* A dry run's rows. */
void cm_run_print_plan(const struct cm_run *, const struct cm_device_info *, int ranks);

/* Reads the shipped table of peaks, and then --peaks. */
bool cm_run_peaks(const struct cm_run *, const struct cm_device_info *, struct cm_peaks *,
                  struct cm_error *);

/*
 * Starts MPI and runs the cases, unless `error`, from the command line, is set on some rank.
 * Gives this rank's exit status: the leader alone carries it.
 */
int cm_run_job(struct cm_run *, struct cm_error *error);

#endif
