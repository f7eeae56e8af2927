#include "config.h"

#include "src/plan/sweep.h"

#include "src/plan/model_shapes.h"

#include <inttypes.h>
#include <stdlib.h>

bool cm_sweep_set(struct cm_sweep *sweep, const char *key, const char *text, struct cm_error *error)
{
    const struct cm_workload *workload = sweep->workload;
    int index = cm_param_index(workload, key);
    if (index >= 0)
        return cm_parse_values(workload, cm_param_at(workload, index), text, sweep->backend,
                               &sweep->values[index], error);

    const char *names[CM_MAX_PARAMS + 1] = {NULL};
    for (int i = 0; cm_param_at(workload, i); i++)
        names[i] = cm_param_at(workload, i)->name;
    cm_unknown_name(error, "key", key, names);
    return cm_error_prefix(error, "%s", workload->name);
}

/* Fills in the defaults. `follows[i]` is the parameter whose value the i-th takes, or -1. */
static bool complete(struct cm_sweep *sweep, int *follows, uint64_t *given, struct cm_error *error)
{
    const struct cm_param *param;
    for (int i = 0; (param = cm_param_at(sweep->workload, i)); i++) {
        const char *text = cm_param_default(param, sweep->backend);
        follows[i] = -1;
        if (sweep->values[i].count)
            *given |= UINT64_C(1) << i;
        else if (text && text[0] == '=')
            follows[i] = cm_param_index(sweep->workload, text + 1);
        else if (!cm_sweep_set(sweep, param->name, text, error))
            return false;
    }
    return true;
}

/* Steps to the next combination of values; false after the last. */
static bool advance(const struct cm_sweep *sweep, int *at)
{
    for (int i = CM_MAX_PARAMS - 1; i >= 0; i--) {
        if (++at[i] < sweep->values[i].count)
            return true;
        at[i] = 0;
    }
    return false;
}

static void follow(struct cm_spec *spec, const int *follows)
{
    const struct cm_param *param;
    for (int i = 0; (param = cm_param_at(spec->workload, i)); i++)
        if (follows[i] >= 0 && !(param->of_model && cm_spec_model(spec)))
            spec->values[i] = spec->values[follows[i]];
}

bool cm_plan_add(struct cm_plan *plan, const struct cm_spec *spec, struct cm_error *error)
{
    if (plan->count == CM_MOST_CASES)
        return cm_error_set(error, "the sweep has more than 100,000 cases");
    if (plan->count == plan->room) {
        plan->room = 2 * plan->room + 1;
        plan->specs = cm_reallocate(plan->specs, plan->room, sizeof *plan->specs);
    }
    plan->specs[plan->count++] = *spec;
    return true;
}

bool cm_sweep_expand(struct cm_sweep *sweep, struct cm_plan *plan, struct cm_error *error)
{
    int follows[CM_MAX_PARAMS] = {0}, at[CM_MAX_PARAMS] = {0};
    uint64_t given = 0;
    if (!complete(sweep, follows, &given, error))
        return false;
    cm_sweep_narrow_projections(sweep, given);
    double cases = 1;
    for (int i = 0; i < CM_MAX_PARAMS; i++)
        cases *= sweep->values[i].count ? sweep->values[i].count : 1;
    if (plan->count + cases > CM_MOST_CASES)
        return cm_error_set(error, "the sweep has %.15g cases, more than the limit of 100,000",
                            plan->count + cases);

    struct cm_error problem = {0};
    do {
        struct cm_spec spec = {sweep->workload, sweep->sampling, .given = given};
        if (spec.sampling.timing < 0)
            spec.sampling.timing = CM_STREAM_TIMING;
        for (int i = 0; i < CM_MAX_PARAMS; i++)
            spec.values[i] = sweep->values[i].count ? sweep->values[i].items[at[i]] : 0;
        if (cm_spec_take_shapes(&spec, &problem)) {
            follow(&spec, follows);
            cm_plan_add(plan, &spec, &problem);
        }
    } while (!cm_error_is_set(&problem) && advance(sweep, at));
    return !cm_error_is_set(&problem) || cm_error_set(error, "%s", problem.text);
}

void cm_sweep_free(struct cm_sweep *sweep)
{
    for (int i = 0; i < CM_MAX_PARAMS; i++)
        free(sweep->values[i].items);
}

void cm_plan_drop_repeats(struct cm_plan *plan)
{
    json_t *seen = json_object();
    int kept = 0;
    for (int i = 0; i < plan->count; i++) {
        const struct cm_sampling *sampling = &plan->specs[i].sampling;
        char *name = cm_spec_key(&plan->specs[i], 0);
        char *key = cm_format("%s %" PRId64 " %" PRId64 " %a", name, sampling->samples,
                              sampling->warmup, sampling->seconds);
        free(name);
        if (!json_object_get(seen, key))
            plan->specs[kept++] = plan->specs[i];
        json_object_set_new(seen, key, json_null());
        free(key);
    }
    json_decref(seen);
    plan->count = kept;
}
