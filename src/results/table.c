#include "src/results/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void cm_row_init(const struct cm_table *table, void *row)
{
    memset(row, 0, table->row_bytes);
    for (const struct cm_column *column = table->columns; column->name; column++) {
        if (cm_column_is_integer(column))
            *(int64_t *)cm_cell(row, column) = -1;
        else if (column->type == CM_REAL_COLUMN)
            *(double *)cm_cell(row, column) = NAN;
    }
}

void cm_row_free(const struct cm_table *table, void *row)
{
    for (const struct cm_column *column = table->columns; column->name; column++)
        if (cm_column_owns_text(column))
            free(*(char **)cm_cell(row, column));
}

void *cm_rows_at(const struct cm_rows *rows, size_t index)
{
    return (char *)rows->data + index * rows->table->row_bytes;
}

void *cm_rows_add(struct cm_rows *rows)
{
    if (rows->count == rows->room) {
        rows->room = 2 * rows->room + 16;
        rows->data = cm_reallocate(rows->data, rows->room, rows->table->row_bytes);
    }
    void *row = cm_rows_at(rows, rows->count++);
    cm_row_init(rows->table, row);
    return row;
}

void cm_rows_free(struct cm_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        cm_row_free(rows->table, cm_rows_at(rows, i));
    free(rows->data);
    *rows = (struct cm_rows){rows->table};
}

void cm_rows_take(struct cm_rows *rows, struct cm_rows *from)
{
    for (size_t i = 0; i < from->count; i++)
        memcpy(cm_rows_add(rows), cm_rows_at(from, i), rows->table->row_bytes);
    from->count = 0;
}
