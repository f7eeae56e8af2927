#ifndef CM_CLOCK_H
#define CM_CLOCK_H

#include "src/cluster/team.h"

/*
 * Collective. What to add to cm_now() for the common clock, which starts at zero in this call.
 * Its error is at most half a round trip for each of log2(nodes) hops.
 */
double cm_clock_offset(const struct cm_team *world, const struct cm_team *node);

#endif
