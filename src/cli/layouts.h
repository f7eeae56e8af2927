/* layout=all: the parallel layouts of a case that divide, and fit in memory. */
#ifndef CM_LAYOUTS_H
#define CM_LAYOUTS_H

#include "src/plan/sweep.h"

bool cm_asks_for_layouts(const struct cm_spec *);
/* What is left for a case's buffers, once the libraries have had theirs. */
double cm_usable_bytes(const struct cm_device_info *);
/*
 * Replaces each case that asks with its layouts. One that has none stays, with the reason, to be
 * skipped. If it `speaks`, says what was left out. The same arguments always give the same cases.
 */
bool cm_expand_layouts(struct cm_plan *, const struct cm_device_info *, int ranks, bool speaks,
                       struct cm_error *);

#endif
