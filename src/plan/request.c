/* Reading a suite, and laying the command line over it. docs/usage.md describes the form. */
#include "config.h"

#include "src/plan/request.h"

#include "src/plan/model_shapes.h"
#include "src/support/words.h"
#include "src/support/yaml_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

struct suite {
    const struct cm_request *request;
    struct cm_plan *plan;
    struct cm_yaml yaml;
    struct cm_sampling sampling;
    json_t *keys;    /* of the workloads that have cases, as an object's */
    json_t *claimed; /* the same, of any that the suite names, less the namesakes */
};

static struct cm_word key_of(const char *setting)
{
    struct cm_word typed, key;
    snprintf(typed.text, sizeof typed.text, "%.*s", (int)strcspn(setting, "="), setting);
    cm_copy_text(key.text, sizeof key.text, cm_trim(typed.text));
    return key;
}

static bool passes_by(const struct suite *suite, const struct cm_workload *workload,
                      const char *key)
{
    int index = cm_param_index(workload, key);
    const struct cm_param *param = index < 0 ? NULL : cm_param_at(workload, index);
    return !param || (param->namesake && json_object_get(suite->claimed, param->name));
}

static bool names_model(const struct cm_request *request)
{
    bool names = false;
    for (int i = 0; i < request->setting_count; i++) {
        char *value = cm_format("%s", strchr(request->settings[i], '=') + 1);
        names |= strcasecmp(key_of(request->settings[i]).text, "model") == 0 &&
                 strcasecmp(cm_unquote(cm_trim(value)), "none") != 0;
        free(value);
    }
    return names;
}

/* In a suite a setting applies to the workloads that have its key. */
static bool apply_command_line(const struct cm_request *request, const struct suite *suite,
                               struct cm_sweep *sweep, struct cm_error *error)
{
    cm_sampling_override(&sweep->sampling, &request->sampling);
    if (suite && names_model(request) && !passes_by(suite, sweep->workload, "model"))
        cm_sweep_forget_shapes(sweep);
    for (int i = 0; i < request->setting_count; i++) {
        struct cm_word key = key_of(request->settings[i]);
        if (suite && passes_by(suite, sweep->workload, key.text))
            continue;
        if (!cm_sweep_set(sweep, key.text, strchr(request->settings[i], '=') + 1, error))
            return false;
    }
    return true;
}

static bool check_settings(const struct cm_request *request, struct cm_error *error)
{
    for (int i = 0; i < request->setting_count; i++) {
        const char *setting = request->settings[i];
        struct cm_word key = key_of(setting);
        if (!strchr(setting, '=') || !key.text[0])
            return cm_error_set(error, "expected key=value, not '%.60s'", setting);
        if (cm_find_name(key.text, cm_sampling_names) >= 0)
            return cm_error_set(error, "%s is an option: write --%.60s", key.text, setting);
        for (int j = 0; j < i; j++)
            if (strcasecmp(key.text, key_of(request->settings[j]).text) == 0)
                return cm_error_set(error, "%s is given twice; list its values as %s=A,B", key.text,
                                    key.text);
    }
    return true;
}

/* A value, or a list's values with commas between, to free; or NULL. */
static char *join_values(struct cm_yaml *yaml, const yaml_node_t *node)
{
    const char *what = node->type == YAML_SEQUENCE_NODE ? "a list's item" : "a parameter";
    struct cm_words items = {0};
    for (int i = 0; i < cm_yaml_count(node) && cm_yaml_item(yaml, node, i, what); i++)
        cm_words_add(&items, "%s", cm_yaml_text(cm_yaml_item(yaml, node, i, what)));
    char *text = items.count == cm_yaml_count(node) ? cm_words_join(&items, ",") : NULL;
    cm_words_free(&items);
    return text;
}

static bool read_sampling(struct cm_yaml *yaml, const yaml_node_t *mapping,
                          struct cm_sampling *sampling)
{
    struct cm_sampling given = CM_NO_SAMPLING;
    for (const char *const *name = cm_sampling_names; *name; name++) {
        const yaml_node_t *node = cm_yaml_scalar(yaml, mapping, *name);
        if (cm_error_is_set(yaml->error))
            return false;
        if (node && !cm_sampling_set(&given, *name, cm_yaml_text(node), yaml->error)) {
            cm_error_prefix(yaml->error, "%s", *name);
            return cm_yaml_locate(yaml, node);
        }
    }
    cm_sampling_override(sampling, &given);
    return true;
}

/* An entry, or its block for one back end. */
static bool read_settings(struct cm_yaml *yaml, const yaml_node_t *mapping, bool is_entry,
                          struct cm_sweep *sweep)
{
    static const char *const entry_keys[] = {"workload", "backend", "cpu", "cuda", NULL};
    for (int i = 0; i < cm_yaml_length(mapping); i++) {
        const yaml_node_t *key = cm_yaml_key(yaml, mapping, i);
        const char *name = cm_yaml_text(key);
        if (cm_find_name(name, cm_sampling_names) >= 0 ||
            (is_entry && cm_find_name(name, entry_keys) >= 0))
            continue;
        char *text = join_values(yaml, cm_yaml_value(yaml, mapping, i));
        bool ok =
            text && (cm_sweep_set(sweep, name, text, yaml->error) || cm_yaml_locate(yaml, key));
        free(text);
        if (!ok)
            return false;
    }
    return read_sampling(yaml, mapping, &sweep->sampling);
}

/* The other back end's block is checked too, so that a slip shows on any machine. */
static bool read_blocks(struct cm_yaml *yaml, const yaml_node_t *entry, struct cm_sweep *sweep)
{
    bool ok = true;
    for (int backend = 0; ok && backend < CM_BACKEND_COUNT; backend++) {
        const yaml_node_t *block = cm_yaml_find(yaml, entry, cm_backend_names[backend]);
        struct cm_sweep other = {sweep->workload, backend};
        ok = !block ||
             (cm_yaml_expect(yaml, block, YAML_MAPPING_NODE, cm_backend_names[backend]) &&
              read_settings(yaml, block, false, backend == (int)sweep->backend ? sweep : &other));
        cm_sweep_free(&other);
    }
    return ok;
}

/* The index of the value under `key` among `names`; `otherwise` if it is absent; or -1. */
static int read_name(struct cm_yaml *yaml, const yaml_node_t *entry, const char *key,
                     const char *const *names, int otherwise)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, entry, key);
    if (!node && otherwise < 0)
        cm_yaml_refuse(yaml, entry, "a case needs a '%s'", key);
    if (!node)
        return cm_error_is_set(yaml->error) ? -1 : otherwise;
    int index = cm_find_name(cm_yaml_text(node), names);
    if (index < 0) {
        cm_unknown_name(yaml->error, key, cm_yaml_text(node), names);
        cm_yaml_locate(yaml, node);
    }
    return index;
}

static const struct cm_workload *read_workload(struct suite *suite, const yaml_node_t *entry)
{
    const struct cm_workload *const *workloads = suite->request->registry->workloads;
    const char **names = cm_workload_names(suite->request->registry, (char *[]){NULL});
    int index = read_name(&suite->yaml, entry, "workload", names, -1);
    free(names);
    return index < 0 ? NULL : workloads[index];
}

static bool read_entry(struct suite *suite, const yaml_node_t *entry)
{
    struct cm_yaml *yaml = &suite->yaml;
    const struct cm_request *request = suite->request;
    if (!cm_yaml_expect(yaml, entry, YAML_MAPPING_NODE, "a case"))
        return false;
    struct cm_sweep sweep = {read_workload(suite, entry), request->backend, suite->sampling};
    if (!sweep.workload)
        return false;
    int only = read_name(yaml, entry, "backend", cm_backend_names, request->backend);
    sweep.backend = only < 0 ? request->backend : (enum cm_backend)only;
    bool ok =
        only >= 0 && read_settings(yaml, entry, true, &sweep) && read_blocks(yaml, entry, &sweep);
    if (ok && only == (int)request->backend) {
        ok = apply_command_line(request, suite, &sweep, yaml->error) &&
             (cm_sweep_expand(&sweep, suite->plan, yaml->error) || cm_yaml_locate(yaml, entry));
        for (int i = 0; cm_param_at(sweep.workload, i); i++)
            json_object_set_new(suite->keys, cm_param_at(sweep.workload, i)->name, json_null());
    }
    cm_sweep_free(&sweep);
    return ok;
}

static bool check_settings_were_used(const struct suite *suite)
{
    const char **names = cm_allocate(json_object_size(suite->keys) + 1, sizeof *names), *name;
    int count = 0;
    json_t *unused;
    json_object_foreach (suite->keys, name, unused)
        names[count++] = name;
    bool ok = true;
    for (int i = 0; ok && i < suite->request->setting_count; i++) {
        struct cm_word key = key_of(suite->request->settings[i]);
        ok = cm_find_name(key.text, names) >= 0 ||
             cm_unknown_name(suite->yaml.error, "key", key.text, names);
    }
    free(names);
    return ok || cm_error_prefix(suite->yaml.error, "%s", suite->request->name);
}

/* A faulty entry is left for read_entry to report. */
static void claim_keys(struct suite *suite, const yaml_node_t *entry)
{
    const yaml_node_t *name =
        entry->type == YAML_MAPPING_NODE ? cm_yaml_find(&suite->yaml, entry, "workload") : NULL;
    const struct cm_workload *workload =
        name && cm_yaml_text(name) ? cm_find_workload(suite->request->registry, cm_yaml_text(name))
                                   : NULL;
    for (int i = 0; workload && cm_param_at(workload, i); i++)
        if (!cm_param_at(workload, i)->namesake)
            json_object_set_new(suite->claimed, cm_param_at(workload, i)->name, json_null());
}

static bool read_suite(struct suite *suite)
{
    static const char *const keys[] = {"description", "samples", "warmup", "seconds",
                                       "timing",      "cases",   NULL};
    struct cm_yaml *yaml = &suite->yaml;
    const yaml_node_t *root = cm_yaml_root(yaml);
    if (!cm_yaml_known_keys(yaml, root, keys) || !read_sampling(yaml, root, &suite->sampling))
        return false;
    const yaml_node_t *cases = cm_yaml_required_list(yaml, "cases");
    if (!cases)
        return false;
    for (int i = 0; i < cm_yaml_length(cases); i++)
        claim_keys(suite, cm_yaml_value(yaml, cases, i));
    for (int i = 0; i < cm_yaml_length(cases); i++)
        if (!read_entry(suite, cm_yaml_value(yaml, cases, i)))
            return false;
    if (suite->plan->count == 0)
        return cm_yaml_refuse(yaml, cases, "there is no case for the %s back end",
                              cm_backend_names[suite->request->backend]);
    return check_settings_were_used(suite);
}

bool cm_request_plan(const struct cm_request *request, struct cm_plan *plan, struct cm_error *error)
{
    if (!check_settings(request, error))
        return false;
    if (!request->suite_text) {
        struct cm_sweep sweep = {cm_find_workload(request->registry, request->name),
                                 request->backend, CM_NO_SAMPLING};
        bool ok = apply_command_line(request, NULL, &sweep, error) &&
                  cm_sweep_expand(&sweep, plan, error);
        cm_sweep_free(&sweep);
        return ok;
    }
    struct suite suite = {request, plan, .sampling = CM_NO_SAMPLING};
    if (!cm_yaml_open(&suite.yaml, request->suite_path, request->suite_text, error))
        return false;
    suite.keys = json_object();
    suite.claimed = json_object();
    bool ok = read_suite(&suite);
    json_decref(suite.keys);
    json_decref(suite.claimed);
    cm_yaml_close(&suite.yaml);
    return ok;
}

char *cm_request_description(const struct cm_request *request)
{
    struct cm_yaml yaml;
    struct cm_error ignored = {0};
    if (!cm_yaml_open(&yaml, request->suite_path, request->suite_text, &ignored))
        return NULL;
    const yaml_node_t *node = cm_yaml_find(&yaml, cm_yaml_root(&yaml), "description");
    char *text = node && cm_yaml_text(node) ? cm_format("%s", cm_yaml_text(node)) : NULL;
    cm_yaml_close(&yaml);
    return text;
}
