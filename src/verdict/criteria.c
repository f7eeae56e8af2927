#include "config.h"

#include "src/verdict/criteria.h"

#include "src/support/files.h"
#include "src/support/lines.h"
#include "src/support/text.h"
#include "src/support/yaml_tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FOLDER "jobs/criteria"
#define RANGES FOLDER "/models/ranges.yaml"

/* In the order of their enums. */
static const char *const field_names[] = {"gpu", "host_copy", "link", "collective", NULL};
static const char *const fault_names[] = {"ecc",    "remap", "throttle",  "power_limit", "pcie",
                                          "nvlink", "ports", "gpu_count", "sockets",     NULL};

struct cm_criteria *cm_criteria_new(void)
{
    struct cm_criteria *criteria = cm_allocate(1, sizeof *criteria);
    for (int field = 0; field < CM_FIELDS; field++)
        criteria->tolerance[field] = NAN;
    criteria->baseline_tolerance = NAN;
    criteria->model_ranges = true;
    return criteria;
}

void cm_criteria_free(struct cm_criteria *criteria)
{
    if (!criteria)
        return;
    for (int i = 0; i < criteria->floors.count; i++)
        cm_floor_free(criteria->floors.items[i]);
    free(criteria->floors.items);
    cm_evidence_free(criteria->baseline);
    free(criteria->baseline_name);
    cm_words_free(&criteria->expect);
    free(criteria);
}

static bool read_flag(struct cm_yaml *yaml, const char *key, bool *flag)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, cm_yaml_root(yaml), key);
    if (!node)
        return !cm_error_is_set(yaml->error);
    int truth = cm_find_truth(cm_yaml_text(node));
    *flag = truth > 0;
    return truth >= 0 || cm_yaml_refuse(yaml, node, "%s must be true or false, not '%.60s'", key,
                                        cm_yaml_text(node));
}

static bool read_tolerances(struct cm_yaml *yaml, struct cm_criteria *criteria)
{
    const yaml_node_t *node = cm_yaml_find(yaml, cm_yaml_root(yaml), "tolerance");
    if (!node)
        return true;
    bool ok = cm_yaml_expect(yaml, node, YAML_MAPPING_NODE, "tolerance") &&
              cm_respell_keys(yaml, node) && cm_yaml_known_keys(yaml, node, field_names);
    for (int field = 0; ok && field < CM_FIELDS; field++)
        ok = cm_read_share(yaml, node, field_names[field], &criteria->tolerance[field]);
    return ok;
}

typedef bool take_word(struct cm_yaml *, const char *word, struct cm_criteria *);

/* Of one value, or of a list of them. */
static bool read_words(struct cm_yaml *yaml, const char *key, take_word *take,
                       struct cm_criteria *criteria)
{
    const yaml_node_t *node = cm_yaml_find(yaml, cm_yaml_root(yaml), key);
    for (int i = 0; i < cm_yaml_count(node); i++) {
        const yaml_node_t *item = cm_yaml_item(yaml, node, i, key);
        if (!item)
            return false;
        if (!take(yaml, cm_yaml_text(item), criteria))
            return cm_yaml_locate(yaml, item);
    }
    return true;
}

static bool allow(struct cm_yaml *yaml, const char *word, struct cm_criteria *criteria)
{
    char *name = cm_format("%s", word);
    cm_respell(name);
    int fault = cm_find_name(name, fault_names);
    free(name);
    if (fault < 0)
        return cm_unknown_name(yaml->error, "fault", word, fault_names);
    criteria->allowed |= 1u << fault;
    return true;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A list is known by all its names, since a figure may come from any. */
static void name_baseline(struct cm_criteria *criteria, const char *path)
{
    const char *end = path + strlen(path), *start;
    while (end > path + 1 && end[-1] == '/')
        end--;
    for (start = end; start > path && start[-1] != '/';)
        start--;
    cm_append(&criteria->baseline_name, " or ", "%.*s%s", (int)(end - start), start,
              is_folder(path) ? "/" : "");
}

static bool add_baseline(struct cm_criteria *criteria, const char *path, struct cm_error *error)
{
    struct cm_words runs = {0};
    criteria->baseline = criteria->baseline ? criteria->baseline : cm_evidence_new();
    name_baseline(criteria, path);
    bool ok = cm_add_measured_runs(&runs, path, error);
    for (int i = 0; ok && i < runs.count; i++)
        ok = cm_evidence_read(criteria->baseline, runs.items[i], false, error);
    cm_words_free(&runs);
    return ok || cm_error_prefix(error, "baseline");
}

/* A path is taken from the criteria file's own folder, so that the two can be moved together. */
static bool take_baseline(struct cm_yaml *yaml, const char *word, struct cm_criteria *criteria)
{
    if (!*word)
        return cm_error_set(yaml->error, "baseline needs a results file");
    char *path = cm_path_beside(yaml->path, word);
    bool ok = add_baseline(criteria, path, yaml->error);
    free(path);
    return ok;
}

static bool read_tree(struct cm_yaml *yaml, bool of_model, struct cm_criteria *criteria)
{
    static const char *const keys[] = {"floors",    "baseline",    "baseline_tolerance",
                                       "tolerance", "flat_fabric", "model_ranges",
                                       "allow",     NULL};
    const yaml_node_t *root = cm_yaml_root(yaml), *floors = cm_yaml_find(yaml, root, "floors");
    return cm_respell_keys(yaml, root) && cm_yaml_known_keys(yaml, root, keys) &&
           read_tolerances(yaml, criteria) &&
           read_flag(yaml, "model_ranges", &criteria->model_ranges) &&
           read_flag(yaml, "flat_fabric", &criteria->flat_fabric) &&
           cm_read_share(yaml, root, "baseline_tolerance", &criteria->baseline_tolerance) &&
           read_words(yaml, "allow", allow, criteria) &&
           (!floors || cm_read_floors(yaml, floors, of_model, &criteria->floors)) &&
           read_words(yaml, "baseline", take_baseline, criteria);
}

static bool read_file(const char *path, bool of_model, struct cm_criteria *criteria,
                      struct cm_error *error)
{
    struct cm_yaml yaml;
    if (!cm_yaml_read(&yaml, path, error))
        return false;
    bool ok = read_tree(&yaml, of_model, criteria);
    cm_yaml_close(&yaml);
    return ok;
}

static bool read_installed(const char *name, struct cm_criteria *criteria, struct cm_error *error)
{
    char **names = cm_installed_names(FOLDER);
    int index = cm_find_name(name, (const char *const *)names);
    char *path = index >= 0 ? cm_installed_path(FOLDER, names[index]) : NULL;
    bool ok = path ? read_file(path, false, criteria, error)
              : is_folder(name)
                  ? add_baseline(criteria, name, error)
                  : cm_unknown_name(error, "criteria", name, (const char *const *)names);
    free(path);
    cm_free_names(names);
    return ok;
}

static bool read_named(const char *name, struct cm_criteria *criteria, struct cm_error *error)
{
    if (!strpbrk(name, "./") && !cm_is_regular_file(name))
        return read_installed(name, criteria, error);
    return cm_is_hdf5(name) || is_folder(name) ? add_baseline(criteria, name, error)
                                               : read_file(name, false, criteria, error);
}

static bool read_expected(const char *list, struct cm_words *hosts, struct cm_error *error)
{
    if (!cm_hosts_parse(hosts, list, error))
        return cm_error_prefix(error, "--expect");
    return hosts->count || cm_error_set(error, "--expect names no host");
}

struct cm_criteria *cm_criteria_load(const char *name, const char *expect, struct cm_error *error)
{
    struct cm_criteria *criteria = cm_criteria_new();
    char *ranges = cm_data_path(RANGES);
    bool ok = (!expect || read_expected(expect, &criteria->expect, error)) &&
              (!name || read_named(name, criteria, error)) &&
              (!criteria->model_ranges || read_file(ranges, true, criteria, error));
    free(ranges);
    if (ok)
        return criteria;
    cm_criteria_free(criteria);
    return NULL;
}
