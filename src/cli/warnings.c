/* The launch's warnings that must not be missed, beside the figures that they spoil. */
#include "config.h"

#include "src/cli/print.h"

#include <stdio.h>
#include <string.h>

#define MARK "!!! "

static bool is_repeat(const struct cm_rows *warnings, size_t index)
{
    const struct cm_warning_row *rows = warnings->data;
    for (size_t i = 0; i < index; i++)
        if (strcmp(cm_or_empty(rows[i].text), cm_or_empty(rows[index].text)) == 0)
            return true;
    return false;
}

void cm_print_loud_warnings(const struct cm_rows *warnings, enum cm_output_format format)
{
    FILE *out = format == CM_TABLE_FORMAT ? stdout : stderr;
    for (size_t i = 0; i < warnings->count; i++) {
        const struct cm_warning_row *row = cm_rows_at(warnings, i);
        if (row->loud != 1 || is_repeat(warnings, i))
            continue;
        fputc('\n', out);
        cm_wrap(out, MARK, MARK, "WARNING: %s", cm_or_empty(row->text));
        if (*cm_or_empty(row->remedy))
            cm_wrap(out, MARK, MARK, "Remedy: %s", row->remedy);
    }
}
