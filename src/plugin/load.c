/* The plug-ins that this process knows. None is ever unloaded: its threads may still be running. */
#include "config.h"

#include "src/plugin/compile.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Values of `impl` go down from here, below those of the built-in implementations and of none. */
enum { FIRST_VALUE = -2 };

static struct cm_plugin **plugins;
static int64_t plugin_count;

struct cm_plugin *cm_plugin_new(const struct cm_plugin_file *file, int variant)
{
    struct cm_plugin *plugin = cm_allocate(1, sizeof *plugin);
    *plugin = (struct cm_plugin){{cm_plugin_name(file, variant), file->backend},
                                 FIRST_VALUE - plugin_count,
                                 file->operation};
    plugins = cm_reallocate(plugins, plugin_count + 1, sizeof(struct cm_plugin *));
    return plugins[plugin_count++] = plugin;
}

struct cm_plugin *cm_plugin_of(int64_t value)
{
    return value <= FIRST_VALUE && FIRST_VALUE - value < plugin_count ? plugins[FIRST_VALUE - value]
                                                                      : NULL;
}

/* A source is not linked with CUDA's driver, yet needs it for a tensor map. */
static void *open_library(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle)
        return handle;
    dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

void *cm_plugin_open(const struct cm_plugin_file *file, const char *library, struct cm_error *error)
{
    /* Without a slash, the loader would search its own folders. */
    char *path = cm_format("%s%s", strchr(library, '/') ? "" : "./", library);
    void *handle = open_library(path);
    if (!handle) {
        const char *cause = dlerror();
        size_t length = strlen(path);
        bool named = strncmp(cause, path, length) == 0 && strncmp(cause + length, ": ", 2) == 0;
        cm_error_set(error, "cannot load %s: %s", file->path, named ? cause + length + 2 : cause);
    }
    free(path);
    return handle;
}

/* Only the version may be read until it is known to be one of ours. */
static bool check_identity(const struct cm_plugin_file *file, const struct clustermark_identity *id,
                           struct cm_error *error)
{
    if (!id)
        return cm_error_set(error, "%s is no plug-in: it has no CLUSTERMARK_PLUGIN line",
                            file->path);
    if (id->version > CLUSTERMARK_PLUGIN_VERSION)
        return cm_error_set(error,
                            "%s was built for version %d of clustermark/plugin.h, and this "
                            "clustermark has version %d: build it again with this one's header",
                            file->path, id->version, CLUSTERMARK_PLUGIN_VERSION);
    if (id->version < 1 || !id->operation ||
        (id->backend != CLUSTERMARK_CPU && id->backend != CLUSTERMARK_CUDA))
        return cm_error_set(error,
                            "%s: CLUSTERMARK_PLUGIN takes an operation, and CLUSTERMARK_CPU or "
                            "CLUSTERMARK_CUDA",
                            file->path);
    if (cm_find_name(id->operation, cm_plugin_operations) < 0) {
        cm_unknown_name(error, "operation", id->operation, cm_plugin_operations);
        return cm_error_prefix(error, "%s", file->path);
    }
    if (file->is_source && (id->backend == CLUSTERMARK_CUDA) != (file->backend == CM_CUDA))
        return cm_error_set(error, "%s must declare %s, or else be built as a library", file->path,
                            file->backend == CM_CUDA ? "CLUSTERMARK_CUDA" : "CLUSTERMARK_CPU");
    return true;
}

bool cm_plugin_bind(struct cm_plugin *plugin, const struct cm_plugin_file *file, void *handle,
                    struct cm_error *error)
{
    const struct clustermark_identity *id = dlsym(handle, "clustermark_plugin");
    if (!check_identity(file, id, error))
        return false;
    if (!dlsym(handle, "clustermark_run"))
        return cm_error_set(error,
                            "%s has no clustermark_run(const struct clustermark_%s *, const struct "
                            "clustermark_context *)",
                            file->path, id->operation);
    plugin->impl.backend = id->backend == CLUSTERMARK_CUDA ? CM_CUDA : CM_CPU;
    plugin->operation = cm_plugin_operations[cm_find_name(id->operation, cm_plugin_operations)];
    plugin->check = dlsym(handle, "clustermark_check");
    plugin->pack = dlsym(handle, "clustermark_pack");
    plugin->prepare = dlsym(handle, "clustermark_prepare");
    plugin->run = dlsym(handle, "clustermark_run");
    plugin->release = dlsym(handle, "clustermark_release");
    return true;
}

struct cm_plugin *cm_plugin_load(const struct cm_plugin_file *file, int variant,
                                 const char *library, struct cm_error *error)
{
    void *handle =
        file->is_source
            ? cm_plugin_open_image(file, cm_plugin_read_image(file, library, error), error)
            : cm_plugin_open(file, library, error);
    struct cm_plugin *plugin = handle ? cm_plugin_new(file, variant) : NULL;
    return plugin && cm_plugin_bind(plugin, file, handle, error) ? plugin : NULL;
}
