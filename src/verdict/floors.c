/* Reading floors and ranges. */
#include "config.h"

#include "src/verdict/criteria.h"

#include "src/support/text.h"
#include "src/support/yaml_tree.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name, *base;
    double factor;
};
static const struct unit rates[] = {
    {"B/s", "B/s", 1},
    {"kB/s", "B/s", 1e3},
    {"MB/s", "B/s", 1e6},
    {"GB/s", "B/s", 1e9},
    {"TB/s", "B/s", 1e12},
    {"MiB/s", "B/s", 0x1p20},
    {"GiB/s", "B/s", 0x1p30},
    {"TiB/s", "B/s", 0x1p40},
    {"Mb/s", "B/s", 1e6 / 8},
    {"Gb/s", "B/s", 1e9 / 8},
    {"Tb/s", "B/s", 1e12 / 8},
    {"Mbit/s", "B/s", 1e6 / 8},
    {"Gbit/s", "B/s", 1e9 / 8},
    {"Tbit/s", "B/s", 1e12 / 8},
    {"FLOP/s", "FLOP/s", 1},
    {"MFLOP/s", "FLOP/s", 1e6},
    {"GFLOP/s", "FLOP/s", 1e9},
    {"TFLOP/s", "FLOP/s", 1e12},
    {"PFLOP/s", "FLOP/s", 1e15},
    {"GFLOPS", "FLOP/s", 1e9},
    {"TFLOPS", "FLOP/s", 1e12},
    {"PFLOPS", "FLOP/s", 1e15},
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

/*
 * In any letter case, but for the B that tells bytes from bits. That is `unclear` in gb/s and in
 * GBPS, which people write for either. It may change the word.
 */
static const struct unit *find_unit(char *word, const struct unit *units, bool *unclear)
{
    char *end = word + strlen(word), *b = end - word >= 3 ? end - 3 : end;
    bool per_s = strcasecmp(b, "b/s") == 0 || strcasecmp(b, "bps") == 0;
    bool doubtful = strcmp(b, "BPS") == 0 || (*b == 'b' && islower((unsigned char)*word));
    if (per_s)
        b[1] = '/';
    const struct unit *found = NULL;
    bool known = false;
    for (const struct unit *unit = units; unit->name; unit++) {
        bool alike = strcasecmp(word, unit->name) == 0;
        known |= alike;
        if (alike && (!per_s || (!doubtful && unit->name[b - word] == *b)))
            found = unit;
    }
    *unclear = known && !found;
    return found;
}

void cm_respell(char *name)
{
    for (char *hyphen = name; (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
}

bool cm_respell_keys(struct cm_yaml *yaml, const yaml_node_t *mapping)
{
    for (int i = 0; i < cm_yaml_length(mapping); i++) {
        const yaml_node_t *key = cm_yaml_key(yaml, mapping, i);
        cm_respell((char *)key->data.scalar.value);
        for (int j = 0; j < i; j++)
            if (strcasecmp(cm_yaml_text(key), cm_yaml_text(cm_yaml_key(yaml, mapping, j))) == 0)
                return cm_yaml_refuse(yaml, key, "'%.60s' is given twice", cm_yaml_text(key));
    }
    return true;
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
    bool unclear;
    const struct unit *unit = find_unit(word = cm_trim(word), units, &unclear);
    const char *fault = *word == ',' ? "; " CM_COMMA_ADVICE : "";
    if (unclear)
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

/* What must be a number or range, and would otherwise just match nothing. */
static bool is_numeric(const char *name, const char *pattern)
{
    return strstr(pattern, "..") ||
           (strcmp(name, "size") == 0 && strcasecmp(pattern, "null") != 0) ||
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
        if (is_numeric(name, pattern) && !cm_pattern_range(pattern, &least, &most, yaml->error)) {
            cm_error_prefix(yaml->error, "%.40s", name);
            return cm_yaml_locate(yaml, item);
        }
        json_array_append_new(patterns, json_string_nocheck(pattern));
    }
    return true;
}

static bool read_params(struct cm_yaml *yaml, const yaml_node_t *mapping, json_t *params)
{
    bool ok = cm_yaml_expect(yaml, mapping, YAML_MAPPING_NODE, "params") &&
              cm_respell_keys(yaml, mapping);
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
    if (!cm_yaml_expect(yaml, node, YAML_MAPPING_NODE, "a floor") || !cm_respell_keys(yaml, node) ||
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
    if (made->workload)
        cm_respell(made->workload);
    else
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
