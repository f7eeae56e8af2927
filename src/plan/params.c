#include "config.h"

#include "src/plan/params.h"

#include "src/plan/models.h"
#include "src/plan/named_files.h"
#include "src/plan/named_plugins.h"
#include "src/support/files.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

const char *const cm_group_names[] = {"world", "node", "rail", NULL};
const char *const cm_scale_names[] = {"strong", "weak", NULL};

static const char *const cache_names[] = {"cold", "hot", NULL};
static const char *const boolean_names[] = {"false", "true"}, *const switch_names[] = {"off", "on"};

/* Defaults that a case's key leaves out, so that it matches keys from before they were choices. */
static const struct {
    const char *name, *value;
    const char *workload; /* NULL: any */
} unkeyed_defaults[] = {
    {"group", "world"},     {"op", "sum"},
    {"in_place", "false"},  {"graph", "false"},
    {"register", "none"},   {"nccl_algo", "auto"},
    {"nccl_proto", "auto"}, {"spread", "1"},
    {"matrix", "none"},     {"matrix_scale", "1"},
    {"trans", "tn"},        {"gap", "0"},
    {"groups", "1"},        {"fast_accum", "false"},
    {"batch", "1", "gemm"}, {"pass", "forward", "attention"},
    {"model", "none"},      {"layout", "given"},
    {"projection", "none"}, {"pass", "forward", "ring_attention"},
};

static const struct cm_param impl_param = {
    "impl", CM_IMPL, .help = "implementation; all: each one that the back end has"};

static const struct cm_param common_params[] = {
    {"cache", CM_CHOICE, "cold", .help = "cold: buffers rotate through twice the last-level cache",
     .choices = cache_names},
    {"seed", CM_NUMBER, "1", .help = "selects the inputs", .min = 0, .max = INT64_MAX},
};

/* A workload's own row takes the place of a common one. */
static bool has_own(const struct cm_workload *workload, const char *name)
{
    for (const struct cm_param *param = workload->params; param->name; param++)
        if (strcmp(param->name, name) == 0)
            return true;
    return false;
}

const struct cm_param *cm_param_at(const struct cm_workload *workload, int index)
{
    int own = 0;
    while (workload->params[own].name)
        own++;
    if (1 + own + CM_LENGTH(common_params) > CM_MAX_PARAMS)
        cm_abort("%s has too many parameters", workload->name);
    if (index <= own)
        return index == CM_IMPL_PARAM ? &impl_param : &workload->params[index - 1];
    index -= own;
    for (int i = 0; i < CM_LENGTH(common_params); i++)
        if (!has_own(workload, common_params[i].name) && --index == 0)
            return &common_params[i];
    return NULL;
}

int cm_param_index(const struct cm_workload *workload, const char *name)
{
    const struct cm_param *param;
    for (int i = 0; (param = cm_param_at(workload, i)); i++)
        if (strcasecmp(param->name, name) == 0)
            return i;
    return -1;
}

const char *cm_param_default(const struct cm_param *param, enum cm_backend backend)
{
    return backend == CM_CUDA && param->cuda ? param->cuda : param->cpu;
}

/* The name of a value that is not a number; NULL past the last. */
static const char *name_of(const struct cm_workload *workload, const struct cm_param *param,
                           int64_t value)
{
    if (param->type == CM_IMPL && cm_plugin_of(value))
        return cm_plugin_of(value)->impl.name;
    if (param->type == CM_IMPL)
        return value >= 0 && workload->impls[value] ? workload->impls[value]->name : NULL;
    if (param->type == CM_CHOICE)
        return param->choices[value];
    if (param->type != CM_BOOLEAN && param->type != CM_SWITCH)
        return NULL;
    return value < 2 ? (param->type == CM_SWITCH ? switch_names : boolean_names)[value] : NULL;
}

static bool is_number(const struct cm_param *param)
{
    return param->type == CM_NUMBER || param->type == CM_BYTES;
}

static bool is_offered(const struct cm_param *param, int value)
{
    return value >= 32 || !(param->excluded >> value & 1);
}

void cm_param_names(const struct cm_workload *workload, const struct cm_param *param,
                    const char *names[CM_MOST_NAMES])
{
    int count = 0;
    for (int i = 0; param->type == CM_MODEL && cm_preset_names[i]; i++)
        names[count++] = cm_preset_names[i];
    for (int i = 0; !is_number(param) && count < CM_MOST_NAMES - 1 && name_of(workload, param, i);
         i++)
        if (is_offered(param, i))
            names[count++] = name_of(workload, param, i);
    names[count] = NULL;
}

double cm_real_of(int64_t value)
{
    double real;
    memcpy(&real, &value, sizeof real);
    return real;
}

struct cm_word cm_param_word(const struct cm_workload *workload, const struct cm_param *param,
                             int64_t value)
{
    struct cm_word word = {"none"};
    if (param->type == CM_BYTES)
        return cm_size_word(value);
    if (param->type == CM_NUMBER && param->choices && value < 0)
        cm_copy_text(word.text, sizeof word.text, param->choices[-1 - value]);
    else if (param->type == CM_NUMBER)
        snprintf(word.text, sizeof word.text, "%" PRId64, value);
    else if (param->type == CM_REAL)
        snprintf(word.text, sizeof word.text, "%.15g", cm_real_of(value));
    else if (param->type == CM_FILE && value)
        snprintf(word.text, sizeof word.text, "#%016" PRIx64, cm_named_file_digest(value));
    else if (param->type == CM_MODEL && value)
        return cm_model_word(value);
    else if (name_of(workload, param, value))
        cm_copy_text(word.text, sizeof word.text, name_of(workload, param, value));
    return word;
}

bool cm_is_unkeyed_default(const char *workload, const char *name, const char *value)
{
    for (int i = 0; i < CM_LENGTH(unkeyed_defaults); i++) {
        const char *only = unkeyed_defaults[i].workload;
        if (strcmp(name, unkeyed_defaults[i].name) == 0 && (!only || strcmp(only, workload) == 0))
            return strcmp(value, unkeyed_defaults[i].value) == 0;
    }
    return false;
}

bool cm_is_quiet_default(const char *workload, const char *name, const char *value)
{
    for (int i = 0; i < CM_LENGTH(common_params); i++)
        if (strcmp(name, common_params[i].name) == 0)
            return strcmp(value, common_params[i].cpu) == 0;
    if (cm_is_unkeyed_default(workload, name, value))
        return true;
    return strcmp(name, "scale") == 0 && strcmp(value, cm_scale_names[0]) == 0;
}

static bool add(struct cm_values *values, int64_t value, struct cm_error *error)
{
    if (values->count == CM_MOST_CASES)
        return cm_error_set(error, "the sweep has more than 100,000 cases");
    /* The room doubles at each power of two. */
    if ((values->count & (values->count - 1)) == 0)
        values->items = cm_reallocate(values->items, 2 * (size_t)values->count + 1, sizeof value);
    values->items[values->count++] = value;
    return true;
}

static bool parse_number(const struct cm_param *param, const char *text, int64_t *value,
                         struct cm_error *error)
{
    int64_t least = param->max ? param->min : 1;
    if (!cm_parse_integer(text, value, error))
        return false;
    if (*value < least)
        return cm_error_set(error, "must be at least %" PRId64 ", not %" PRId64, least, *value);
    if (param->max && *value > param->max)
        return cm_error_set(error, "must be at most %" PRId64 ", not %" PRId64, param->max, *value);
    return true;
}

/* "x4" or "+128". */
static bool parse_step(char *text, bool *multiplies, int64_t *step, struct cm_error *error)
{
    text = cm_trim(text);
    *multiplies = *text == 'x' || *text == 'X';
    if (!*multiplies && *text != '+')
        return cm_error_set(error, "a range's step is written like :x4 or :+128");
    if (!cm_parse_integer(text + 1, step, error))
        return false;
    return *step > *multiplies || cm_error_set(error, "the step %.60s does not go up", text);
}

static bool add_numbers(const struct cm_param *param, char *text, struct cm_values *values,
                        struct cm_error *error)
{
    char *to = strstr(text, ".."), *by = to ? strchr(to, ':') : NULL;
    int64_t first, last, step = 2;
    bool multiplies = true;
    const char *dash = strchr(text, '-');
    if (!to && dash && dash > text && isdigit((unsigned char)dash[1]) &&
        toupper((unsigned char)dash[-1]) != 'E')
        return cm_error_set(error, "a range is written like 1..8, which doubles, or 1..8:+1");
    if (!to)
        return parse_number(param, text, &first, error) && add(values, first, error);
    *to = '\0';
    if (by)
        *by = '\0';
    if (!parse_number(param, text, &first, error) || !parse_number(param, to + 2, &last, error) ||
        (by && !parse_step(by + 1, &multiplies, &step, error)))
        return false;
    if (first > last)
        return cm_error_set(error, "the range ends before it starts");
    if (first == 0 && multiplies)
        return cm_error_set(error, "a range from 0 needs a step such as :+1");
    for (int64_t value = first; add(values, value, error);) {
        if (multiplies ? value > last / step : value > last - step)
            return true;
        value = multiplies ? value * step : value + step;
    }
    return false;
}

static bool add_real(const struct cm_param *param, const char *text, struct cm_values *values,
                     struct cm_error *error)
{
    double real;
    if (!cm_parse_real(text, &real, &(struct cm_error){0}) || real < (double)param->min ||
        real > (double)param->max)
        return cm_error_set(error, "must be a number from %" PRId64 " to %" PRId64, param->min,
                            param->max);
    int64_t value;
    memcpy(&value, &real, sizeof value);
    return add(values, value, error);
}

static bool add_file(const char *path, struct cm_values *values, struct cm_error *error)
{
    bool none =
        strcmp(path, "none") == 0 || (strcasecmp(path, "none") == 0 && !cm_is_regular_file(path));
    int64_t number = none ? 0 : cm_name_file(path, error);
    return number >= 0 && add(values, number, error);
}

static bool add_model(const struct cm_workload *workload, const struct cm_param *param,
                      const char *name, struct cm_values *values, struct cm_error *error)
{
    bool none = strcasecmp(name, "none") == 0;
    if (none && strcmp(param->cpu, "none") != 0)
        return cm_error_set(error, "%s=none: %s needs a model", param->name, workload->name);
    int64_t number = none ? 0 : cm_name_model(name, error);
    if (number >= 0)
        return add(values, number, error);
    /* It is the end of a long path that tells it from others. */
    enum { LONGEST_SHOWN = 120 };
    size_t cut = strlen(name) > LONGEST_SHOWN ? strlen(name) - LONGEST_SHOWN : 0;
    return cm_error_prefix(error, "%s=%s%s", param->name, cut ? "..." : "", name + cut);
}

static bool add_impls(const struct cm_workload *workload, enum cm_backend backend, bool all,
                      struct cm_values *values, struct cm_error *error)
{
    bool ok = true, found = false;
    for (int i = 0; ok && workload->impls[i] && (all || !found); i++) {
        if (workload->impls[i]->backend == backend) {
            ok = add(values, i, error);
            found = true;
        }
    }
    return ok && (found || add(values, CM_NO_IMPL, error));
}

static bool add_plugin(const struct cm_workload *workload, const char *path,
                       struct cm_values *values, struct cm_error *error)
{
    const struct cm_plugin *plugin = cm_name_plugin(path, workload, error);
    return plugin && add(values, plugin->value, error);
}

/* A build that lacks a back end cannot know the names of its implementations. */
static bool is_beyond_build(const struct cm_workload *workload, enum cm_backend backend,
                            const char *name)
{
    for (const struct cm_impl *const *impl = workload->impls; *impl; impl++)
        if ((*impl)->backend == backend || strcasecmp((*impl)->name, name) == 0)
            return false;
    return true;
}

static bool add_name(const struct cm_workload *workload, const struct cm_param *param,
                     const char *text, struct cm_values *values, struct cm_error *error)
{
    if ((param->type == CM_BOOLEAN || param->type == CM_SWITCH) && cm_find_truth(text) >= 0)
        return add(values, cm_find_truth(text), error);
    for (int i = 0; name_of(workload, param, i); i++)
        if (strcasecmp(text, name_of(workload, param, i)) == 0 && is_offered(param, i))
            return add(values, i, error);

    const char *names[CM_MOST_NAMES];
    cm_param_names(workload, param, names);
    cm_error_set(error, "'%.60s'%s is not one of", text, cm_odd_character(text).text);
    return cm_list_names(error, names);
}

static bool is_padded(const char *number)
{
    return number[0] == '0' && isdigit((unsigned char)number[1]);
}

/* 4,096 and 0,05 are no lists, though 08,09 is one. */
static bool check_commas(const char *text, struct cm_error *error)
{
    for (const char *at = text; (at = strchr(at, ',')) && !is_padded(cm_past_blanks(text)); at++)
        if (at > text && isdigit((unsigned char)at[-1]) && is_padded(at + 1))
            return cm_error_set(error, "a comma separates values; " CM_COMMA_ADVICE);
    return true;
}

bool cm_parse_values(const struct cm_workload *workload, const struct cm_param *param,
                     const char *text, enum cm_backend backend, struct cm_values *values,
                     struct cm_error *error)
{
    free(values->items);
    values->items = NULL;
    values->count = 0;
    if (!text)
        return add_impls(workload, backend, false, values, error);

    char *copy = cm_format("%s", text), *rest = cm_unquote(cm_trim(copy));
    bool ok = !(is_number(param) || param->type == CM_REAL) || check_commas(rest, error);
    bool named = false; /* the error has the value's name already */
    while (ok && rest) {
        char *item = cm_unquote(cm_trim(strsep(&rest, ",")));
        if (!*item)
            ok = cm_error_set(error, "a value is missing");
        else if (is_number(param) && param->choices && isalpha((unsigned char)*item))
            ok = cm_find_name(item, param->choices) >= 0
                     ? add(values, -1 - cm_find_name(item, param->choices), error)
                     : cm_unknown_name(error, param->name, item, param->choices);
        else if (is_number(param))
            ok = add_numbers(param, item, values, error);
        else if (param->type == CM_REAL)
            ok = add_real(param, item, values, error);
        else if (param->type == CM_FILE)
            ok = add_file(item, values, error);
        else if (param->type == CM_MODEL)
            named = !(ok = add_model(workload, param, item, values, error));
        else if (param->type == CM_IMPL && strcasecmp(item, "all") == 0)
            ok = add_impls(workload, backend, true, values, error);
        else if (param->type == CM_IMPL && strpbrk(item, "./"))
            named = !(ok = add_plugin(workload, item, values, error));
        else if (param->type == CM_IMPL && is_beyond_build(workload, backend, item))
            ok = add(values, CM_NO_IMPL, error);
        else
            ok = add_name(workload, param, item, values, error);
    }
    free(copy);
    if (!ok && !named)
        cm_error_prefix(error, "%s=%.60s", param->name, text);
    return ok;
}
