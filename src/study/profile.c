/* Reading a site's profile. docs/scaling.md describes the form. */
#include "config.h"

#include "src/study/site.h"

#include "src/support/yaml_tree.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
enum { MOST_REQUEUES = 100, MOST_ITEMS = 256 };

struct profile {
    struct cm_site *site;
    struct cm_yaml yaml;
    struct cm_error *error;
};

static bool is_null(const yaml_node_t *node)
{
    static const char *const nulls[] = {"", "~", "null", NULL};
    const char *text = cm_yaml_text(node);
    return text && (!*text || (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                               cm_find_name(text, nulls) >= 0));
}

/* NULL after an error. */
static const char *text_of(struct profile *profile, const yaml_node_t *node)
{
    const char *text = cm_yaml_text(node);
    if (!text)
        cm_error_set(profile->error, "expected a single value");
    return text;
}

/* A list's items, each whole; or a single text, in pieces. */
static bool read_list(struct profile *profile, const yaml_node_t *node, const char *separators,
                      struct cm_words *words)
{
    if (node->type == YAML_MAPPING_NODE)
        return cm_error_set(profile->error, "expected a list");
    if (node->type == YAML_SCALAR_NODE && text_of(profile, node))
        cm_words_split(words, cm_yaml_text(node), separators);
    if (node->type == YAML_SEQUENCE_NODE && cm_yaml_length(node) > MOST_ITEMS)
        return cm_error_set(profile->error, "the list has more than %d items", MOST_ITEMS);
    for (int i = 0; node->type == YAML_SEQUENCE_NODE && i < cm_yaml_length(node); i++) {
        const yaml_node_t *item = cm_yaml_value(&profile->yaml, node, i);
        if (text_of(profile, item) && !is_null(item))
            cm_words_add(words, "%s", cm_yaml_text(item));
    }
    return !cm_error_is_set(profile->error);
}

/* The same, where an item may be an option, a blank, and its value. */
static bool read_command(struct profile *profile, const yaml_node_t *node, struct cm_words *words)
{
    struct cm_words items = {0};
    if (cm_yaml_text(node) && strpbrk(cm_yaml_text(node), "'\""))
        return cm_error_set(profile->error, "write words that need quotes as a list's items");
    read_list(profile, node, BLANKS, &items);
    for (int i = 0; i < items.count; i++) {
        char *item = cm_trim(items.items[i]);
        int length = (int)strcspn(item, " =");
        bool two = item[0] == '-' && item[length] == ' ';
        if (two)
            cm_words_add(words, "%.*s", length, item);
        cm_words_add(words, "%s", two ? cm_trim(item + length) : item);
    }
    cm_words_free(&items);
    return !cm_error_is_set(profile->error);
}

static bool read_options(struct profile *profile, const yaml_node_t *node, bool for_report)
{
    struct cm_words words = {0};
    if (read_command(profile, node, &words))
        cm_site_add_options(profile->site, words.items, words.count, for_report, profile->error);
    cm_words_free(&words);
    return !cm_error_is_set(profile->error);
}

static bool read_sbatch(struct profile *profile, const yaml_node_t *node)
{
    return read_options(profile, node, false);
}

static bool read_report_sbatch(struct profile *profile, const yaml_node_t *node)
{
    return read_options(profile, node, true);
}

static bool read_launcher(struct profile *profile, const yaml_node_t *node)
{
    static const char *const names[] = {"srun", "mpirun", "mpiexec", NULL};
    struct cm_words *launcher = &profile->site->launcher;
    if (!read_command(profile, node, launcher) || !launcher->count)
        return !cm_error_is_set(profile->error);
    char *name = basename(launcher->items[0]);
    int index = cm_find_name(name, names);
    /* In a path, letter case counts. */
    if (index >= 0 && name == launcher->items[0])
        cm_copy_text(name, strlen(name) + 1, names[index]);
    return (index >= 0 && strcmp(name, names[index]) == 0) ||
           cm_unknown_name(profile->error, "launcher", name, names);
}

static bool read_modules(struct profile *profile, const yaml_node_t *node)
{
    return read_list(profile, node, BLANKS ",", &profile->site->modules);
}

static bool read_setup(struct profile *profile, const yaml_node_t *node)
{
    return read_list(profile, node, "\r\n", &profile->site->setup);
}

static bool read_mounts(struct profile *profile, const yaml_node_t *node)
{
    return read_list(profile, node, BLANKS ",", &profile->site->mounts);
}

static bool read_text(struct profile *profile, const yaml_node_t *node, char **text)
{
    *text = text_of(profile, node) ? cm_format("%s", cm_yaml_text(node)) : NULL;
    return *text;
}

static bool read_container(struct profile *profile, const yaml_node_t *node)
{
    return read_text(profile, node, &profile->site->container);
}

static bool read_program(struct profile *profile, const yaml_node_t *node)
{
    return read_text(profile, node, &profile->site->program);
}

static bool read_requeues(struct profile *profile, const yaml_node_t *node)
{
    return text_of(profile, node) && cm_parse_count(cm_yaml_text(node), 0, MOST_REQUEUES,
                                                    &profile->site->requeues, profile->error);
}

static bool is_variable(const char *name)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return end > name && !*end && !isdigit((unsigned char)*name);
}

static bool read_env(struct profile *profile, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE)
        return cm_error_set(profile->error, "expected a mapping (NAME: value)");
    for (int i = 0; i < cm_yaml_length(node); i++) {
        const char *name = cm_yaml_text(cm_yaml_key(&profile->yaml, node, i));
        const char *value = text_of(profile, cm_yaml_value(&profile->yaml, node, i));
        if (!value || !is_variable(name))
            return cm_error_set(profile->error, "'%.60s' is not a variable's name", name);
        json_object_set_new(profile->site->environment, name, json_string_nocheck(value));
    }
    return true;
}

/* Each stands for an option of sbatch, or has a reader. */
static const struct key {
    const char *name, *option;
    bool (*read)(struct profile *, const yaml_node_t *);
} keys[] = {
    {"account", "account"},
    {"partition", "partition"},
    {"qos", "qos"},
    {"reservation", "reservation"},
    {"constraint", "constraint"},
    {"gpus_per_node", "gpus-per-node"},
    {"ntasks_per_node", "ntasks-per-node"},
    {"cpus_per_task", "cpus-per-task"},
    {"time", "time"},
    {"requeues", .read = read_requeues},
    {"sbatch", .read = read_sbatch},
    {"report_sbatch", .read = read_report_sbatch},
    {"modules", .read = read_modules},
    {"setup", .read = read_setup},
    {"env", .read = read_env},
    {"launcher", .read = read_launcher},
    {"program", .read = read_program},
    {"container", .read = read_container},
    {"container_mounts", .read = read_mounts},
};

/* A key may be written with hyphens, as sbatch's options are. -1 if it is unknown. */
static int find_key(const char *given, struct cm_error *error)
{
    const char *names[CM_LENGTH(keys) + 1] = {NULL};
    for (int i = 0; i < CM_LENGTH(keys); i++)
        names[i] = keys[i].name;
    char *name = cm_format("%s", given);
    for (char *hyphen = name; (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
    int index = cm_find_name(name, names);
    free(name);
    if (index < 0)
        cm_unknown_name(error, "key", given, names);
    return index;
}

static bool read_value(struct profile *profile, const struct key *key, const yaml_node_t *node)
{
    if (is_null(node))
        return true;
    if (key->read)
        return key->read(profile, node);
    struct cm_words words = {0};
    bool ok = read_list(profile, node, "", &words);
    char *joined = cm_words_join(&words, ",");
    if (ok && words.count > 1 && strcmp(key->name, "partition") != 0)
        ok = cm_error_set(profile->error, "expected a single value");
    ok = ok &&
         (!words.count || cm_site_set(profile->site, key->option, cm_trim(joined), profile->error));
    free(joined);
    cm_words_free(&words);
    return ok;
}

static bool read_keys(struct profile *profile)
{
    struct cm_yaml *yaml = &profile->yaml;
    const yaml_node_t *root = cm_yaml_root(yaml);
    bool seen[CM_LENGTH(keys)] = {false};
    for (int i = 0; i < cm_yaml_length(root); i++) {
        const yaml_node_t *key = cm_yaml_key(yaml, root, i);
        int index = find_key(cm_yaml_text(key), profile->error);
        if (index >= 0 && seen[index])
            cm_error_set(profile->error, "'%s' is given twice", keys[index].name);
        else if (index >= 0 && !read_value(profile, &keys[index], cm_yaml_value(yaml, root, i)))
            cm_error_prefix(profile->error, "%s", keys[index].name);
        if (index < 0 || cm_error_is_set(profile->error))
            return cm_yaml_locate(yaml, key);
        seen[index] = true;
    }
    const struct cm_site *site = profile->site;
    if (site->container && !cm_site_uses_srun(site))
        return cm_error_set(profile->error, "%s: a container needs srun as the launcher",
                            yaml->path);
    return site->container || !site->mounts.count ||
           cm_error_set(profile->error, "%s: there are container_mounts, but no container",
                        yaml->path);
}

bool cm_read_profile(struct cm_site *site, const char *path, struct cm_error *error)
{
    struct profile profile = {site, .error = error};
    if (cm_yaml_read(&profile.yaml, path, error)) {
        read_keys(&profile);
        cm_yaml_close(&profile.yaml);
    }
    return !cm_error_is_set(error);
}
