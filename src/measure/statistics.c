#include "src/measure/statistics.h"

#include "src/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A longer series is cut into this many blocks, to bound the cost of its correlations. */
enum { MOST_BLOCKS = 2048 };

double cm_mean(const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return count ? sum / (double)count : NAN;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double *sorted_copy(const double *values, int64_t count)
{
    double *sorted = memcpy(cm_allocate(count, sizeof *sorted), values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted;
}

static double middle(const double *sorted, int64_t count)
{
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

double cm_median(const double *values, int64_t count)
{
    if (count == 0)
        return NAN;
    double *sorted = sorted_copy(values, count), median = middle(sorted, count);
    free(sorted);
    return median;
}

double cm_quantile(const double *values, int64_t count, double fraction)
{
    if (count == 0)
        return NAN;
    double *sorted = sorted_copy(values, count);
    double value = sorted[(int64_t)(fraction * (double)(count - 1))];
    free(sorted);
    return value;
}

static double covariance(const double *centred, int count, int lag)
{
    double sum = 0;
    for (int i = lag; i < count; i++)
        sum += centred[i] * centred[i - lag];
    return sum / count;
}

/*
 * The variance of the number of samples above the median. It sums the covariances of "above" in
 * pairs while they are positive (Geyer's initial positive sequence), and is never taken as less
 * than for independent samples.
 */
static double variance_above(const double *series, int64_t count, double median)
{
    int64_t length = (count + MOST_BLOCKS - 1) / MOST_BLOCKS;
    int blocks = (int)(count / length);
    double above[MOST_BLOCKS] = {0};
    for (int64_t i = 0; i < blocks * length; i++)
        above[i / length] += 0.5 * ((series[i] > median) - (series[i] < median));

    double variance = -covariance(above, blocks, 0);
    for (int lag = 0; lag + 1 < blocks; lag += 2) {
        double pair = covariance(above, blocks, lag) + covariance(above, blocks, lag + 1);
        if (pair <= 0)
            break;
        variance += 2 * pair;
    }
    return fmax(variance * (double)count / (double)length, (double)count / 4);
}

/* The interval lies between two order statistics, so it assumes no distribution. */
double cm_median_interval(const double *series, int64_t count)
{
    if (count < 6)
        return INFINITY;
    double *sorted = sorted_copy(series, count), median = middle(sorted, count);
    double reach = 1.96 * sqrt(variance_above(series, count, median));
    int64_t low = (int64_t)floor((double)count / 2 - reach - 0.5);
    double width = low < 0 ? INFINITY : sorted[count - 1 - low] - sorted[low];
    free(sorted);
    return width > 0 ? width / 2 / median : 0;
}
