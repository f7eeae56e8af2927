/* Shorthand for the columns of a table. Define ROW as the row's struct first. */
#ifndef CM_COLUMNS_H
#define CM_COLUMNS_H

#include "src/results/table.h"

#define NAMED(name, member, type)                                                                  \
    {                                                                                              \
        name, type, offsetof(ROW, member), sizeof((ROW *)0)->member                                \
    }
#define INTEGER(member) NAMED(#member, member, CM_INTEGER_COLUMN)
#define BOOLEAN(member) NAMED(#member, member, CM_BOOLEAN_COLUMN)
#define REAL(member) NAMED(#member, member, CM_REAL_COLUMN)
#define TEXT(member) NAMED(#member, member, CM_TEXT_COLUMN)
#define JSON(member) NAMED(#member, member, CM_JSON_COLUMN)
#define FIXED(member) NAMED(#member, member, CM_FIXED_COLUMN)

#endif
