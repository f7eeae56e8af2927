#include "config.h"

#include "src/trial/state.h"

#include "src/support/json.h"
#include "src/trial/shapes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *const cm_gate_names[] = {"load",   "smoke",    "fresh",     "stream",
                                     "shapes", "numerics", "precision", "inputs",
                                     "bounds", "timing",   NULL};

static json_t *json_shape(const struct cm_spec *spec)
{
    if (!spec)
        return json_null();
    char *text = cm_shape_text(spec);
    json_t *value = cm_json_text(text);
    free(text);
    return value;
}

/* JSON has no numbers for these, and null would hide which it was. */
static json_t *json_element(double value)
{
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "nan"
                                         : value > 0  ? "inf"
                                                      : "-inf");
}

void cm_trial_write(struct cm_trial *trial, json_t *line)
{
    char *text = json_dumps(line, JSON_COMPACT);
    if (!text || dprintf(trial->descriptor, "%s\n", text) < 0)
        cm_abort("a trial cannot write its findings");
    free(text);
    json_decref(line);
}

void cm_trial_announce(struct cm_trial *trial, enum cm_gate gate, const struct cm_spec *spec,
                       bool by_default)
{
    cm_trial_write(trial, json_pack("{ss ss so sb}", "event", "gate", "gate", cm_gate_names[gate],
                                    "shape", json_shape(spec), "by_default", by_default));
}

static json_t *verdict_of(struct cm_trial *trial, enum cm_status status,
                          const struct cm_scores *scores)
{
    bool known = status == CM_OK && trial->sameness != CM_UNSEEN;
    json_t *line = json_pack("{ss ss ss? sn sn sn sn sO so sb}", "event", "verdict", "status",
                             cm_status_names[status], "operation",
                             trial->workload ? trial->workload->name : NULL, "gate", "shape",
                             "reason", "wrong", "declined", trial->declined, "repeatable",
                             known ? json_boolean(trial->sameness == CM_SAME) : json_null(),
                             "below_limit", scores->below_limit);
    cm_json_set_number(line, "time_s", scores->time_s);
    cm_json_set_number(line, "speedup", scores->speedup);
    cm_json_set_number(line, "peak_fraction", scores->peak_fraction);
    cm_json_set_number(line, "sol_score", scores->sol_score);
    cm_json_set_number(line, "energy_j", scores->energy_j);
    return line;
}

static bool end(struct cm_trial *trial, json_t *line)
{
    cm_trial_write(trial, line);
    trial->ended = true;
    return false;
}

void cm_trial_accept(struct cm_trial *trial, const struct cm_scores *scores)
{
    end(trial, verdict_of(trial, CM_OK, scores));
}

bool cm_trial_reject(struct cm_trial *trial, const struct cm_rejection *rejection)
{
    const struct cm_wrong_row *wrong = &rejection->wrong;
    json_t *line =
        verdict_of(trial, rejection->status, &(struct cm_scores){NAN, NAN, NAN, NAN, NAN});
    json_object_set_new(line, "gate", json_string(cm_gate_names[rejection->gate]));
    json_object_set_new(line, "shape", json_shape(rejection->spec));
    json_object_set_new(line, "reason", cm_json_text(rejection->reason.text));
    if (rejection->status == CM_WRONG)
        json_object_set_new(line, "wrong",
                            json_pack("{ss sI so so}", "buffer", wrong->buffer, "index",
                                      (json_int_t)wrong->index, "expected",
                                      json_element(wrong->expected), "actual",
                                      json_element(wrong->actual)));
    return end(trial, line);
}

bool cm_trial_give_up(struct cm_trial *trial, const char *cause, const char *reason)
{
    return end(trial, json_pack("{ss ss so}", "event", "error", "cause", cause, "reason",
                                cm_json_text(reason)));
}

void cm_trial_note_declined(struct cm_trial *trial, const struct cm_spec *spec, const char *reason)
{
    json_array_append_new(trial->declined, json_pack("{so so}", "shape", json_shape(spec), "reason",
                                                     cm_json_text(reason)));
}
