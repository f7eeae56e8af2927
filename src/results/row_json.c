#include "config.h"

#include "src/results/row_json.h"

#include "src/support/json.h"
#include "src/support/text.h"

#include <stdlib.h>

json_t *cm_row_as_json(const struct cm_table *table, const void *row)
{
    json_t *object = json_object();
    for (const struct cm_column *column = table->columns; column->name; column++) {
        const void *cell = cm_cell(row, column);
        json_t *value = NULL;
        if (column->type == CM_REAL_COLUMN) {
            cm_json_set_number(object, column->name, *(const double *)cell);
            continue;
        }
        if (cm_column_is_integer(column)) {
            int64_t number = *(const int64_t *)cell;
            if (number >= 0)
                value =
                    column->type == CM_BOOLEAN_COLUMN ? json_boolean(number) : json_integer(number);
        } else {
            const char *text = cm_column_owns_text(column) ? *(char *const *)cell : cell;
            if (text && *text)
                value =
                    column->type == CM_JSON_COLUMN ? json_loads(text, 0, NULL) : json_string(text);
        }
        json_object_set_new(object, column->name, value ? value : json_null());
    }
    return object;
}

static void set_cell(void *cell, const struct cm_column *column, const json_t *value)
{
    if (column->type == CM_REAL_COLUMN && json_is_number(value))
        *(double *)cell = json_number_value(value);
    else if (column->type == CM_INTEGER_COLUMN && json_is_integer(value))
        *(int64_t *)cell = json_integer_value(value);
    else if (column->type == CM_BOOLEAN_COLUMN && json_is_boolean(value))
        *(int64_t *)cell = json_is_true(value);
    else if (column->type == CM_TEXT_COLUMN && json_is_string(value))
        *(char **)cell = cm_format("%s", json_string_value(value));
    else if (column->type == CM_FIXED_COLUMN && json_is_string(value))
        cm_copy_text(cell, column->size, json_string_value(value));
    else if (column->type == CM_JSON_COLUMN && (json_is_object(value) || json_is_array(value)))
        *(char **)cell = json_dumps(value, 0);
}

void *cm_rows_add_json(struct cm_rows *rows, const json_t *object)
{
    void *row = cm_rows_add(rows);
    for (const struct cm_column *column = rows->table->columns; column->name; column++)
        set_cell(cm_cell(row, column), column, json_object_get(object, column->name));
    return row;
}
