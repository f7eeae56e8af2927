#ifndef CM_STATISTICS_H
#define CM_STATISTICS_H

#include <stdint.h>

/* NaN of no values. */
double cm_mean(const double *values, int64_t count);
double cm_median(const double *values, int64_t count);
/* The value that has this fraction of the others below it, or the lower of the nearest two. */
double cm_quantile(const double *values, int64_t count, double fraction);

/* What reaches less than this share of its peers' rate is shown as slow. */
#define CM_SLOW_SHARE 0.7

/*
 * The half-width of the median's 95% interval, relative to the median, for a series whose
 * neighbours may be correlated. Infinite where the series is too short to tell.
 */
double cm_median_interval(const double *series, int64_t count);

#endif
