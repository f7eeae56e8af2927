/* A description of a row's struct, which drives HDF5, CSV and JSON alike. */
#ifndef CM_TABLE_H
#define CM_TABLE_H

#include "src/support/support.h"

enum cm_column_type {
    CM_INTEGER_COLUMN, /* int64_t; -1 is null */
    CM_REAL_COLUMN,    /* double; NaN is null */
    CM_TEXT_COLUMN,    /* char *, which the row owns; NULL or empty is null */
    CM_JSON_COLUMN,    /* text that holds a JSON object */
    CM_FIXED_COLUMN,   /* char[], so that the row can be sent between ranks */
    CM_BOOLEAN_COLUMN, /* an integer that JSON gives as true or false */
};

struct cm_column {
    const char *name;
    enum cm_column_type type;
    size_t offset, size;
};

struct cm_table {
    size_t row_bytes;
    const struct cm_column *columns; /* ended by an empty one */
};

/* Start with {&table}. */
struct cm_rows {
    const struct cm_table *table;
    size_t count, room;
    void *data;
};

/* Makes every column null. */
void cm_row_init(const struct cm_table *, void *row);
void cm_row_free(const struct cm_table *, void *row);

/* A new null row, valid until the next is added. */
void *cm_rows_add(struct cm_rows *);
void *cm_rows_at(const struct cm_rows *, size_t index);
/* Adds all of `from`'s rows, and leaves it empty. */
void cm_rows_take(struct cm_rows *, struct cm_rows *from);
void cm_rows_free(struct cm_rows *);

static inline void *cm_cell(const void *row, const struct cm_column *column)
{
    return (char *)row + column->offset;
}

static inline bool cm_column_is_integer(const struct cm_column *column)
{
    return column->type == CM_INTEGER_COLUMN || column->type == CM_BOOLEAN_COLUMN;
}

static inline bool cm_column_owns_text(const struct cm_column *column)
{
    return column->type == CM_TEXT_COLUMN || column->type == CM_JSON_COLUMN;
}

#endif
