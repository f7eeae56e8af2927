/*
 * A run's results on disk. HDF5 does not survive a kill in mid-write, so each launch and each case
 * is a small file of its own in FILE.parts/, put there by a rename. A part has the same paths as
 * the whole file, which is made from the parts at the end, and also appears by a rename.
 */
#ifndef CM_STORE_H
#define CM_STORE_H

#include "src/results/format.h"
#include "src/results/hdf5_file.h"

#define CM_LAUNCH_GROUP "/launches/%d"
#define CM_CASE_GROUP "/cases/%06d"
enum cm_part_kind { CM_LAUNCH_PART = -1, CM_CASE_PART };

struct cm_store {
    char *path, *parts;
    bool claimed;
    int launches, cases; /* committed */
    int attempts;        /* earlier launches that ended in the next case */
};

/* Claims `path`, or with NULL a new name in the current folder. Changes nothing if it fails. */
bool cm_store_open(struct cm_store *, const char *path, bool force, struct cm_error *);
/* Starts the next part. One is open at a time. */
struct cm_file *cm_store_begin(struct cm_store *);
/* Closes the part and commits it: as the next launch, or the next case. */
bool cm_store_commit(struct cm_store *, struct cm_file *, enum cm_part_kind, struct cm_error *);
/* Joins the parts into the file, and removes them. If that fails they stay. */
bool cm_store_finish(struct cm_store *, struct cm_error *);
/* For a writer that has all at once, and needs no parts: starts the file itself, and commits it. */
struct cm_file *cm_store_begin_whole(struct cm_store *, bool complete);
bool cm_store_commit_whole(struct cm_store *, struct cm_file *, struct cm_error *);
void cm_store_free(struct cm_store *);

struct cm_progress {
    bool complete;
    bool hides_file; /* the rows are from parts, beside a file of an earlier run */
    int64_t planned_cases;
};

/* Adds the summary rows of a finished run, or of an unfinished one from its parts. */
bool cm_store_read(const char *path, struct cm_rows *, struct cm_progress *, struct cm_error *);

#endif
