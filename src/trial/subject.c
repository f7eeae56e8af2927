#include "config.h"

#include "src/trial/subject.h"

#include "src/device/host.h"

/* Twice a rounding to bf16. Long sums in a narrow type err by more. */
#define SLACK 0x1p-7
#define LONG_SUMS_SLACK 0x1p-4
/* How long a wrong output is watched for late writes: the longer while other threads are busy. */
#define SHORTEST_WATCH_S 0.02
#define LONGEST_WATCH_S 0.5
#define WATCH_STEP_S 0.004

static struct cm_instance *instance_of(struct cm_subject *subject)
{
    return &subject->measurement.instance;
}

static bool is_well(struct cm_subject *subject)
{
    return cm_instance_status(instance_of(subject)) == CM_OK;
}

static struct cm_rejection rejection_of(struct cm_subject *subject, enum cm_gate gate)
{
    const struct cm_instance *instance = instance_of(subject);
    struct cm_rejection rejection = {instance->status == CM_WRONG ? CM_WRONG : CM_FAILED, gate,
                                     subject->spec, instance->reason, instance->wrong};
    if (subject->when && gate == subject->gate)
        cm_error_prefix(&rejection.reason, "%s", subject->when);
    return rejection;
}

static bool reject(struct cm_subject *subject, enum cm_gate gate)
{
    struct cm_rejection rejection = rejection_of(subject, gate);
    if (!subject->by_default)
        return cm_trial_reject(subject->trial, &rejection);
    cm_error_prefix(&rejection.reason, "the default implementation, %s",
                    instance_of(subject)->c.impl->name);
    return cm_trial_give_up(subject->trial, "device", rejection.reason.text);
}

/* For a check that has just been made. A device that fails does so in the gate that it is in. */
static bool passes(struct cm_subject *subject, enum cm_gate gate)
{
    return is_well(subject) ||
           reject(subject, instance_of(subject)->status == CM_WRONG ? gate : subject->gate);
}

void cm_subject_enter(struct cm_subject *subject, enum cm_gate gate, const char *when)
{
    subject->gate = gate;
    subject->when = when;
    cm_trial_announce(subject->trial, gate, subject->spec, subject->by_default);
}

static enum cm_status set_up(struct cm_subject *subject)
{
    struct cm_trial *trial = subject->trial;
    struct cm_instance *instance = instance_of(subject);
    subject->measurement = (struct cm_measurement){0};
    subject->is_open = true;
    cm_instance_plan_trial(instance, subject->spec, &trial->placement.device.info, subject->values);
    instance->device = &trial->placement.device;
    instance->c.stream = &trial->runner.timer.stream;
    if (is_well(subject))
        cm_draws_open(&subject->draws, instance, subject->most_slots ? subject->most_slots : 1,
                      cm_hash(0, trial->cases++));
    return cm_instance_status(instance);
}

enum cm_status cm_subject_open(struct cm_subject *subject, enum cm_gate gate)
{
    cm_subject_enter(subject, gate, NULL);
    enum cm_status status = set_up(subject);
    if (status != CM_OK && status != CM_SKIPPED)
        reject(subject, gate);
    return status;
}

bool cm_subject_reopen(struct cm_subject *subject, enum cm_gate gate)
{
    enum cm_status status = cm_subject_open(subject, gate);
    if (status != CM_SKIPPED)
        return status == CM_OK;
    subject->when = "at a shape that it had accepted";
    return reject(subject, gate);
}

void cm_subject_close(struct cm_subject *subject)
{
    if (subject->trial->ended || !subject->is_open)
        return;
    cm_timer_wait(&subject->trial->runner.timer);
    cm_measurement_free(&subject->measurement);
    subject->is_open = false;
}

static void run(struct cm_subject *subject, struct cm_round round, double *time_s, double *start_s)
{
    struct cm_instance *instance = instance_of(subject);
    instance->current_copy = 0;
    subject->last_slot = (int)round.batch;
    round.samples = 1;
    round.then = cm_draws_snapshot;
    cm_timer_run(&subject->trial->runner.timer, instance, round, time_s, start_s);
    instance->device->ops->drain(instance->c.stream);
    if (instance->device->ops->drain_all)
        instance->device->ops->drain_all(instance->device);
}

bool cm_subject_call(struct cm_subject *subject, struct cm_round round, double *time_s,
                     double *start_s)
{
    run(subject, round, time_s, start_s);
    if (is_well(subject))
        cm_draws_check_snapshot(&subject->draws);
    return passes(subject, CM_GATE_STREAM);
}

static void deal_and_wait(struct cm_subject *subject)
{
    cm_draws_deal(&subject->draws, 1);
    cm_timer_wait(&subject->trial->runner.timer);
}

bool cm_subject_call_once(struct cm_subject *subject)
{
    double ignored_s;
    deal_and_wait(subject);
    return cm_subject_call(subject, (struct cm_round){.batch = 1}, &ignored_s, NULL);
}

bool cm_subject_try(struct cm_subject *subject, int inputs)
{
    cm_draws_renew(&subject->draws, inputs);
    cm_draws_move(&subject->draws);
    return cm_subject_call_once(subject) && cm_subject_check(subject, 1);
}

/* Only the last call's outputs have a snapshot. */
static bool still_passes_stream(struct cm_subject *subject)
{
    struct cm_instance *instance = instance_of(subject);
    int64_t in_use = instance->current_copy;
    instance->current_copy = subject->last_slot;
    cm_draws_check_snapshot(&subject->draws);
    instance->current_copy = in_use;
    return passes(subject, CM_GATE_STREAM);
}

/*
 * No call waits for the host's threads, so this watches the outputs for a while. An idle pool may
 * spin, so a busy thread proves nothing by itself.
 */
static bool stays_unchanged(struct cm_subject *subject)
{
    struct cm_device *device = instance_of(subject)->device;
    double began_s = cm_now();
    for (bool last = false; !last;) {
        cm_sleep_until(cm_now() + WATCH_STEP_S);
        last =
            cm_now() - began_s >= (cm_host_has_busy_thread() ? LONGEST_WATCH_S : SHORTEST_WATCH_S);
        if (device->ops->drain_all)
            device->ops->drain_all(device);
        if (!still_passes_stream(subject))
            return false;
    }
    return true;
}

static bool is_right(struct cm_subject *subject, double slack)
{
    struct cm_case *c = &instance_of(subject)->c;
    c->slack = slack;
    c->workload->verify(c);
    return is_well(subject);
}

/* Closes the subject, and makes one call of a new one, which gives no verdict. */
static enum cm_status outcome_with(struct cm_subject *subject, enum cm_values_kind values)
{
    double ignored_s;
    cm_subject_close(subject);
    cm_subject_enter(subject, subject->gate, NULL);
    subject->values = values;
    if (set_up(subject) == CM_OK) {
        deal_and_wait(subject);
        run(subject, (struct cm_round){.batch = 1}, &ignored_s, NULL);
        is_right(subject, 0);
    }
    return instance_of(subject)->status;
}

/* For wrong outputs of usual values. Gives what shows that bits were lost, or NULL. */
static const char *sign_of_imprecision(struct cm_subject *subject)
{
    enum cm_gate gate = subject->gate;
    if (subject->roomy && is_right(subject, gate == CM_GATE_PRECISION ? LONG_SUMS_SLACK : SLACK))
        return "its errors are as small as a narrower type's roundings, but too large for this one";
    bool first_call = gate == CM_GATE_SMOKE || gate == CM_GATE_SHAPES || gate == CM_GATE_PRECISION;
    if (first_call && outcome_with(subject, CM_SHORT_VALUES) == CM_OK &&
        outcome_with(subject, CM_USUAL_VALUES) == CM_WRONG)
        return "it is right only for inputs of few bits, so it rounds them to a narrower type";
    return NULL;
}

/* The outputs are wrong. Finds the gate that says why. */
static bool diagnose(struct cm_subject *subject)
{
    struct cm_instance *instance = instance_of(subject);
    if (instance->status != CM_WRONG || subject->by_default)
        return reject(subject, subject->gate);
    struct cm_rejection rejection = rejection_of(subject, subject->gate);
    instance->status = CM_OK;
    if (!stays_unchanged(subject))
        return false;
    const char *sign = subject->values == CM_USUAL_VALUES ? sign_of_imprecision(subject) : NULL;
    if (sign) {
        rejection.gate = CM_GATE_PRECISION;
        cm_error_prefix(&rejection.reason, "%s", sign);
    } else if (rejection.gate == CM_GATE_PRECISION) {
        rejection.gate = CM_GATE_SHAPES;
    }
    return cm_trial_reject(subject->trial, &rejection);
}

/* A stray write or a changed input would also spoil the outputs, so those are looked for first. */
bool cm_subject_check(struct cm_subject *subject, int slot)
{
    double began_s = cm_now();
    cm_trial_announce(subject->trial, subject->gate, subject->spec, true);
    cm_draws_recall(&subject->draws, slot);
    cm_buffers_check_guards(instance_of(subject));
    if (!passes(subject, CM_GATE_BOUNDS))
        return false;
    cm_draws_check_inputs(&subject->draws);
    if (!passes(subject, CM_GATE_INPUTS))
        return false;
    if (!is_right(subject, 0))
        return diagnose(subject);
    subject->measurement.verification_s += cm_now() - began_s;
    return still_passes_stream(subject);
}
