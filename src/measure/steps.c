/*
 * The ranks agree on one time, and then follow the clock without waiting for each other: a barrier
 * would idle the devices under load, and keep the cores spinning at rest.
 */
#include "config.h"

#include "src/measure/steps.h"

#include "src/cluster/watch.h"
#include "src/measure/statistics.h"
#include "src/measure/swing.h"
#include "src/meter/account.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* How long a rank works or sleeps before it looks for a signal. */
#define SLICE_S 0.02
/* For the start's time to reach every rank. */
#define NOTICE_S 0.05
enum { USUAL_CYCLES = 5, MOST_CYCLES = 1000000, LONGEST_BATCH = 500 };

struct stepping {
    struct cm_timer *timer;
    struct cm_instance *instance;
    struct cm_company company;
    double iteration_s;
};

int64_t cm_step_cycles(const struct cm_instance *instance, double least_s)
{
    const struct cm_sampling *asked = &instance->spec->sampling;
    double period_s = instance->c.period_s;
    double cycles = asked->seconds > 0 ? ceil(asked->seconds / period_s - 1e-9) : INFINITY;
    if (asked->samples > 0)
        cycles = fmin(cycles, (double)asked->samples);
    cycles = fmax(isinf(cycles) ? USUAL_CYCLES : cycles, ceil(least_s / period_s));
    return (int64_t)fmin(fmax(cycles, 1), MOST_CYCLES);
}

static bool may_go_on(struct stepping *stepping)
{
    cm_watch_expect(SLICE_S + stepping->iteration_s);
    return cm_company_poll(&stepping->company, true) == CM_COMPANY_SAMPLING &&
           cm_instance_status(stepping->instance) == CM_OK;
}

static bool rest_until(struct stepping *stepping, double end_s)
{
    /* Looking may yield the core, so the last slice is slept through. */
    while (may_go_on(stepping)) {
        bool last = end_s - cm_now() < 2 * SLICE_S;
        cm_sleep_until(last ? end_s : cm_now() + SLICE_S);
        if (cm_now() >= end_s)
            return true;
    }
    return false;
}

/* At least one iteration, and then as many as end nearest to the time. Gives when they did. */
static double load_until(struct stepping *stepping, double end_s, struct cm_samples *samples)
{
    double busy_s = 0, iterations = 0, done_s;
    do {
        double start_s, fit = round(fmin(end_s - cm_now(), SLICE_S) / stepping->iteration_s);
        double time_s, batch = fmin(fmax(fit, 1), LONGEST_BATCH);
        cm_timer_run(stepping->timer, stepping->instance, (struct cm_round){1, (int64_t)batch},
                     &time_s, &start_s);
        if (iterations == 0)
            samples->start_s[samples->count] = start_s;
        iterations += batch;
        busy_s += batch * time_s;
        done_s = start_s + batch * time_s;
        stepping->iteration_s = time_s > 0 ? busy_s / iterations : stepping->iteration_s;
    } while (may_go_on(stepping) && end_s - cm_now() > stepping->iteration_s / 2);
    samples->time_s[samples->count++] = busy_s / iterations;
    samples->iterations += iterations;
    return done_s;
}

/* The firsts are kept negated until a maximum over the team has found them. */
static void agree_on_edges(const struct cm_team *team, struct cm_cycle *cycles, int64_t count)
{
    cm_team_max(team, (double *)cycles, (int)(count * (sizeof *cycles / sizeof(double))));
    for (int64_t i = 0; i < count; i++) {
        cycles[i].first_rise_s = -cycles[i].first_rise_s;
        cycles[i].first_fall_s = -cycles[i].first_fall_s;
    }
}

static void describe_timekeeping(struct cm_case *c, const struct cm_cycle *cycles, int64_t count,
                                 double origin_s)
{
    double *rises_s = cm_allocate(2 * count, sizeof *rises_s), *falls_s = rises_s + count;
    double worst_s = 0;
    for (int64_t i = 0; i < count; i++) {
        const struct cm_cycle *cycle = &cycles[i];
        double rise_s = origin_s + (double)i * c->period_s, fall_s = rise_s + c->duty * c->period_s;
        rises_s[i] = cycle->last_rise_s - cycle->first_rise_s;
        falls_s[i] = cycle->last_fall_s - cycle->first_fall_s;
        worst_s = fmax(worst_s, fmax(cycle->last_rise_s - rise_s, rise_s - cycle->first_rise_s));
        worst_s = fmax(worst_s, fmax(cycle->last_fall_s - fall_s, fall_s - cycle->first_fall_s));
    }
    cm_metric(c, "first_rise_s", origin_s);
    cm_metric(c, "rise_skew_s", cm_median(rises_s, count));
    cm_metric(c, "fall_skew_s", cm_median(falls_s, count));
    cm_metric(c, "step_error_s", worst_s);
    free(rises_s);
}

void cm_sample_steps(struct cm_runner *runner, struct cm_measurement *m, double iteration_s,
                     double least_s)
{
    struct cm_case *c = &m->instance.c;
    struct cm_samples *samples = &m->samples;
    struct stepping stepping = {&runner->timer, &m->instance, {runner->team}, iteration_s};
    int64_t count = cm_step_cycles(&m->instance, least_s);
    samples->time_s = cm_allocate(count, sizeof *samples->time_s);
    samples->start_s = cm_allocate(count, sizeof *samples->start_s);
    m->cycles = cm_allocate(count, sizeof *m->cycles);

    /* A rest as long as the meters' lag goes first, so that their windows hold whole cycles. */
    double offset_s = runner->placement->clock_offset_s;
    double lead_s = runner->metering ? runner->metering->lag_s : 0, origin_s = cm_now() + offset_s;
    cm_team_max(runner->team, &origin_s, 1);
    origin_s += NOTICE_S + lead_s;
    samples->began_s = origin_s - offset_s - lead_s;
    cm_company_start(&stepping.company);
    for (int64_t i = 0;; i++) {
        double due_s = origin_s - offset_s + (double)i * c->period_s;
        if (!rest_until(&stepping, due_s) || i == count)
            break;
        double fall_s = load_until(&stepping, due_s + c->duty * c->period_s, samples) + offset_s;
        double rise_s = samples->start_s[i] + offset_s;
        m->cycles[i] = (struct cm_cycle){-rise_s, rise_s, -fall_s, fall_s};
    }
    samples->ended_s = cm_now();
    cm_company_finish(&stepping.company);
    if (stepping.company.state == CM_COMPANY_STOPPED && m->instance.status == CM_OK)
        m->instance.status = CM_STOPPED;

    samples->batch = (int64_t)round(samples->iterations / (double)count);
    samples->stop_reason =
        m->instance.spec->sampling.seconds > 0 && count != m->instance.spec->sampling.samples
            ? "seconds"
            : "samples";
    agree_on_edges(runner->team, m->cycles, count);
    if (cm_team_first(runner->team, cm_instance_status(&m->instance) != CM_OK) < 0)
        describe_timekeeping(c, m->cycles, count, origin_s);
}

static void describe_swing(json_t *metrics, const char *prefix, const struct cm_swing *swing,
                           const char *lack)
{
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"low_w", swing->low_w},
        {"high_w", swing->high_w},
        {"swing_w", swing->high_w - swing->low_w},
        {"ramp_up_w_per_s", swing->up.w_per_s},
        {"ramp_down_w_per_s", swing->down.w_per_s},
        {"ramp_up_at_least_w_per_s", swing->up.at_least_w_per_s},
        {"ramp_down_at_least_w_per_s", swing->down.at_least_w_per_s},
    };
    char name[48];
    for (int i = 0; i < CM_LENGTH(figures); i++) {
        snprintf(name, sizeof name, "%s%s", prefix, figures[i].name);
        cm_json_set_number(metrics, name, figures[i].value);
    }
    snprintf(name, sizeof name, "%sunresolved", prefix);
    json_object_set_new(metrics, name, *lack ? json_string(lack) : json_null());
}

void cm_describe_steps(const struct cm_runner *runner, struct cm_measurement *m)
{
    const struct cm_metering *metering = runner->metering;
    for (int scope = 0; scope < CM_SCOPES && m->instance.status == CM_OK; scope++) {
        bool devices = scope == (int)cm_device_scope(metering);
        if (!devices && m->metered.totals[scope].meters == 0)
            continue;
        struct cm_swing swing = {NAN, NAN, {NAN, NAN}, {NAN, NAN}};
        struct cm_error lack = {"not every rank has a meter"};
        if (cm_is_metered(metering, runner->team, scope)) {
            swing = cm_find_swing(metering, &m->metered, runner->team, scope, m->cycles,
                                  m->samples.count);
            lack = cm_swing_lack(&swing);
        }
        char prefix[16] = "";
        if (!devices)
            snprintf(prefix, sizeof prefix, "%s_", cm_scope_names[scope]);
        describe_swing(m->instance.metrics, prefix, &swing, lack.text);
    }
}
