/* Copies and fills. The host waits only where NVIDIA's "API synchronization behavior" promises
 * that it does. */
#include "tests/emulator/cudart/runtime.h"

#define SETUP_SECONDS 2e-6
#define BYTES_PER_SECOND 4e9

struct transfer {
    void *to;
    const void *from; /* NULL for a fill */
    size_t bytes;
    int fill;
    size_t more_rows, to_pitch, from_pitch; /* of a copy in two dimensions */
};

static size_t to_extent(const struct transfer *transfer)
{
    return transfer->more_rows * transfer->to_pitch + transfer->bytes;
}

static size_t from_extent(const struct transfer *transfer)
{
    return transfer->more_rows * transfer->from_pitch + transfer->bytes;
}

/* NULL if the range leaves its allocation. */
static void *reach(const void *pointer, size_t bytes)
{
    return memory_kind_of(pointer) == MEMORY_PAGEABLE ? (void *)pointer
                                                      : emulator_memory(ANY_GPU, pointer, bytes);
}

static bool step_transfer(void *state)
{
    const struct transfer *transfer = state;
    char *to = reach(transfer->to, to_extent(transfer));
    const char *from = transfer->from ? reach(transfer->from, from_extent(transfer)) : NULL;
    if (!to || (transfer->from && !from))
        node_fatal("a copy or a fill runs on memory that has been freed");
    if (!from)
        memset(to, transfer->fill, transfer->bytes);
    for (size_t row = 0; from && row <= transfer->more_rows; row++)
        memmove(to + row * transfer->to_pitch, from + row * transfer->from_pitch, transfer->bytes);
    return true;
}

/* A link that is narrow or of an older generation slows what crosses it. */
static double bytes_per_second(const struct transfer *transfer, const struct node_gpu *gpu)
{
    if (!transfer->from || (memory_kind_of(transfer->from) == MEMORY_DEVICE) ==
                               (memory_kind_of(transfer->to) == MEMORY_DEVICE))
        return BYTES_PER_SECOND;
    return BYTES_PER_SECOND * gpu->pcie_width / NODE_PCIE_WIDTH /
           (1 << (node_get()->pcie_generation - gpu->pcie_generation));
}

static void queue_transfer(cudaStream_t stream, struct transfer description, bool stage)
{
    struct transfer *transfer =
        node_allocate(1, sizeof *transfer + (stage ? from_extent(&description) : 0));
    *transfer = description;
    if (stage)
        transfer->from = memcpy(transfer + 1, description.from, from_extent(&description));
    double rate = bytes_per_second(&description, &node_get()->gpus[stream->gpu]);
    struct emulator_work work = {"copy", step_transfer, free, transfer,
                                 SETUP_SECONDS +
                                     description.bytes * (description.more_rows + 1) / rate};
    stream_append(stream, &work, NULL);
}

static bool direction_agrees(enum cudaMemcpyKind kind, enum memory_kind to, enum memory_kind from)
{
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    return kind == cudaMemcpyDefault || (to != (to_device ? MEMORY_PAGEABLE : MEMORY_DEVICE) &&
                                         from != (from_device ? MEMORY_PAGEABLE : MEMORY_DEVICE));
}

static cudaError_t copy(struct transfer transfer, enum cudaMemcpyKind kind, cudaStream_t stream,
                        bool synchronous)
{
    cudaError_t error = enter_stream(&stream);
    if (error || !transfer.bytes)
        return leave(error);
    if (kind > cudaMemcpyDefault)
        return leave(cudaErrorInvalidMemcpyDirection);
    enum memory_kind to = memory_kind_of(transfer.to), from = memory_kind_of(transfer.from);
    if (!transfer.from || !reach(transfer.to, to_extent(&transfer)) ||
        !reach(transfer.from, from_extent(&transfer)) || !direction_agrees(kind, to, from))
        return leave(cudaErrorInvalidValue);

    bool stages = from == MEMORY_PAGEABLE && to == MEMORY_DEVICE && !stream->capture;
    bool within_host = to != MEMORY_DEVICE && from != MEMORY_DEVICE && !stream->capture;
    if (synchronous && stages && (error = stream_wait(stream)))
        return leave(error);
    queue_transfer(stream, transfer, stages);
    if (within_host || (synchronous && (to != MEMORY_DEVICE || from == MEMORY_PINNED)))
        error = stream_wait(stream);
    return leave(error);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    return copy((struct transfer){to, from, bytes}, kind, NULL, true);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return copy((struct transfer){to, from, bytes}, kind, stream, false);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t bytes, size_t rows, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    if (bytes > to_pitch || bytes > from_pitch || (to_pitch | from_pitch) > INT32_MAX) {
        cudaError_t error = enter_stream(&stream);
        return leave(error ? error : cudaErrorInvalidPitchValue);
    }
    struct transfer transfer = {to, from, rows ? bytes : 0, 0, rows - 1, to_pitch, from_pitch};
    return copy(transfer, kind, stream, false);
}

static cudaError_t fill(struct transfer transfer, cudaStream_t stream, bool synchronous)
{
    cudaError_t error = enter_stream(&stream);
    if (error || !transfer.bytes)
        return leave(error);
    if (!emulator_memory(ANY_GPU, transfer.to, transfer.bytes))
        return leave(cudaErrorInvalidValue);
    queue_transfer(stream, transfer, false);
    if (synchronous && memory_kind_of(transfer.to) == MEMORY_PINNED)
        error = stream_wait(stream);
    return leave(error);
}

cudaError_t cudaMemset(void *to, int value, size_t bytes)
{
    return fill((struct transfer){to, NULL, bytes, value}, NULL, true);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream)
{
    return fill((struct transfer){to, NULL, bytes, value}, stream, false);
}
