/* From the outcomes of a candidate's variants to its standing. Rows are JSON objects here. */
#ifndef CM_STANDING_H
#define CM_STANDING_H

#include "src/judge/roster.h"

/* A new row of /trials. Its timed shapes are the cases from `first_case` on. */
json_t *cm_trial_row(const struct cm_entrant *, int variant, const json_t *outcome, int first_case);
/* A new row of /candidates. Its status is `not_run` until every variant has a verdict. */
json_t *cm_candidate_row(const struct cm_entrant *);

#endif
