/* The runs that a path stands for. The analysis package's find_runs has the same rule. */
#ifndef CM_RUNS_H
#define CM_RUNS_H

#include "src/support/words.h"

/* Adds the path; or, for a folder, each run directly in it, finished or not, in order of name. */
bool cm_add_runs(struct cm_words *runs, const char *path, struct cm_error *);

#endif
