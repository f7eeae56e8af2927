/* The first two bytes choose a workload and a parameter, and the rest is its values. */
#include "config.h"

#include "src/plan/sweep.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is accepted is in range, and reads back from the word that the results file has for it. */
static void check(const struct cm_workload *workload, const struct cm_param *param, int64_t value)
{
    if (param->type == CM_IMPL && value == CM_NO_IMPL)
        return;
    if ((param->type == CM_NUMBER || param->type == CM_BYTES) && (value >= 0 || !param->choices))
        assert(param->max ? value >= param->min && value <= param->max : value >= 1);
    struct cm_values again = {0};
    bool read = cm_parse_values(workload, param, cm_param_word(workload, param, value).text, CM_CPU,
                                &again, &(struct cm_error){0});
    assert(read && again.count == 1 && (again.items[0] == value || param->type == CM_REAL));
    free(again.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int workloads = 1, params = 1;
    if (size < 2)
        return 0;
    while (cm_registry.workloads[workloads])
        workloads++;
    const struct cm_workload *workload = cm_registry.workloads[data[0] % workloads];
    while (cm_param_at(workload, params))
        params++;
    int index = data[1] % params;
    const struct cm_param *param = cm_param_at(workload, index);
    bool is_path = param->type == CM_IMPL && (memchr(data, '.', size) || memchr(data, '/', size));
    if (param->type == CM_FILE || param->type == CM_MODEL || is_path)
        return 0; /* It would open whatever the bytes name. */

    char *text = cm_format("%.*s", (int)size - 2, (const char *)data + 2);
    struct cm_sweep sweep = {workload, data[1] < 128 ? CM_CPU : CM_CUDA, CM_NO_SAMPLING};
    struct cm_plan plan = {0};
    struct cm_error error = {0};
    bool accepted = cm_sweep_set(&sweep, param->name, text, &error);
    assert(accepted != cm_error_is_set(&error));
    const struct cm_values *values = &sweep.values[index];
    if (accepted) {
        check(workload, param, values->items[0]);
        check(workload, param, values->items[values->count - 1]);
    }
    if (accepted && values->count < 64 && cm_sweep_expand(&sweep, &plan, &error)) {
        assert(plan.count % values->count == 0);
        cm_plan_drop_repeats(&plan);
    }
    cm_sampling_set(&sweep.sampling, cm_sampling_names[data[1] % 4], text, &error);
    cm_sweep_free(&sweep);
    free(plan.specs);
    free(text);
    return 0;
}
