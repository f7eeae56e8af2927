/* Floors and ranges: reading them, and what they apply to. */
#include "config.h"

#include "src/verdict/criteria.h"

#include "src/support/text.h"
#include "src/support/yaml_tree.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name, *base;
    double factor;
    bool cased; /* Gb/s is an eighth of GB/s */
};
static const struct unit rates[] = {
    {"B/s", "B/s", 1, true},        {"kB/s", "B/s", 1e3, true},      {"MB/s", "B/s", 1e6, true},
    {"GB/s", "B/s", 1e9, true},     {"TB/s", "B/s", 1e12, true},     {"MiB/s", "B/s", 0x1p20, true},
    {"GiB/s", "B/s", 0x1p30, true}, {"TiB/s", "B/s", 0x1p40, true},  {"Mb/s", "B/s", 1e6 / 8, true},
    {"Gb/s", "B/s", 1e9 / 8, true}, {"Tb/s", "B/s", 1e12 / 8, true}, {"Gbps", "B/s", 1e9 / 8, true},
    {"Mbit/s", "B/s", 1e6 / 8},     {"Gbit/s", "B/s", 1e9 / 8},      {"Tbit/s", "B/s", 1e12 / 8},
    {"FLOP/s", "FLOP/s", 1},        {"MFLOP/s", "FLOP/s", 1e6},      {"GFLOP/s", "FLOP/s", 1e9},
    {"TFLOP/s", "FLOP/s", 1e12},    {"PFLOP/s", "FLOP/s", 1e15},     {"GFLOPS", "FLOP/s", 1e9},
    {"TFLOPS", "FLOP/s", 1e12},     {"PFLOPS", "FLOP/s", 1e15},      {0},
};
static const struct unit times[] = {
    {"s", "s", 1},
    {"ms", "s", 1e-3},
    {"us", "s", 1e-6},
    {"µs", "s", 1e-6},
    {"μs", "s", 1e-6},
    {"ns", "s", 1e-9},
    {0},
};
static const struct unit shares[] = {{"%", "", 0.01}, {0}};

/* As it is written, or else in another letter case; or NULL. */
static const struct unit *find_unit(const char *word, const struct unit *units)
{
    const struct unit *found = NULL;
    for (const struct unit *unit = units; unit->name; unit++)
        if (strcmp(word, unit->name) == 0 || (!found && strcasecmp(word, unit->name) == 0))
            found = unit;
    return found;
}

/* Leaves `value` alone where the key is absent. */
static bool read_quantity(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key,
                          const struct unit *units, double *value, const char **base)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, mapping, key);
    if (!node)
        return !cm_error_is_set(yaml->error);
    char *copy = cm_format("%s", cm_yaml_text(node)), *word;
    double number = strtod(cm_trim(copy), &word);
    const struct unit *unit = find_unit(word = cm_trim(word), units);
    const char *fault = *word == ',' ? "; " CM_COMMA_ADVICE : "";
    if (unit && unit->cased && strcmp(word, unit->name) != 0)
        fault = "; letter case tells bytes (GB/s) from bits (Gb/s)";
    free(copy);
    if (*fault || !unit || !(number > 0) || !isfinite(number * unit->factor) ||
        (units == shares && number >= 100))
        return cm_yaml_refuse(yaml, node, "%s must be %s, not '%.60s'%s", key,
                              units == rates
                                  ? "a rate with its unit, such as 450 GB/s or 600 TFLOP/s"
                              : units == times ? "a time with its unit, such as 5 us"
                                               : "a percentage between 0 and 100, such as 8%",
                              cm_yaml_text(node), fault);
    *value = number * unit->factor;
    if (base)
        *base = unit->base;
    return true;
}

static bool read_count(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key,
                       double *value)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, mapping, key);
    int count;
    if (!node)
        return !cm_error_is_set(yaml->error);
    if (!cm_parse_count(cm_yaml_text(node), 1, INT_MAX, &count, &(struct cm_error){0}))
        return cm_yaml_refuse(yaml, node, "%s must be a whole number above 0, not '%.60s'", key,
                              cm_yaml_text(node));
    *value = count;
    return true;
}

bool cm_read_share(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key, double *share)
{
    return read_quantity(yaml, mapping, key, shares, share, NULL);
}

static bool read_text(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key,
                      char **text)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, mapping, key);
    *text = node ? cm_format("%s", cm_yaml_text(node)) : NULL;
    return !cm_error_is_set(yaml->error);
}

/* "1G..8G", or either end alone; or one number, which is both. */
static bool parse_range(const char *pattern, int64_t *least, int64_t *most, struct cm_error *error)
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

static bool is_null(const char *pattern)
{
    return strcasecmp(pattern, "null") == 0;
}

/* What must be a number or range, and would otherwise just match nothing. */
static bool is_numeric(const char *name, const char *pattern)
{
    return strstr(pattern, "..") || (strcmp(name, "size") == 0 && !is_null(pattern)) ||
           (isdigit((unsigned char)*pattern) && strchr(pattern, ','));
}

static bool read_patterns(struct cm_yaml *yaml, const char *name, const yaml_node_t *value,
                          json_t *patterns)
{
    for (int i = 0; i < cm_yaml_count(value); i++) {
        const yaml_node_t *item = cm_yaml_item(yaml, value, i, "a parameter's value");
        if (!item)
            return false;
        const char *pattern = cm_yaml_text(item);
        int64_t least, most;
        if (is_numeric(name, pattern) && !parse_range(pattern, &least, &most, yaml->error)) {
            cm_error_prefix(yaml->error, "%.40s", name);
            return cm_yaml_locate(yaml, item);
        }
        json_array_append_new(patterns, json_string_nocheck(pattern));
    }
    return true;
}

static bool read_params(struct cm_yaml *yaml, const yaml_node_t *mapping, json_t *params)
{
    bool ok = cm_yaml_expect(yaml, mapping, YAML_MAPPING_NODE, "params");
    for (int i = 0; ok && i < cm_yaml_length(mapping); i++) {
        char *name = cm_format("%s", cm_yaml_text(cm_yaml_key(yaml, mapping, i)));
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        json_t *patterns = json_array();
        json_object_set_new_nocheck(params, name, patterns);
        ok = read_patterns(yaml, name, cm_yaml_value(yaml, mapping, i), patterns);
        free(name);
    }
    return ok;
}

static bool read_floor(struct cm_yaml *yaml, const yaml_node_t *node, struct cm_floor *made)
{
    static const char *const keys[] = {"workload", "params", "device",   "ranks",
                                       "nodes",    "min",    "max_time", "min_port_share",
                                       "typical",  "source", NULL};
    if (!cm_yaml_expect(yaml, node, YAML_MAPPING_NODE, "a floor") ||
        !cm_yaml_known_keys(yaml, node, keys))
        return false;
    const yaml_node_t *params = cm_yaml_find(yaml, node, "params");
    const char *typical_unit = NULL;
    if (!read_text(yaml, node, "workload", &made->workload) ||
        !read_text(yaml, node, "device", &made->device) ||
        !read_text(yaml, node, "source", &made->source) ||
        !read_count(yaml, node, "ranks", &made->ranks) ||
        !read_count(yaml, node, "nodes", &made->nodes) ||
        !read_quantity(yaml, node, "min", rates, &made->least, &made->unit) ||
        !read_quantity(yaml, node, "typical", rates, &made->typical, &typical_unit) ||
        !read_quantity(yaml, node, "max_time", times, &made->longest_s, NULL) ||
        !cm_read_share(yaml, node, "min_port_share", &made->port_share) ||
        (params && !read_params(yaml, params, made->params)))
        return false;
    if (!made->workload)
        cm_error_set(yaml->error, "a floor needs a 'workload'");
    if (!isnan(made->least) + !isnan(made->longest_s) + !isnan(made->port_share) != 1)
        cm_error_set(yaml->error, "a floor needs one of 'min', 'max_time' and 'min_port_share'");
    if (typical_unit && (!made->unit || strcmp(typical_unit, made->unit) != 0))
        cm_error_set(yaml->error, "'typical' goes with a 'min' of the same kind of unit");
    return !cm_error_is_set(yaml->error) || cm_yaml_locate(yaml, node);
}

bool cm_read_floors(struct cm_yaml *yaml, const yaml_node_t *list, bool of_model,
                    struct cm_list *floors)
{
    if (!cm_yaml_expect(yaml, list, YAML_SEQUENCE_NODE, "floors"))
        return false;
    for (int i = 0; i < cm_yaml_length(list); i++) {
        const yaml_node_t *node = cm_yaml_value(yaml, list, i);
        struct cm_floor *made = cm_allocate(1, sizeof *made);
        const char *slash = strrchr(yaml->path, '/');
        *made = (struct cm_floor){
            cm_format("%s:%d", slash ? slash + 1 : yaml->path, cm_yaml_line(node)),
            .params = json_object(),
            .ranks = NAN,
            .nodes = NAN,
            .least = NAN,
            .longest_s = NAN,
            .port_share = NAN,
            .typical = NAN,
            .of_model = of_model,
        };
        cm_list_add(floors, made);
        if (!read_floor(yaml, node, made))
            return false;
    }
    return true;
}

void cm_floor_free(struct cm_floor *made)
{
    free(made->place);
    free(made->workload);
    free(made->device);
    free(made->source);
    json_decref(made->params);
    free(made);
}

/* `value` is NULL where the case has no such parameter. */
static bool value_matches(const char *pattern, const json_t *value)
{
    int64_t least, most;
    if (!value || json_is_null(value))
        return is_null(pattern);
    const char *text = json_string_value(value);
    if (text && (strcmp(text, "on") == 0 || strcmp(text, "off") == 0))
        return cm_find_truth(pattern) == cm_find_truth(text);
    if (text)
        return strcasecmp(pattern, text) == 0;
    if (json_is_boolean(value))
        return cm_find_truth(pattern) == json_is_true(value);
    if (json_is_integer(value))
        return parse_range(pattern, &least, &most, &(struct cm_error){0}) &&
               least <= json_integer_value(value) && json_integer_value(value) <= most;
    double real;
    return cm_parse_real(pattern, &real, &(struct cm_error){0}) && real == json_number_value(value);
}

/* The first that does not match, or NULL. */
static const char *odd_param(json_t *wanted, const json_t *params)
{
    const char *name;
    json_t *patterns, *pattern;
    json_object_foreach (wanted, name, patterns) {
        size_t i;
        bool any = false;
        json_array_foreach (patterns, i, pattern)
            any |= value_matches(json_string_value(pattern), json_object_get(params, name));
        if (!any)
            return name;
    }
    return NULL;
}

bool cm_floor_matches(const struct cm_floor *wanted, const struct cm_observation *seen,
                      bool leading)
{
    const struct cm_past_case *c = seen->source;
    if (strcasecmp(wanted->workload, c->workload) != 0 ||
        (!isnan(wanted->ranks) && wanted->ranks != seen->ranks) ||
        (!isnan(wanted->nodes) && wanted->nodes != seen->nodes) ||
        (wanted->unit && strcmp(wanted->unit, seen->unit) != 0) ||
        (!leading && (wanted->of_model || !json_object_get(wanted->params, "size"))))
        return false;
    for (int i = 0; wanted->device && i < 2; i++)
        if (!seen->ends[i] || fnmatch(wanted->device, seen->ends[i]->model, FNM_CASEFOLD) != 0)
            return false;
    return !odd_param(wanted->params, c->params) && cm_names_variant(wanted->params, c);
}

static void warn_unplanned(const struct cm_floor *wanted, const json_t *plan)
{
    const char *odd = NULL;
    size_t i;
    const json_t *params;
    json_array_foreach (plan, i, params) {
        const char *workload = json_string_value(json_object_get(params, "workload"));
        if (strcasecmp(wanted->workload, workload) == 0 &&
            !(odd = odd_param(wanted->params, params)))
            return;
    }
    char *text = odd ? cm_format("no %s has its '%.40s'", wanted->workload, odd)
                     : cm_format("there is no '%.40s'", wanted->workload);
    cm_say("warning: the floor at %s matches no test of the plan, so this cannot pass: %s",
           wanted->place, text);
    free(text);
}

void cm_criteria_warn_unplanned(const struct cm_criteria *criteria, const json_t *plan)
{
    for (int i = 0; i < criteria->floors.count; i++) {
        const struct cm_floor *wanted = criteria->floors.items[i];
        if (!wanted->of_model)
            warn_unplanned(wanted, plan);
    }
}
