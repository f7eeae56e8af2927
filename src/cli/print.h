/* Summary rows on standard output. */
#ifndef CM_PRINT_H
#define CM_PRINT_H

#include "src/results/format.h"
#include "src/results/row_json.h"
#include "src/support/grid.h"

enum cm_output_format { CM_TABLE_FORMAT, CM_CSV_FORMAT, CM_JSON_FORMAT };
extern const char *const cm_format_names[];

/* A table is of one run's rows. A dry run's has the work in place of the measurements. */
void cm_print_rows(const struct cm_rows *, enum cm_output_format, bool dry_run);
void cm_print_table(const struct cm_rows *, bool dry_run);
/* Of cm_warning_table: below a table, and on standard error beside the other formats. */
void cm_print_loud_warnings(const struct cm_rows *, enum cm_output_format);
/* Takes over the reference. */
void cm_print_json(json_t *);

#endif
