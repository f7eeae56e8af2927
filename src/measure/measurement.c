/* A case's steps. After each the ranks agree on its status, so all go on or none does. */
#include "config.h"

#include "src/measure/measurement.h"

#include "src/case/checksums.h"
#include "src/case/determinism.h"
#include "src/cluster/watch.h"
#include "src/device/host.h"
#include "src/health/health.h"
#include "src/measure/repeats.h"
#include "src/measure/statistics.h"
#include "src/measure/steps.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Where the devices are busy for less of the loop, the meters saw too much waiting. */
#define LEAST_DUTY 0.8
enum { MOST_TRIES = 3 };
/* Rates so low that no working machine is slower, from which a case's deadline follows. */
#define SLOWEST_MEMORY_BYTES_PER_S 1e8
#define SLOWEST_CPU_LINK_BYTES_PER_S 1e7
#define SLOWEST_GPU_LINK_BYTES_PER_S 1e8
#define SLOWEST_CPU_FLOPS_PER_S 1e8
#define SLOWEST_GPU_FLOPS_PER_S 1e11
/* At those rates a model's step would take hours, and its audit reports its own progress. */
#define GPU_MODEL_SPEED_UP 10
/* Of a GPU's free memory, for the communicators that a model's axes get after its buffers. */
#define AXES_SHARE (1.0 / 32)

/* Unless all are well, gives every rank the worst status and the first such rank's reason. */
static bool all_well(const struct cm_runner *runner, struct cm_measurement *measurement,
                     const char *when)
{
    struct cm_instance *instance = &measurement->instance;
    const struct cm_team *team = runner->team;
    enum cm_status own = cm_instance_status(instance);
    if (own == CM_OK && cm_stop_signal())
        own = CM_STOPPED;
    double worst = own, sharers;
    cm_team_max(team, &worst, 1);
    if (worst == CM_OK)
        return true;

    sharers = own == worst;
    cm_team_sum(team, &sharers, 1);
    measurement->wrong_here = own == CM_WRONG;
    measurement->at_fault = own == worst;
    measurement->own_reason = instance->reason;
    struct cm_error reason = {0};
    if (own == worst) {
        reason = instance->reason;
        char others[40] = "";
        if (sharers > 1)
            snprintf(others, sizeof others, " (and %.0f more)", sharers - 1);
        if (own != CM_SKIPPED || sharers < team->ranks)
            cm_error_prefix(&reason, "rank %d on %s%s%s", runner->placement->world.rank,
                            cm_host_name(), others, own == CM_SKIPPED ? "" : when);
    }
    cm_team_agree(team, &reason);
    instance->status = (enum cm_status)worst;
    instance->reason = reason;
    return false;
}

static bool runs_a_model(const struct cm_case *c)
{
    return c->workload->audit != NULL;
}

static void check_memory(const struct cm_runner *runner, struct cm_instance *instance)
{
    const struct cm_case *c = &instance->c;
    double available = (double)instance->device->ops->available_bytes(instance->device);
    if (runs_a_model(c) && c->comm && c->info->backend == CM_CUDA)
        available *= 1 - AXES_SHARE;
    if (instance->memory_bytes > available)
        cm_skip(&instance->c, "does not fit in memory: a rank needs %s and has %s",
                cm_memory_word(instance->memory_bytes).text, cm_memory_word(available).text);
    if (instance->host_bytes == 0)
        return;
    available = (double)cm_host_share_bytes(runner->placement->share.node_ranks);
    if (instance->host_bytes > available)
        cm_skip(&instance->c, "does not fit in the host's memory: a rank needs %s and has %s",
                cm_memory_word(instance->host_bytes).text, cm_memory_word(available).text);
}

/* What the device has in use now, which also counts towards the peak. Only for a model's step. */
static double measure_memory(struct cm_measurement *measurement)
{
    struct cm_device *device = measurement->instance.device;
    if (!(measurement->instance.c.work.tokens > 0))
        return 0;
    double bytes = (double)device->ops->used_bytes(device);
    measurement->peak_memory_bytes = fmax(measurement->peak_memory_bytes, bytes);
    return bytes;
}

static void create_buffers(struct cm_runner *runner, struct cm_measurement *measurement)
{
    double before = measure_memory(measurement);
    cm_buffers_create(&measurement->instance);
    cm_timer_wait(&runner->timer);
    measurement->allocated_bytes = measure_memory(measurement) - before;
}

static bool prepare(struct cm_runner *runner, struct cm_measurement *measurement)
{
    struct cm_instance *instance = &measurement->instance;
    struct cm_case *c = &instance->c;
    if (c->period_s > 0 && instance->spec->sampling.timing == CM_ISOLATED_TIMING)
        cm_skip(c, "a full load runs back to back, so it cannot have --timing isolated");
    if (!all_well(runner, measurement, ""))
        return false;
    cm_watch_phase("the making of the communicator");
    enum cm_watch_state before = cm_watch_state(CM_COMMUNICATING);
    if (c->workload->kind != CM_SINGLE_DEVICE && c->ranks > 1)
        cm_runner_connect(runner, c);
    cm_watch_state(before);
    cm_watch_phase("set-up");

    /* Between agreements, so that no rank of the node is still freeing or already allocating. */
    check_memory(runner, instance);
    if (!all_well(runner, measurement, ""))
        return false;

    create_buffers(runner, measurement);
    if (!all_well(runner, measurement, ", in set-up"))
        return false;
    before = cm_watch_state(c->workload->kind == CM_COLLECTIVE ? CM_COMMUNICATING : CM_WORKING);
    if (c->workload->setup)
        c->workload->setup(c);
    if (c->graph && c->comm && c->comm->impl->forget_graphs)
        c->comm->impl->forget_graphs(c->comm, c->stream);
    cm_buffers_spread(instance);
    cm_timer_wait(&runner->timer);
    cm_watch_state(before);
    if (!all_well(runner, measurement, ", in set-up"))
        return false;

    /* A kernel's first launch loads it, which can wait for ever behind a collective in flight. */
    double ignored_s;
    cm_watch_phase("tuning");
    c->part = cm_overlaps(c) ? CM_COMPUTE_ONLY : CM_WHOLE;
    if (c->part == CM_COMPUTE_ONLY)
        cm_timer_run(&runner->timer, instance, (struct cm_round){1, 1}, &ignored_s, NULL);
    cm_tune_case(&runner->timer, instance);
    c->part = CM_WHOLE;
    if (!runner->unchecked) {
        cm_checksums_open(instance);
        cm_determinism_open(instance);
    }
    return all_well(runner, measurement, ", in tuning");
}

/* Checks that all ranks make together. */
static bool check_together(struct cm_runner *runner, struct cm_measurement *measurement,
                           void (*check)(struct cm_case *), const char *when)
{
    if (!check || runner->unchecked)
        return true;
    cm_watch_phase("verification");
    check(&measurement->instance.c);
    cm_timer_wait(&runner->timer);
    return all_well(runner, measurement, when);
}

static bool verify(struct cm_runner *runner, struct cm_measurement *measurement, const char *when)
{
    struct cm_instance *instance = &measurement->instance;
    double began_s = cm_now();
    cm_watch_phase("verification");
    instance->device->ops->range("verify");
    if (cm_instance_status(instance) == CM_OK && !runner->unchecked) {
        cm_determinism_observe(instance);
        if (instance->c.checksums == CM_SOME_CHECKSUMS)
            cm_checksums_take(instance);
        instance->c.workload->verify(&instance->c);
        cm_buffers_check_guards(instance);
        cm_repeat_iterations(runner, measurement);
        cm_checksums_judge(instance);
    }
    instance->device->ops->range(NULL);
    bool ok = all_well(runner, measurement, when) &&
              check_together(runner, measurement, instance->c.workload->audit, when);
    measurement->verification_s += cm_now() - began_s;
    return ok;
}

/* A pause inside a sample spoils the figures. A case that stops with no signal is begun again. */
static void mind_suspensions(struct cm_instance *instance, int before)
{
    if (cm_suspensions() == before || instance->status != CM_OK)
        return;
    if (cm_watch_tries() < MOST_TRIES)
        instance->status = CM_STOPPED;
    else
        cm_fail(&instance->c, "the process was suspended in each of %d tries", MOST_TRIES);
}

/* Determinism takes a third run beside the two verified: the warm-up's last, where that serves. */
static double warm_up(struct cm_runner *runner, struct cm_instance *instance, double guess_s)
{
    bool serves = cm_warm_up_iterations(instance) != 0 && !cm_changes_inputs(&instance->c);
    if (!serves && !runner->unchecked && !cm_checksums_repeat(&instance->c)) {
        cm_run_afresh(runner, instance);
        cm_determinism_observe(instance);
    }
    cm_watch_phase("warm-up");
    double iteration_s = cm_warm_up(&runner->timer, instance, guess_s);
    cm_watch_phase("warm-up");
    if (serves)
        cm_determinism_observe(instance);
    return iteration_s;
}

static bool trace(struct cm_runner *runner, struct cm_measurement *measurement, int suspensions)
{
    struct cm_instance *instance = &measurement->instance;
    if (!cm_is_traced(&instance->c))
        return true;
    instance->device->ops->range("trace");
    cm_trace_case(&runner->timer, instance, &measurement->samples, &measurement->timeline);
    instance->device->ops->range(NULL);
    mind_suspensions(instance, suspensions);
    cm_checksums_judge(instance);
    return all_well(runner, measurement, ", while tracing");
}

static void time_parts(struct cm_runner *runner, struct cm_measurement *measurement,
                       int suspensions)
{
    struct cm_instance *instance = &measurement->instance;
    if (!instance->c.has_parts && !(cm_overlaps(&instance->c) && instance->c.comm))
        return;
    cm_watch_phase("the timing of the parts");
    instance->device->ops->range("parts alone");
    cm_sample_parts(&runner->timer, instance, &measurement->samples, &measurement->parts);
    instance->device->ops->range(NULL);
    mind_suspensions(instance, suspensions);
    cm_checksums_judge(instance);
    all_well(runner, measurement, ", while timing the parts");
}

static void time_and_verify(struct cm_runner *runner, struct cm_measurement *measurement)
{
    struct cm_instance *instance = &measurement->instance;
    const struct cm_device_ops *ops = instance->device->ops;
    double iteration_s = cm_run_afresh(runner, instance);
    if (runs_a_model(&instance->c))
        cm_watch_allow_like(iteration_s * fmax(instance->c.work.operations, 1));
    if (!verify(runner, measurement, ", before timing"))
        return;

    ops->range("warm-up");
    iteration_s = warm_up(runner, instance, iteration_s);
    cm_buffers_poison(instance);
    cm_timer_wait(&runner->timer);
    ops->range(NULL);
    if (!all_well(runner, measurement, ", in warm-up"))
        return;

    cm_watch_phase("sampling");
    ops->range("sample");
    measurement->samples.batch = runner->batch;
    int suspensions = cm_suspensions();
    double least_s = runner->resolve_energy ? runner->metering->energy_seconds : runner->least_s;
    if (instance->c.period_s > 0) {
        cm_sample_steps(runner, measurement, iteration_s, least_s);
    } else {
        cm_sample(&runner->timer, instance, iteration_s, least_s, &measurement->samples);
        cm_health_note_load(runner->health);
    }
    ops->range(NULL);
    measure_memory(measurement);
    mind_suspensions(instance, suspensions);
    if (!all_well(runner, measurement, ", while timing") ||
        !check_together(runner, measurement, instance->c.workload->inspect, ", after timing"))
        return;
    if (cm_changes_inputs(&instance->c))
        cm_run_afresh(runner, instance);
    if (verify(runner, measurement, ", after timing") && trace(runner, measurement, suspensions))
        time_parts(runner, measurement, suspensions);
}

double cm_paced_iterations(const struct cm_team *team, const struct cm_measurement *measurement)
{
    const struct cm_samples *samples = &measurement->samples;
    const struct cm_case *c = &measurement->instance.c;
    double iterations = samples->iterations * fmax(c->work.operations, 1), busy_s = 0;
    for (int64_t i = 0; i < samples->count; i++)
        busy_s += samples->time_s[i] / (double)samples->count * iterations;
    /* A gap that was asked for is a part of the pace, and its energy the iteration's. */
    busy_s += c->gap_s * samples->iterations;
    double spare_s = busy_s - LEAST_DUTY * (samples->ended_s - samples->began_s);
    cm_team_sum(team, &spare_s, 1);
    return spare_s >= 0 && samples->count && c->period_s == 0 ? iterations : NAN;
}

static void account_energy(struct cm_runner *runner, struct cm_measurement *measurement)
{
    const struct cm_samples *samples = &measurement->samples;
    const struct cm_case *c = &measurement->instance.c;
    measurement->metered.phase_s = c->gap_s > 0
                                       ? fmin(c->gap_s, cm_mean(samples->time_s, samples->count))
                                       : c->period_s * fmin(c->duty, 1 - c->duty);
    cm_metering_account(runner->metering, runner->team, samples->began_s, samples->ended_s,
                        cm_paced_iterations(runner->team, measurement), &measurement->metered);
    if (c->period_s > 0)
        cm_describe_steps(runner, measurement);
}

/* fmax turns what a workload does not count, NaN, into 0. */
static double longest_step_s(const struct cm_instance *instance)
{
    const struct cm_case *c = &instance->c;
    bool gpu = c->info->backend == CM_CUDA;
    double bytes_per_s = gpu ? SLOWEST_GPU_LINK_BYTES_PER_S : SLOWEST_CPU_LINK_BYTES_PER_S;
    if (c->workload->kind == CM_SINGLE_DEVICE)
        bytes_per_s = SLOWEST_MEMORY_BYTES_PER_S;
    double iteration_s =
        fmax(c->work.flops, 0) / (gpu ? SLOWEST_GPU_FLOPS_PER_S : SLOWEST_CPU_FLOPS_PER_S) +
        fmax(c->work.bytes, 0) / bytes_per_s;
    double step_s = fmax(instance->memory_bytes, 0) / SLOWEST_MEMORY_BYTES_PER_S +
                    iteration_s * fmax(c->work.operations, 1);
    return gpu && runs_a_model(c) ? step_s / GPU_MODEL_SPEED_UP : step_s;
}

void cm_measure(struct cm_runner *runner, const struct cm_spec *spec,
                struct cm_measurement *measurement)
{
    struct cm_device *device = &runner->placement->device;
    struct cm_instance *instance = &measurement->instance;
    *measurement = (struct cm_measurement){0};
    cm_instance_plan(instance, spec, &device->info, runner->team->rank, runner->team->ranks);
    instance->device = device;
    instance->c.stream = &runner->timer.stream;
    device->error = (struct cm_error){0};
    cm_watch_allow(longest_step_s(instance));
    cm_watch_phase("planning");

    char *name = cm_spec_text(spec, false);
    device->ops->range(name);
    free(name);
    if (prepare(runner, measurement))
        time_and_verify(runner, measurement);
    /* A rank that had no fault may have had its buffers' filling under way. */
    cm_timer_wait(&runner->timer);
    device->ops->range(NULL);

    /* Only a case that was verified has times. */
    if (instance->status != CM_OK) {
        cm_samples_free(&measurement->samples);
        measurement->samples = (struct cm_samples){0};
        measurement->parts.count = measurement->timeline.count = 0;
    }
    cm_watch_safe_phase("the summary");
    if (runner->timer.company)
        cm_company_finish(runner->timer.company);
    if (runner->metering)
        account_energy(runner, measurement);
    cm_compare_checksums(runner, measurement);
    cm_summarise(runner, measurement);
    if (runner->observe)
        runner->observe(runner->observer, measurement);
}

void cm_measurement_free(struct cm_measurement *measurement)
{
    cm_instance_free(&measurement->instance);
    cm_samples_free(&measurement->samples);
    if (measurement->timeline.tasks.table)
        cm_rows_free(&measurement->timeline.tasks);
    cm_metered_free(&measurement->metered);
    free(measurement->cycles);
    cm_row_free(&cm_summary_table, &measurement->row);
    free(measurement->rank_median_s);
    free(measurement->world_ranks);
}
