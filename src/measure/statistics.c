#include "src/measure/statistics.h"

#include "src/support/support.h"

#include <clustermark/reduction.h>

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

static double *copy_of(const double *values, int64_t count)
{
    return memcpy(cm_allocate(count, sizeof *values), values, count * sizeof *values);
}

static double *sorted_copy(const double *values, int64_t count)
{
    double *sorted = copy_of(values, count);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted;
}

static double middle(const double *sorted, int64_t count)
{
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/*
 * Hoare's selection: puts at `place` what a sort would, with nothing larger before it. The pivots
 * are scattered, since times that rise and then fall would defeat the middle one.
 */
static double select_at(double *values, int64_t count, int64_t place)
{
    for (int64_t low = 0, high = count - 1; low < high;) {
        double pivot = values[low + (int64_t)(cm_hash(low, high) % (uint64_t)(high - low + 1))];
        int64_t up = low, down = high;
        while (up <= down) {
            while (values[up] < pivot)
                up++;
            while (values[down] > pivot)
                down--;
            if (up > down)
                break;
            double kept = values[up];
            values[up++] = values[down];
            values[down--] = kept;
        }
        low = down < place ? up : low;
        high = place < up ? down : high;
    }
    return values[place];
}

double cm_median(const double *values, int64_t count)
{
    if (count == 0)
        return NAN;
    double *copy = copy_of(values, count), upper = select_at(copy, count, count / 2);
    double lower = count % 2 ? upper : select_at(copy, count / 2, count / 2 - 1);
    free(copy);
    return (lower + upper) / 2;
}

double cm_quantile(const double *values, int64_t count, double fraction)
{
    if (count == 0)
        return NAN;
    double *copy = copy_of(values, count);
    double value = select_at(copy, count, (int64_t)(fraction * (double)(count - 1)));
    free(copy);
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
