/*
 * Writing a run's results. HDF5 does not survive a kill in mid-write, so each launch and each case
 * is a small file of its own in FILE.parts/, put there by a rename. A part has the same paths as
 * the whole file, which is made from the parts at the end, and also appears by a rename.
 */
#ifndef CM_STORE_H
#define CM_STORE_H

#include "src/results/parts.h"
#include "src/results/saved.h"

struct cm_store {
    char *path, *parts;
    struct cm_claim *claim;
    int launches, cases; /* committed */
    int attempts;        /* earlier launches that ended in the next case */
};

/*
 * Claims `path`, or with NULL a new name in the current folder. Changes nothing if it fails. Either
 * way, end with cm_store_free.
 */
bool cm_store_open(struct cm_store *, const char *path, bool force, struct cm_error *);
/* The same, to go on from the run that was read from there. */
bool cm_store_reopen(struct cm_store *, const char *path, const struct cm_saved *,
                     struct cm_error *);
/* Starts the next part. One is open at a time. */
struct cm_file *cm_store_begin(struct cm_store *);
/* Closes the part and commits it: as the next launch, or the next case. */
bool cm_store_commit(struct cm_store *, struct cm_file *, enum cm_part_kind, struct cm_error *);
/* The same for a part with several cases, which stand or fall together. */
bool cm_store_commit_cases(struct cm_store *, struct cm_file *, int count, struct cm_error *);
/* The same for a verdict on the parts so far, in place of any earlier one. */
bool cm_store_commit_findings(struct cm_store *, struct cm_file *, struct cm_error *);
/* Joins the parts into the file, and removes them. If that fails they stay. */
bool cm_store_finish(struct cm_store *, struct cm_error *);
/* The same for a run that lacks cases; but only if that is quick, and replaces no earlier file. */
bool cm_store_finish_early(struct cm_store *);
/* For a writer that has all at once, and needs no parts: starts the file itself, and commits it. */
struct cm_file *cm_store_begin_whole(struct cm_store *, bool complete);
bool cm_store_commit_whole(struct cm_store *, struct cm_file *, struct cm_error *);
void cm_store_free(struct cm_store *);

#endif
