/* Summary rows on standard output. */
#ifndef CM_PRINT_H
#define CM_PRINT_H

#include "src/results/format.h"
#include "src/results/row_json.h"

enum cm_output_format { CM_TABLE_FORMAT, CM_CSV_FORMAT, CM_JSON_FORMAT };
extern const char *const cm_format_names[];

/* A dry run's table shows the work in place of the measurements. */
void cm_print_rows(const struct cm_rows *, enum cm_output_format, bool dry_run);
void cm_print_table(const struct cm_rows *, bool dry_run);
/* Of cm_warning_table: below a table, and on standard error beside the other formats. */
void cm_print_loud_warnings(const struct cm_rows *, enum cm_output_format);
/* Takes over the reference. */
void cm_print_json(json_t *);

/* Lines of cells, printed in columns as wide as they need. Start it zeroed. */
struct cm_grid {
    char **cells;
    int count, columns;
};
/* Takes over the text. The first line, of headings, ends at the first call with NULL. */
void cm_grid_add(struct cm_grid *, char *text);
/*
 * Prints and frees it. The first `left` columns and the last are aligned left. A column with
 * nothing but "-" or "" below its heading is left out. A last cell that would pass column 100 goes
 * on a line of its own.
 */
void cm_grid_print(struct cm_grid *, int left);
/* Empties the column with this heading if those before the last would pass column 100. */
void cm_grid_make_room(struct cm_grid *, const char *heading);

static inline const char *cm_or_empty(const char *text)
{
    return text ? text : "";
}

/* Replaces control characters, so that text from a file cannot steer a terminal. Gives `text`. */
char *cm_printable(char *text);

#endif
