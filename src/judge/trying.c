/* A keeper's hearing of a trial, and whom it blames for an accident. */
#include "config.h"

#include "src/judge/outcome.h"
#include "src/judge/roster.h"
#include "src/judge/workshop.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* From a trial's last line to its end. */
#define LEAVING_S 5.0
#define NO_MORE_S 1e-9

struct hearing {
    const struct cm_terms *terms;
    struct cm_trial_request request;
    json_t *gate, *timed, *last; /* its lines */
    bool garbled;
};

static int start_trial(void *context)
{
    cm_trial_run(&((struct hearing *)context)->request, CM_REPORT_DESCRIPTOR);
    return 0;
}

/* A short --timeout is meant for the candidate, and not for what we do around it. */
static double patience_s(const struct cm_terms *terms)
{
    return fmax(terms->timeout_s, CM_DEFAULT_TIMEOUT_S);
}

static double allowance_s(const struct cm_terms *terms, const json_t *gate)
{
    bool timing = strcmp(cm_text_of(gate, "gate"), cm_gate_names[CM_GATE_TIMING]) == 0;
    double step_s =
        json_is_true(json_object_get(gate, "by_default")) ? patience_s(terms) : terms->timeout_s;
    return step_s + (timing ? terms->metering_s : 0);
}

static double hear_of_trial(void *context, const char *text)
{
    struct hearing *hearing = context;
    if (hearing->last || hearing->garbled)
        return 0;
    json_t *line = json_loads(text, 0, NULL);
    const char *event = cm_text_of(line, "event");
    if (strcmp(event, "gate") == 0) {
        json_decref(hearing->gate);
        hearing->gate = line;
        return allowance_s(hearing->terms, line);
    }
    if (strcmp(event, "shape") == 0) {
        json_array_append_new(hearing->timed, line);
        return patience_s(hearing->terms);
    }
    if (strcmp(event, "verdict") == 0 || strcmp(event, "error") == 0) {
        hearing->last = line;
        return LEAVING_S;
    }
    json_decref(line);
    hearing->garbled = true;
    return NO_MORE_S;
}

static int try_device(void *context)
{
    enum { BYTES = 256 };
    const struct cm_terms *terms = context;
    struct cm_device device = {.info = terms->device};
    struct cm_stream stream = {&device};
    void *memory = NULL;
    cm_backend_ops(terms->device.backend)->open(&terms->share, &device);
    if (!cm_error_is_set(&device.error)) {
        device.ops->create_stream(&stream, false);
        memory = device.ops->allocate(&device, BYTES);
    }
    if (memory && !cm_error_is_set(&device.error)) {
        device.ops->fill(&stream, memory, CM_FP32, BYTES / sizeof(float), &(struct cm_pattern){0});
        device.ops->drain(&stream);
    }
    if (!memory)
        cm_error_set(&device.error, "its memory is full");
    printf("%s", device.error.text);
    return cm_error_is_set(&device.error);
}

json_t *cm_blame_device(struct cm_workshop *shop)
{
    const struct cm_terms *terms = &shop->terms;
    struct cm_child child =
        cm_run_child(&shop->family, (struct cm_child_order){try_device, NULL, &shop->terms,
                                                            patience_s(terms), INT64_MAX});
    struct cm_error why = {0};
    if (child.end == CM_CHILD_EXITED && child.code)
        cm_error_set(&why, "its device fails: %s", child.output);
    else if (child.end != CM_CHILD_EXITED)
        cm_error_set(&why, "a test of its device %s", cm_how_it_ended(&child, 0, "--timeout").text);
    free(child.output);
    return cm_error_is_set(&why) ? cm_unfit_rank(why.text) : NULL;
}

static json_t *accident(const struct hearing *hearing, const struct cm_child *child)
{
    struct cm_error how = cm_how_it_ended(child, hearing->terms->memory_bytes, "--timeout");
    bool ours = json_is_true(json_object_get(hearing->gate, "by_default"));
    char *reason = hearing->garbled
                       ? cm_format("it wrote to a descriptor that is not its own")
                       : cm_format("%s%s", how.text, ours ? " between the candidate's turns" : "");
    json_t *outcome = cm_failure(
        hearing->gate ? cm_text_of(hearing->gate, "gate") : cm_gate_names[CM_GATE_LOAD], reason);
    cm_set_text(outcome, "shape", cm_text_of(hearing->gate, "shape"));
    free(reason);
    return outcome;
}

/*
 * A GPU that has broken would fail every candidate that it draws, and soon draw most of them. The
 * loading of a library, which is the trial's first step, has not touched it. The verdict stands
 * only where the GPU worked just before, or a candidate that breaks GPUs would break them all.
 */
static json_t *with_device_checked(struct cm_workshop *shop, const struct hearing *hearing,
                                   json_t *outcome)
{
    bool untouched = strcmp(cm_text_of(outcome, "gate"), cm_gate_names[CM_GATE_LOAD]) == 0 &&
                     !json_is_true(json_object_get(hearing->gate, "by_default"));
    if (shop->terms.device.backend != CM_CUDA || !cm_has_status(outcome, "failed") || untouched)
        return outcome;
    json_t *unfit = cm_blame_device(shop);
    if (!unfit)
        return outcome;
    if (shop->device_tested)
        json_object_update(unfit, outcome);
    json_decref(outcome);
    return unfit;
}

static json_t *conclude(struct cm_workshop *shop, const struct hearing *hearing,
                        const struct cm_child *child)
{
    const json_t *last = hearing->last;
    json_t *outcome = NULL;
    if (strcmp(cm_text_of(last, "event"), "verdict") == 0) {
        outcome = json_incref(hearing->last);
        if (cm_has_status(outcome, "ok"))
            json_object_set(outcome, "timed", hearing->timed);
        return outcome;
    }
    if (strcmp(cm_text_of(last, "cause"), "usage") == 0) {
        outcome = cm_no_verdict(cm_text_of(last, "reason"));
        json_object_set_new(outcome, "usage", json_true());
        return outcome;
    }
    if (child->end == CM_CHILD_NOT_STARTED)
        return cm_unfit_rank("it cannot start a process");
    if (last && (outcome = cm_blame_device(shop)))
        return outcome;
    return last ? cm_no_verdict(cm_text_of(last, "reason")) : accident(hearing, child);
}

json_t *cm_try_order(struct cm_workshop *shop)
{
    const struct cm_terms *terms = &shop->terms;
    struct hearing hearing = {terms, cm_request_for(&shop->request, shop->file.operation),
                              .timed = json_array()};
    hearing.request.library = shop->library;
    hearing.request.file = &shop->file;
    hearing.request.variant = shop->variant;
    struct cm_child child = cm_run_child(
        &shop->family, (struct cm_child_order){start_trial, hear_of_trial, &hearing,
                                               patience_s(terms), terms->memory_bytes});
    json_object_set_new(shop->facts, "run_s", json_real(child.seconds));
    cm_set_text(shop->facts, "output", child.output);
    json_t *outcome = with_device_checked(shop, &hearing, conclude(shop, &hearing, &child));
    json_decref(hearing.gate);
    json_decref(hearing.timed);
    json_decref(hearing.last);
    free(hearing.request.settings);
    free(child.output);
    return outcome;
}
