/* `judge`'s ranking, for people. The rows are of cm_candidate_table, and ranked. */
#ifndef CM_CLI_RANKING_H
#define CM_CLI_RANKING_H

#include "src/results/candidates.h"
#include "src/support/text.h"

/* Such as "1.25x"; "-" for NaN. */
struct cm_word cm_speedup_word(double);
void cm_print_ranking(const struct cm_rows *);
/* Its last lines, the counts and fast_p, on standard error. */
void cm_say_tally(const struct cm_rows *);

#endif
