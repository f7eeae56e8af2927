#include "config.h"

#include "src/plan/sweep.h"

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
static bool complete(struct cm_sweep *sweep, int *follows, struct cm_error *error)
{
    const struct cm_param *param;
    for (int i = 0; (param = cm_param_at(sweep->workload, i)); i++) {
        const char *text = cm_param_default(param, sweep->backend);
        follows[i] = -1;
        if (sweep->values[i].count)
            continue;
        if (text && text[0] == '=')
            follows[i] = cm_param_index(sweep->workload, text + 1);
        else if (!cm_sweep_set(sweep, param->name, text, error))
            return false;
    }
    return true;
}

bool cm_sweep_expand(struct cm_sweep *sweep, struct cm_plan *plan, struct cm_error *error)
{
    int follows[CM_MAX_PARAMS] = {0};
    if (!complete(sweep, follows, error))
        return false;
    double cases = 1;
    for (int i = 0; i < CM_MAX_PARAMS; i++)
        cases *= sweep->values[i].count ? sweep->values[i].count : 1;
    if (plan->count + cases > CM_MOST_CASES)
        return cm_error_set(error, "the sweep has %.15g cases, more than the limit of 100,000",
                            plan->count + cases);

    if (plan->count + cases > plan->room) {
        plan->room = 2 * plan->count + (int)cases;
        plan->specs = cm_reallocate(plan->specs, plan->room, sizeof *plan->specs);
    }
    for (int number = 0; number < cases; number++) {
        struct cm_spec *spec = &plan->specs[plan->count++];
        *spec = (struct cm_spec){sweep->workload, sweep->sampling};
        if (spec->sampling.timing < 0)
            spec->sampling.timing = CM_STREAM_TIMING;
        for (int i = CM_MAX_PARAMS - 1, rest = number; i >= 0; i--) {
            const struct cm_values *values = &sweep->values[i];
            if (values->count) {
                spec->values[i] = values->items[rest % values->count];
                rest /= values->count;
            }
        }
        for (int i = 0; cm_param_at(sweep->workload, i); i++)
            if (follows[i] >= 0)
                spec->values[i] = spec->values[follows[i]];
    }
    return true;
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
