#include "src/import/fit.h"

#include <math.h>
#include <string.h>

/* Beyond the digits that were printed. */
#define TOLERANCE 1e-3

struct cm_figure cm_rate_by_time(const struct cm_log_row *row, double bytes)
{
    struct cm_figure time_us = row->time_us;
    if (!(time_us.value > time_us.slack))
        return (struct cm_figure){NAN, INFINITY};
    double rate = bytes / time_us.value / 1e3;
    return (struct cm_figure){rate, rate * time_us.slack / (time_us.value - time_us.slack)};
}

/* Whether `a` is `b` times the factor. What is not known may be. */
static bool agree(struct cm_figure a, struct cm_figure b, double factor)
{
    return !(fabs(a.value - b.value * factor) > a.slack + b.slack * factor + TOLERANCE * a.value);
}

static bool columns_fit(const struct cm_log_test *test, const struct cm_log_row *row,
                        const struct cm_nccl_test *collective)
{
    bool reduces = !collective->op, exchanges = collective->never_placed;
    if (collective->rooted != (row->root >= 0))
        return false;
    if (test->old.is) {
        /* alltoall had a redop column and left it blank; hypercube came with a wider type column.
         */
        return reduces == (row->op >= 0) &&
               test->old.has_op == (reduces || (exchanges && collective->shares)) &&
               !(collective->bus_is_alg && test->old.narrow);
    }
    return (reduces || strcmp(collective->op, "sum") == 0) == (row->op >= 0);
}

/* The out-of-place half, which is the row before, shows whether checks were on. */
static bool check_fits(const struct cm_log_test *test, const struct cm_log_row *row,
                       const struct cm_nccl_test *collective)
{
    if (test->old.is || !row->in_place || row == test->rows || isnan(row[-1].wrong) || row->died)
        return true;
    return collective->never_placed == (bool)isnan(row->wrong);
}

static bool size_fits(const struct cm_log_row *row, const struct cm_nccl_test *collective,
                      int64_t ranks)
{
    double share = (double)row->count * cm_nccl_type_bytes[row->type];
    if (collective->uneven || (collective->shares && ranks < 0))
        return collective->uneven || row->size == 0 || (double)row->size > share;
    return (double)row->size == share * (collective->shares ? (double)ranks : 1);
}

static bool rates_fit(const struct cm_log_test *test, const struct cm_log_row *row,
                      const struct cm_nccl_test *collective, int64_t ranks)
{
    double factor = cm_bus_factor(collective->bus, ranks);
    struct cm_figure whole =
        test->cpu_time ? (struct cm_figure){NAN} : cm_rate_by_time(row, (double)row->size);
    bool usual = agree(row->algbw, whole, 1) && agree(row->busbw, row->algbw, factor);
    bool alike = agree(row->busbw, row->algbw, 1);
    /* Until 2021, all_gather and reduce_scatter counted as hypercube still does. */
    bool could_be_alike =
        test->old.narrow && collective->shares && !collective->rooted && !collective->never_placed;
    return agree(row->busbw, whole, factor) &&
           (collective->bus_is_alg ? alike : usual || (could_be_alike && alike));
}

bool cm_row_fits(const struct cm_log_test *test, const struct cm_log_row *row,
                 const struct cm_nccl_test *collective, int64_t ranks)
{
    if (row->died && row->op == CM_BLANK_OP && row->root < 0)
        return size_fits(row, collective, ranks); /* It may have been cut anywhere. */
    return columns_fit(test, row, collective) && check_fits(test, row, collective) &&
           size_fits(row, collective, ranks) &&
           (row->died || rates_fit(test, row, collective, ranks));
}

static struct cm_fit fit_on(const struct cm_log_test *test, const struct cm_nccl_test *collective,
                            int64_t ranks)
{
    struct cm_fit fit = {collective, ranks};
    for (size_t i = 0; i < test->row_count; i++)
        fit.misfits += !cm_row_fits(test, &test->rows[i], collective, ranks);
    return fit;
}

/* Where each rank has a share, the size over the count says how many there are. */
static int64_t ranks_in_table(const struct cm_log_test *test, const struct cm_nccl_test *collective)
{
    for (size_t i = 0; collective->shares && !collective->uneven && i < test->row_count; i++) {
        const struct cm_log_row *row = &test->rows[i];
        int64_t ranks = row->count ? row->size / cm_nccl_type_bytes[row->type] / row->count : 0;
        if (ranks > 1 && ranks <= CM_MOST_LOG_RANKS)
            return ranks;
    }
    return -1;
}

struct cm_fit cm_fit_test(const struct cm_log_test *test, const struct cm_nccl_test *collective,
                          int64_t ranks)
{
    struct cm_fit listed = fit_on(test, collective, ranks);
    int64_t shown = ranks_in_table(test, collective);
    if (shown < 0 || (ranks > 0 && !listed.misfits))
        return listed;
    struct cm_fit other = fit_on(test, collective, shown);
    return ranks < 0 || !other.misfits ? other : listed;
}

int cm_best_fits(const struct cm_log_test *test, int64_t ranks, struct cm_fit fits[CM_MOST_FITS])
{
    int count = 0;
    for (const struct cm_nccl_test *each = cm_nccl_tests; each->name; each++) {
        struct cm_fit fit = cm_fit_test(test, each, ranks);
        /* alltoallv fits nearly anything, and every version that has it prints its name. */
        bool cube = fit.ranks < 0 || !(fit.ranks & (fit.ranks - 1));
        if (each->uneven || (each->bus_is_alg && !cube) || 2 * fit.misfits >= test->row_count ||
            (count && fit.misfits > fits[0].misfits))
            continue;
        count = count && fit.misfits == fits[0].misfits ? count : 0;
        fits[count++] = fit;
    }
    return count;
}
