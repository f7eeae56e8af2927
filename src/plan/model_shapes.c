#include "config.h"

#include "src/plan/model_shapes.h"

#include "src/plan/models.h"

#include <inttypes.h>
#include <stdlib.h>

/* As `layers`: it takes the model's value only where a word asks for it, and may not exceed it. */
static bool cuts_down(const struct cm_param *param)
{
    return param->of_model && param->choices == cm_all_layers;
}

static bool is_of_projection(const struct cm_param *param)
{
    return strcmp(param->of_model, "outputs") == 0 || strcmp(param->of_model, "inputs") == 0;
}

static int projection_index(const struct cm_workload *workload)
{
    int index = cm_param_index(workload, "projection");
    return index >= 0 && cm_param_at(workload, index)->choices == cm_projection_names ? index : -1;
}

void cm_sweep_forget_shapes(struct cm_sweep *sweep)
{
    const struct cm_param *param;
    for (int i = 0; (param = cm_param_at(sweep->workload, i)); i++) {
        if (param->of_model && param->type == CM_NUMBER && !cuts_down(param)) {
            free(sweep->values[i].items);
            sweep->values[i] = (struct cm_values){0};
        }
    }
}

void cm_sweep_narrow_projections(struct cm_sweep *sweep, uint64_t given)
{
    int index = projection_index(sweep->workload);
    if (index < 0 || given >> index & 1)
        return;
    const struct cm_values *models = &sweep->values[cm_param_index(sweep->workload, "model")];
    if (models->count == 1 && models->items[0] == 0)
        sweep->values[index].count = 1;
}

/* The default is every projection, and none: each case keeps those that go with its `model`. */
static bool has_fitting_projection(const struct cm_spec *spec, struct cm_error *error)
{
    int index = projection_index(spec->workload);
    if (index < 0)
        return true;
    bool has_model = cm_spec_model(spec), fits = has_model == (spec->values[index] != 0);
    if (!fits && cm_spec_was_given(spec, index))
        cm_error_set(error, "%s: projection=%s %s", spec->workload->name,
                     cm_projection_names[spec->values[index]],
                     has_model ? "is only for model=none" : "needs a model");
    return fits;
}

static bool take_shape(struct cm_spec *spec, int index, struct cm_error *error)
{
    const struct cm_param *param = cm_param_at(spec->workload, index);
    int64_t number = cm_spec_model(spec), *value = &spec->values[index];
    int projection = projection_index(spec->workload);
    int64_t own = cm_model_field(cm_named_model(number),
                                 projection < 0 ? 0 : spec->values[projection], param->of_model);
    if (cuts_down(param) ? *value < 0 : !cm_spec_was_given(spec, index))
        *value = own;
    else if (cuts_down(param) && *value > own)
        return cm_error_set(error, "%s: %s is %" PRId64 ", but %s has only %" PRId64,
                            spec->workload->name, param->name, *value, cm_model_name(number), own);
    else if (is_of_projection(param))
        return cm_error_set(error,
                            "%s: the model's projections set %s, so give either model or %s; "
                            "projection chooses among them",
                            spec->workload->name, param->name, param->name);
    else if (param->type == CM_CHOICE && projection >= 0 && !cm_spec_was_given(spec, projection))
        return *value == own;
    if (param->type == CM_NUMBER && own == 0 && *value == 0) {
        char *reason =
            cm_format("%s has no experts; give experts and top_k to take its other sizes",
                      cm_model_name(number));
        cm_spec_rule_out(spec, reason);
        free(reason);
    }
    if (param->type == CM_NUMBER && param->max && *value > param->max)
        return cm_error_set(error, "%s: %s must be at most %" PRId64 ", and that of %s is %" PRId64,
                            spec->workload->name, param->name, param->max, cm_model_name(number),
                            own);
    return true;
}

bool cm_spec_take_shapes(struct cm_spec *spec, struct cm_error *error)
{
    if (!has_fitting_projection(spec, error))
        return false;
    const struct cm_param *param;
    for (int i = 0; cm_spec_model(spec) && (param = cm_param_at(spec->workload, i)); i++)
        if (param->of_model && !take_shape(spec, i, error))
            return false;
    return true;
}

void cm_spec_describe_model(const struct cm_spec *spec, json_t *metrics)
{
    int64_t number = cm_spec_model(spec);
    if (!number)
        return;
    struct cm_model model = *cm_named_model(number);
    json_t *shape = cm_model_shape(&model);
    if (cm_model_path(number))
        json_object_set_new(shape, "path", json_string(cm_model_path(number)));
    const struct cm_param *param;
    for (int i = 0; (param = cm_param_at(spec->workload, i)); i++)
        if (cuts_down(param))
            model.layers = spec->values[i];
    json_object_set_new(metrics, "parameters", json_integer(cm_model_parameters(&model)));
    json_object_set_new(metrics, "model_shape", shape);
}
