/* How long a plan takes. The rates are those of a slow machine: a limit too long costs little. */
#include "config.h"

#include "src/study/study.h"

#include "src/case/largest.h"
#include "src/device/backend.h"
#include "src/division/run_case.h"
#include "src/measure/sampling.h"
#include "src/measure/steps.h"

#include <math.h>

static const struct rates {
    double flops_per_s[CM_DTYPE_COUNT];
    double memory_bytes_per_s, link_bytes_per_s;
    double checked_bytes_per_s; /* filling and verifying a case's buffers */
} slow_rates[CM_BACKEND_COUNT] = {
    [CM_CPU] = {{5e9, 1e10, 1e10, 1e10, 1e10, 1e10, 1e10, 1e10, 1e10, 1e10}, 2e9, 2e8, 1e8},
    [CM_CUDA] = {{4e12, 1e13, 4e13, 8e13, 8e13, 8e13, 8e13, 8e13, 8e13, 8e13}, 5e11, 2e9, 5e8},
};

#define LATENCY_S 2e-5 /* for each doubling of the ranks */
#define LOAD_S 1e-6    /* an operation so short that the device has to time it itself */
#define CASE_S 0.5
#define TEAM_S 1.0   /* a round's new communicators */
#define ENERGY_S 6.1 /* what --energy asks of NVML's 1 s average */
#define START_S 30.0
#define START_RANKS_PER_S 128.0
#define CONTAINER_S 300.0 /* the image may have to be fetched */
#define MARGIN 2.0
/* A model's bytes are its weights' way to and from memory. Only about this share crosses a link. */
#define MODEL_LINK_SHARE 0.1
/* Slurm may send its signal up to a minute early. */
enum { NOTICE_S = 60, EARLY_S = 60 };
enum { REPORT_MINUTES = 10 };

static bool is_alone(const struct cm_case *c)
{
    return c->workload->kind == CM_SINGLE_DEVICE || c->ranks == 1;
}

/* fmax turns what a workload does not count, NaN, into 0. */
static double moving_s(const struct cm_instance *instance, const struct rates *rates)
{
    const struct cm_case *c = &instance->c;
    const json_t *sent = json_object_get(instance->metrics, "sent_bytes");
    double bytes = fmax(c->work.bytes, 0) * fmax(c->work.bus_factor, 1);
    if (is_alone(c))
        return bytes / rates->memory_bytes_per_s;
    if (c->traced && sent)
        return bytes / rates->memory_bytes_per_s +
               json_number_value(sent) / rates->link_bytes_per_s;
    return bytes * (c->work.tokens > 0 ? MODEL_LINK_SHARE : 1) / rates->link_bytes_per_s;
}

static double iteration_s(const struct cm_instance *instance, const struct rates *rates)
{
    const struct cm_case *c = &instance->c;
    double latency_s = c->own_time_s && !c->host_clock ? LOAD_S : LATENCY_S;
    double one_s = fmax(c->work.flops, 0) / rates->flops_per_s[c->work.dtype] +
                   moving_s(instance, rates) + latency_s * (is_alone(c) ? 1 : log2(c->ranks) + 1);
    return one_s * fmax(c->work.operations, 1);
}

/* By how much a pipeline's bubble lengthens an iteration, whatever the schedule. */
static double stretch_of(const struct cm_instance *instance)
{
    const struct cm_case *c = &instance->c;
    const json_t *counted = json_object_get(instance->metrics, "microbatches");
    double microbatches = json_number_value(counted);
    if (!counted && cm_param_index(c->workload, "microbatches") >= 0)
        microbatches = (double)cm_param(c, "microbatches");
    return c->stages > 1 ? 1 + (c->stages - 1) / fmax(microbatches, 1) : 1;
}

static double case_s(const struct cm_instance *instance, bool energy)
{
    const struct cm_case *c = &instance->c;
    const struct rates *rates = &slow_rates[c->info->backend];
    double each_s = iteration_s(instance, rates) * stretch_of(instance);
    double least_s = energy ? ENERGY_S : 0;
    double sampling_s = c->period_s > 0
                            ? (double)cm_step_cycles(instance, least_s) * (c->period_s + each_s)
                            : cm_longest_sampling_s(instance, each_s, least_s);
    return CASE_S + fmax(instance->memory_bytes, 0) / rates->checked_bytes_per_s + 3 * each_s +
           sampling_s;
}

/* 0, and the reason, for a case that would be skipped. */
static double planned_s(const struct cm_spec *whole, const struct cm_trial *trial,
                        const struct cm_device_info *info, bool energy, struct cm_error *reason)
{
    int members;
    int rounds = cm_case_rounds(whole, trial->nodes, trial->ranks_per_node, &members, reason);
    if (!rounds)
        return 0;
    struct cm_spec spec = *whole;
    if (spec.sampling.seconds > 0)
        spec.sampling.seconds /= rounds;
    struct cm_instance instance;
    cm_instance_plan_largest(&instance, &spec, info, 0, members);
    /* The jobs' program may have the back end that this one lacks. */
    bool skipped = instance.status != CM_OK && cm_backend_ops(info->backend);
    if (skipped)
        cm_error_set(reason, "%s", instance.reason.text);
    double round_s = rounds > 1 ? case_s(&instance, false) + TEAM_S : case_s(&instance, energy);
    cm_instance_free(&instance);
    return skipped ? 0 : rounds * round_s + (rounds > 1 && energy ? ENERGY_S : 0);
}

void cm_estimate_trial(struct cm_trial *trial, const struct cm_study *study,
                       const struct cm_plan *plan, const struct cm_device_info *info, bool energy)
{
    struct cm_error reason = {0};
    double cases_s = 0;
    for (int i = 0; i < plan->count; i++)
        cases_s += planned_s(&plan->specs[i], trial, info, energy, &reason);
    trial->estimate_s = cases_s + START_S + cm_trial_ranks(trial) / START_RANKS_PER_S +
                        (study->site.container ? CONTAINER_S : 0);
    double minutes = ceil((MARGIN * trial->estimate_s + NOTICE_S + EARLY_S) / 60);
    trial->minutes =
        study->site.minutes > 0 ? study->site.minutes : (int)fmin(minutes, study->most_minutes);
    if (cases_s == 0) {
        trial->state = CM_LEFT_OUT;
        trial->detail = reason;
    }
}

int cm_report_minutes(const struct cm_study *study)
{
    const struct cm_site *site = &study->site;
    const char *given = json_string_value(json_object_get(site->report_options, "time"));
    int minutes = study->most_minutes < REPORT_MINUTES ? study->most_minutes : REPORT_MINUTES;
    if (given)
        cm_parse_minutes(given, &minutes, &(struct cm_error){0});
    return minutes;
}

int cm_notice_s(int minutes)
{
    return minutes > 3 ? NOTICE_S : NOTICE_S / 4;
}

int cm_study_starts(const struct cm_study *study)
{
    return study->as_steps || study->site.never_requeue ? 1 : 1 + study->site.requeues;
}
