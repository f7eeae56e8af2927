/*
 * The files of an unfinished run, in FILE.parts/. The first, launch-0.h5, is a launch, or all that
 * a stopped run had when it was resumed. Each other launch and each other case is a file of its
 * own, but for the cases of one trial of `judge`, which share the first one's.
 */
#ifndef CM_PARTS_H
#define CM_PARTS_H

#include "src/results/hdf5_file.h"

#define CM_PARTS_SUFFIX ".parts"
#define CM_LAUNCH_GROUP "/launches/%d"
#define CM_CASE_GROUP "/cases/%06d"
enum cm_part_kind { CM_LAUNCH_PART = -1, CM_CASE_PART };

/* Paths, to free. An ending is JSON, which any rank may write: see src/cluster/ending.h. */
char *cm_parts_file(const char *folder, enum cm_part_kind, int number);
char *cm_parts_ending_file(const char *folder, int launch);
char *cm_parts_findings_file(const char *folder);
/* How a launch ended, as JSON to free; NULL if it left no word. */
char *cm_parts_ending(const char *folder, int launch);

bool cm_path_exists(const char *path);
bool cm_parts_hold_run(const char *folder);
/* The folder that holds the unfinished run which `path` or its parts name, to free; or NULL. */
char *cm_parts_of_run(const char *path);
/* Removes only what a run puts there, and leaves the folder. */
void cm_parts_remove(const char *folder);

/* The launches and the cases that a file holds: each from `first` up to `end`. */
struct cm_contents {
    struct {
        int first, end;
    } launches, cases;
};
/* False ends the walk. */
typedef bool cm_parts_visit(void *context, struct cm_file *, const struct cm_contents *);
/* Each checks the format, and is false after an error or a visit that was. */
bool cm_walk_parts(const char *folder, cm_parts_visit *, void *context, struct cm_error *);
bool cm_walk_file(const char *path, cm_parts_visit *, void *context, struct cm_error *);

#endif
