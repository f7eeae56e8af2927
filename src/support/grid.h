/* Lines of cells, printed in columns as wide as they need. */
#ifndef CM_GRID_H
#define CM_GRID_H

#include "src/support/lines.h"

/* Start it zeroed. */
struct cm_grid {
    char **cells;
    int count, columns;
    bool wraps; /* a long last cell stays in its column, if that has room for some words */
};

/* Adds headings, up to a NULL. All the cells so far are then headings. */
void cm_grid_headings(struct cm_grid *, const char *const *headings);

/* Each adds a cell. The first takes over its text. A number that is not finite is "-". */
void cm_grid_add(struct cm_grid *, char *text);
void cm_grid_text(struct cm_grid *, const char *text);
void cm_grid_number(struct cm_grid *, double value, int decimals, const char *unit);
void cm_grid_si(struct cm_grid *, double value, const char *unit);

/* Empties the column with this heading if those before the last would not fit in a line. */
void cm_grid_make_room(struct cm_grid *, const char *heading);

/*
 * Prints and frees it. The first `left` columns and the last are aligned left. A column with
 * nothing but "-" or "" below its heading is left out. A last cell that does not fit goes below its
 * line. If the other columns do not, the rows are numbered, and go on in a further grid.
 */
void cm_grid_print(struct cm_grid *, int left);

#endif
