/* What `judge` stores beside its cases: /trials, a row for each variant, and /candidates. */
#ifndef CM_RESULTS_CANDIDATES_H
#define CM_RESULTS_CANDIDATES_H

#include "src/results/format.h"

/* Of both tables. A candidate's row is that of the trial that speaks for it, with more added. */
struct cm_candidate_row {
    char *name, *status;
    int64_t place;
    char *operation, *tuning;
    double speedup, time_s, peak_fraction, sol_score, energy_j;
    int64_t below_limit, repeatable;
    char *gate, *shape, *reason, *wrong, *compiler_message, *output;
    char *shapes, *declined, *best, *variants;
    char *path, *digest;
    int64_t variant, launch, rank;
    char *host;
    double compile_s, run_s;
};
extern const struct cm_table cm_candidate_table;

/*
 * Each launch, and each candidate's last trial, adds a row to /candidates. This keeps the latest of
 * each name, sorts them from the best to the worst, and gives those with a speed-up their places.
 */
void cm_rank_candidates(struct cm_rows *);
/* The share of them that are right, and more than `p` times as fast as the default. */
double cm_fast_p(const struct cm_rows *, double p);
/* Removes the summary's rows of candidates that have been edited since. */
void cm_drop_superseded(struct cm_rows *summary, const struct cm_rows *candidates);

#endif
