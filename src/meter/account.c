#include "config.h"

#include "src/meter/account.h"

#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_BINS = 2048 };

/* A scope's sums: these, and then the row's real columns in their order. */
enum { METERS, BALANCE, FLOPS, COLUMNS, SUMS = COLUMNS + 24 };
/* Its maxima. The window that all its meters resolved ends at minus the last. */
enum { TEMPERATURE, START, MINUS_END, MAXIMA };

/* NaN if this rank is to read the scope's meters, and has none. */
static double balance_of(const struct cm_metering *metering, enum cm_scope scope)
{
    bool gpu = scope == CM_SCOPE_GPU;
    bool lacks = gpu ? metering->reads_gpu : metering->placement->node.rank == 0;
    for (int i = 0; i < metering->count; i++)
        lacks &= metering->meters[i]->scope != scope;
    return lacks ? NAN : gpu ? metering->gpu_balance : metering->node_balance;
}

bool cm_is_metered(const struct cm_metering *metering, const struct cm_team *team,
                   enum cm_scope scope)
{
    double balance = balance_of(metering, scope);
    cm_team_sum(team, &balance, 1);
    return balance == 0;
}

static struct cm_account_row meter_row(const struct cm_metering *metering,
                                       const struct cm_metered *metered, int meter)
{
    const struct cm_energy_row *energy = &metered->energy[meter];
    struct cm_account_row row;
    cm_row_init(&cm_account_table, &row);
    row.power_w = energy->power_w;
    row.idle_power_w = metering->rows[meter].idle_power_w;
    row.power_limit_w = metering->rows[meter].power_limit_w;
    row.energy_j = cm_joules_per_iteration(energy);
    row.counter_j = energy->counter_j / energy->iterations;
    row.integral_j = energy->integral_j / energy->iterations;
    cm_trace_conditions(&metered->traces[meter], metered->start_s, metered->end_s, &row);
    return row;
}

static void add_row(double *sums, const struct cm_account_row *row)
{
    sums += COLUMNS;
    for (const struct cm_column *column = cm_account_table.columns; column->name; column++)
        if (column->type == CM_REAL_COLUMN)
            *sums++ += *(const double *)cm_cell(row, column);
}

static void add_own(const struct cm_metering *metering, const struct cm_metered *metered,
                    enum cm_scope scope, double *sums, double *maxima)
{
    for (int i = 0; i < MAXIMA; i++)
        maxima[i] = -INFINITY;
    for (int i = 0; i < metered->trace_count; i++) {
        const struct cm_meter *meter = metering->meters[i];
        if (meter->scope != scope)
            continue;
        struct cm_account_row row = meter_row(metering, metered, i);
        add_row(sums, &row);
        sums[METERS]++;
        maxima[TEMPERATURE] = fmax(maxima[TEMPERATURE], row.temperature_c);
        maxima[START] = fmax(maxima[START], metered->start_s + meter->lag_s);
        maxima[MINUS_END] = -metered->end_s;
    }
    sums[BALANCE] = metered->traces ? balance_of(metering, scope) : NAN;
}

static struct cm_account_row total_row(enum cm_scope scope, int ranks, const double *sums,
                                       const double *maxima)
{
    struct cm_account_row row;
    cm_row_init(&cm_account_table, &row);
    cm_copy_text(row.scope, sizeof row.scope, cm_scope_names[scope]);
    row.ranks = ranks;
    row.meters = (int64_t)sums[METERS];
    if (row.meters == 0 || sums[BALANCE] != 0)
        return row;
    const double *sum = sums + COLUMNS;
    for (const struct cm_column *column = cm_account_table.columns; column->name; column++)
        if (column->type == CM_REAL_COLUMN)
            *(double *)cm_cell(&row, column) = *sum++;
    row.flops_per_j = sums[FLOPS] > 0 ? sums[FLOPS] / row.energy_j : NAN;
    row.clock_mhz /= sums[METERS];
    row.memory_clock_mhz /= sums[METERS];
    row.temperature_c = isfinite(maxima[TEMPERATURE]) ? maxima[TEMPERATURE] : NAN;
    return row;
}

/* The meters' own peaks need not coincide, so their readings are added bin by bin. */
static double joint_peak(const struct cm_metering *metering, const struct cm_metered *metered,
                         const struct cm_team *team, enum cm_scope scope, const double *maxima)
{
    double start_s = maxima[START], window_s = -maxima[MINUS_END] - start_s;
    if (window_s <= 0)
        return NAN;
    int bins = (int)fmin(ceil(window_s / CM_SAMPLER_PERIOD_S), MOST_BINS);
    double *watts = cm_allocate(bins, sizeof *watts), peak_w = NAN;
    for (int i = 0; i < metered->trace_count; i++)
        for (int bin = 0; metering->meters[i]->scope == scope && bin < bins; bin++)
            watts[bin] += cm_trace_peak(&metered->traces[i], start_s + window_s * bin / bins,
                                        start_s + window_s * (bin + 1) / bins);
    if (team)
        cm_team_sum(team, watts, bins);
    for (int bin = 0; bin < bins; bin++)
        peak_w = fmax(peak_w, watts[bin]);
    free(watts);
    return peak_w;
}

void cm_account_totals(const struct cm_metering *metering, const struct cm_metered *metered,
                       const struct cm_team *team, double flops,
                       struct cm_account_row totals[CM_SCOPES])
{
    double sums[CM_SCOPES * SUMS] = {0}, maxima[CM_SCOPES * MAXIMA];
    for (int scope = 0; scope < CM_SCOPES; scope++) {
        add_own(metering, metered, scope, &sums[scope * SUMS], &maxima[scope * MAXIMA]);
        sums[scope * SUMS + FLOPS] = flops;
    }
    if (team && metering->energy_seconds > 0) {
        cm_team_sum(team, sums, CM_LENGTH(sums));
        cm_team_max(team, maxima, CM_LENGTH(maxima));
    }
    for (int scope = 0; scope < CM_SCOPES; scope++) {
        struct cm_account_row *row = &totals[scope];
        const double *most = &maxima[scope * MAXIMA];
        *row = total_row(scope, team ? team->ranks : 1, &sums[scope * SUMS], most);
        if (!isnan(row->power_w))
            row->peak_power_w = joint_peak(metering, metered, team, scope, most);
    }
}

static struct cm_account_row *add_level(struct cm_rows *rows, const struct cm_account_row *total,
                                        const char *level, const char *host)
{
    struct cm_account_row *row = cm_rows_add(rows);
    *row = *total;
    cm_copy_text(row->level, sizeof row->level, level);
    cm_copy_text(row->host, sizeof row->host, host);
    return row;
}

static void add_metered(struct cm_rows *rows, const struct cm_account_row *totals,
                        const char *level, const char *host)
{
    for (int scope = 0; scope < CM_SCOPES; scope++)
        if (totals[scope].meters > 0)
            add_level(rows, &totals[scope], level, host);
}

static void add_share(struct cm_rows *rows, const struct cm_account_row *total, int rank)
{
    struct cm_account_row *row = add_level(rows, total, "rank", cm_host_name());
    double *shared[] = {&row->power_w,  &row->idle_power_w, &row->peak_power_w, &row->power_limit_w,
                        &row->energy_j, &row->counter_j,    &row->integral_j};
    for (int i = 0; i < CM_LENGTH(shared); i++)
        *shared[i] /= (double)row->ranks;
    row->rank = rank;
}

void cm_account_rows(const struct cm_metering *metering, const struct cm_metered *metered,
                     const struct cm_team *job, double flops, struct cm_rows *rows)
{
    const struct cm_placement *placement = metering->placement;
    struct cm_account_row totals[CM_SCOPES];
    cm_account_totals(metering, metered, job, flops, totals);
    if (job->rank == 0)
        add_metered(rows, totals, "job", "");

    bool whole = job->ranks == placement->world.ranks;
    struct cm_team node = whole ? placement->node : cm_team_split_by_node(job);
    cm_account_totals(metering, metered, &node, flops, totals);
    if (node.rank == 0)
        add_metered(rows, totals, "node", cm_host_name());

    enum cm_scope scope = cm_device_scope(metering);
    if (scope == CM_SCOPE_GPU && placement->gpus_shared) {
        struct cm_team sharers =
            cm_team_split(&node, cm_team_first_named(&node, placement->device.info.pci));
        cm_account_totals(metering, metered, &sharers, flops, totals);
        cm_team_free(&sharers);
    } else if (scope == CM_SCOPE_GPU) {
        cm_account_totals(metering, metered, NULL, flops, totals);
    }
    add_share(rows, &totals[scope], placement->world.rank);
    if (!whole)
        cm_team_free(&node);
}
