#include "config.h"

#include "src/plan/spec.h"

#include "src/plan/models.h"
#include "src/plan/named_files.h"
#include "src/plugin/plugin.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_SAMPLES = 10000000, MOST_SECONDS = 10000000 };

const char *const cm_timing_names[] = {"stream", "isolated", NULL};
const char *const cm_sampling_names[] = {"samples", "warmup", "seconds", "timing", NULL};

static bool parse_count(const char *text, int least, int64_t *count, struct cm_error *error)
{
    int value;
    if (!cm_parse_count(text, least, MOST_SAMPLES, &value, error))
        return false;
    *count = value;
    return true;
}

bool cm_sampling_set(struct cm_sampling *sampling, const char *name, const char *text,
                     struct cm_error *error)
{
    if (strcasecmp(name, "samples") == 0)
        return parse_count(text, 1, &sampling->samples, error);
    if (strcasecmp(name, "warmup") == 0)
        return parse_count(text, 0, &sampling->warmup, error);
    if (strcasecmp(name, "seconds") == 0)
        return cm_parse_positive(text, &sampling->seconds, error) &&
               (sampling->seconds <= MOST_SECONDS ||
                cm_error_set(error, "must be at most 10,000,000, not %.60s", text));
    sampling->timing = cm_find_name(text, cm_timing_names);
    return sampling->timing >= 0 || cm_unknown_name(error, "timing", text, cm_timing_names);
}

void cm_sampling_override(struct cm_sampling *sampling, const struct cm_sampling *over)
{
    if (over->samples > 0 || over->seconds > 0) {
        sampling->samples = over->samples;
        sampling->seconds = over->seconds;
    }
    if (over->warmup >= 0)
        sampling->warmup = over->warmup;
    if (over->timing >= 0)
        sampling->timing = over->timing;
}

void cm_spec_rule_out(struct cm_spec *spec, const char *reason)
{
    static json_t *kept;
    kept = kept ? kept : json_array();
    json_t *text = json_string_nocheck(reason);
    json_array_append_new(kept, text);
    spec->ruled_out = json_string_value(text);
}

const struct cm_impl *cm_spec_impl(const struct cm_spec *spec)
{
    int64_t index = spec->values[CM_IMPL_PARAM];
    if (cm_plugin_of(index))
        return &cm_plugin_of(index)->impl;
    return index == CM_NO_IMPL ? NULL : spec->workload->impls[index];
}

int64_t cm_spec_model(const struct cm_spec *spec)
{
    int index = cm_param_index(spec->workload, "model");
    return index >= 0 && cm_param_at(spec->workload, index)->type == CM_MODEL ? spec->values[index]
                                                                              : 0;
}

/* What people read in place of a digest; NULL for a value of any other kind. */
static const char *readable_name(const struct cm_param *param, int64_t value)
{
    if (param->type == CM_FILE && value)
        return cm_named_file(value)->path;
    return param->type == CM_MODEL && value ? cm_model_name(value) : NULL;
}

static json_t *json_of(const struct cm_workload *workload, const struct cm_param *param,
                       int64_t value)
{
    if ((param->type == CM_NUMBER && value >= 0) || param->type == CM_BYTES)
        return json_integer(value);
    if (param->type == CM_BOOLEAN)
        return json_boolean(value);
    if (param->type == CM_REAL) {
        double real = cm_real_of(value);
        return real == floor(real) ? json_integer((json_int_t)real) : json_real(real);
    }
    if (readable_name(param, value))
        return json_string(readable_name(param, value));
    return json_string(cm_param_word(workload, param, value).text);
}

json_t *cm_spec_params(const struct cm_spec *spec)
{
    json_t *params = json_object();
    const struct cm_param *param;
    for (int i = CM_IMPL_PARAM + 1; (param = cm_param_at(spec->workload, i)); i++)
        json_object_set_new(params, param->name, json_of(spec->workload, param, spec->values[i]));
    return params;
}

/* `comm` chooses the implementation, so only one of the two is said: `impl`, where they agree. */
static int unsaid_param(const struct cm_spec *spec)
{
    int comm = cm_param_index(spec->workload, "comm");
    const struct cm_impl *impl = cm_spec_impl(spec);
    if (comm < 0 || !impl)
        return comm;
    const char *chosen = cm_param_at(spec->workload, comm)->choices[spec->values[comm]];
    return strcmp(chosen, impl->name) == 0 ? comm : CM_IMPL_PARAM;
}

char *cm_spec_text(const struct cm_spec *spec, bool whole)
{
    const char *workload = spec->workload->name;
    char *text = cm_format("%s", workload);
    const struct cm_param *param;
    int unsaid = unsaid_param(spec);
    for (int i = 0; (param = cm_param_at(spec->workload, i)); i++) {
        struct cm_word word = cm_param_word(spec->workload, param, spec->values[i]);
        if (i == unsaid || cm_is_unkeyed_default(workload, param->name, word.text) ||
            (!whole &&
             (i == CM_IMPL_PARAM || cm_is_quiet_default(workload, param->name, word.text))))
            continue;
        const char *name = whole ? NULL : readable_name(param, spec->values[i]);
        if (i == CM_IMPL_PARAM && cm_spec_impl(spec))
            name = cm_spec_impl(spec)->name; /* A plug-in's may not fit in a word. */
        char *longer = cm_format("%s %s=%s", text, param->name, name ? name : word.text);
        free(text);
        text = longer;
    }
    return text;
}

char *cm_spec_key(const struct cm_spec *spec, int ranks)
{
    char *text = cm_spec_text(spec, true);
    char *key =
        cm_format("%s timing=%s ranks=%d", text, cm_timing_names[spec->sampling.timing], ranks);
    free(text);
    return key;
}
