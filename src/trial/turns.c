/* docs/gates.md gives the reasons for these rules and numbers. */
#include "config.h"

#include "src/trial/turns.h"

#include <float.h>
#include <math.h>
#include <omp.h>

/* Forty times and more what the clock itself takes. */
#define SHORTEST_CPU_SAMPLE_S 2e-5
#define SHORTEST_GPU_SAMPLE_S 2e-4
/* A sample that takes less than this share of the fastest checked one is checked too. */
#define UNCHECKED_SHARE 0.9
enum { WARM_UP_TURNS = 2 };

struct player {
    struct cm_subject *subject;
    double checked_s; /* the fastest sample whose calls were all checked */
    bool last_checked;
};

static struct cm_samples *samples_of(const struct player *player)
{
    return &player->subject->measurement.samples;
}

static bool check_calls(struct cm_subject *subject, int first)
{
    for (int slot = first; slot <= subject->last_slot; slot++)
        if (!cm_subject_check(subject, slot))
            return false;
    return true;
}

/* A candidate that lowers the count would slow the default. */
static void restore_threads(const void *threads)
{
    omp_set_num_threads(*(const int *)threads);
}

/* Any gap holds a GPU until the calls are all enqueued, or a short one would time its launch. */
static double gap_of(const struct cm_case *c)
{
    return c->info->backend == CM_CUDA ? fmax(c->gap_s, DBL_MIN) : c->gap_s;
}

static bool take_turn(struct cm_subject *subject, int calls, double *time_s, double *start_s)
{
    struct cm_case *c = &subject->measurement.instance.c;
    cm_subject_enter(subject, CM_GATE_TIMING, "in a timed call");
    if (c->info->backend == CM_CPU)
        cm_cpu_launch(c->stream, restore_threads, &c->info->units, sizeof c->info->units);
    cm_draws_move(&subject->draws);
    for (int slot = 1; slot <= calls; slot++) {
        cm_draws_renew(&subject->draws, CM_CHEAP_INPUTS);
        cm_draws_deal(&subject->draws, slot);
    }
    if (!cm_param(c, "cache"))
        cm_draws_chill(&subject->draws, calls);
    struct cm_round round = {.batch = calls, .gap_s = gap_of(c)};
    return cm_subject_call(subject, round, time_s, start_s) &&
           (!cm_draws_look_unwritten(&subject->draws, calls) || check_calls(subject, 1));
}

static bool warm_up(struct cm_subject *subject)
{
    struct cm_instance *instance = &subject->measurement.instance;
    const struct cm_sampling *asked = &subject->spec->sampling;
    double least_s = INFINITY, time_s;
    for (int64_t i = 0; i < (asked->warmup < 0 ? WARM_UP_TURNS : asked->warmup); i++) {
        if (!take_turn(subject, 1, &time_s, NULL))
            return false;
        least_s = fmin(least_s, time_s);
    }
    bool gpu = instance->c.info->backend == CM_CUDA;
    double calls = ceil((gpu ? SHORTEST_GPU_SAMPLE_S : SHORTEST_CPU_SAMPLE_S) / least_s);
    bool alone = asked->timing == CM_ISOLATED_TIMING || instance->c.gap_s > 0;
    subject->measurement.samples.batch =
        alone ? 1 : (int64_t)fmax(1, fmin(calls, subject->draws.slots));
    return true;
}

static bool take_sample(struct player *player)
{
    struct cm_samples *samples = samples_of(player);
    cm_samples_make_room(samples, 1, false);
    double *time_s = &samples->time_s[samples->count];
    if (!take_turn(player->subject, (int)samples->batch, time_s, &samples->start_s[samples->count]))
        return false;
    samples->count++;
    player->last_checked =
        !player->subject->by_default && *time_s < UNCHECKED_SHARE * player->checked_s;
    if (!player->last_checked)
        return true;
    player->checked_s = *time_s;
    return check_calls(player->subject, 1);
}

/* A library's own choice among its kernels, as in `run`. Its iterations go through every copy. */
static void tune(struct cm_subject *subject)
{
    struct cm_instance *instance = &subject->measurement.instance;
    if (instance->tunable_count == 0)
        return;
    cm_subject_enter(subject, CM_GATE_TIMING, NULL);
    for (int copy = 0; copy <= subject->draws.slots; copy++)
        cm_draws_deal(&subject->draws, copy);
    cm_tune_case(&subject->trial->runner.timer, instance);
}

bool cm_time_in_turn(struct cm_subject *candidate, struct cm_subject *baseline)
{
    struct player players[] = {{candidate, INFINITY}, {baseline, INFINITY}};
    int count = baseline ? 2 : 1;
    for (int i = 0; i < count; i++)
        tune(players[i].subject);
    for (int i = 0; i < count; i++)
        if (!warm_up(players[i].subject))
            return false;

    struct cm_measurement *m = &candidate->measurement;
    double began_s = cm_now();
    while (!m->samples.stop_reason) {
        for (int i = 0; i < count; i++)
            if (!take_sample(&players[i]))
                return false;
        m->samples.stop_reason = cm_reason_to_stop(&cm_lone_team, &m->instance, &m->samples,
                                                   cm_now() - began_s - m->verification_s);
    }
    for (int i = 0; i < count; i++)
        if (!players[i].last_checked &&
            !check_calls(players[i].subject, players[i].subject->last_slot))
            return false;
    return true;
}
