/* What is amiss in an inventory by itself, for `doctor`. */
#ifndef CM_HEALTH_PROBLEMS_H
#define CM_HEALTH_PROBLEMS_H

#include "src/health/health.h"

/* Adds a row of cm_warning_table for each kind of trouble in the whole job's inventory. */
void cm_find_health_problems(const struct cm_inventory *, struct cm_rows *warnings);
/* Collective. Each rank gives its own share of the inventory. */
void cm_warn_of_narrow_slot(const struct cm_team *, const struct cm_inventory *own,
                            struct cm_rows *warnings);

#endif
