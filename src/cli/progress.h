/* Progress on standard error: a bar on a terminal, and a line for each case in a log. */
#ifndef CM_PROGRESS_H
#define CM_PROGRESS_H

#include "src/plan/sweep.h"
#include "src/results/format.h"

void cm_progress_begin(const struct cm_plan *, int index);
void cm_progress_end(const struct cm_plan *, const struct cm_summary_row *);
/* So many of `judge`'s trials have ended, the last with this row of /trials. */
void cm_progress_judged(int done, int count, const char *name, const json_t *trial);
/* Takes the bar away. */
void cm_progress_clear(void);

#endif
