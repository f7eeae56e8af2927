/* Floors and ranges: reading them, and what they apply to. */
#include "config.h"

#include "src/verdict/criteria.h"

#include "src/support/text.h"
#include "src/support/yaml_tree.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name, *base;
    double factor;
};
/* Letter case matters: Gb/s is an eighth of GB/s. */
static const struct unit rates[] = {
    {"B/s", "B/s", 1},
    {"kB/s", "B/s", 1e3},
    {"MB/s", "B/s", 1e6},
    {"GB/s", "B/s", 1e9},
    {"TB/s", "B/s", 1e12},
    {"MiB/s", "B/s", 0x1p20},
    {"GiB/s", "B/s", 0x1p30},
    {"Mb/s", "B/s", 1e6 / 8},
    {"Gb/s", "B/s", 1e9 / 8},
    {"Mbit/s", "B/s", 1e6 / 8},
    {"Gbit/s", "B/s", 1e9 / 8},
    {"FLOP/s", "FLOP/s", 1},
    {"MFLOP/s", "FLOP/s", 1e6},
    {"GFLOP/s", "FLOP/s", 1e9},
    {"TFLOP/s", "FLOP/s", 1e12},
    {"PFLOP/s", "FLOP/s", 1e15},
    {"GFLOPS", "FLOP/s", 1e9},
    {"TFLOPS", "FLOP/s", 1e12},
    {0},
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
static const struct unit counts[] = {{"", "", 1}, {0}};

/* Figures are pasted from contracts and web pages, with the spaces that those have. */
static const char *past_blanks(const char *text)
{
    static const char *const blanks[] = {" ", "\t", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89"};
    for (int i = 0; i < CM_LENGTH(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return past_blanks(text + strlen(blanks[i]));
    return text;
}

/* Leaves `value` alone where the key is absent. */
static bool read_quantity(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key,
                          const struct unit *units, double *value, const char **base)
{
    const yaml_node_t *node = cm_yaml_find(yaml, mapping, key);
    if (!node || !cm_yaml_expect(yaml, node, YAML_SCALAR_NODE, key))
        return !node;
    char *end;
    const char *text = past_blanks(cm_yaml_text(node));
    double number = strtod(text, &end);
    const char *word = past_blanks(end);
    bool valid = end > text && number > 0 && (units != shares || number < 100) &&
                 (units != counts || number == floor(number));
    for (const struct unit *unit = units; valid && unit->name; unit++) {
        size_t length = strlen(unit->name);
        if (strncmp(word, unit->name, length) == 0 && !*past_blanks(word + length) &&
            isfinite(number * unit->factor)) {
            *value = number * unit->factor;
            if (base)
                *base = unit->base;
            return true;
        }
    }
    cm_error_set(yaml->error, "%s must be %s, not '%.60s'", key,
                 units == rates    ? "a rate with its unit, such as 450 GB/s or 600 TFLOP/s"
                 : units == times  ? "a time with its unit, such as 5 us"
                 : units == shares ? "a percentage between 0 and 100, such as 8%"
                                   : "a whole number above 0",
                 text);
    return cm_yaml_locate(yaml, node);
}

bool cm_read_share(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key, double *share)
{
    return read_quantity(yaml, mapping, key, shares, share, NULL);
}

static bool read_text(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key,
                      char **text)
{
    const yaml_node_t *node = cm_yaml_find(yaml, mapping, key);
    if (!node || !cm_yaml_expect(yaml, node, YAML_SCALAR_NODE, key))
        return !node;
    *text = cm_format("%s", cm_yaml_text(node));
    return true;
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
    bool ok = ((dots && !*first) || cm_parse_integer(cm_trim(first), least, error)) &&
              ((dots && !*last) || cm_parse_integer(past_blanks(last), most, error));
    free(first);
    return ok && (*least <= *most || cm_error_set(error, "the range %.60s goes down", pattern));
}

static bool read_params(struct cm_yaml *yaml, const yaml_node_t *mapping, json_t *params)
{
    if (!cm_yaml_expect(yaml, mapping, YAML_MAPPING_NODE, "params"))
        return false;
    for (int i = 0; i < cm_yaml_length(mapping); i++) {
        const char *name = cm_yaml_text(cm_yaml_key(yaml, mapping, i));
        const yaml_node_t *value = cm_yaml_value(yaml, mapping, i);
        bool list = value->type == YAML_SEQUENCE_NODE;
        json_t *patterns = json_array();
        json_object_set_new_nocheck(params, name, patterns);
        for (int j = 0; j < (list ? cm_yaml_length(value) : 1); j++) {
            const yaml_node_t *item = list ? cm_yaml_value(yaml, value, j) : value;
            if (!cm_yaml_expect(yaml, item, YAML_SCALAR_NODE, "a parameter's value"))
                return false;
            const char *pattern = cm_yaml_text(item);
            int64_t least, most;
            if (strstr(pattern, "..") && !parse_range(pattern, &least, &most, yaml->error)) {
                cm_error_prefix(yaml->error, "%.40s", name);
                return cm_yaml_locate(yaml, item);
            }
            json_array_append_new(patterns, json_string_nocheck(pattern));
        }
    }
    return true;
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
        !read_quantity(yaml, node, "ranks", counts, &made->ranks, NULL) ||
        !read_quantity(yaml, node, "nodes", counts, &made->nodes, NULL) ||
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
        return strcasecmp(pattern, "null") == 0;
    if (json_is_string(value))
        return strcasecmp(pattern, json_string_value(value)) == 0;
    if (json_is_boolean(value))
        return strcasecmp(pattern, json_is_true(value) ? "true" : "false") == 0;
    if (json_is_integer(value))
        return parse_range(pattern, &least, &most, &(struct cm_error){0}) &&
               least <= json_integer_value(value) && json_integer_value(value) <= most;
    char *end;
    return strtod(pattern, &end) == json_number_value(value) && end > pattern && !*end;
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

/* Such a case asks another question than the plain one, so a floor must name it to hold for it. */
static bool is_unnamed_variant(const struct cm_floor *wanted, const struct cm_past_case *c)
{
    static const char *const products[] = {"gemm", "power_step", "soak", "pipelined_gemm", NULL};
    static const struct {
        bool of_product; /* or else of attention */
        const char *name, *plain[2];
    } variants[] = {
        {true, "impl", {"cublaslt", "blas"}},
        {true, "trans", {"tn"}},
        {true, "batch", {"1"}},
        {true, "groups", {"1"}},
        {true, "gap", {"0"}},
        {true, "fast_accum", {"false"}},
        {true, "model", {"none"}},
        {false, "model", {"none"}},
        {false, "impl", {"mma", "simd"}},
        {false, "pass", {"forward"}},
    };
    bool is_product = cm_find_name(c->workload, products) >= 0;
    for (int i = 0; i < CM_LENGTH(variants) && (is_product || strstr(c->workload, "attention"));
         i++) {
        const char *const *plain = variants[i].plain;
        const json_t *value = json_object_get(c->params, variants[i].name);
        if (variants[i].of_product == is_product && value && !value_matches(plain[0], value) &&
            !(plain[1] && value_matches(plain[1], value)) &&
            !json_object_get(wanted->params, variants[i].name))
            return true;
    }
    return false;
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
    return !odd_param(wanted->params, c->params) && !is_unnamed_variant(wanted, c);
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
