/* What is amiss in an inventory by itself, for `doctor`. */
#ifndef CM_HEALTH_PROBLEMS_H
#define CM_HEALTH_PROBLEMS_H

#include "src/health/health.h"

/* Adds a row of cm_warning_table for each kind of trouble in the whole job's inventory. */
void cm_find_health_problems(const struct cm_inventory *, struct cm_rows *warnings);

#endif
