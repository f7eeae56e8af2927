/* The handle, errors, engines and execution. */
#include "evaluate.h"
#include "tests/emulator/cudart/hooks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order of the heuristics. A caller must pass over the first three, though they are fast. */
static const struct engine {
    bool builds, deterministic;
    int64_t workspace_bytes;
    double seconds;
} engines[] = {
    {false, true, 0, 1e-6}, {true, false, 0, 1e-6},  {true, true, INT64_C(1) << 40, 1e-6},
    {true, true, 0, 2e-3},  {true, true, 256, 1e-3},
};
enum { ENGINES = sizeof engines / sizeof *engines };

struct cudnnContext {
    int gpu;
    cudaStream_t stream;
};

static _Thread_local char last_error[256];

cudnnStatus_t refuse(cudnnStatus_t status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

void cudnnGetLastErrorString(char *message, size_t size)
{
    snprintf(message, size, "%s", last_error);
    last_error[0] = '\0';
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return status == CUDNN_STATUS_SUCCESS           ? "CUDNN_STATUS_SUCCESS"
           : status == CUDNN_STATUS_BAD_PARAM       ? "CUDNN_STATUS_BAD_PARAM"
           : status == CUDNN_STATUS_NOT_SUPPORTED   ? "CUDNN_STATUS_NOT_SUPPORTED"
           : status == CUDNN_STATUS_NOT_INITIALIZED ? "CUDNN_STATUS_NOT_INITIALIZED"
                                                    : "CUDNN_STATUS_EXECUTION_FAILED";
}

static int64_t setting(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

size_t cudnnGetVersion(void)
{
    return setting("EMULATOR_CUDNN_VERSION", CUDNN_VERSION);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    if (emulator_current_gpu() < 0)
        return refuse(CUDNN_STATUS_NOT_INITIALIZED, "there is no device");
    *handle = node_allocate(1, sizeof **handle);
    (*handle)->gpu = emulator_current_gpu();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    if (emulator_stream_gpu(stream) != handle->gpu)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the stream is not of the handle's device");
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

static struct descriptor *configure(struct descriptor *graph, int64_t index)
{
    struct descriptor *engine = descriptor_new(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    struct descriptor *configuration = descriptor_new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    const cudnnBackendNumericalNote_t notes[] = {CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                                                 CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
    descriptor_put(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 1, &graph);
    descriptor_put(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 1, &index);
    descriptor_put(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 2 - engines[index].deterministic,
                   notes);
    descriptor_put(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, 1, &engine);
    descriptor_drop(engine);
    return configuration;
}

static void propose(struct descriptor *heuristic)
{
    struct descriptor *configurations[ENGINES];
    int64_t most = setting("EMULATOR_CUDNN_ENGINES", ENGINES), count = 0;
    for (; count < ENGINES && count < most; count++)
        configurations[count] =
            configure(link_of(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH), count);
    if (count)
        descriptor_put(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, count, configurations);
    while (count)
        descriptor_drop(configurations[--count]);
}

static struct descriptor *engine_in(const struct descriptor *plan)
{
    return link_of(link_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
                   CUDNN_ATTR_ENGINECFG_ENGINE);
}

static const struct engine *engine_of(const struct descriptor *plan)
{
    return &engines[number_of(engine_in(plan), CUDNN_ATTR_ENGINE_GLOBAL_INDEX) % ENGINES];
}

cudnnStatus_t add_results(struct descriptor *d)
{
    if (d->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        propose(d);
    if (d->type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        return CUDNN_STATUS_SUCCESS;
    if (!engine_of(d)->builds)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED, "this engine never builds");
    descriptor_put(d, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1, &engine_of(d)->workspace_bytes);
    return CUDNN_STATUS_SUCCESS;
}

struct execution {
    struct binding binding;
    struct descriptor *plan, *pack;
};

static bool step(void *state)
{
    const struct execution *e = state;
    struct attribute workspace = attribute_of(e->pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    size_t bytes = engine_of(e->plan)->workspace_bytes;
    if (bytes) {
        void *address = workspace.count ? *(void **)workspace.values : NULL;
        void *memory = emulator_memory(e->binding.gpu, address, bytes);
        if (!memory)
            node_fatal("cuDNN: the workspace is not within the device's memory");
        memset(memory, 0xff, bytes);
    }
    evaluate(&e->binding);
    emulator_count_launch(e->binding.gpu);
    return true;
}

static void release(void *state)
{
    struct execution *e = state;
    descriptor_drop(e->plan);
    descriptor_drop(e->pack);
    free(e->binding.by_value);
    free(e);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack)
{
    const struct descriptor *given_plan = plan, *given_pack = pack;
    if (!handle || !plan || !pack || !given_plan->finalised || !given_pack->finalised)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the handle, the plan or the pack is not ready");
    struct execution *e = node_allocate(1, sizeof *e);
    e->plan = descriptor_hold(plan);
    e->pack = descriptor_hold(pack);
    e->binding = (struct binding){
        handle->gpu,
        link_of(engine_in(plan), CUDNN_ATTR_ENGINE_OPERATION_GRAPH),
        attribute_of(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS),
        attribute_of(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS),
    };
    e->binding.by_value = node_allocate(e->binding.uids.count, sizeof(float));
    cudnnStatus_t status = bind_pack(&e->binding);
    if (status) {
        release(e);
        return status;
    }
    struct emulator_work work = {"cudnnBackendExecute", step, release, e, engine_of(plan)->seconds};
    return emulator_submit(handle->stream, &work) ? CUDNN_STATUS_EXECUTION_FAILED
                                                  : CUDNN_STATUS_SUCCESS;
}
