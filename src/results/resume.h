/* Choosing between a new run and going on with one that is on disk. Only the leader does. */
#ifndef CM_RESUME_H
#define CM_RESUME_H

#include "src/plan/sweep.h"
#include "src/results/store.h"

struct cm_output {
    const char *path; /* NULL: a new name */
    bool force, resume;
    /* What a resumed run must share with this one. */
    const char *plan_digest;
    int planned_cases, ranks;
    const char *label; /* tells a requeued job's unnamed files apart */
    bool judges;       /* then the digest is of the method alone, and any ranks may go on */
};

/* Of the cases, in order, and of how each is sampled. To free. */
char *cm_plan_digest(const struct cm_plan *, int ranks, bool energy);

/*
 * Opens the store. `earlier` gets what is already done, which may be nothing; if it is complete,
 * the store has only its path. Either way, free both.
 */
bool cm_open_output(struct cm_store *, const struct cm_output *, struct cm_saved *earlier,
                    struct cm_error *);

#endif
