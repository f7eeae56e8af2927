/* Between rounds the meters see set-up and waiting, so a case in pairs is metered in its last. */
#include "config.h"

#include "src/division/pairs.h"

#include <math.h>

/* An iteration is one of every pair, at their mean pace. */
void cm_account_pairs(const struct cm_pairs *pairs, struct cm_metered *metered)
{
    const struct cm_runner *job = pairs->job;
    double offset_s = job->placement->clock_offset_s, loop_s = pairs->ended_s - pairs->began_s;
    bool paired = loop_s > 0;
    double latest[] = {paired ? pairs->began_s + offset_s : -INFINITY,
                       paired ? -(pairs->ended_s + offset_s) : -INFINITY};
    double sums[] = {paired, paired ? pairs->iterations / loop_s : pairs->iterations};
    cm_team_max(job->team, latest, CM_LENGTH(latest));
    cm_team_sum(job->team, sums, CM_LENGTH(sums));
    double start_s = sums[0] ? latest[0] - offset_s : 0,
           end_s = sums[0] ? -latest[1] - offset_s : 0;
    cm_metering_account(job->metering, job->team, start_s, end_s,
                        sums[1] / sums[0] * (end_s - start_s), metered);
}
