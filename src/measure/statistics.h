#ifndef CM_STATISTICS_H
#define CM_STATISTICS_H

#include <stdint.h>

/* NaN of no values. */
double cm_mean(const double *values, int64_t count);
double cm_median(const double *values, int64_t count);

/*
 * The half-width of the median's 95% interval, relative to the median, for a series whose
 * neighbours may be correlated. Infinite where the series is too short to tell.
 */
double cm_median_interval(const double *series, int64_t count);

#endif
