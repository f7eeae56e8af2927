/* What is on disk of a run, finished or not. */
#ifndef CM_SAVED_H
#define CM_SAVED_H

#include "src/results/candidates.h"
#include "src/results/findings.h"
#include "src/results/parts.h"

struct cm_saved {
    struct cm_rows rows, warnings;     /* the summary, and every launch's warnings */
    struct cm_rows candidates, trials; /* `judge`'s; the first are ranked */
    struct cm_findings findings;       /* its verdict is NULL unless `check` has judged it */
    bool complete;
    bool in_parts;
    bool hides_file; /* it is in parts, beside a file of an earlier run */
    int launches, cases;
    int attempts; /* launches that ended before the next case did */

    /* Of the last launch. What it lacks is -1 or NULL. */
    int64_t planned_cases, planned_ranks, slurm_restart;
    char *plan_digest, *slurm_job, *label, *command;
    char *ending; /* why it ended early, in words */
};

/* Whether the file, or an unfinished run of that name, is there. */
bool cm_saved_exists(const char *path);
/* `path` names the file or its folder of parts. Either way, end with cm_saved_free. */
bool cm_saved_read(const char *path, struct cm_saved *, struct cm_error *);
/* Visits the same file, or each of the same parts. */
bool cm_saved_walk(const char *path, cm_parts_visit *, void *context, struct cm_error *);
void cm_saved_free(struct cm_saved *);

#endif
