/* What a case used, added up over ranks. Each call is collective over its team. */
#ifndef CM_ACCOUNT_H
#define CM_ACCOUNT_H

#include "src/meter/metering.h"

/*
 * Gives every rank a row for each scope, with no level or host. `team` is NULL for this rank alone,
 * and `flops` are this rank's in an iteration. The figures are NaN where a rank of the team lacks
 * the scope's meter, or shares it with a rank outside.
 */
void cm_account_totals(const struct cm_metering *, const struct cm_metered *,
                       const struct cm_team *, double flops,
                       struct cm_account_row totals[CM_SCOPES]);

/* Adds this rank's rows of the case's account: the job's, its node's if it leads them, its own. */
void cm_account_rows(const struct cm_metering *, const struct cm_metered *,
                     const struct cm_team *job, double flops, struct cm_rows *);

/* Whether the scope's meters cover all the team's ranks, and no other. */
bool cm_is_metered(const struct cm_metering *, const struct cm_team *, enum cm_scope);

#endif
