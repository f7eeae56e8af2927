/* What a floor applies to; and, where that is nothing, which part of it missed. */
#include "config.h"

#include "src/verdict/criteria.h"

#include "src/support/lines.h"
#include "src/support/text.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_OFFERED = 6 };

bool cm_pattern_range(const char *pattern, int64_t *least, int64_t *most, struct cm_error *error)
{
    const char *dots = strstr(pattern, "..");
    char *first =
        cm_format("%.*s", (int)(dots ? (size_t)(dots - pattern) : strlen(pattern)), pattern);
    const char *last = dots ? dots + 2 : first;
    *least = INT64_MIN;
    *most = INT64_MAX;
    bool ok = ((dots && !*first) || cm_parse_integer(first, least, error)) &&
              ((dots && !*last) || cm_parse_integer(last, most, error));
    free(first);
    return ok && (*least <= *most || cm_error_set(error, "the range %.60s goes down", pattern));
}

/* `value` is NULL where the case has no such parameter. */
static bool value_matches(const char *pattern, const json_t *value)
{
    int64_t least, most;
    if (!value || json_is_null(value))
        return strcasecmp(pattern, "null") == 0;
    const char *text = json_string_value(value);
    if (text && (strcmp(text, "on") == 0 || strcmp(text, "off") == 0))
        return cm_find_truth(pattern) == cm_find_truth(text);
    if (text)
        return strcasecmp(pattern, text) == 0;
    if (json_is_boolean(value))
        return cm_find_truth(pattern) == json_is_true(value);
    if (json_is_integer(value))
        return cm_pattern_range(pattern, &least, &most, &(struct cm_error){0}) &&
               least <= json_integer_value(value) && json_integer_value(value) <= most;
    double real;
    return cm_parse_real(pattern, &real, &(struct cm_error){0}) && real == json_number_value(value);
}

/* A log cannot say group=node: a test on one node is how people measure that. */
static bool is_log_of_node(const char *name, const char *pattern, const struct cm_observation *seen)
{
    return seen->source->launch->imported && seen->nodes == 1 && strcmp(name, "group") == 0 &&
           strcasecmp(pattern, "node") == 0 &&
           value_matches("world", json_object_get(seen->source->params, name));
}

/* The first that does not match, or NULL. Counts those before it. */
static const char *odd_param(json_t *wanted, const struct cm_observation *seen, int *count)
{
    const char *name;
    json_t *patterns, *item;
    json_object_foreach (wanted, name, patterns) {
        size_t i;
        bool any = false;
        json_array_foreach (patterns, i, item) {
            const char *pattern = json_string_value(item);
            any |= value_matches(pattern, json_object_get(seen->source->params, name)) ||
                   is_log_of_node(name, pattern, seen);
        }
        if (!any)
            return name;
        ++*count;
    }
    return NULL;
}

static const char *odd_model(const struct cm_floor *wanted, const struct cm_observation *seen)
{
    for (int i = 0; wanted->device && i < 2; i++) {
        if (!seen->ends[i])
            return "none that is known";
        if (fnmatch(wanted->device, seen->ends[i]->model, FNM_CASEFOLD) != 0)
            return seen->ends[i]->model;
    }
    return NULL;
}

static bool differs(double wanted, int count, bool planned)
{
    return !isnan(wanted) && wanted != count && !(planned && count < 0);
}

/* What a plan does not know yet matches. */
static struct cm_miss miss_of(const struct cm_floor *wanted, const struct cm_observation *seen,
                              bool leading, bool planned)
{
    const struct cm_past_case *c = seen->source;
    struct cm_miss miss = {CM_WORKLOAD_MISS};
    if (strcasecmp(wanted->workload, c->workload) != 0)
        return miss;
    if ((miss.name = odd_param(wanted->params, seen, &miss.params)))
        miss.part = CM_PARAM_MISS;
    else if ((miss.name = cm_unnamed_variant(wanted->params, c)))
        miss.part = CM_VARIANT_MISS;
    else if (!leading && (wanted->of_model || !json_object_get(wanted->params, "size")))
        miss.part = CM_SWEEP_MISS;
    else if (seen->share)
        miss.part = CM_SHARE_MISS;
    else if (wanted->unit && seen->unit && strcmp(wanted->unit, seen->unit) != 0)
        miss.part = CM_UNIT_MISS;
    else if (differs(wanted->ranks, seen->ranks, planned))
        miss.part = CM_RANKS_MISS;
    else if (differs(wanted->nodes, seen->nodes, planned))
        miss.part = CM_NODES_MISS;
    else if (!planned && odd_model(wanted, seen))
        miss.part = CM_DEVICE_MISS;
    else if (!isnan(wanted->port_share) && (seen->shape != CM_PAIR_SHAPE || seen->nodes != 2))
        miss.part = CM_PORT_MISS;
    else
        miss.part = CM_NO_MISS;
    return miss;
}

bool cm_floor_matches(const struct cm_floor *wanted, const struct cm_observation *seen,
                      bool leading)
{
    return miss_of(wanted, seen, leading, false).part == CM_NO_MISS;
}

static char *value_as_text(const json_t *value)
{
    return !value                   ? NULL
           : json_is_string(value)  ? cm_format("%s", json_string_value(value))
           : json_is_integer(value) ? cm_format("%s", cm_size_word(json_integer_value(value)).text)
           : json_is_real(value)    ? cm_format("%g", json_real_value(value))
                                    : json_dumps(value, JSON_ENCODE_ANY);
}

static char *count_as_text(int count)
{
    return count < 0 ? cm_format("an unknown number") : cm_format("%d", count);
}

/* What the observation has in the place of the part that missed, to free; or NULL. */
static char *offer_of(const struct cm_floor *wanted, const struct cm_observation *seen,
                      const struct cm_miss *miss)
{
    switch (miss->part) {
    case CM_PARAM_MISS:
        return value_as_text(json_object_get(seen->source->params, miss->name));
    case CM_UNIT_MISS:
        return cm_format("%s", strcmp(seen->unit, "/s") ? seen->unit : "seconds, for 'max_time'");
    case CM_RANKS_MISS:
        return count_as_text(seen->ranks);
    case CM_NODES_MISS:
        return count_as_text(seen->nodes);
    case CM_DEVICE_MISS:
        return cm_format("%s", odd_model(wanted, seen));
    default:
        return NULL;
    }
}

static void note_miss(struct cm_miss *nearest, const struct cm_floor *wanted,
                      const struct cm_observation *seen, bool leading, bool planned)
{
    struct cm_miss miss = miss_of(wanted, seen, leading, planned);
    int gain = miss.part != nearest->part ? (int)miss.part - (int)nearest->part
                                          : miss.params - nearest->params;
    if (gain < 0)
        return;
    if (gain > 0) {
        cm_words_free(&nearest->offered);
        *nearest = miss;
        nearest->example = seen->source;
    }
    char *offer = offer_of(wanted, seen, &miss);
    struct cm_words *offered = &nearest->offered;
    if (offer && offered->count <= MOST_OFFERED &&
        (!offered->count || cm_find_name(offer, (const char *const *)offered->items) < 0))
        cm_words_add(offered, "%s", offered->count < MOST_OFFERED ? offer : "others");
    free(offer);
}

void cm_note_miss(struct cm_miss *nearest, const struct cm_floor *wanted,
                  const struct cm_observation *seen, bool leading)
{
    note_miss(nearest, wanted, seen, leading, false);
}

static char *describe_unknown_param(const struct cm_miss *miss)
{
    struct cm_words names = {0};
    struct cm_error why = {0};
    const char *name;
    json_t *value;
    json_object_foreach (miss->example->params, name, value)
        cm_words_add(&names, "%s", name);
    cm_unknown_name(&why, "parameter", miss->name, (const char *const *)names.items);
    cm_words_free(&names);
    return cm_format("%s: %s", miss->example->workload, why.text);
}

/* The floor's own side of a part for which there are offers. */
static char *describe_wish(const struct cm_floor *wanted, const struct cm_miss *miss)
{
    if (miss->part == CM_UNIT_MISS)
        return cm_format("'min' is in %s", wanted->unit);
    if (miss->part == CM_RANKS_MISS)
        return cm_format("'ranks' is %.0f", wanted->ranks);
    if (miss->part == CM_NODES_MISS)
        return cm_format("'nodes' is %.0f", wanted->nodes);
    if (miss->part == CM_DEVICE_MISS)
        return cm_format("'device' is %.60s", wanted->device);
    char *patterns = NULL;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(wanted->params, miss->name), i, item)
        cm_append(&patterns, " or ", "%s", json_string_value(item));
    char *text = cm_format("'%.40s' is %.60s", miss->name, patterns ? patterns : "an empty list");
    free(patterns);
    return text;
}

static char *describe(const struct cm_floor *wanted, const struct cm_miss *miss)
{
    const char *workload = wanted->workload;
    if (miss->offered.count) {
        char *wish = describe_wish(wanted, miss), *offers = cm_words_join(&miss->offered, " or ");
        char *text = cm_format("its %s, where the nearest %s has %s", wish, workload, offers);
        free(offers);
        free(wish);
        return text;
    }
    switch (miss->part) {
    case CM_WORKLOAD_MISS:
        return cm_format("none is of the workload '%.40s'", workload);
    case CM_PARAM_MISS:
        return describe_unknown_param(miss);
    case CM_VARIANT_MISS:
        return cm_format("the nearest %s departs from the default '%s', which the floor must name",
                         workload, miss->name);
    case CM_SWEEP_MISS:
        return cm_format("it fits only the smaller sizes of a sweep, so it must name a 'size'");
    case CM_SHARE_MISS:
        return cm_format("the ranks of %s have unlike shares of its work", workload);
    default:
        return cm_format("'min_port_share' needs pairs between nodes whose ports' rates are known: "
                         "under one switch, on the only two nodes, or with flat_fabric");
    }
}

char *cm_end_miss(struct cm_miss *nearest, const struct cm_floor *wanted)
{
    char *text = describe(wanted, nearest);
    cm_words_free(&nearest->offered);
    return text;
}

bool cm_criteria_have_floors(const struct cm_criteria *criteria)
{
    for (int i = 0; i < criteria->floors.count; i++)
        if (!((const struct cm_floor *)criteria->floors.items[i])->of_model)
            return true;
    return false;
}

void cm_criteria_warn_unplanned(const struct cm_criteria *criteria, const struct cm_evidence *plan)
{
    for (int i = 0; i < criteria->floors.count; i++) {
        const struct cm_floor *wanted = criteria->floors.items[i];
        struct cm_miss nearest = {0};
        if (wanted->of_model)
            continue;
        for (size_t j = 0; j < plan->observation_count && nearest.part != CM_NO_MISS; j++)
            note_miss(&nearest, wanted, &plan->observations[j], true, true);
        char *why = cm_end_miss(&nearest, wanted);
        if (nearest.part != CM_NO_MISS)
            cm_say("warning: the floor at %s matches no test of the plan, so this cannot pass: %s",
                   wanted->place, cm_printable(why));
        free(why);
    }
}
