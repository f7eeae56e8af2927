/* The CUDA back end. But for `attach`, one thread calls it at a time. */
#include "config.h"

#include "src/device/backend.h"
#include "src/device/cuda_pattern.h"
#include "src/support/text.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <sched.h>
#include <stdio.h>

/* Left free for NCCL's connections and for kernels' code, which both come on first use. */
#define RESERVED_BYTES (INT64_C(1) << 30)

#define CHECK(device, function, ...) cm_cuda_check(device, function(__VA_ARGS__), #function)

static bool succeeded(cudaError_t status, const char *call, struct cm_error *error)
{
    if (status == cudaSuccess)
        return true;
    /* Or the next kernel launch would report it again. */
    cudaGetLastError();
    return cm_error_set(error, "%s: %s (%s)", call, cudaGetErrorString(status),
                        cudaGetErrorName(status));
}

bool cm_cuda_check(struct cm_device *device, int status, const char *call)
{
    return succeeded((cudaError_t)status, call, &device->error);
}

static int64_t available_bytes(struct cm_device *device)
{
    size_t free_bytes = 0, total_bytes = 0;
    CHECK(device, cudaMemGetInfo, &free_bytes, &total_bytes);
    int64_t reserved = (int64_t)free_bytes / 8;
    return (int64_t)free_bytes - (reserved < RESERVED_BYTES ? reserved : RESERVED_BYTES);
}

static int64_t used_bytes(struct cm_device *device)
{
    size_t free_bytes = 0, total_bytes = 0;
    CHECK(device, cudaMemGetInfo, &free_bytes, &total_bytes);
    return (int64_t)(total_bytes - free_bytes);
}

static void *unless_full(struct cm_device *device, cudaError_t status, const char *call,
                         void *const *memory)
{
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        return NULL;
    }
    return cm_cuda_check(device, status, call) ? *memory : NULL;
}

static void *allocate(struct cm_device *device, size_t bytes)
{
    void *memory = NULL;
    return unless_full(device, cudaMalloc(&memory, bytes), "cudaMalloc", &memory);
}

/* With unified addressing, it is mapped at the host's own address. */
static void *allocate_pinned(struct cm_device *device, size_t bytes)
{
    void *memory = NULL;
    return unless_full(device, cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "cudaHostAlloc",
                       &memory);
}

static void release_pinned(struct cm_device *device, void *memory)
{
    CHECK(device, cudaFreeHost, memory);
}

static void release_memory(struct cm_device *device, void *memory)
{
    CHECK(device, cudaFree, memory);
}

static void create_stream(struct cm_stream *stream, bool urgent)
{
    int least = 0, greatest = 0;
    cudaStream_t native = NULL;
    CHECK(stream->device, cudaDeviceGetStreamPriorityRange, &least, &greatest);
    CHECK(stream->device, cudaStreamCreateWithPriority, &native, cudaStreamNonBlocking,
          urgent ? greatest : least);
    stream->native = native;
}

static void destroy_stream(struct cm_stream *stream)
{
    if (stream->native)
        CHECK(stream->device, cudaStreamDestroy, stream->native);
}

/* Enqueueing runs on the host and does not disturb the GPU. */
static void hold(struct cm_stream *stream, bool held)
{
    (void)stream;
    (void)held;
}

static void drain(struct cm_stream *stream)
{
    CHECK(stream->device, cudaStreamSynchronize, stream->native);
}

static void drain_all(struct cm_device *device)
{
    cm_cuda_check(device, cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

static void call_on_host(struct cm_stream *stream, void (*function)(void *), void *argument)
{
    CHECK(stream->device, cudaLaunchHostFunc, stream->native, function, argument);
}

/* Thread-local, since NCCL's own threads call CUDA meanwhile. */
static void begin_graph(struct cm_stream *stream)
{
    CHECK(stream->device, cudaStreamBeginCapture, stream->native, cudaStreamCaptureModeThreadLocal);
}

/* Uploads it too, which its first launch would otherwise do. */
static void *end_graph(struct cm_stream *stream)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t runnable = NULL;
    if (!CHECK(stream->device, cudaStreamEndCapture, stream->native, &graph))
        return NULL;
    if (CHECK(stream->device, cudaGraphInstantiateWithFlags, &runnable, graph, 0))
        CHECK(stream->device, cudaGraphUpload, runnable, stream->native);
    CHECK(stream->device, cudaGraphDestroy, graph);
    return runnable;
}

static void launch_graph(struct cm_stream *stream, void *graph)
{
    CHECK(stream->device, cudaGraphLaunch, graph, stream->native);
}

static void destroy_graph(struct cm_device *device, void *graph)
{
    CHECK(device, cudaGraphExecDestroy, graph);
}

static void copy(struct cm_stream *stream, void *to, const void *from, size_t bytes)
{
    CHECK(stream->device, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream->native);
}

static void set(struct cm_stream *stream, void *to, int byte, size_t bytes)
{
    CHECK(stream->device, cudaMemsetAsync, to, byte, bytes, stream->native);
}

static void download(struct cm_stream *stream, void *host, const void *from, size_t bytes)
{
    CHECK(stream->device, cudaMemcpyAsync, host, from, bytes, cudaMemcpyDeviceToHost,
          stream->native);
    drain(stream);
}

/* CUDA takes no pitch of 2^31 bytes or more. */
static void download_rows(struct cm_stream *stream, void *host, const void *from, size_t bytes,
                          size_t stride, size_t rows)
{
    if (stride > INT32_MAX) {
        for (size_t row = 0; row < rows; row++)
            download(stream, (char *)host + row * bytes, (const char *)from + row * stride, bytes);
        return;
    }
    CHECK(stream->device, cudaMemcpy2DAsync, host, bytes, from, stride, bytes, rows,
          cudaMemcpyDeviceToHost, stream->native);
    drain(stream);
}

static void fill(struct cm_stream *stream, void *to, enum cm_dtype dtype, int64_t count,
                 const struct cm_pattern *pattern)
{
    struct cm_device *device = stream->device;
    CHECK(device, cm_cuda_fill, stream->native, device->info.units, to, dtype, count, pattern);
}

/* `device->native` is the word that the kernel writes its answer to. */
static int64_t compare(struct cm_stream *stream, const void *data, enum cm_dtype dtype,
                       int64_t count, const struct cm_expectation *expectation)
{
    struct cm_device *device = stream->device;
    unsigned long long first = 0;
    set(stream, device->native, 0xff, sizeof first);
    CHECK(device, cm_cuda_compare, stream->native, device->info.units, data, dtype, count,
          expectation, device->native);
    download(stream, &first, device->native, sizeof first);
    return first < (unsigned long long)count ? (int64_t)first : count;
}

static void checksum(struct cm_stream *stream, const void *data, size_t bytes, uint64_t place,
                     uint64_t *sum)
{
    struct cm_device *device = stream->device;
    CHECK(device, cm_cuda_checksum, stream->native, device->info.units, data, bytes, place, sum);
}

static void create_event(struct cm_event *event, bool timed)
{
    cudaEvent_t native = NULL;
    CHECK(event->device, cudaEventCreateWithFlags, &native,
          timed ? cudaEventDefault : cudaEventDisableTiming);
    event->native = native;
}

static void destroy_event(struct cm_event *event)
{
    if (event->native)
        CHECK(event->device, cudaEventDestroy, event->native);
}

static void record(struct cm_stream *stream, struct cm_event *event)
{
    CHECK(stream->device, cudaEventRecord, event->native, stream->native);
}

static void stream_wait(struct cm_stream *stream, struct cm_event *event)
{
    CHECK(stream->device, cudaStreamWaitEvent, stream->native, event->native, 0);
}

/* Polls, since a blocking wait would never return from a failed collective. */
static double host_wait(struct cm_event *event, double timeout_s)
{
    double deadline_s = cm_now() + timeout_s;
    cudaError_t status;
    while ((status = cudaEventQuery(event->native)) == cudaErrorNotReady) {
        cudaGetLastError();
        if (cm_now() > deadline_s)
            return NAN;
        sched_yield(); /* NCCL's proxy thread may share this core. */
    }
    return cm_cuda_check(event->device, status, "cudaEventQuery") ? cm_now() : -1;
}

static double elapsed(struct cm_event *from, struct cm_event *to)
{
    float milliseconds = NAN;
    CHECK(to->device, cudaEventElapsedTime, &milliseconds, from->native, to->native);
    return 1e-3 * milliseconds;
}

static void range(const char *name)
{
    if (name)
        nvtxRangePushA(name);
    else
        nvtxRangePop();
}

static void close_device(struct cm_device *device)
{
    cudaFree(device->native);
}

static const struct cm_device_ops cuda_ops = {
    .close = close_device,
    .drain_all = drain_all,
    .available_bytes = available_bytes,
    .used_bytes = used_bytes,
    .allocate = allocate,
    .release_memory = release_memory,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .hold = hold,
    .drain = drain,
    .call = call_on_host,
    .begin_graph = begin_graph,
    .end_graph = end_graph,
    .launch_graph = launch_graph,
    .destroy_graph = destroy_graph,
    .copy = copy,
    .set = set,
    .fill = fill,
    .download = download,
    .download_rows = download_rows,
    .compare = compare,
    .checksum = checksum,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .stream_wait = stream_wait,
    .host_wait = host_wait,
    .elapsed = elapsed,
    .range = range,
};

static int count(struct cm_error *why_none)
{
    int devices = 0; /* The call leaves it unwritten when there is no driver. */
    if (!succeeded(cudaGetDeviceCount(&devices), "cudaGetDeviceCount", why_none))
        return 0;
    if (devices == 0)
        cm_error_set(why_none, "CUDA sees no device");
    return devices;
}

/* As nvidia-smi prints it. */
static void format_uuid(const cudaUUID_t *uuid, char *text)
{
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", dash ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

static double memory_bytes_per_s(int device, int bus_bits)
{
    int kilohertz = 0;
    if (cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, device) != cudaSuccess)
        cudaGetLastError();
    /* Two transfers a clock. */
    return kilohertz > 0 && bus_bits > 0 ? 2e3 * kilohertz * bus_bits / 8 : NAN;
}

static bool describe(const struct cm_share *share, struct cm_device_info *info,
                     struct cm_error *error)
{
    struct cudaDeviceProp properties;
    int driver = 0;
    if (!succeeded(cudaGetDeviceProperties(&properties, share->device), "cudaGetDeviceProperties",
                   error) ||
        !succeeded(cudaDriverGetVersion(&driver), "cudaDriverGetVersion", error))
        return false;
    *info = (struct cm_device_info){
        .backend = CM_CUDA,
        .units = properties.multiProcessorCount,
        .capability = 10 * properties.major + properties.minor,
        .cache_bytes = properties.l2CacheSize,
        .memory_bytes_per_s = memory_bytes_per_s(share->device, properties.memoryBusWidth),
        .memory_bytes = (int64_t)properties.totalGlobalMem,
    };
    cm_copy_text(info->name, sizeof info->name, properties.name);
    format_uuid(&properties.uuid, info->uuid);
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d", driver / 1000, driver % 1000 / 10);
    if (info->capability < 80)
        return cm_error_set(error, "%s has compute capability %d.%d; 8.0 or later is needed",
                            info->name, properties.major, properties.minor);
    return succeeded(cudaDeviceGetPCIBusId(info->pci, sizeof info->pci, share->device),
                     "cudaDeviceGetPCIBusId", error);
}

static void open_device(const struct cm_share *share, struct cm_device *device)
{
    device->ops = &cuda_ops;
    if (CHECK(device, cudaSetDevice, share->device))
        CHECK(device, cudaMalloc, &device->native, sizeof(unsigned long long));
}

static void version(char *text, size_t size)
{
    int number = 0;
    cudaRuntimeGetVersion(&number);
    snprintf(text, size, "%d.%d", number / 1000, number % 1000 / 10);
}

static void check_launches(struct cm_device *device, const char *whose)
{
    cm_cuda_check(device, cudaGetLastError(), whose);
}

/* If it fails the device is lost, which the thread that opened it finds out. */
static void attach(const struct cm_share *share)
{
    cudaSetDevice(share->device);
}

const struct cm_backend_ops cm_cuda_backend = {
    .count = count,
    .describe = describe,
    .open = open_device,
    .version = version,
    .check_launches = check_launches,
    .attach = attach,
};
