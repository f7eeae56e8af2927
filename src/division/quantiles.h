/* Order statistics of numbers that are spread over the ranks, and that no rank could hold. */
#ifndef CM_QUANTILES_H
#define CM_QUANTILES_H

#include "src/cluster/team.h"

/* NaN of no numbers. A quartile is one of the numbers, the lower where it falls between two. */
struct cm_quantiles {
    double first_quartile, median;
};

/* Collective, and exact. The numbers are not negative. */
struct cm_quantiles cm_team_quantiles(const struct cm_team *, const double *values, size_t count);

#endif
