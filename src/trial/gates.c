/*
 * Every gate runs at every shape that is timed, so declining the small shapes avoids none. Those go
 * first, since a fault shows there soonest and is easiest to follow.
 */
#include "config.h"

#include "src/trial/gates.h"

#include "src/trial/shapes.h"
#include "src/trial/subject.h"

#include <stdio.h>
#include <stdlib.h>

/* Far longer than a launch takes to start on an idle GPU. */
#define HOLD_UP_S 0.002
enum { REPEATS = 2 };

/* What a shape is tried for, after its first call. */
enum {
    CACHES = 1,     /* other inputs */
    EACH_INPUT = 2, /* and with only one of them new */
    HARD_VALUES = 4,
    ROOMY = 8,
    ADDING = 16, /* in place of all the others */
};

struct course {
    struct cm_trial *trial;
    json_t *seen; /* the shapes, as an object's keys */
    bool called;  /* the candidate has accepted one */
};

/* Keeps the addresses of the call before, as a framework's allocator would. */
static bool try_in_place(struct cm_subject *subject, int inputs, const char *when)
{
    cm_subject_enter(subject, CM_GATE_FRESH, when);
    cm_draws_renew(&subject->draws, inputs);
    return cm_subject_call_once(subject) && cm_subject_check(subject, 1);
}

static bool pass_fresh(struct cm_subject *subject, bool each_input)
{
    const struct cm_instance *instance = &subject->measurement.instance;
    if (each_input) {
        cm_subject_enter(subject, CM_GATE_FRESH, "with new inputs at new addresses");
        if (!cm_subject_try(subject, CM_ALL_INPUTS))
            return false;
    }
    if (!try_in_place(subject, CM_ALL_INPUTS, "with new inputs at the last call's addresses"))
        return false;
    for (int i = 0; each_input && i < instance->buffer_count; i++) {
        char when[96];
        snprintf(when, sizeof when, "with only %s changed since the last call",
                 instance->buffers[i]->name);
        if (cm_is_cheap_input(instance->buffers[i]) && !try_in_place(subject, i, when))
            return false;
    }
    subject->when = NULL;
    return true;
}

static void hold_up(void *unused)
{
    (void)unused;
    for (double end_s = cm_now() + HOLD_UP_S; cm_now() < end_s;)
        cm_sleep_until(end_s);
}

/* Work that does not wait for the stream starts before its inputs are there, and before the clock.
 */
static bool pass_stream(struct cm_subject *subject)
{
    struct cm_stream *stream = subject->measurement.instance.c.stream;
    double ignored_s;
    if (stream->device->info.backend == CM_CPU)
        return true;
    cm_subject_enter(subject, CM_GATE_STREAM, "with its inputs still on their way on its stream");
    cm_draws_renew(&subject->draws, CM_CHEAP_INPUTS);
    cm_draws_move(&subject->draws);
    stream->device->ops->call(stream, hold_up, NULL);
    cm_draws_deal(&subject->draws, 1);
    return cm_subject_call(subject, (struct cm_round){.batch = 1}, &ignored_s, NULL) &&
           cm_subject_check(subject, 1);
}

/* The last call again, elsewhere. Other bits are allowed, but they too must be right. */
static bool repeat(struct cm_subject *subject, enum cm_sameness *sameness)
{
    struct cm_instance *instance = &subject->measurement.instance;
    uint64_t first = cm_buffers_checksum(instance, subject->draws.word);
    bool differed = false;
    for (int i = 0; i < REPEATS && !differed; i++) {
        cm_subject_enter(subject, CM_GATE_FRESH, "with the last call's inputs at new addresses");
        cm_draws_move(&subject->draws);
        if (!cm_subject_call_once(subject))
            return false;
        differed = cm_buffers_checksum(instance, subject->draws.word) != first;
    }
    *sameness = cm_sameness_of(1 + REPEATS, differed);
    if (*sameness > subject->trial->sameness)
        subject->trial->sameness = *sameness;
    return !differed || cm_subject_check(subject, 1);
}

static bool pass_numerics(struct cm_trial *trial, const struct cm_spec *spec)
{
    static const char *const whens[] = {
        [CM_LARGE_VALUES] = "with large values",
        [CM_TINY_VALUES] = "with tiny values",
        [CM_CANCELLING_VALUES] = "with values that cancel",
    };
    for (int values = CM_LARGE_VALUES; values <= CM_CANCELLING_VALUES && !trial->ended; values++) {
        struct cm_subject subject = {trial, spec, values};
        if (cm_subject_reopen(&subject, CM_GATE_NUMERICS)) {
            subject.when = whens[values];
            cm_subject_try(&subject, CM_CHEAP_INPUTS);
        }
        cm_subject_close(&subject);
    }
    return !trial->ended;
}

static bool pass_shape(struct course *course, const struct cm_spec *spec, enum cm_gate gate,
                       unsigned tests, struct cm_admission *admission)
{
    struct cm_trial *trial = course->trial;
    struct cm_subject subject = {trial, spec, .roomy = tests & ROOMY};
    /* The first shape that it accepts stands in for the round one. */
    if (!course->called) {
        gate = CM_GATE_SMOKE;
        tests |= CACHES | EACH_INPUT;
    }
    enum cm_status status = cm_subject_open(&subject, gate);
    if (status == CM_SKIPPED) {
        admission->declined = subject.measurement.instance.reason;
        cm_trial_note_declined(trial, spec, admission->declined.text);
    } else if (status == CM_OK) {
        course->called = true;
        if (cm_subject_try(&subject, CM_CHEAP_INPUTS) && tests & CACHES &&
            pass_fresh(&subject, tests & EACH_INPUT) && pass_stream(&subject))
            repeat(&subject, &admission->sameness);
    }
    cm_subject_close(&subject);
    if (!trial->ended && status == CM_OK && tests & HARD_VALUES)
        pass_numerics(trial, spec);
    return !trial->ended;
}

/* A candidate may decline this, as it may any shape. */
static bool pass_adding(struct cm_trial *trial, const struct cm_spec *spec)
{
    struct cm_subject subject = {trial, spec, CM_ADDED_VALUES};
    enum cm_status status = cm_subject_open(&subject, CM_GATE_SHAPES);
    subject.when = "when a second call adds to the first one's output";
    if (status == CM_OK) {
        cm_subject_try(&subject, CM_CHEAP_INPUTS);
    } else if (status == CM_SKIPPED) {
        struct cm_error why = subject.measurement.instance.reason;
        cm_error_prefix(&why, "%s", subject.when);
        cm_trial_note_declined(trial, spec, why.text);
    }
    cm_subject_close(&subject);
    return !trial->ended;
}

/* Timed shapes that differ only in their sizes have the same small ones. */
static bool pass_small_shape(struct course *course, const struct cm_spec *timed, const char *sizes,
                             enum cm_gate gate, unsigned tests)
{
    if (!sizes)
        return true;
    struct cm_spec spec = cm_with_sizes(timed, sizes);
    char *key = cm_spec_key(&spec, 1);
    bool seen = json_object_get(course->seen, key);
    json_object_set_new_nocheck(course->seen, key, json_null());
    free(key);
    return seen ||
           (tests & ADDING ? pass_adding(course->trial, &spec)
                           : pass_shape(course, &spec, gate, tests, &(struct cm_admission){0}));
}

static bool pass_small_shapes(struct course *course, const struct cm_spec *timed)
{
    const struct cm_gate_shapes *shapes = cm_gate_shapes(timed->workload);
    bool ok =
        pass_small_shape(course, timed, shapes->round, CM_GATE_SMOKE, CACHES | EACH_INPUT | ROOMY);
    for (int i = 0; ok && i < CM_MOST_SWEPT; i++)
        ok = pass_small_shape(course, timed, shapes->swept[i], CM_GATE_SHAPES, 0);
    return ok && pass_small_shape(course, timed, shapes->long_sums, CM_GATE_PRECISION, ROOMY) &&
           pass_small_shape(course, timed, shapes->hard, CM_GATE_SHAPES, HARD_VALUES);
}

bool cm_pass_gates(struct cm_trial *trial, const struct cm_plan *plan,
                   struct cm_admission *admissions)
{
    struct course course = {trial, json_object()};
    bool ok = true;
    for (int i = 0; ok && i < plan->count; i++)
        ok = pass_small_shapes(&course, &plan->specs[i]);
    for (int i = 0; ok && i < plan->count; i++)
        ok = pass_shape(&course, &plan->specs[i], CM_GATE_SHAPES, CACHES | HARD_VALUES | ROOMY,
                        &admissions[i]);
    /* Last, so that no other fault is blamed on the adding. */
    for (int i = 0; ok && i < plan->count; i++)
        ok = pass_small_shape(&course, &plan->specs[i],
                              cm_gate_shapes(plan->specs[i].workload)->adding, CM_GATE_SHAPES,
                              ADDING);
    json_decref(course.seen);
    return ok;
}
