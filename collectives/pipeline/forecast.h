/* What a schedule makes of uneven tasks. */
#ifndef CM_FORECAST_H
#define CM_FORECAST_H

#include "collectives/pipeline/timetable.h"

#include <clustermark/workload.h>

/* A task's time, in any unit. */
typedef double cm_cost_function(const void *context, int stage, struct cm_turn);

/*
 * The stages' idle time over their busy time in a traced iteration of the executor, if transfers
 * take no time and tasks make no moves. NaN if the case has failed.
 */
double cm_forecast_bubble(struct cm_case *, const struct cm_pipeline_shape *, bool overlap,
                          cm_cost_function *, const void *context);

#endif
