/* From the ranks' samples to the case's row. */
#include "src/measure/measurement.h"

#include "src/case/determinism.h"
#include "src/measure/statistics.h"

#include <math.h>
#include <stdlib.h>

#define MOST_OF_MEASURED_LIMIT 1.05

/* What each rank tells the leader. */
struct digest {
    double median_s, mean_s, interval, compute_s;
    double largest_error, error_limit, memory_bytes, allocated_bytes, peak_memory_bytes;
    int world_rank;
    enum cm_sameness sameness;
};

static struct digest digest_of(const struct cm_runner *runner, const struct cm_measurement *m)
{
    const struct cm_samples *samples = &m->samples;
    const struct cm_instance *instance = &m->instance;
    struct digest digest = {
        .median_s = cm_median(samples->time_s, samples->count),
        .mean_s = cm_mean(samples->time_s, samples->count),
        .interval = samples->slowest_s ? NAN : cm_median_interval(samples->time_s, samples->count),
        .largest_error = instance->largest_error,
        .error_limit = instance->error_limit,
        .memory_bytes = instance->memory_bytes,
        .allocated_bytes = m->allocated_bytes,
        .peak_memory_bytes = m->peak_memory_bytes,
        .world_rank = runner->placement->world.rank,
        .sameness = cm_determinism_found(instance),
    };
    /* In a collective the late rank looks the fastest, so only time spent computing counts. */
    if (m->timeline.count)
        digest.compute_s = cm_median(m->timeline.spent_s[CM_COMPUTING], m->timeline.count);
    else if (instance->c.comm)
        digest.compute_s = cm_median(m->parts.time_s[CM_COMPUTE_ONLY], m->parts.count);
    else
        digest.compute_s = digest.median_s;
    return digest;
}

static void add_overlap(struct cm_instance *instance, const struct cm_part_samples *parts)
{
    json_t *metrics = instance->metrics;
    double *time_s = instance->c.part_s, variance = 0;
    for (int part = 0; part < CM_PARTS; part++) {
        time_s[part] = cm_median(parts->slowest_s[part], parts->count);
        variance += pow(time_s[part] * cm_median_interval(parts->slowest_s[part], parts->count), 2);
    }
    double compute_s = time_s[CM_COMPUTE_ONLY], transfers_s = time_s[CM_TRANSFERS_ONLY];
    /* Neither part alone has the bubble, which would pass for transfers that were not hidden. */
    double shorter_s = instance->c.stages > 1 ? NAN : fmin(compute_s, transfers_s);
    double hidden = (compute_s + transfers_s - time_s[CM_WHOLE]) / shorter_s;
    cm_json_set_number(metrics, "overlap", hidden < 0 ? 0 : hidden > 1 ? 1 : hidden);
    cm_json_set_number(metrics, "overlap_ci", sqrt(variance) / shorter_s);
    cm_json_set_number(metrics, "compute_s", compute_s);
    cm_json_set_number(metrics, "communication_s", transfers_s);
}

/* From one sample's end to the next one's start: the gap, and the time that it takes to wake. */
static double median_idle_s(const struct cm_samples *samples, const struct cm_work *work)
{
    double *idle_s = cm_allocate(samples->count, sizeof *idle_s);
    for (int64_t i = 0; i + 1 < samples->count; i++)
        idle_s[i] = samples->start_s[i + 1] - samples->start_s[i] -
                    samples->time_s[i] * fmax(work->operations, 1);
    double median_s = cm_median(idle_s, samples->count - 1);
    free(idle_s);
    return median_s;
}

static void add_times(struct cm_measurement *m, const struct digest *digests, int ranks)
{
    const struct cm_samples *samples = &m->samples;
    struct cm_summary_row *row = &m->row;
    double widest = 0, longest_s = 0;
    m->rank_median_s = cm_allocate(ranks, sizeof *m->rank_median_s);
    row->time_mean_s = 0;
    for (int rank = 0; rank < ranks; rank++) {
        m->rank_median_s[rank] = digests[rank].median_s;
        row->time_mean_s += digests[rank].mean_s / ranks;
        widest = fmax(widest, digests[rank].interval);
        if (digests[rank].compute_s > longest_s) {
            longest_s = digests[rank].compute_s;
            row->slowest_rank = digests[rank].world_rank;
        }
    }
    if (samples->slowest_s) {
        row->time_s = cm_median(samples->slowest_s, samples->count);
        widest = cm_median_interval(samples->slowest_s, samples->count);
    } else {
        row->time_s = cm_median(m->rank_median_s, ranks);
    }
    row->time_ci = isfinite(widest) ? widest : NAN;
    row->samples = samples->count;
    row->stop_reason = cm_format("%s", samples->stop_reason);
}

static void add_rates(const struct cm_runner *runner, struct cm_measurement *m)
{
    const struct cm_case *c = &m->instance.c;
    struct cm_summary_row *row = &m->row;
    row->verified = cm_format("%s", runner->unchecked      ? "none"
                                    : c->workload->sampled ? "sampled"
                                                           : "full");
    /* An iteration below the clock's resolution has no rate. */
    double per_s = row->time_s > 0 ? 1 / row->time_s : NAN;
    row->flops_per_s = c->work.flops > 0 ? c->work.flops * per_s : NAN;
    row->bytes_per_s = c->work.bytes * per_s;
    if (c->workload->kind == CM_COLLECTIVE)
        row->busbw_bytes_per_s = row->bytes_per_s * c->work.bus_factor;
    else if (runner->one_model)
        row->peak_fraction = cm_peaks_limit_s(&runner->peaks, &c->work) * per_s;
    /* Other kernels can pass `stream`, but none can pass the arithmetic units. */
    double share = c->work.flops > 0 && (int)c->work.dtype < CM_DTYPE_COUNT
                       ? row->flops_per_s / runner->peaks.flops_per_s[c->work.dtype]
                       : 0;
    if (runner->peaks.measured && runner->one_model && share > MOST_OF_MEASURED_LIMIT)
        cm_say("warning: %s reached %.0f%% of the %s limit (%s), so that limit is too low and "
               "flatters every case; measure it again on an idle machine",
               c->workload->name, 100 * share, cm_dtype_names[c->work.dtype], runner->peaks.source);
    cm_metered_describe(runner->metering, &m->metered, row);
}

/* Gives the metric: the workload's own, if it has set one. */
static double offer_metric(struct cm_instance *instance, const char *name, double value)
{
    if (!json_object_get(instance->metrics, name))
        cm_metric(&instance->c, name, value);
    return cm_json_number(instance->metrics, name);
}

/* Of a model's step, from its finished row. */
static void add_step(const struct cm_runner *runner, struct cm_measurement *m)
{
    struct cm_instance *instance = &m->instance;
    const struct cm_work *work = &instance->c.work;
    struct cm_summary_row *row = &m->row;
    double tokens_per_s = offer_metric(instance, "tokens_per_s", work->tokens / row->time_s);
    offer_metric(instance, "tokens_per_s_per_gpu", tokens_per_s / runner->team->ranks);
    offer_metric(instance, "mfu",
                 runner->one_model ? row->flops_per_s / runner->peaks.flops_per_s[work->dtype]
                                   : NAN);
    offer_metric(instance, "joules_per_token", row->energy_j / work->tokens);
    cm_metric(&instance->c, "peak_memory_bytes", m->peak_memory_bytes);
    cm_metric(&instance->c, "allocated_bytes", m->allocated_bytes);
    free(row->metrics);
    row->metrics = json_dumps(instance->metrics, 0);
}

void cm_summarise(struct cm_runner *runner, struct cm_measurement *m)
{
    struct cm_instance *instance = &m->instance;
    struct digest own = digest_of(runner, m),
                  *digests = cm_team_gather(runner->team, &own, sizeof own);
    const struct cm_team *world = &runner->placement->world;
    if (m->timeline.count)
        cm_summarise_timeline(runner->team, instance, &m->timeline, world->rank, world->ranks);
    cm_row_init(&cm_summary_table, &m->row);
    if (!digests)
        return;

    int ranks = runner->team->ranks;
    m->world_ranks = cm_allocate(ranks, sizeof *m->world_ranks);
    for (int rank = 0; rank < ranks; rank++) {
        m->world_ranks[rank] = digests[rank].world_rank;
        instance->memory_bytes = fmax(instance->memory_bytes, digests[rank].memory_bytes);
        m->allocated_bytes = fmax(m->allocated_bytes, digests[rank].allocated_bytes);
        m->peak_memory_bytes = fmax(m->peak_memory_bytes, digests[rank].peak_memory_bytes);
        if (digests[rank].sameness > instance->sameness)
            instance->sameness = digests[rank].sameness;
        if (!isnan(digests[rank].error_limit))
            cm_error_norms(&instance->c, digests[rank].largest_error, digests[rank].error_limit);
    }
    if (instance->status == CM_OK) {
        const struct cm_workload *workload = instance->c.workload;
        add_times(m, digests, ranks);
        if (cm_overlaps(&instance->c))
            add_overlap(instance, &m->parts);
        if (instance->c.gap_s > 0)
            cm_metric(&instance->c, "idle_s", median_idle_s(&m->samples, &instance->c.work));
        if (workload->describe)
            workload->describe(&instance->c, m->row.time_s);
    }
    if (instance->status != CM_OK || !runner->one_model)
        json_object_del(instance->metrics, "sets_limit");
    cm_determinism_describe(instance);
    cm_instance_describe(instance, &m->row);
    m->row.nodes = runner->nodes;
    m->row.source = cm_format("measured");
    if (instance->status == CM_OK)
        add_rates(runner, m);
    if (instance->status == CM_OK && instance->c.work.tokens > 0)
        add_step(runner, m);
    free(digests);
}
