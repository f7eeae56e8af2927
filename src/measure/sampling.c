/* docs/method.md gives the reasons for these rules and numbers. */
#include "src/measure/sampling.h"

#include "src/cluster/watch.h"
#include "src/measure/statistics.h"
#include "src/measure/timeline.h"

#include <math.h>
#include <stdlib.h>

#define WARM_UP_S 0.02
#define LONGEST_WARM_UP_BATCH_S 0.25
#define ROUND_S 0.05
#define LOADING_ROUND_S 0.01
#define SHORTEST_SAMPLE_S 1e-3
#define COMMUNICATING_SAMPLE_S 0.01
#define SHORTEST_ITERATION_S 1e-8
#define GPU_LOAD_S 1.0
#define TIME_CAP_S 3.0
#define WANTED_INTERVAL 0.01

enum { COMMUNICATING_BATCH = 20, LONGEST_BATCH = 10000, LEAST_SAMPLES = 20 };
/* Without --samples, batches grow rather than let a long case pass this many samples. */
enum { MOST_SAMPLES = 100000 };

struct loop {
    struct cm_timer *timer;
    struct cm_instance *instance;
    const struct cm_sampling *asked;
    struct cm_samples *samples;
    double least_s, sample_s, elapsed_s;
    bool lead_in;
};

static bool must_stop(struct cm_instance *instance)
{
    return cm_instance_status(instance) != CM_OK || cm_stop_signal();
}

/* What batches are sized by: one `enqueue`, or one message of a pair's window. */
static double step_s(const struct cm_case *c, double iteration_s)
{
    return c->comm ? iteration_s : iteration_s * fmax(c->work.operations, 1);
}

int64_t cm_warm_up_iterations(const struct cm_instance *instance)
{
    int64_t asked = instance->spec->sampling.warmup;
    /* The guess includes making connections, and would give batches that are far too short. */
    return asked == 0 && instance->c.comm ? 1 : asked;
}

double cm_warm_up(struct cm_timer *timer, struct cm_instance *instance, double guess_s)
{
    int64_t asked = cm_warm_up_iterations(instance), done = 0;
    double spent_s = 0, agreed[2] = {guess_s, 0};
    cm_team_max(timer->team, agreed, 2);
    while (!agreed[1] && (asked < 0 ? spent_s < WARM_UP_S && done < LONGEST_BATCH : done < asked)) {
        int64_t batch = done + 1 < LONGEST_BATCH ? done + 1 : LONGEST_BATCH;
        batch = asked >= 0 && asked - done < batch ? asked - done : batch;
        double time_s, before_s = agreed[0];
        double batch_s = before_s * fmax(instance->c.work.operations, 1);
        batch = (int64_t)fmin((double)batch, fmax(LONGEST_WARM_UP_BATCH_S / batch_s, 1));
        cm_watch_expect(batch_s * (double)batch);
        cm_timer_run(timer, instance, (struct cm_round){1, batch}, &time_s, NULL);
        agreed[0] = time_s;
        agreed[1] = must_stop(instance);
        cm_team_max(timer->team, agreed, 2);
        spent_s += step_s(&instance->c, agreed[0]) * (double)batch;
        done += batch;
        /* A disturbance only ever makes a batch longer. */
        agreed[0] = fmin(agreed[0], before_s);
    }
    return fmax(agreed[0], SHORTEST_ITERATION_S);
}

static int64_t choose_batch(const struct loop *loop, double iteration_s)
{
    if (loop->asked->timing == CM_ISOLATED_TIMING)
        return 1;
    double batch = loop->instance->c.comm
                       ? fmin(COMMUNICATING_BATCH, ceil(COMMUNICATING_SAMPLE_S / iteration_s))
                       : ceil(SHORTEST_SAMPLE_S / iteration_s);
    if (loop->asked->samples < 0)
        batch = fmax(batch,
                     floor(fmax(loop->asked->seconds, loop->least_s) / MOST_SAMPLES / iteration_s));
    return (int64_t)fmin(batch, LONGEST_BATCH);
}

static int choose_round_length(const struct loop *loop)
{
    const struct cm_sampling *asked = loop->asked;
    double samples = fmin(ROUND_S / loop->sample_s, CM_ROUND_SAMPLES);
    if (asked->seconds > 0)
        samples = fmin(samples, ceil((fmax(asked->seconds, loop->least_s) - loop->elapsed_s) /
                                     loop->sample_s));
    if (asked->samples > loop->samples->count)
        samples = fmin(samples, (double)(asked->samples - loop->samples->count));
    return (int)fmax(samples, 1);
}

void cm_samples_make_room(struct cm_samples *samples, int more, bool communicating)
{
    if (samples->count + more <= samples->room)
        return;
    samples->room = 2 * samples->count + more;
    samples->time_s = cm_reallocate(samples->time_s, samples->room, sizeof(double));
    samples->start_s = cm_reallocate(samples->start_s, samples->room, sizeof(double));
    if (communicating)
        samples->slowest_s = cm_reallocate(samples->slowest_s, samples->room, sizeof(double));
}

static void run_round(struct loop *loop, int count)
{
    struct cm_samples *samples = loop->samples;
    double *time_s = samples->time_s + samples->count, *start_s = samples->start_s + samples->count;
    double gap_s = loop->instance->c.gap_s;
    if (loop->asked->timing == CM_STREAM_TIMING || loop->instance->c.comm) {
        struct cm_round round = {count, samples->batch, loop->lead_in, gap_s};
        cm_timer_run(loop->timer, loop->instance, round, time_s, start_s);
    } else {
        /* Ranks that do not communicate have no barrier on their streams. */
        for (int i = 0; i < count; i++) {
            cm_team_barrier(loop->timer->team);
            cm_timer_run(loop->timer, loop->instance, (struct cm_round){1, 1, .gap_s = gap_s},
                         time_s + i, start_s + i);
        }
    }
    samples->iterations += (double)(count * samples->batch + loop->lead_in);
    samples->ended_s = cm_now();
}

/* Whether other teams are sampling. A signal that has reached one of them stops this one too. */
static bool has_company(struct loop *loop, bool sampling)
{
    struct cm_company *company = loop->timer->company;
    enum cm_company_state state = company ? cm_company_poll(company, sampling) : CM_COMPANY_DONE;
    if (state == CM_COMPANY_STOPPED && loop->instance->status == CM_OK)
        loop->instance->status = CM_STOPPED;
    return state == CM_COMPANY_SAMPLING;
}

/* Untimed, so that the last team to finish has the same load beside it as the first. */
static bool keep_company(struct loop *loop)
{
    double ignored_s[CM_ROUND_SAMPLES];
    int count = (int)fmin(ceil(LOADING_ROUND_S / loop->sample_s), CM_ROUND_SAMPLES);
    for (;;) {
        bool alone = !has_company(loop, false);
        double agreed[] = {must_stop(loop->instance), alone};
        cm_team_max(loop->timer->team, agreed, CM_LENGTH(agreed));
        if (agreed[0] || agreed[1]) {
            cm_company_finish(loop->timer->company);
            has_company(loop, false);
            return !agreed[0];
        }
        struct cm_round round = {count, loop->samples->batch, .gap_s = loop->instance->c.gap_s};
        cm_timer_run(loop->timer, loop->instance, round, ignored_s, NULL);
    }
}

/* A round, and the one exchange after it. False after a failure or a signal. */
static bool take_round(struct loop *loop)
{
    enum { FAILED, ELAPSED, TIMES };
    struct cm_samples *samples = loop->samples;
    bool communicating = loop->instance->c.comm;
    int count = choose_round_length(loop);
    cm_samples_make_room(samples, count, communicating);
    cm_watch_expect(loop->sample_s * count);
    run_round(loop, count);
    has_company(loop, true);

    double agreed[TIMES + CM_ROUND_SAMPLES] = {must_stop(loop->instance),
                                               samples->ended_s - samples->began_s};
    memcpy(agreed + TIMES, samples->time_s + samples->count, count * sizeof *agreed);
    cm_team_max(loop->timer->team, agreed, TIMES + (communicating ? count : 0));
    if (communicating)
        memcpy(samples->slowest_s + samples->count, agreed + TIMES, count * sizeof *agreed);
    samples->count += count;
    loop->sample_s = fmax(agreed[ELAPSED] - loop->elapsed_s, SHORTEST_ITERATION_S) / count;
    loop->elapsed_s = agreed[ELAPSED];
    return !agreed[FAILED];
}

/* Sorting idles the device, so this looks again only when there are a quarter more samples. */
static bool has_converged(const struct cm_team *team, struct cm_samples *samples)
{
    if (4 * samples->count < 5 * samples->judged_count)
        return false;
    samples->judged_count = samples->count;
    double interval = cm_median_interval(samples->slowest_s ? samples->slowest_s : samples->time_s,
                                         samples->count);
    cm_team_max(team, &interval, 1);
    return interval <= WANTED_INTERVAL;
}

/* From what all ranks have agreed on, so all stop together. */
const char *cm_reason_to_stop(const struct cm_team *team, const struct cm_instance *instance,
                              struct cm_samples *samples, double elapsed_s)
{
    const struct cm_sampling *asked = &instance->spec->sampling;
    const struct cm_case *c = &instance->c;
    int64_t count = samples->count;
    if (asked->samples > 0 && count >= asked->samples)
        return "samples";
    if (asked->seconds > 0 && elapsed_s >= asked->seconds)
        return "seconds";
    bool boosted = c->info->backend == CM_CUDA && c->work.flops > 0 && elapsed_s < GPU_LOAD_S;
    if (asked->samples > 0 || asked->seconds > 0 || count < LEAST_SAMPLES || boosted)
        return NULL;
    if (has_converged(team, samples))
        return "converged";
    return elapsed_s >= TIME_CAP_S ? "time_cap" : NULL;
}

bool cm_sample(struct cm_timer *timer, struct cm_instance *instance, double iteration_s,
               double least_s, struct cm_samples *samples)
{
    struct loop loop = {timer, instance, &instance->spec->sampling, samples, least_s};
    iteration_s = step_s(&instance->c, iteration_s);
    if (instance->c.gap_s > 0)
        samples->batch = 1;
    else if (!samples->batch)
        samples->batch = choose_batch(&loop, iteration_s);
    loop.sample_s = iteration_s * (double)samples->batch + instance->c.gap_s;
    /* A short iteration would feel the launch that finds the device idle. A barrier hides it too.
     */
    loop.lead_in = loop.asked->timing == CM_STREAM_TIMING && !instance->c.comm &&
                   samples->batch > 1 && !instance->c.host_clock && !instance->c.own_time_s;

    if (timer->company)
        cm_company_start(timer->company);
    cm_team_barrier(timer->team);
    samples->began_s = cm_now();
    while (!samples->stop_reason) {
        if (!take_round(&loop))
            return false;
        if (loop.elapsed_s >= least_s)
            samples->stop_reason =
                cm_reason_to_stop(timer->team, instance, samples, loop.elapsed_s);
    }
    return !timer->company || keep_company(&loop);
}

void cm_samples_free(struct cm_samples *samples)
{
    free(samples->time_s);
    free(samples->start_s);
    free(samples->slowest_s);
}

double cm_sampled_enqueue_s(const struct cm_case *c, const struct cm_samples *samples)
{
    return cm_mean(samples->slowest_s ? samples->slowest_s : samples->time_s, samples->count) *
           fmax(c->work.operations, 1);
}

/* A pipeline's steps are long, and it has no `overlap` that would need their precision. */
static int most_part_samples(const struct cm_case *c)
{
    return c->stages > 1 ? 3 : CM_PART_SAMPLES;
}

void cm_sample_parts(struct cm_timer *timer, struct cm_instance *instance,
                     const struct cm_samples *samples, struct cm_part_samples *parts)
{
    int64_t batch = samples->batch < COMMUNICATING_BATCH ? samples->batch : COMMUNICATING_BATCH;
    parts->batch = batch;
    int most = most_part_samples(&instance->c);
    parts->count = samples->count < most ? (int)samples->count : most;
    cm_watch_expect(cm_sampled_enqueue_s(&instance->c, samples) * (double)batch);
    for (int turn = 0;
         turn < parts->count * CM_PARTS && cm_team_first(timer->team, cm_stop_signal()) < 0;
         turn++) {
        int part = turn % CM_PARTS, i = turn / CM_PARTS;
        instance->c.part = part;
        cm_team_barrier(timer->team);
        cm_timer_run(timer, instance, (struct cm_round){1, batch}, &parts->time_s[part][i],
                     &parts->start_s[part][i]);
    }
    instance->c.part = CM_WHOLE;
    memcpy(parts->slowest_s, parts->time_s, sizeof parts->slowest_s);
    for (int part = 0; part < CM_PARTS; part++)
        cm_team_max(timer->team, parts->slowest_s[part], parts->count);
}

double cm_longest_sampling_s(const struct cm_instance *instance, double iteration_s, double least_s)
{
    const struct cm_sampling *asked = &instance->spec->sampling;
    const struct cm_case *c = &instance->c;
    bool communicating = c->workload->kind != CM_SINGLE_DEVICE && c->ranks > 1;
    double sample_s = iteration_s + c->gap_s;
    if (asked->timing == CM_STREAM_TIMING)
        sample_s += communicating ? COMMUNICATING_SAMPLE_S : SHORTEST_SAMPLE_S;
    double sampling_s = asked->seconds > 0 ? asked->seconds + sample_s : INFINITY;
    if (asked->samples > 0)
        sampling_s = fmin(sampling_s, (double)asked->samples * sample_s);
    if (isinf(sampling_s))
        sampling_s = fmax(TIME_CAP_S, LEAST_SAMPLES * sample_s);
    sampling_s = fmax(sampling_s, least_s);
    double traced_s =
        cm_is_traced(c) ? iteration_s + fmin(sampling_s, CM_TRACED_ITERATIONS * iteration_s) : 0;
    if (c->has_parts || (communicating && cm_overlaps(c)))
        sampling_s += CM_PARTS * fmin(sampling_s, most_part_samples(c) * sample_s);
    return sampling_s + traced_s + WARM_UP_S +
           (double)(asked->warmup < 0 ? 1 : asked->warmup) * iteration_s;
}
