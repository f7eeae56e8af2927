/* The formats for programs: JSON and CSV. */
#include "config.h"

#include "src/cli/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const cm_format_names[] = {"table", "csv", "json", NULL};

void cm_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(value);
}

/* A row at a time, since a long run's would fill much memory as one tree. */
static void print_json(const struct cm_rows *rows)
{
    putchar('[');
    for (size_t i = 0; i < rows->count; i++) {
        json_t *object = cm_row_as_json(rows->table, cm_rows_at(rows, i));
        fputs(i ? ",\n  " : "\n  ", stdout);
        json_dumpf(object, stdout, 0);
        json_decref(object);
    }
    puts("\n]");
}

/* An apostrophe keeps a spreadsheet from taking text for a formula. */
static void print_csv_text(const char *text)
{
    bool quoted = strpbrk(text, ",\"\r\n;\t");
    if (quoted)
        putchar('"');
    const char *first = text + strspn(text, " ");
    if (*first && strchr("=+-@\t\r\n", *first))
        putchar('\'');
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    if (quoted)
        putchar('"');
}

static void print_csv(const struct cm_rows *rows)
{
    const struct cm_column *columns = rows->table->columns;
    for (const struct cm_column *column = columns; column->name; column++)
        printf("%s%c", column->name, column[1].name ? ',' : '\n');
    for (size_t i = 0; i < rows->count; i++) {
        json_t *object = cm_row_as_json(rows->table, cm_rows_at(rows, i));
        for (const struct cm_column *column = columns; column->name; column++) {
            json_t *value = json_object_get(object, column->name);
            char *text = json_dumps(value, JSON_ENCODE_ANY);
            if (json_is_number(value))
                fputs(text, stdout);
            else if (!json_is_null(value))
                print_csv_text(json_is_string(value) ? json_string_value(value) : text);
            putchar(column[1].name ? ',' : '\n');
            free(text);
        }
        json_decref(object);
    }
}

void cm_print_rows(const struct cm_rows *rows, enum cm_output_format format, bool dry_run)
{
    if (format == CM_JSON_FORMAT)
        print_json(rows);
    else if (format == CM_CSV_FORMAT)
        print_csv(rows);
    else
        cm_print_table(rows, dry_run);
}
