#include "config.h"

#include "src/meter/metering.h"

#include "src/meter/sources.h"
#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>

static const char *const scope_names[] = {"gpu", "cpu", "node"};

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
        cm_copy_text(row->source, sizeof row->source, meter->source);
        cm_copy_text(row->scope, sizeof row->scope, scope_names[meter->scope]);
        cm_copy_text(row->host, sizeof row->host, cm_host_name());
        cm_copy_text(row->ranks, sizeof row->ranks, text);
    }
    free(ranks);
    free(text);
}

static void open_gpu_meter(struct cm_metering *metering)
{
    const struct cm_device_info *info = &metering->placement->device.info;
    const struct cm_team *node = &metering->placement->node;
    struct cm_team sharers = cm_team_split(node, cm_team_first_named(node, info->uuid));
    struct cm_meter *meter =
        cm_nvml_open(info->pci, metering->driver, sizeof metering->driver, &metering->lack);
    metering->reads_gpu = sharers.rank == 0;
    if (meter && metering->reads_gpu)
        metering->meters[metering->count++] = meter;
    else if (meter)
        meter->close(meter);
    describe_meters(metering, 0, &sharers);
    cm_team_free(&sharers);
}

static void open_node_meters(struct cm_metering *metering, struct cm_error *lack)
{
    const char *sysfs = getenv("CLUSTERMARK_SYSFS");
    int first = metering->count;
    if (metering->placement->node.rank == 0)
        metering->count += cm_powercap_open(sysfs ? sysfs : "/sys", metering->meters + first,
                                            CM_MOST_METERS - first, lack);
    describe_meters(metering, first, &metering->placement->node);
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
    for (int i = 0; i < metering->count; i++) {
        const struct cm_meter *meter = metering->meters[i];
        metering->rows[i].meter = first_number + i;
        metering->energy_seconds =
            fmax(metering->energy_seconds,
                 meter->lag_s + meter->energy_window_s + 4 * CM_SAMPLER_PERIOD_S);
    }
    cm_team_max(&placement->world, &metering->energy_seconds, 1);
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

static void add_telemetry(struct cm_rows *rows, const struct cm_trace *trace, int64_t meter,
                          double clock_offset_s)
{
    for (int i = 0; i < trace->count; i++) {
        const struct cm_reading *r = &trace->points[i].reading;
        *(struct cm_telemetry_row *)cm_rows_add(rows) =
            (struct cm_telemetry_row){r->time_s + clock_offset_s,
                                      meter,
                                      r->power_w,
                                      r->energy_j,
                                      r->temperature_c,
                                      r->memory_temperature_c,
                                      r->clock_mhz,
                                      r->memory_clock_mhz,
                                      r->throttle_reasons};
    }
}

/* This rank's watts and joules per iteration in a scope; NaN if it should have a meter and has
 * none. */
static void add_up(const struct cm_metering *metering, const struct cm_metered *metered,
                   enum cm_scope scope, double *watts, double *joules)
{
    bool found = false;
    *watts = *joules = 0;
    for (int i = 0; i < metering->count; i++) {
        if (metering->meters[i]->scope == scope) {
            *watts += metered->energy[i].power_w;
            *joules += cm_joules_per_iteration(&metered->energy[i]);
            found = true;
        }
    }
    if (!found &&
        (scope == CM_SCOPE_GPU ? metering->reads_gpu : metering->placement->node.rank == 0))
        *watts = *joules = NAN;
}

void cm_metering_account(struct cm_metering *metering, const struct cm_team *team, double start_s,
                         double end_s, double iterations, struct cm_metered *metered)
{
    const struct cm_placement *placement = metering->placement;
    struct cm_trace traces[CM_MOST_METERS];
    cm_sampler_take(metering->sampler, traces);
    metered->telemetry = (struct cm_rows){&cm_telemetry_table};
    for (int i = 0; i < metering->count; i++) {
        struct cm_energy_row *row = &metered->energy[i];
        *row = cm_trace_energy(&traces[i], metering->meters[i], start_s, end_s, iterations);
        row->meter = metering->rows[i].meter;
        row->start_s += placement->clock_offset_s;
        add_telemetry(&metered->telemetry, &traces[i], row->meter, placement->clock_offset_s);
        cm_trace_free(&traces[i]);
    }

    enum { WATTS, JOULES, NODE_WATTS, NODE_JOULES, DEVICES, SUMS };
    bool gpu = placement->device.info.backend == CM_CUDA;
    double sums[SUMS] = {[DEVICES] = !gpu || metering->reads_gpu};
    add_up(metering, metered, gpu ? CM_SCOPE_GPU : CM_SCOPE_CPU, &sums[WATTS], &sums[JOULES]);
    add_up(metering, metered, CM_SCOPE_NODE, &sums[NODE_WATTS], &sums[NODE_JOULES]);
    cm_team_sum(team, sums, SUMS);
    /* A team that holds none of the ranks that read its meters has summed nothing. */
    metered->power_w = sums[WATTS] > 0 ? sums[WATTS] / sums[DEVICES] : NAN;
    metered->energy_j = sums[JOULES] > 0 ? sums[JOULES] : NAN;
    metered->node_energy_j = sums[NODE_JOULES] > 0 ? sums[NODE_JOULES] : NAN;
}
