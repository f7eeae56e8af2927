#include "config.h"

#include "src/cli/layouts.h"

#include "src/case/largest.h"
#include "src/plan/models.h"
#include "src/support/lines.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* For the CUDA context, the libraries' kernels, and a communicator along each axis. */
#define MARGIN_SHARE 0.125
#define LARGEST_MARGIN_BYTES 0x1p33

/* `dp` comes last, and takes the ranks that the others leave. */
enum { TP, CP, PP, DP, SHARD, RECOMPUTE, CHOICES };
static const char *const choice_names[CHOICES] = {"tp", "cp", "pp", "dp", "shard", "recompute"};

struct search {
    const struct cm_spec *asked;
    const struct cm_device_info *info;
    int ranks, *divisors;
    int index[CHOICES]; /* of each parameter, or -1 */
    struct cm_plan *found;
    struct cm_error *error;

    int tried, kept, too_large, refused;
    json_t *reasons; /* under each one's words without the numbers: a count, and the first */
    struct cm_spec smallest;
    double smallest_bytes;
};

bool cm_asks_for_layouts(const struct cm_spec *spec)
{
    int index = cm_param_index(spec->workload, "layout");
    const struct cm_param *param = index < 0 ? NULL : cm_param_at(spec->workload, index);
    return param && param->type == CM_CHOICE &&
           strcmp(param->choices[spec->values[index]], "all") == 0;
}

double cm_usable_bytes(const struct cm_device_info *info)
{
    double bytes = (double)info->memory_bytes;
    return bytes - fmin(MARGIN_SHARE * bytes, LARGEST_MARGIN_BYTES);
}

static bool is_free(const struct search *s, int choice)
{
    return s->index[choice] >= 0 && !cm_spec_was_given(s->asked, s->index[choice]);
}

static int64_t value_of(const struct search *s, const struct cm_spec *spec, int choice)
{
    return s->index[choice] < 0 ? 1 : spec->values[s->index[choice]];
}

static void count_reason(struct search *s, const char *reason)
{
    char *example = cm_format("%s", reason);
    cm_repair_utf8(example);
    char *words = cm_format("%s", example), *end = words;
    for (const char *at = example; *at; at++)
        if (!isdigit((unsigned char)*at))
            *end++ = *at;
    *end = '\0';
    if (!json_object_get(s->reasons, words))
        json_object_set_new(s->reasons, words, json_pack("[i, s]", 0, example));
    json_t *count = json_array_get(json_object_get(s->reasons, words), 0);
    json_integer_set(count, json_integer_value(count) + 1);
    free(words);
    free(example);
}

static void try_layout(struct search *s, const struct cm_spec *spec)
{
    struct cm_instance instance;
    cm_instance_plan_largest(&instance, spec, s->info, 0, s->ranks);
    s->tried++;
    s->refused += instance.refused;
    if (instance.status != CM_OK) {
        count_reason(s, instance.reason.text);
    } else if (instance.memory_bytes > cm_usable_bytes(s->info)) {
        if (s->too_large++ == 0 || instance.memory_bytes < s->smallest_bytes) {
            s->smallest = *spec;
            s->smallest_bytes = instance.memory_bytes;
        }
    } else {
        s->kept += cm_plan_add(s->found, spec, s->error);
    }
    cm_instance_free(&instance);
}

/* One replica has nobody to share its weights with, so both values of `shard` are one case. */
static void try_variants(struct search *s, struct cm_spec spec, int64_t replicas)
{
    int shards = is_free(s, SHARD) && replicas > 1 ? 2 : 1;
    for (int shard = 0; shard < shards; shard++) {
        if (is_free(s, SHARD))
            spec.values[s->index[SHARD]] = shard;
        for (int recompute = 0; recompute <= is_free(s, RECOMPUTE); recompute++) {
            if (is_free(s, RECOMPUTE))
                spec.values[s->index[RECOMPUTE]] = recompute;
            try_layout(s, &spec);
        }
    }
}

/* Of all the ranks, ascending and ended by 0; to free. */
static int *divisors_of(int ranks)
{
    int *divisors = cm_allocate(2 * (size_t)sqrt(ranks) + 3, sizeof *divisors), count = 0;
    for (int small = 1; small <= ranks / small; small++)
        if (ranks % small == 0)
            divisors[count++] = small;
    for (int i = count - 1; i >= 0; i--)
        if (ranks / divisors[i] != divisors[i])
            divisors[count++] = ranks / divisors[i];
    return divisors;
}

/* Shares `left` ranks among the axes from `axis` on. */
static void divide(struct search *s, struct cm_spec spec, int axis, int left)
{
    int64_t given = value_of(s, &spec, axis);
    if (axis == DP) {
        if (is_free(s, DP))
            spec.values[s->index[DP]] = left;
        if (is_free(s, DP) || given < 0 || given == left)
            try_variants(s, spec, left * value_of(s, &spec, CP));
    } else if (is_free(s, axis)) {
        for (const int *size = s->divisors; *size && !cm_error_is_set(s->error); size++) {
            spec.values[s->index[axis]] = *size;
            if (left % *size == 0)
                divide(s, spec, axis + 1, left / *size);
        }
    } else if (left % given == 0) {
        divide(s, spec, axis + 1, left / (int)given);
    }
}

/* Such as " tp=8 pp=2", to free: the free choices, or else the axes that were given. */
static char *choices_text(const struct search *s, const struct cm_spec *spec, bool those_free)
{
    char *text = cm_format("%s", "");
    for (int choice = 0; choice < (those_free ? CHOICES : SHARD); choice++) {
        if (s->index[choice] < 0 || is_free(s, choice) != those_free)
            continue;
        const struct cm_param *param = cm_param_at(spec->workload, s->index[choice]);
        cm_append(&text, "", " %s=%s", param->name,
                  cm_param_word(spec->workload, param, value_of(s, spec, choice)).text);
    }
    return text;
}

static const char *first_reason(const struct search *s)
{
    return json_string_value(
        json_array_get(json_object_iter_value(json_object_iter(s->reasons)), 1));
}

static struct cm_error why_none(const struct search *s)
{
    struct cm_error why = {0};
    char *choices = choices_text(s, s->too_large ? &s->smallest : s->asked, s->too_large);
    if (s->too_large)
        cm_error_set(&why, "no layout fits in %s: the smallest%s%s needs %s",
                     cm_memory_word(cm_usable_bytes(s->info)).text, *choices ? ", with" : "",
                     choices, cm_memory_word(s->smallest_bytes).text);
    else if (s->tried)
        cm_error_set(&why, "no layout can run; in the first, %s", first_reason(s));
    else
        cm_error_set(&why, "no layout of %d rank%s has%s", s->ranks, cm_plural(s->ranks), choices);
    free(choices);
    return why;
}

static void account(const struct search *s)
{
    int64_t model = cm_spec_model(s->asked);
    double usable = cm_usable_bytes(s->info), whole = (double)s->info->memory_bytes;
    cm_say("%s%s%s on %d rank%s: %d of %d layouts fit in %s (%s less a margin of %s; see --memory)",
           s->asked->workload->name, model ? " of " : "", model ? cm_model_name(model) : "",
           s->ranks, cm_plural(s->ranks), s->kept, s->tried, cm_memory_word(usable).text,
           cm_memory_word(whole).text, cm_memory_word(whole - usable).text);
    if (s->too_large)
        cm_say("  %d left out for memory; the least of them needs %s", s->too_large,
               cm_memory_word(s->smallest_bytes).text);
    const char *words;
    json_t *reason;
    json_object_foreach (s->reasons, words, reason)
        cm_say("  %d left out, as when %s", (int)json_integer_value(json_array_get(reason, 0)),
               json_string_value(json_array_get(reason, 1)));
}

static void search_layouts(struct search *s, bool speaks)
{
    struct cm_spec spec = *s->asked;
    int layout = cm_param_index(spec.workload, "layout");
    spec.values[layout] = cm_find_name("given", cm_param_at(spec.workload, layout)->choices);
    for (int choice = 0; choice < CHOICES; choice++)
        s->index[choice] = cm_param_index(spec.workload, choice_names[choice]);
    s->reasons = json_object();
    s->divisors = divisors_of(s->ranks);
    divide(s, spec, TP, s->ranks);
    free(s->divisors);

    if (s->tried && s->refused == s->tried)
        cm_error_set(s->error, "%s: %s", spec.workload->name, first_reason(s));
    else if (speaks && s->tried && !cm_error_is_set(s->error))
        account(s);
    if (!s->kept) {
        spec = *s->asked;
        cm_spec_rule_out(&spec, why_none(s).text);
        cm_plan_add(s->found, &spec, s->error);
    }
    json_decref(s->reasons);
}

bool cm_expand_layouts(struct cm_plan *plan, const struct cm_device_info *info, int ranks,
                       bool speaks, struct cm_error *error)
{
    struct cm_plan found = {0};
    for (int i = 0; i < plan->count && !cm_error_is_set(error); i++) {
        if (cm_asks_for_layouts(&plan->specs[i]))
            search_layouts(
                &(struct search){&plan->specs[i], info, ranks, .found = &found, .error = error},
                speaks);
        else
            cm_plan_add(&found, &plan->specs[i], error);
    }
    free(plan->specs);
    *plan = found;
    return !cm_error_is_set(error);
}
