/* A run in nccl-tests' terms. Its cases go in pairs, a line each: out of place, and then in place.
 */
#ifndef CM_PERF_H
#define CM_PERF_H

#include "src/measure/measurement.h"
#include "src/perf/flags.h"
#include "src/plan/sweep.h"

#include <stdio.h>

/* Half a line. Where the result was wrong, or there was nothing to send, it has no figures. */
struct cm_perf_half {
    double time_s, bytes_per_s, busbw_bytes_per_s;
    double wrong; /* ranks; NaN for N/A */
};

struct cm_perf_line {
    int64_t size, count;
    const char *type, *op;
    int root;
    struct cm_perf_half halves[2];
};

struct cm_perf_rank {
    int group, pid, device;
    char host[128], pci[24], name[128];
};

struct cm_perf {
    struct cm_perf_flags flags;

    char **argv;
    struct cm_runner *runner; /* until the cases have run */
    enum cm_backend backend;
    int status; /* the first thing that went wrong, other than a result */

    /* From the environment. */
    int colour, group_ranks;
    double least_busbw; /* GB/s; NaN for none */

    /* From the plan. */
    int64_t capped_bytes; /* what memory leaves of -e, or -1 */
    bool repeats_columns;
    char *left_out; /* comment lines, or NULL */
    char *advice;   /* to follow a refusal, or NULL */

    /* This rank's part of the latest case. */
    struct {
        enum cm_status status;
        double time_s, wrong, size, count;
        struct cm_work work;
    } own;

    /* The leader's. */
    struct cm_perf_line line;
    struct cm_error failure; /* of the case that ended the run */
    bool started;
    double failed_checks, busbw_sum;
    int halves;
    json_t *json;
    FILE *json_file;
};

/* These three are collective, and false on all ranks alike. They may set `status` and `advice`. */
bool cm_perf_check_flags(struct cm_perf *, struct cm_error *);
bool cm_perf_read_environment(struct cm_perf *, struct cm_error *);
bool cm_perf_plan(struct cm_perf *, struct cm_plan *, struct cm_error *);
/* Collective. The leader's value of an environment variable, to free; NULL if unset or empty. */
char *cm_perf_variable(const struct cm_perf *, const char *name);
/* Sets the status and the advice for something that we cannot do. Takes over `instead`. */
void cm_perf_refuse(struct cm_perf *, char *instead);
/* "PURPOSE: clustermark run ... MORE" for the same sizes, to free. */
char *cm_perf_run_advice(const struct cm_perf *, const char *purpose, const char *more);

/* ---- The leader's output ---- */

void cm_perf_print_header(const struct cm_perf *, const struct cm_perf_rank *, int ranks);
void cm_perf_print_line(const struct cm_perf *);
void cm_perf_print_footer(const struct cm_perf *);
/* In GB/s; and whether that is enough for NCCL_TESTS_MIN_BW. */
double cm_perf_mean_busbw(const struct cm_perf *);
bool cm_perf_is_fast_enough(const struct cm_perf *);
/* As ncclGetVersion gives it; 0 on CPUs. */
int cm_perf_nccl_version(const struct cm_perf *);
/* Local time, as nccl-tests writes it. */
struct cm_word cm_perf_now(void);

/* These do nothing without -J. The first makes the file, and the last fills it. */
bool cm_perf_open_json(struct cm_perf *, struct cm_error *);
void cm_perf_json_header(struct cm_perf *, const struct cm_perf_rank *, int ranks);
void cm_perf_json_line(struct cm_perf *);
/* `failure` is NULL if the run finished. */
bool cm_perf_close_json(struct cm_perf *, const char *failure, struct cm_error *);

#endif
