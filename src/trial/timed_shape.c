#include "config.h"

#include "src/trial/timed_shape.h"

#include "src/measure/statistics.h"
#include "src/results/row_json.h"
#include "src/trial/scores.h"
#include "src/trial/shapes.h"
#include "src/trial/turns.h"

#include <math.h>
#include <stdlib.h>

/* A loop on the same inputs that takes less than this of the fastest sample does less of the work.
 */
#define LEAST_METERED_SHARE 0.5

/* The back end's first implementation that takes the shape. False if there is none. */
static bool open_baseline(struct cm_subject *baseline, struct cm_spec *spec)
{
    const struct cm_impl *const *impls = spec->workload->impls;
    for (int i = 0; impls[i]; i++) {
        if (impls[i]->backend != baseline->trial->request->backend)
            continue;
        spec->values[CM_IMPL_PARAM] = i;
        enum cm_status status = cm_subject_open(baseline, CM_GATE_TIMING);
        if (status != CM_SKIPPED)
            return status == CM_OK;
        cm_subject_close(baseline);
    }
    return false;
}

static json_t *json_reals(const double *values, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(array, json_real(values[i]));
    return array;
}

/* All but the row. `baseline` may be NULL. */
static json_t *start_line(const struct cm_measurement *m, const struct cm_samples *baseline)
{
    const struct cm_samples *samples = &m->samples;
    char *shape = cm_shape_text(m->instance.spec), *key = cm_spec_key(m->instance.spec, 1);
    cm_repair_utf8(shape);
    json_t *line =
        json_pack("{ss ss ss so so so}", "event", "shape", "shape", shape, "key", key, "time_s",
                  json_reals(samples->time_s, samples->count), "start_s",
                  json_reals(samples->start_s, samples->count), "baseline_samples_s",
                  baseline ? json_reals(baseline->time_s, baseline->count) : json_array());
    cm_json_set_number(line, "batch", samples->count ? (double)samples->batch : NAN);
    cm_json_set_number(line, "largest_error", m->instance.largest_error);
    cm_json_set_number(line, "error_limit", m->instance.error_limit);
    cm_json_set_number(line, "verification_s", m->verification_s);
    free(shape);
    free(key);
    return line;
}

/* Puts them in the metrics too. `baseline` may be NULL. */
static struct cm_scores score(const struct cm_trial *trial, struct cm_measurement *m,
                              const struct cm_measurement *baseline)
{
    struct cm_case *c = &m->instance.c;
    const struct cm_peaks *peaks = &trial->runner.peaks;
    double baseline_s =
        baseline ? cm_median(baseline->samples.time_s, baseline->samples.count) : NAN;
    double limit_s = cm_peaks_limit_s(peaks, &c->work);
    struct cm_scores scores = cm_score(cm_median(m->samples.time_s, m->samples.count), baseline_s,
                                       limit_s, cm_floor_s(peaks, &c->work, cm_param(c, "cache")));
    json_t *metrics = m->instance.metrics;
    json_object_del(metrics, "sets_limit");
    json_object_set_new(metrics, "baseline",
                        baseline ? json_string(baseline->instance.c.impl->name) : json_null());
    cm_metric(c, "baseline_time_s", baseline_s);
    cm_metric(c, "speedup", scores.speedup);
    cm_metric(c, "limit_s", limit_s);
    cm_metric(c, "sol_score", scores.sol_score);
    json_object_set_new(metrics, "below_limit", json_boolean(scores.below_limit));
    return scores;
}

static void write_declined(struct cm_trial *trial, const struct cm_spec *spec,
                           const struct cm_error *reason)
{
    struct cm_measurement m = {0};
    cm_instance_plan_trial(&m.instance, spec, &trial->placement.device.info, CM_USUAL_VALUES);
    m.instance.status = CM_SKIPPED;
    m.instance.reason = *reason;
    score(trial, &m, NULL);
    cm_summarise(&trial->runner, &m);
    json_t *line = start_line(&m, NULL);
    json_object_set_new(line, "row", cm_row_as_json(&cm_summary_table, &m.row));
    cm_trial_write(trial, line);
    cm_measurement_free(&m);
}

/* Filling inputs and the default's turns would be metered too, so this is a case as `run` has it.
 */
static bool add_energy(struct cm_trial *trial, const struct cm_spec *spec, double fastest_s,
                       json_t *row, struct cm_scores *scores)
{
    static const char *const columns[] = {"power_w",       "energy_j",     "node_energy_j",
                                          "flops_per_j",   "idle_power_w", "peak_power_w",
                                          "power_limit_w", "clock_mhz",    "throttled_fraction"};
    struct cm_spec briefest = *spec;
    struct cm_measurement m;
    briefest.sampling = (struct cm_sampling){
        .samples = -1, .warmup = -1, .seconds = trial->runner.metering->energy_seconds};
    cm_trial_announce(trial, CM_GATE_TIMING, spec, true);
    cm_measure(&trial->runner, &briefest, &m);
    if (m.instance.status >= CM_FAILED) {
        struct cm_rejection rejection = {m.instance.status, CM_GATE_TIMING, spec, m.own_reason,
                                         m.instance.wrong};
        cm_error_prefix(&rejection.reason, "while its energy was measured");
        return cm_trial_reject(trial, &rejection);
    }
    if (m.row.time_s >= LEAST_METERED_SHARE * fastest_s) {
        json_t *metered = cm_row_as_json(&cm_summary_table, &m.row);
        for (int i = 0; i < CM_LENGTH(columns); i++)
            json_object_set(row, columns[i], json_object_get(metered, columns[i]));
        json_decref(metered);
        scores->energy_j = m.row.energy_j;
    }
    cm_measurement_free(&m);
    return true;
}

static json_t *line_of(struct cm_subject *candidate, const struct cm_subject *baseline,
                       const struct cm_scores *scores)
{
    struct cm_measurement *m = &candidate->measurement;
    cm_summarise(&candidate->trial->runner, m);
    if (scores->below_limit)
        m->row.flops_per_s = m->row.bytes_per_s = m->row.peak_fraction = NAN;
    json_t *line = start_line(m, baseline ? &baseline->measurement.samples : NULL);
    json_object_set_new(line, "row", cm_row_as_json(&cm_summary_table, &m->row));
    return line;
}

bool cm_time_shape(struct cm_trial *trial, const struct cm_spec *spec,
                   const struct cm_admission *admission, struct cm_scores *scores)
{
    *scores = (struct cm_scores){NAN, NAN, NAN, NAN, NAN};
    if (cm_error_is_set(&admission->declined)) {
        write_declined(trial, spec, &admission->declined);
        return true;
    }
    struct cm_spec default_spec = *spec;
    struct cm_subject candidate = {trial, spec, .most_slots = CM_LONGEST_TURN, .roomy = true};
    struct cm_subject other = {trial, &default_spec, .most_slots = CM_LONGEST_TURN,
                               .by_default = true};
    if (!cm_subject_reopen(&candidate, CM_GATE_TIMING))
        return false;
    struct cm_subject *baseline = open_baseline(&other, &default_spec) ? &other : NULL;
    if (trial->ended || !cm_time_in_turn(&candidate, baseline))
        return false;

    *scores = score(trial, &candidate.measurement, baseline ? &baseline->measurement : NULL);
    candidate.measurement.instance.sameness = admission->sameness;
    json_t *line = line_of(&candidate, baseline, scores);
    const struct cm_samples *samples = &candidate.measurement.samples;
    double fastest_s = cm_quantile(samples->time_s, samples->count, 0);
    cm_subject_close(&other);
    cm_subject_enter(&candidate, CM_GATE_TIMING, NULL);
    cm_subject_close(&candidate);
    if (trial->runner.resolve_energy && !scores->below_limit &&
        !add_energy(trial, spec, fastest_s, json_object_get(line, "row"), scores)) {
        json_decref(line);
        return false;
    }
    cm_trial_write(trial, line);
    return true;
}
