/* The metrics `quoted_in` and `variant`, which src/verdict/traits.c and the analysis read. */
#include "src/case/instance.h"

#include <clustermark/quoting.h>

#include <stdlib.h>

static struct cm_instance *instance_of(struct cm_case *c)
{
    return (struct cm_instance *)c;
}

void cm_quote_bytes(struct cm_case *c)
{
    json_object_set_new(instance_of(c)->metrics, "quoted_in", json_string("B/s"));
}

void cm_quote_time(struct cm_case *c)
{
    json_object_set_new(instance_of(c)->metrics, "quoted_in", json_string("s"));
}

/* A default may be a list. */
static bool has_default(const struct cm_spec *spec, int index, enum cm_backend backend)
{
    const struct cm_param *param = cm_param_at(spec->workload, index);
    struct cm_values defaults = {0};
    bool found = false;
    cm_parse_values(spec->workload, param, cm_param_default(param, backend), backend, &defaults,
                    &(struct cm_error){0});
    for (int i = 0; i < defaults.count; i++)
        found |= defaults.items[i] == spec->values[index];
    free(defaults.items);
    return found;
}

void cm_note_variants(struct cm_case *c, const char *const *names)
{
    json_t *departing = json_array();
    for (; *names; names++) {
        int index = cm_param_index(c->workload, *names);
        if (index >= 0 && !has_default(instance_of(c)->spec, index, c->info->backend))
            json_array_append_new(departing, json_string(*names));
    }
    if (json_array_size(departing))
        json_object_set(instance_of(c)->metrics, "variant", departing);
    json_decref(departing);
}
