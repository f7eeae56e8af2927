/* A table's row as a JSON object, with a member for each column. */
#ifndef CM_ROW_JSON_H
#define CM_ROW_JSON_H

#include "src/results/table.h"

#include <jansson.h>

json_t *cm_row_as_json(const struct cm_table *, const void *row);
/* As cm_rows_add. A column is null unless the object has a member of its name and type. */
void *cm_rows_add_json(struct cm_rows *, const json_t *object);

#endif
