#include "config.h"

#include "src/judge/standing.h"

#include "src/case/instance.h"
#include "src/judge/outcome.h"

#include <math.h>
#include <stdlib.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void identify(json_t *row, const struct cm_entrant *entrant)
{
    cm_set_text(row, "name", entrant->name);
    cm_set_text(row, "path", entrant->file.path);
    cm_set_text(row, "digest", entrant->digest);
    if (!*cm_text_of(row, "operation") && entrant->file.operation)
        cm_set_text(row, "operation", entrant->file.operation);
}

static json_t *scores_of(const json_t *line, int number)
{
    const json_t *row = json_object_get(line, "row");
    json_t *scores = json_pack("{s:s, s:i}", "shape", cm_text_of(line, "shape"), "case", number);
    cm_copy_members(scores, row, NAMES("status", "time_s", "time_ci", "peak_fraction", "energy_j"));
    cm_copy_members(scores, json_object_get(row, "metrics"),
                    NAMES("baseline", "baseline_time_s", "speedup", "sol_score", "below_limit"));
    return scores;
}

json_t *cm_trial_row(const struct cm_entrant *entrant, int variant, const json_t *outcome,
                     int first_case)
{
    json_t *row = json_copy((json_t *)outcome), *shapes = json_array(), *line;
    size_t i;
    json_array_foreach (json_object_get(outcome, "timed"), i, line)
        json_array_append_new(shapes, scores_of(line, first_case + (int)i));
    json_object_del(row, "timed");
    json_object_set_new(row, "shapes", shapes);
    json_object_set_new(row, "variant", json_integer(variant));
    json_object_set_new(row, "tuning", cm_tuning_of(entrant, variant));
    identify(row, entrant);
    return row;
}

/*
 * The speed-up and not the time, since variants run on different devices. Where no default takes
 * the shape, it is from -1 to 0 by the time; and -1 without that too.
 */
static double pace(const json_t *scores)
{
    double speedup = cm_json_number(scores, "speedup"), time_s = cm_json_number(scores, "time_s");
    if (json_is_true(json_object_get(scores, "below_limit")))
        return -1;
    return speedup > 0 ? speedup : time_s > 0 ? -time_s / (1 + time_s) : -1;
}

/* The fastest, else any that is right, else a wrong one before one that failed. */
static double merit(const json_t *trial)
{
    if (cm_has_status(trial, "ok"))
        return pace(trial);
    return cm_has_status(trial, "wrong") ? -2 : -3;
}

static void compete(json_t *best, const json_t *scores, json_t *tuning)
{
    double energy_j = cm_json_number(scores, "energy_j");
    if (pace(scores) <= -1)
        return;
    if (pace(scores) > pace(best)) {
        json_object_set(best, "time_tuning", tuning);
        cm_copy_members(best, scores, NAMES("time_s", "speedup"));
    }
    if (energy_j > 0 && !(cm_json_number(best, "energy_j") <= energy_j)) {
        json_object_set(best, "energy_tuning", tuning);
        cm_copy_members(best, scores, NAMES("energy_j"));
    }
}

/* All variants that are right have the same shapes in the same order, declined or not. */
static json_t *best_by_shape(const struct cm_entrant *entrant)
{
    json_t *all = json_array(), *scores;
    for (int variant = 0; variant < entrant->variants; variant++) {
        const json_t *trial = entrant->trials[variant];
        size_t i;
        json_array_foreach (json_object_get(trial, "shapes"), i, scores) {
            if (i == json_array_size(all))
                json_array_append_new(all,
                                      json_pack("{s:s, s:n, s:n, s:n, s:n, s:n}", "shape",
                                                cm_text_of(scores, "shape"), "time_tuning",
                                                "time_s", "speedup", "energy_tuning", "energy_j"));
            compete(json_array_get(all, i), scores, json_object_get(trial, "tuning"));
        }
    }
    return all;
}

/* The same members whether the trial is fresh or was read from the file, where empty is null. */
static json_t *in_brief(const json_t *trial)
{
    json_t *brief = json_object();
    for (const char *const *name =
             NAMES("tuning", "status", "speedup", "energy_j", "gate", "shape", "reason");
         *name; name++) {
        json_t *value = json_object_get(trial, *name);
        bool missing = !value || (json_is_string(value) && json_string_length(value) == 0);
        json_object_set(brief, *name, missing ? json_null() : value);
    }
    return brief;
}

static json_t *unfinished(const struct cm_entrant *entrant)
{
    for (int variant = 0; variant < entrant->variants; variant++)
        if (cm_has_status(entrant->trials[variant], "not_run"))
            return json_copy(entrant->trials[variant]);
    char *reason =
        cm_format("%d of its %d variants are judged", entrant->judged, entrant->variants);
    json_t *row = cm_no_verdict(entrant->judged ? reason : "it has not been judged");
    free(reason);
    return row;
}

static json_t *finished(const struct cm_entrant *entrant)
{
    json_t *best = entrant->trials[0];
    for (int variant = 1; variant < entrant->variants; variant++)
        if (merit(entrant->trials[variant]) > merit(best))
            best = entrant->trials[variant];
    json_t *row = json_copy(best);
    if (!json_is_object(json_object_get(best, "tuning")))
        return row;
    json_t *variants = json_array();
    for (int variant = 0; variant < entrant->variants; variant++)
        json_array_append_new(variants, in_brief(entrant->trials[variant]));
    json_object_set_new(row, "variants", variants);
    json_object_set_new(row, "best", best_by_shape(entrant));
    return row;
}

json_t *cm_candidate_row(const struct cm_entrant *entrant)
{
    json_t *row = entrant->judged < entrant->variants ? unfinished(entrant) : finished(entrant);
    identify(row, entrant);
    return row;
}
