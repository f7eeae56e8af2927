#include "config.h"

#include "src/meter/metering.h"

#include "src/cluster/watch.h"
#include "src/device/nics.h"
#include "src/meter/account.h"
#include "src/meter/sources.h"
#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>

/* Clocks and fans come down from the start-up's work before idle power is read. */
#define SETTLING_S 1.0
/* What the sampler may be late by, and a window lose in finding its ends. */
#define SLACK_S 0.5
/* --energy asks for more than the shortest window, whose error is the largest. */
#define AMPLE 1.5

const char *const cm_scope_names[] = {"gpu", "cpu", "accel", "module", "node"};

/* Collective over the ranks that the meters from `first` on cover, of which only the leader has
 * any. */
static void describe_meters(struct cm_metering *metering, int first, const struct cm_team *covered)
{
    int *ranks = cm_team_gather(covered, &metering->placement->world.rank, sizeof(int));
    char *text = ranks ? cm_format_ranges(ranks, covered->ranks) : NULL;
    for (int i = first; text && i < metering->count; i++) {
        const struct cm_meter *meter = metering->meters[i];
        struct cm_meter_row *row = &metering->rows[i];
        row->power_limit_w = meter->power_limit_w;
        row->idle_power_w = NAN;
        row->resolution_s = meter->lag_s;
        cm_copy_text(row->source, sizeof row->source, meter->source);
        cm_copy_text(row->scope, sizeof row->scope, cm_scope_names[meter->scope]);
        cm_copy_text(row->host, sizeof row->host, cm_host_name());
        cm_copy_text(row->ranks, sizeof row->ranks, text);
    }
    free(ranks);
    free(text);
}

/* Collective over ranks that share meters. Marks of 32 bits add up exactly. */
static double balance_in(const struct cm_metering *metering, const struct cm_team *covered)
{
    double own = (double)(cm_hash(1, metering->placement->world.rank) >> 32), all = own;
    cm_team_sum(covered, &all, 1);
    return covered->rank == 0 ? own - all : own;
}

static void open_gpu_meter(struct cm_metering *metering)
{
    const struct cm_device_info *info = &metering->placement->device.info;
    const struct cm_team *node = &metering->placement->node;
    /* By address, since MIG's slices have UUIDs of their own and one meter between them. */
    struct cm_team sharers = cm_team_split(node, cm_team_first_named(node, info->pci));
    struct cm_meter *meter =
        cm_nvml_open(info->pci, metering->driver, sizeof metering->driver, &metering->lack);
    metering->reads_gpu = sharers.rank == 0;
    if (meter && metering->reads_gpu)
        metering->meters[metering->count++] = meter;
    else if (meter)
        meter->close(meter);
    describe_meters(metering, 0, &sharers);
    metering->gpu_balance = balance_in(metering, &sharers);
    cm_team_free(&sharers);
}

static void open_node_meters(struct cm_metering *metering, struct cm_error *lack)
{
    int first = metering->count;
    if (metering->placement->node.rank == 0)
        metering->count += cm_node_meters_open(cm_sysfs_root(), metering->meters + first,
                                               CM_MOST_METERS - first, lack);
    describe_meters(metering, first, &metering->placement->node);
    metering->node_balance = balance_in(metering, &metering->placement->node);
}

static void agree_on_times(struct cm_metering *metering)
{
    enum { ENERGY, LAG, REST, TIMES };
    double longest[TIMES] = {0};
    for (int i = 0; i < metering->count; i++) {
        const struct cm_meter *meter = metering->meters[i];
        double lost_s = meter->lag_s + SLACK_S;
        longest[ENERGY] = fmax(longest[ENERGY], lost_s + AMPLE * meter->energy_window_s);
        longest[LAG] = fmax(longest[LAG], meter->lag_s);
        longest[REST] = fmax(longest[REST], lost_s + meter->power_window_s);
    }
    cm_team_max(&metering->placement->world, longest, TIMES);
    metering->energy_seconds = longest[ENERGY];
    metering->lag_s = longest[LAG];
    metering->rest_s = longest[REST];
}

void cm_metering_start(struct cm_metering *metering, const struct cm_placement *placement)
{
    *metering = (struct cm_metering){placement};
    bool gpu = placement->device.info.backend == CM_CUDA;
    struct cm_error ignored = {0};
    if (gpu)
        open_gpu_meter(metering);
    open_node_meters(metering, gpu ? &ignored : &metering->lack);

    int first_number = cm_team_count_before(&placement->world, metering->count);
    for (int i = 0; i < metering->count; i++)
        metering->rows[i].meter = first_number + i;
    agree_on_times(metering);
    if (cm_error_is_set(&metering->lack))
        cm_error_prefix(&metering->lack, "%s", cm_host_name());
    cm_team_agree(&placement->world, &metering->lack);
    metering->sampler = cm_sampler_start(metering->meters, metering->count);
}

void cm_metering_stop(struct cm_metering *metering)
{
    cm_sampler_stop(metering->sampler);
    for (int i = 0; i < metering->count; i++)
        metering->meters[i]->close(metering->meters[i]);
}

/* Asleep, since a rank that waits in MPI keeps its core at full power. */
void cm_metering_measure_idle(struct cm_metering *metering)
{
    if (metering->rest_s == 0)
        return;
    cm_watch_phase("the measuring of idle power");
    cm_team_barrier(&metering->placement->world);
    double start_s = cm_now() + SETTLING_S, end_s = start_s + metering->rest_s;
    /* All sleep on a little, lest the first to wake be seen by another's meter. */
    while (cm_now() < end_s + 2 * CM_SAMPLER_PERIOD_S && !cm_stop_signal()) {
        cm_sleep_until(cm_now() + CM_SAMPLER_PERIOD_S);
        cm_watch_progress();
    }
    if (cm_team_first(&metering->placement->world, cm_stop_signal()) >= 0)
        return;
    for (int i = 0; i < metering->count; i++)
        metering->rows[i].idle_power_w = cm_sampler_power(metering->sampler, i, start_s, end_s);
}

enum cm_scope cm_device_scope(const struct cm_metering *metering)
{
    return metering->placement->device.info.backend == CM_CUDA ? CM_SCOPE_GPU : CM_SCOPE_CPU;
}

/* Puts the trace on the common clock too. */
static void add_telemetry(struct cm_rows *rows, struct cm_trace *trace, int64_t meter,
                          double clock_offset_s)
{
    for (int i = 0; i < trace->count; i++) {
        struct cm_reading *r = &trace->points[i].reading;
        r->time_s += clock_offset_s;
        *(struct cm_telemetry_row *)cm_rows_add(rows) =
            (struct cm_telemetry_row){r->time_s,          meter,
                                      r->power_w,         r->energy_j,
                                      r->temperature_c,   r->memory_temperature_c,
                                      r->clock_mhz,       r->memory_clock_mhz,
                                      r->throttle_reasons};
    }
}

void cm_metering_account(struct cm_metering *metering, const struct cm_team *team, double start_s,
                         double end_s, double iterations, struct cm_metered *metered)
{
    double offset_s = metering->placement->clock_offset_s;
    metered->start_s = start_s + offset_s;
    metered->end_s = end_s + offset_s;
    metered->telemetry = (struct cm_rows){&cm_telemetry_table};
    metered->trace_count = metering->count;
    metered->traces = cm_allocate(metering->count, sizeof *metered->traces);
    cm_sampler_take(metering->sampler, metered->traces);

    /* A meter that also covers another team has no energy for an iteration of this one's. */
    double balances[] = {metering->gpu_balance, metering->node_balance};
    if (metering->energy_seconds > 0)
        cm_team_sum(team, balances, CM_LENGTH(balances));
    for (int i = 0; i < metering->count; i++) {
        const struct cm_meter *meter = metering->meters[i];
        bool own = balances[meter->scope != CM_SCOPE_GPU] == 0;
        add_telemetry(&metered->telemetry, &metered->traces[i], metering->rows[i].meter, offset_s);
        struct cm_energy_row *row = &metered->energy[i];
        *row = cm_trace_energy(&metered->traces[i], meter, metered->start_s, metered->end_s,
                               own ? iterations : NAN);
        row->meter = metering->rows[i].meter;
        /* Readings may keep time with so quick a load, and see only one of its phases. */
        if (metered->phase_s > 0 && metered->phase_s < meter->lag_s) {
            row->integral_j = NAN;
            row->power_w = row->counter_j / row->window_s;
        }
    }
    cm_account_totals(metering, metered, team, NAN, metered->totals);
}

void cm_metered_describe(const struct cm_metering *metering, const struct cm_metered *metered,
                         struct cm_summary_row *row)
{
    if (!metering || !metered->traces)
        return;
    const struct cm_account_row *total = &metered->totals[cm_device_scope(metering)];
    double devices =
        (double)(cm_device_scope(metering) == CM_SCOPE_GPU ? total->meters : total->ranks);
    row->power_w = total->power_w / devices;
    row->idle_power_w = total->idle_power_w / devices;
    row->peak_power_w = total->peak_power_w / devices;
    row->power_limit_w = total->power_limit_w / devices;
    row->energy_j = total->energy_j;
    row->node_energy_j = metered->totals[CM_SCOPE_NODE].energy_j;
    row->flops_per_j = row->flops > 0 ? row->flops * (double)total->ranks / total->energy_j : NAN;
    row->clock_mhz = total->clock_mhz;
    row->throttled_fraction = total->throttled_s / total->observed_s;
}

void cm_metered_free(struct cm_metered *metered)
{
    for (int i = 0; i < metered->trace_count; i++)
        cm_trace_free(&metered->traces[i]);
    free(metered->traces);
    cm_rows_free(&metered->telemetry);
    *metered = (struct cm_metered){.telemetry = {&cm_telemetry_table}};
}
