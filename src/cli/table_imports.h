/* What the table says of rows that come from another program's log. */
#ifndef CM_TABLE_IMPORTS_H
#define CM_TABLE_IMPORTS_H

#include "src/cli/print.h"

bool cm_is_imported(const struct cm_summary_row *);
/* Whether the row is the first of a test in a log. It must not be the first of its run. */
bool cm_starts_imported_test(const struct cm_summary_row *);
/* Where the test is from, and what its figures are. */
void cm_print_import_notes(const struct cm_summary_row *rows, size_t count);

#endif
