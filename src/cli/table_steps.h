/* What the table for people adds for a model's step, and for any case that was traced. */
#ifndef CM_TABLE_STEPS_H
#define CM_TABLE_STEPS_H

#include "src/cli/print.h"

/* Grids below a block's own, with a line for each of its lines. */
enum cm_step_grid { CM_RATES_GRID, CM_TIMELINE_GRID, CM_STEP_GRIDS };

bool cm_has_step_cells(enum cm_step_grid, const struct cm_summary_row *, const json_t *metrics);
/* These end with the note. */
void cm_add_step_headings(struct cm_grid *, enum cm_step_grid);
void cm_add_step_cells(struct cm_grid *, enum cm_step_grid, const json_t *metrics);

#endif
