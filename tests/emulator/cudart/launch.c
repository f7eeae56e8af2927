/* Kernel launches and their limits. */
#include "tests/emulator/cudart/runtime.h"

enum { LAUNCH_NANOSECONDS = 5000, LARGEST_CLUSTER = 8 };
enum { NESTED_LAUNCHES = 16 };

/* The arguments of a launch are evaluated between the push and the pop, and may launch too. */
static _Thread_local cudaLaunchConfig_t configurations[NESTED_LAUNCHES];
static _Thread_local int configuration_count;

static FILE *counters_file(void)
{
    static FILE *file;
    static char buffer[1 << 16]; /* one write a line, since other processes append too */
    const char *path = node_get()->counters_path;
    if (path && !file) {
        if (!(file = fopen(path, "ae")))
            node_fatal("EMULATOR_COUNTERS: cannot append to %s", path);
        setvbuf(file, buffer, _IOFBF, sizeof buffer);
    }
    return file;
}

static bool step_kernel(void *state)
{
    static const cudaError_t errors[] = {[PTX_BAD_ADDRESS] = cudaErrorIllegalAddress,
                                         [PTX_MISALIGNED] = cudaErrorMisalignedAddress,
                                         [PTX_ILLEGAL] = cudaErrorIllegalInstruction,
                                         [PTX_TRAPPED] = cudaErrorLaunchFailure};
    static uint64_t kernel_nanoseconds[NODE_MAX_GPUS];
    struct ptx_launch *launch = state;
    launch->start_nanoseconds = kernel_nanoseconds[launch->gpu] + LAUNCH_NANOSECONDS;
    struct ptx_result result = ptx_run(launch);
    kernel_nanoseconds[launch->gpu] = result.end_nanoseconds;
    set_sticky_error(launch->gpu, errors[result.status]);
    set_running_seconds(1e-9 *
                        (double)(LAUNCH_NANOSECONDS + PTX_NANOSECONDS_PER_COST * result.cost));
    if (result.last_store)
        emulator_apply_bitflip(launch->gpu, result.last_store, 1, 1);
    emulator_count_launch(launch->gpu);
    return true;
}

static cudaError_t check_limits(const struct ptx_launch *launch, const struct function *function)
{
    const struct cudaDeviceProp *limits = architecture_limits();
    const struct ptx_signature *signature = ptx_signature(launch->kernel);
    unsigned threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (!launch->grid[axis] || launch->grid[axis] > (unsigned)limits->maxGridSize[axis] ||
            !launch->block[axis] || launch->block[axis] > (unsigned)limits->maxThreadsDim[axis])
            return cudaErrorInvalidConfiguration;
        threads *= launch->block[axis];
    }
    if (threads > (unsigned)limits->maxThreadsPerBlock)
        return cudaErrorInvalidConfiguration;
    if ((signature->max_threads && threads > signature->max_threads) ||
        (signature->required_block[0] &&
         memcmp(signature->required_block, launch->block, sizeof launch->block)) ||
        launch->dynamic_shared_bytes > function->dynamic_shared_limit[launch->gpu])
        return cudaErrorInvalidValue;
    return cudaSuccess;
}

/* The launch or the kernel may give the shape of a cluster. A programmatic launch may start early,
 * but need not. */
static cudaError_t find_cluster(unsigned shape[3], const cudaLaunchConfig_t *configuration,
                                const struct function *function)
{
    const unsigned *required = ptx_signature(function->kernel)->required_cluster;
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = required[0] ? required[axis] : 1;
    for (unsigned i = 0; i < configuration->numAttrs; i++) {
        const cudaLaunchAttribute *attribute = &configuration->attrs[i];
        if (attribute->id == cudaLaunchAttributeClusterDimension)
            memcpy(shape, &attribute->val.clusterDim, sizeof attribute->val.clusterDim);
        else if (attribute->id != cudaLaunchAttributeProgrammaticStreamSerialization)
            node_fatal("launch attribute %d is not modelled", attribute->id);
    }
    const dim3 *grid = &configuration->gridDim;
    uint64_t blocks = (uint64_t)shape[0] * shape[1] * shape[2];
    if (!blocks || blocks > (node_get()->architecture < 90 ? 1 : LARGEST_CLUSTER) ||
        grid->x % shape[0] || grid->y % shape[1] || grid->z % shape[2] ||
        (required[0] && memcmp(shape, required, 3 * sizeof *shape)))
        return cudaErrorInvalidClusterSize;
    return cudaSuccess;
}

static void queue_kernel(cudaStream_t stream, const struct ptx_launch *description,
                         void **arguments)
{
    const struct ptx_signature *signature = ptx_signature(description->kernel);
    struct ptx_launch *launch = node_allocate(1, sizeof *launch + signature->parameter_bytes);
    *launch = *description;
    launch->parameters = (unsigned char *)(launch + 1);
    for (size_t i = 0; i < signature->parameter_count; i++)
        memcpy(launch->parameters + signature->parameters[i].offset, arguments[i],
               signature->parameters[i].bytes);
    stream_append(stream, &(struct emulator_work){signature->name, step_kernel, free, launch},
                  NULL);
}

static cudaError_t enter_function(const void *handle, struct function **function)
{
    cudaError_t error = enter_context();
    return error ? error : load_function(handle, function);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *configuration, const void *handle,
                                void **arguments)
{
    dim3 grid = configuration->gridDim, block = configuration->blockDim;
    cudaStream_t stream = configuration->stream;
    struct function *function;
    cudaError_t error = enter_function(handle, &function);
    if (!error)
        error = open_stream(&stream);
    if (error || stream->gpu != emulator_current_gpu())
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    struct ptx_launch launch = {.kernel = function->kernel,
                                .grid = {grid.x, grid.y, grid.z},
                                .block = {block.x, block.y, block.z},
                                .dynamic_shared_bytes = configuration->dynamicSmemBytes,
                                .gpu = stream->gpu,
                                .find_region = find_region,
                                .counters = counters_file()};
    error = check_limits(&launch, function);
    if (!error)
        error = find_cluster(launch.cluster, configuration, function);
    if (!error)
        error = load_variables(function->module, launch.gpu, &launch.variables);
    if (error)
        return leave(break_capture(stream->capture, error));
    queue_kernel(stream, &launch, arguments);
    return leave(cudaSuccess);
}

cudaError_t cudaLaunchKernel(const void *handle, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernelExC(&(cudaLaunchConfig_t){grid, block, shared_bytes, stream}, handle,
                               arguments);
}

EXPORTED cudaError_t __cudaGetKernel(const void **kernel, const void *host_stub)
{
    *kernel = host_stub;
    return cudaSuccess;
}

EXPORTED cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                              cudaStream_t stream)
{
    if (configuration_count == NESTED_LAUNCHES)
        node_fatal("launches are nested too deeply");
    configurations[configuration_count++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream};
    return 0;
}

EXPORTED cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                                cudaStream_t *stream)
{
    if (!configuration_count)
        return cudaErrorInvalidConfiguration;
    const cudaLaunchConfig_t *configuration = &configurations[--configuration_count];
    *grid = configuration->gridDim;
    *block = configuration->blockDim;
    *shared_bytes = configuration->dynamicSmemBytes;
    *stream = configuration->stream;
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *handle, enum cudaFuncAttribute attribute, int value)
{
    struct function *function;
    cudaError_t error = enter_function(handle, &function);
    if (error)
        return leave(error);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
        return leave(value >= -1 && value <= 100 ? cudaSuccess : cudaErrorInvalidValue);
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        node_fatal("cudaFuncSetAttribute: attribute %d is not modelled", attribute);
    if (value < 0 || value + ptx_signature(function->kernel)->shared_bytes >
                         architecture_limits()->sharedMemPerBlockOptin)
        return leave(cudaErrorInvalidValue);
    function->dynamic_shared_limit[emulator_current_gpu()] = value;
    return leave(cudaSuccess);
}

/* Only ptxas knows how many registers a kernel takes, so they limit nothing here. */
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *handle)
{
    struct function *function;
    cudaError_t error = enter_function(handle, &function);
    if (error)
        return leave(error);
    const struct ptx_signature *signature = ptx_signature(function->kernel);
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = signature->shared_bytes,
        .localSizeBytes = signature->local_bytes,
        .maxThreadsPerBlock = signature->max_threads ? (int)signature->max_threads
                                                     : architecture_limits()->maxThreadsPerBlock,
        .ptxVersion = (int)function->architecture,
        .binaryVersion = node_get()->architecture,
        .maxDynamicSharedSizeBytes = (int)function->dynamic_shared_limit[emulator_current_gpu()],
    };
    return leave(cudaSuccess);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *handle,
                                                                   int threads,
                                                                   size_t dynamic_bytes,
                                                                   unsigned flags)
{
    struct function *function;
    cudaError_t error = enter_function(handle, &function);
    if (error || threads <= 0 || flags > cudaOccupancyDisableCachingOverride)
        return leave(error ? error : cudaErrorInvalidValue);
    const struct cudaDeviceProp *limits = architecture_limits();
    size_t shared_bytes = ptx_signature(function->kernel)->shared_bytes + dynamic_bytes +
                          limits->reservedSharedMemPerBlock;
    int by_shared = (int)(limits->sharedMemPerMultiprocessor / shared_bytes);
    int by_threads = limits->maxThreadsPerMultiProcessor / 32 / ((threads + 31) / 32);
    *blocks = by_shared < by_threads ? by_shared : by_threads;
    if (*blocks > limits->maxBlocksPerMultiProcessor)
        *blocks = limits->maxBlocksPerMultiProcessor;
    if (dynamic_bytes > function->dynamic_shared_limit[emulator_current_gpu()])
        *blocks = 0;
    return leave(cudaSuccess);
}

cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *handle,
                                           const cudaLaunchConfig_t *configuration)
{
    const dim3 *block = &configuration->blockDim;
    int blocks = 0;
    cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &blocks, handle, (int)(block->x * block->y * block->z), configuration->dynamicSmemBytes, 0);
    if (error)
        return error;
    struct function *function;
    unsigned shape[3];
    error = enter_function(handle, &function);
    if (!error)
        error = find_cluster(shape, configuration, function);
    if (!error)
        *clusters = blocks * NODE_SM_COUNT / (int)(shape[0] * shape[1] * shape[2]);
    return leave(error);
}
