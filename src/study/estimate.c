/* How long a plan takes: on a usual machine, for its cost, and on a slow one, for its time limit.
 */
#include "config.h"

#include "src/study/study.h"

#include "src/case/largest.h"
#include "src/device/backend.h"
#include "src/division/run_case.h"
#include "src/measure/sampling.h"
#include "src/measure/steps.h"

#include <math.h>

enum pace { USUAL, SLOW, PACES };

static const struct rates {
    double flops_per_s[3]; /* of fp64, of fp32, and of the narrower types */
    double memory_bytes_per_s;
    double link_bytes_per_s[2]; /* within a node, and between nodes */
    double checked_bytes_per_s; /* filling and verifying a case's buffers */
    double settling_s;          /* until a case's median has; 0: it never does */
    double start_s;
} all_rates[CM_BACKEND_COUNT][PACES] = {
    [CM_CPU] = {{{2e10, 4e10, 4e10}, 8e9, {2e9, 1e9}, 5e8, 2, 5},
                {{5e9, 1e10, 1e10}, 2e9, {2e8, 2e8}, 1e8, 0, 30}},
    [CM_CUDA] = {{{3e13, 3e13, 4e14}, 2e12, {2e11, 4e10}, 2e10, 1, 20},
                 {{4e12, 1e13, 8e13}, 5e11, {2e9, 2e9}, 5e8, 0, 30}},
};

#define LATENCY_S 2e-5 /* for each doubling of the ranks */
#define LOAD_S 1e-6    /* an operation so short that the device has to time it itself */
#define CASE_S 0.5
#define TEAM_S 1.0   /* a round's new communicators */
#define ENERGY_S 6.1 /* what --energy asks of NVML's 1 s average */
#define START_RANKS_PER_S 128.0
#define CONTAINER_S 300.0 /* the image may have to be fetched */
#define MARGIN 2.0
/* A model's bytes are its weights' way to and from memory. Only about this share crosses a link. */
#define MODEL_LINK_SHARE 0.1
/* Slurm may send its signal up to a minute early. */
enum { NOTICE_S = 60, EARLY_S = 60 };
enum { REPORT_MINUTES = 10, LEAST_SAMPLES = 20 };

static bool is_alone(const struct cm_case *c)
{
    return c->workload->kind == CM_SINGLE_DEVICE || c->ranks == 1;
}

/* fmax turns what a workload does not count, NaN, into 0. */
static double moving_s(const struct cm_instance *instance, const struct rates *rates, int nodes)
{
    const struct cm_case *c = &instance->c;
    double link_bytes_per_s = rates->link_bytes_per_s[nodes > 1];
    const json_t *sent = json_object_get(instance->metrics, "sent_bytes");
    double bytes = fmax(c->work.bytes, 0) * fmax(c->work.bus_factor, 1);
    if (is_alone(c))
        return bytes / rates->memory_bytes_per_s;
    if (c->traced && sent)
        return bytes / rates->memory_bytes_per_s + json_number_value(sent) / link_bytes_per_s;
    return bytes * (c->work.tokens > 0 ? MODEL_LINK_SHARE : 1) / link_bytes_per_s;
}

static double flops_per_s(const struct rates *rates, enum cm_dtype dtype)
{
    return rates->flops_per_s[dtype < CM_TF32 ? dtype : CM_TF32] / (dtype == CM_TF32 ? 2 : 1);
}

static double iteration_s(const struct cm_instance *instance, const struct rates *rates, int nodes)
{
    const struct cm_case *c = &instance->c;
    double latency_s = c->own_time_s && !c->host_clock ? LOAD_S : LATENCY_S;
    double one_s = fmax(c->work.flops, 0) / flops_per_s(rates, c->work.dtype) +
                   moving_s(instance, rates, nodes) +
                   latency_s * (is_alone(c) ? 1 : log2(c->ranks) + 1);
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

static double sampling_s(struct cm_instance instance, double each_s, double settling_s, bool energy)
{
    double least_s = energy ? ENERGY_S : 0, period_s = instance.c.period_s;
    if (period_s > 0)
        return (double)cm_step_cycles(&instance, least_s) * (period_s + each_s);
    struct cm_spec spec = *instance.spec;
    if (settling_s > 0 && spec.sampling.samples <= 0 && spec.sampling.seconds <= 0)
        spec.sampling.seconds = fmax(settling_s, LEAST_SAMPLES * (each_s + instance.c.gap_s));
    instance.spec = &spec;
    return cm_longest_sampling_s(&instance, each_s, least_s);
}

static double case_s(const struct cm_instance *instance, enum pace pace, int nodes, bool energy)
{
    const struct rates *rates = &all_rates[instance->c.info->backend][pace];
    double each_s = iteration_s(instance, rates, nodes) * stretch_of(instance);
    return CASE_S + fmax(instance->memory_bytes, 0) / rates->checked_bytes_per_s + 3 * each_s +
           sampling_s(*instance, each_s, rates->settling_s, energy);
}

/* Adds to `times_s`, or gives the reason why the case would be skipped. */
static void add_case(double times_s[PACES], const struct cm_spec *whole,
                     const struct cm_trial *trial, const struct cm_device_info *info, bool energy,
                     struct cm_error *reason)
{
    int members;
    int rounds = cm_case_rounds(whole, trial->nodes, trial->ranks_per_node, &members, reason);
    if (!rounds)
        return;
    struct cm_spec spec = *whole;
    if (spec.sampling.seconds > 0)
        spec.sampling.seconds /= rounds;
    struct cm_instance instance;
    cm_instance_plan_largest(&instance, &spec, info, 0, members);
    /* The jobs' program may have the back end that this one lacks. */
    bool skipped = instance.status != CM_OK && cm_backend_ops(info->backend);
    if (skipped)
        cm_error_set(reason, "%s", instance.reason.text);
    for (int pace = 0; pace < PACES && !skipped; pace++) {
        double round_s = case_s(&instance, pace, trial->nodes, energy && rounds == 1);
        times_s[pace] += rounds > 1 ? rounds * (round_s + TEAM_S) + energy * ENERGY_S : round_s;
    }
    cm_instance_free(&instance);
}

void cm_estimate_trial(struct cm_trial *trial, const struct cm_study *study,
                       const struct cm_plan *plan, const struct cm_device_info *info, bool energy)
{
    struct cm_error reason = {0};
    double cases_s[PACES] = {0};
    for (int i = 0; i < plan->count; i++)
        add_case(cases_s, &plan->specs[i], trial, info, energy, &reason);
    const struct rates *rates = all_rates[info->backend];
    double ranks_s = cm_trial_ranks(trial) / START_RANKS_PER_S;
    trial->estimate_s = cases_s[USUAL] + rates[USUAL].start_s + ranks_s;
    double slow_s =
        cases_s[SLOW] + rates[SLOW].start_s + ranks_s + (study->site.container ? CONTAINER_S : 0);
    double minutes = ceil((MARGIN * slow_s + NOTICE_S + EARLY_S) / 60);
    trial->minutes =
        study->site.minutes > 0 ? study->site.minutes : (int)fmin(minutes, study->most_minutes);
    if (cases_s[SLOW] == 0) {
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
