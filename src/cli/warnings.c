/* The launch's warnings that must not be missed, beside the figures that they spoil. */
#include "config.h"

#include "src/cli/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 96 };

static void print_wrapped(FILE *out, const char *heading, const char *words)
{
    char *whole = cm_printable(cm_format("%s: %s", heading, words));
    for (const char *text = whole; *text; text += strspn(text, " ")) {
        int length = (int)strnlen(text, WIDTH + 1);
        if (length > WIDTH) {
            const char *blank = memrchr(text, ' ', length);
            length = blank ? (int)(blank - text) : (int)strcspn(text, " ");
        }
        fprintf(out, "!!! %.*s\n", length, text);
        text += length;
    }
    free(whole);
}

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
        print_wrapped(out, "WARNING", cm_or_empty(row->text));
        if (*cm_or_empty(row->remedy))
            print_wrapped(out, "Remedy", row->remedy);
    }
}
