#include "config.h"

#include "src/plan/named_plugins.h"

#include "src/cluster/watch.h"
#include "src/plugin/compile.h"
#include "src/support/json.h"

#include <stdlib.h>

/* Heavy templates take minutes. */
enum { LONGEST_COMPILATION_S = 1800 };

static struct named {
    struct cm_plugin_file file;
    struct cm_plugin *plugin;
    bool tried;
} * named;
static int named_count;

static struct named *find(const char *path, struct cm_error *error)
{
    for (int i = 0; i < named_count; i++)
        if (strcmp(named[i].file.path, path) == 0)
            return &named[i];
    struct cm_plugin_file file;
    if (!cm_plugin_read(path, &file, error)) {
        cm_plugin_file_free(&file);
        return NULL;
    }
    named = cm_reallocate(named, named_count + 1, sizeof *named);
    named[named_count] = (struct named){file, cm_plugin_new(&file, 0)};
    return &named[named_count++];
}

static bool suits(const struct named *one, const struct cm_workload *workload,
                  struct cm_error *error)
{
    const char *has = one->plugin->operation, *needed = cm_plugin_operation_of(workload);
    return !has || has == needed ||
           cm_error_set(error, "%s implements %s, not %s", one->file.path, has, needed);
}

const struct cm_plugin *cm_name_plugin(const char *path, const struct cm_workload *workload,
                                       struct cm_error *error)
{
    if (!cm_plugin_operation_of(workload)) {
        cm_error_set(error, "%s takes no plug-ins; see docs/plugins.md", workload->name);
        return NULL;
    }
    const struct named *one = find(path, error);
    return one && suits(one, workload, error) ? one->plugin : NULL;
}

const struct cm_plugin_file *cm_planned_plugin(int index)
{
    for (int i = 0; i < named_count; i++)
        if (named[i].tried && index-- == 0)
            return &named[i].file;
    return NULL;
}

static json_t *describe(const struct cm_plugin_file *file, int capability)
{
    char *name = cm_plugin_name(file, 0), *command = NULL;
    if (file->is_source) {
        struct cm_words words = cm_plugin_command(file, 0, capability, "plugin.so");
        command = cm_quote_words(words.count, words.items);
        cm_words_free(&words);
    }
    json_t *description =
        json_pack("{s:o, s:o, s:o}", "impl", cm_json_text(name), "path", cm_json_text(file->path),
                  "command", command ? cm_json_text(command) : json_null());
    free(name);
    free(command);
    return description;
}

json_t *cm_describe_plugins(const struct cm_device_info *info)
{
    json_t *list = json_array();
    const struct cm_plugin_file *file;
    for (int i = 0; (file = cm_planned_plugin(i)); i++)
        json_array_append_new(list, describe(file, info->capability));
    return list;
}

/* NULL for a built-in implementation. */
static struct named *named_in(const struct cm_spec *spec)
{
    for (int i = 0; i < named_count; i++)
        if (named[i].plugin->value == spec->values[CM_IMPL_PARAM])
            return &named[i];
    return NULL;
}

/* A source for another back end is skipped without being compiled. */
static bool is_due(struct named *one, const struct cm_device_info *info)
{
    bool due = !one->tried && (!one->file.is_source || one->file.backend == info->backend);
    one->tried |= due;
    return due;
}

/* Ranks that can run the same machine code. */
static struct cm_team split_by_model(const struct cm_team *team, const struct cm_device_info *info)
{
    char *model = cm_format("%d %d %s", info->capability, info->isa, info->name);
    struct cm_team alike = cm_team_split(team, cm_team_first_named(team, model));
    free(model);
    return alike;
}

static struct cm_library_image compile_together(const struct cm_plugin_file *file,
                                                const struct cm_device_info *info,
                                                const struct cm_team *team, struct cm_error *error)
{
    struct cm_team alike = split_by_model(team, info);
    struct cm_library_image image = {0};
    cm_watch_phase("the compiling of a plug-in");
    cm_watch_allow(LONGEST_COMPILATION_S);
    if (alike.rank == 0)
        image = cm_plugin_compile(file, info->capability, error);
    cm_team_broadcast(&alike, &image.size, sizeof image.size, 0);
    if (image.size && alike.rank != 0)
        image.bytes = cm_allocate(image.size, 1);
    if (image.size)
        cm_team_broadcast(&alike, image.bytes, image.size, 0);
    cm_team_free(&alike);
    return image;
}

static void *open_library(const struct cm_plugin_file *file, const struct cm_device_info *info,
                          const struct cm_team *team, struct cm_error *error)
{
    if (!file->is_source)
        return cm_plugin_open(file, file->path, error);
    return cm_plugin_open_image(file, compile_together(file, info, team, error), error);
}

static bool load(struct named *one, const struct cm_device_info *info, const struct cm_team *team,
                 bool elsewhere, struct cm_error *error)
{
    struct cm_error here = {0};
    void *handle = open_library(&one->file, info, team, elsewhere ? &here : error);
    if (handle) {
        cm_plugin_bind(one->plugin, &one->file, handle, error);
    } else if (elsewhere) {
        cm_say("warning: %s. The jobs will try on their own nodes", here.text);
        one->plugin->impl.backend = info->backend;
    }
    if (cm_error_is_set(error) && team->rank != 0)
        cm_error_prefix(error, "rank %d on %s", team->rank, cm_host_name());
    bool ok = cm_team_agree(team, error);
    cm_watch_allow(0);
    cm_watch_phase("planning");
    return ok;
}

static bool load_all(const struct cm_plan *plan, const struct cm_device_info *info,
                     const struct cm_team *team, bool elsewhere, struct cm_error *error)
{
    for (const struct cm_spec *spec = plan->specs; spec < plan->specs + plan->count; spec++) {
        struct named *one = named_in(spec);
        if (one && ((is_due(one, info) && !load(one, info, team, elsewhere, error)) ||
                    !suits(one, spec->workload, error)))
            return false;
    }
    return true;
}

bool cm_load_plugins(const struct cm_plan *plan, const struct cm_device_info *info,
                     const struct cm_team *team, struct cm_error *error)
{
    return load_all(plan, info, team, false, error);
}

bool cm_load_plugins_alone(const struct cm_plan *plan, const struct cm_device_info *info,
                           bool elsewhere, struct cm_error *error)
{
    return load_all(plan, info, &cm_lone_team, elsewhere, error);
}
