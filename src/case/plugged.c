/* A case's calls to its plug-in. */
#include "config.h"

#include "src/plugin/plugin.h"

#include "src/case/instance.h"
#include "src/device/backend.h"

#include <inttypes.h>

#define MOST_BYTES (INT64_C(1) << 50)

struct cm_plugged {
    const struct cm_plugin *plugin;
    const struct cm_instance *instance;
    struct clustermark_context context;
    size_t argument_bytes;
};

/* What waits in a CPU stream's queue. */
struct call {
    const struct cm_plugin *plugin;
    struct cm_device *device;
    struct clustermark_context context;
    uint64_t arguments[24];
};

static const struct cm_plugin *plugin_of(const struct cm_case *c)
{
    return cm_plugin_of(((const struct cm_instance *)c)->spec->values[CM_IMPL_PARAM]);
}

bool cm_is_plugged(const struct cm_case *c)
{
    return plugin_of(c);
}

int32_t cm_plugged_type(enum cm_dtype dtype)
{
    static const int32_t types[CM_ELEMENT_COUNT] = {
        [CM_FP64] = CLUSTERMARK_FP64,         [CM_FP32] = CLUSTERMARK_FP32,
        [CM_TF32] = CLUSTERMARK_TF32,         [CM_FP16] = CLUSTERMARK_FP16,
        [CM_BF16] = CLUSTERMARK_BF16,         [CM_FP8_E4M3] = CLUSTERMARK_FP8_E4M3,
        [CM_FP8_E5M2] = CLUSTERMARK_FP8_E5M2, [CM_MXFP8] = CLUSTERMARK_MXFP8,
        [CM_NVFP4] = CLUSTERMARK_NVFP4,       [CM_INT8] = CLUSTERMARK_INT8,
        [CM_INT32] = CLUSTERMARK_INT32,
    };
    return types[dtype];
}

/* A plug-in's reason, made fit for one line of a table and for JSON. */
static struct cm_error describe(const struct cm_plugin *plugin, const char *what,
                                const char *reason)
{
    struct cm_error text = {0};
    cm_error_set(&text, "%.*s %s: %.300s",
                 (int)(strrchr(plugin->impl.name, '#') - plugin->impl.name), plugin->impl.name,
                 what, *reason ? reason : "no reason given");
    for (char *at = text.text; *at; at++)
        *at = (unsigned char)*at < ' ' || *at == 0x7f ? ' ' : *at;
    cm_repair_utf8(text.text);
    return text;
}

static bool accepts(struct cm_case *c, const void *arguments, struct clustermark_context *context)
{
    const struct cm_plugin *plugin = plugin_of(c);
    *context = (struct clustermark_context){c->info->units, c->info->capability};
    if (plugin->impl.backend != c->info->backend)
        return false; /* The runner has skipped the case. */
    struct clustermark_context asked = *context;
    const char *reason = plugin->check ? plugin->check(arguments, &asked) : NULL;
    if (reason) {
        cm_skip(c, "%s", describe(plugin, "declines", reason).text);
        return false;
    }
    if (asked.workspace_bytes < 0 || asked.workspace_bytes > MOST_BYTES || asked.packed_bytes < 0 ||
        asked.packed_bytes > MOST_BYTES) {
        cm_fail(c, "%s asks for a workspace of %" PRId64 " bytes, and for %" PRId64 " packed ones",
                plugin->impl.name, asked.workspace_bytes, asked.packed_bytes);
        return false;
    }
    context->workspace_bytes = asked.workspace_bytes;
    context->packed_bytes = asked.packed_bytes;
    return true;
}

struct cm_buffer *cm_plugged_plan(struct cm_case *c, const void *arguments)
{
    struct clustermark_context context;
    accepts(c, arguments, &context);
    struct cm_buffer **workspace = &((struct cm_instance *)c)->plugin_workspace;
    int64_t count = (context.workspace_bytes + 3) / 4;
    if (!*workspace)
        *workspace = cm_scratch(c, "workspace", CM_FP32, count);
    else if ((*workspace)->count < count)
        (*workspace)->count = count;
    return *workspace;
}

int64_t cm_plugged_packed_bytes(struct cm_case *c, const void *arguments)
{
    struct clustermark_context context;
    accepts(c, arguments, &context);
    return context.packed_bytes;
}

/* A launch that CUDA refused leaves no trace but this, and would pass for a wrong result. */
static void check_launches(const struct cm_plugin *plugin, struct cm_device *device)
{
    const struct cm_backend_ops *ops = cm_backend_ops(device->info.backend);
    if (ops->check_launches)
        ops->check_launches(device, plugin->impl.name);
}

static void release(void *object)
{
    const struct cm_plugged *plugged = object;
    plugged->plugin->release(&plugged->context);
}

struct cm_plugged *cm_plugged_prepare(struct cm_case *c, const void *arguments, size_t bytes)
{
    const struct cm_plugin *plugin = plugin_of(c);
    if (!plugin->run || bytes > sizeof((struct call *)NULL)->arguments)
        cm_abort("%s is not loaded, or its arguments do not fit in a call", plugin->impl.name);
    struct cm_plugged *plugged = cm_host_alloc(c, 1, sizeof *plugged);
    if (!plugged || !accepts(c, arguments, &plugged->context))
        return NULL;
    if (plugged->context.workspace_bytes > 4 * ((struct cm_instance *)c)->plugin_workspace->count) {
        cm_skip(c, "%s asks for a larger workspace than it did for the case's first problem",
                plugin->impl.name);
        return NULL;
    }
    plugged->plugin = plugin;
    plugged->instance = (struct cm_instance *)c;
    plugged->argument_bytes = bytes;
    plugged->context.stream = c->info->backend == CM_CUDA ? c->stream->native : NULL;

    struct clustermark_context given = plugged->context;
    const char *reason = plugin->prepare ? plugin->prepare(arguments, &given) : NULL;
    if (reason) {
        cm_fail(c, "%s", describe(plugin, "failed in clustermark_prepare", reason).text);
        return NULL;
    }
    plugged->context.state = given.state;
    if (plugin->release)
        cm_defer(c, release, plugged);
    struct cm_device *device = c->stream->device;
    check_launches(plugin, device);
    /* A plain cudaMemset or cudaMemcpy may return early, and our stream does not wait for it. */
    if (plugin->prepare && device->ops->drain_all)
        device->ops->drain_all(device);
    return plugged;
}

bool cm_plugged_pack(struct cm_case *c, const void *arguments, void *packed)
{
    const struct cm_plugin *plugin = plugin_of(c);
    struct clustermark_context context;
    if (!accepts(c, arguments, &context))
        return false;
    const char *reason = plugin->pack ? plugin->pack(arguments, &context, packed)
                                      : "it sets packed_bytes, and has no such function";
    if (reason)
        cm_fail(c, "%s", describe(plugin, "failed in clustermark_pack", reason).text);
    return !reason;
}

static void run(const void *arguments)
{
    const struct call *call = arguments;
    const char *reason = call->plugin->run(call->arguments, &call->context);
    if (reason)
        cm_error_set(&call->device->error, "%s",
                     describe(call->plugin, "failed in clustermark_run", reason).text);
}

void cm_plugged_run(const struct cm_plugged *plugged, struct cm_stream *stream,
                    const void *arguments)
{
    const struct cm_instance *instance = plugged->instance;
    struct call call = {plugged->plugin, stream->device, plugged->context};
    memcpy(call.arguments, arguments, plugged->argument_bytes);
    if (call.context.workspace_bytes)
        call.context.workspace = cm_at(&instance->c, instance->plugin_workspace, 0);
    if (stream->device->info.backend == CM_CPU) {
        cm_cpu_launch(stream, run, &call, sizeof call);
        return;
    }
    call.context.stream = stream->native;
    run(&call);
    check_launches(call.plugin, stream->device);
}
