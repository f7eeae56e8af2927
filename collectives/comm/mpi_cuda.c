/*
 * MPI between GPUs: on device memory where the library is CUDA-aware, or staged through pinned host
 * memory. MPI knows no streams, so each call waits for the stream and is done when it returns.
 */
#include "config.h"

#include "collectives/comm/mpi_comm.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

/* Open MPI and MPICH have it. Weak, since other libraries do not. */
extern int MPIX_Query_cuda_support(void) __attribute__((weak));

struct comm {
    struct cm_mpi mpi;
    struct cm_stream *stream; /* of the call under way */
    char *pinned;
    size_t pinned_bytes;
    struct cm_transfer *staged;
    int staged_room;
};

bool cm_mpi_cuda_can(const struct cm_call *call)
{
    int up = 0;
    MPI_Initialized(&up);
    if (!up || (call && !cm_mpi_is_native(call)))
        return false;
#ifdef CRAY_MPICH_VERSION
    const char *enabled = getenv("MPICH_GPU_SUPPORT_ENABLED");
    return enabled && strcmp(enabled, "1") == 0;
#else
    return MPIX_Query_cuda_support && MPIX_Query_cuda_support();
#endif
}

static struct comm *wait_for_stream(struct cm_comm *base, struct cm_stream *stream)
{
    stream->device->ops->drain(stream);
    /* The other ranks are about to wait for this one. */
    if (cm_error_is_set(&stream->device->error))
        cm_abort("%s", stream->device->error.text);
    struct comm *comm = (struct comm *)base;
    comm->stream = stream;
    return comm;
}

static struct cm_comm *split(struct cm_comm *base, int colour, int key)
{
    return cm_mpi_split(base, sizeof(struct comm), colour, key);
}

static void destroy(struct cm_comm *base)
{
    struct comm *comm = (struct comm *)base;
    if (comm->pinned)
        cudaFreeHost(comm->pinned);
    free(comm->staged);
    cm_mpi_destroy(&comm->mpi);
}

static void barrier(struct cm_comm *base, struct cm_stream *stream)
{
    MPI_Barrier(wait_for_stream(base, stream)->mpi.mpi);
}

/* ---- CUDA-aware ---- */

static struct cm_comm *create_aware(const struct cm_bootstrap *bootstrap, struct cm_device *device)
{
    (void)device;
    return cm_mpi_create(&cm_comm_mpi_cuda, sizeof(struct comm), bootstrap);
}

static void copy_on_device(struct cm_mpi *mpi, void *to, const void *from, size_t bytes)
{
    struct cm_stream *stream = ((struct comm *)mpi)->stream;
    cm_copy(stream, to, from, bytes);
    wait_for_stream(&mpi->base, stream);
}

static void collective_aware(struct cm_comm *base, struct cm_stream *stream,
                             const struct cm_call *call)
{
    struct comm *comm = wait_for_stream(base, stream);
    comm->mpi.copy = copy_on_device;
    struct cm_call blocking = *call;
    blocking.urgency = CM_FOREGROUND;
    cm_mpi_collective(&comm->mpi, &blocking);
}

static void exchange_aware(struct cm_comm *base, struct cm_stream *stream,
                           const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    (void)urgency;
    cm_mpi_exchange(&wait_for_stream(base, stream)->mpi, transfers, count, CM_FOREGROUND);
}

const struct cm_comm_impl cm_comm_mpi_cuda = {
    .impl = {"mpi_cuda", CM_CUDA},
    .blocks = true,
    .reduces_to_front = true,
    .create = create_aware,
    .split = split,
    .destroy = destroy,
    .collective = collective_aware,
    .exchange = exchange_aware,
    .barrier = barrier,
};

/* ---- Staged ---- */

static struct cm_comm *create_staged(const struct cm_bootstrap *bootstrap, struct cm_device *device)
{
    (void)device;
    return cm_mpi_create(&cm_comm_mpi_staged, sizeof(struct comm), bootstrap);
}

static size_t padded(size_t bytes)
{
    return (bytes + 255) / 256 * 256;
}

static bool reserve(struct comm *comm, size_t bytes, struct cm_error *why)
{
    if (bytes <= comm->pinned_bytes)
        return true;
    if (comm->pinned)
        cudaFreeHost(comm->pinned);
    void *memory = NULL;
    cudaError_t status = cudaMallocHost(&memory, bytes);
    comm->pinned = status == cudaSuccess ? memory : NULL;
    comm->pinned_bytes = comm->pinned ? bytes : 0;
    if (comm->pinned)
        return true;
    cudaGetLastError();
    return cm_error_set(why, "cannot pin %zu bytes of host memory for staging: %s", bytes,
                        cudaGetErrorString(status));
}

static void require_room(struct comm *comm, size_t bytes)
{
    struct cm_error why = {0};
    if (!reserve(comm, bytes, &why))
        cm_abort("%s", why.text);
}

static void stage(struct cm_stream *stream, void *to, const void *from, size_t bytes,
                  enum cudaMemcpyKind kind)
{
    if (bytes)
        cm_cuda_check(stream->device, cudaMemcpyAsync(to, from, bytes, kind, stream->native),
                      "cudaMemcpyAsync");
}

static size_t send_bytes(const struct cm_comm *comm, const struct cm_call *call)
{
    return cm_send_count(call, comm->rank, comm->ranks) * cm_dtype_size(call->dtype);
}

static size_t receive_bytes(const struct cm_comm *comm, const struct cm_call *call)
{
    return cm_receive_count(call, comm->rank, comm->ranks) * cm_dtype_size(call->dtype);
}

static bool configure(struct cm_comm *base, struct cm_stream *stream, const struct cm_call *call,
                      const struct cm_comm_options *options, struct cm_error *why)
{
    (void)stream;
    (void)options;
    return reserve((struct comm *)base,
                   padded(send_bytes(base, call)) + padded(receive_bytes(base, call)), why);
}

static void collective_staged(struct cm_comm *base, struct cm_stream *stream,
                              const struct cm_call *call)
{
    struct comm *comm = (struct comm *)base;
    size_t out = send_bytes(base, call), in = receive_bytes(base, call);
    require_room(comm, padded(out) + in);
    /* On the host only a broadcast is in place, and its root may then have nothing to take back. */
    struct cm_call host = *call;
    host.in_place = call->collective == CM_BROADCAST;
    host.urgency = CM_FOREGROUND;
    host.send = comm->pinned;
    host.receive = comm->pinned + (host.in_place ? 0 : padded(out));
    if (host.in_place && call->in_place && base->rank == call->root)
        in = 0;

    stage(stream, comm->pinned, call->send, out, cudaMemcpyDeviceToHost);
    cm_mpi_collective(&wait_for_stream(base, stream)->mpi, &host);
    stage(stream, call->receive, host.receive, in, cudaMemcpyHostToDevice);
    wait_for_stream(base, stream);
}

static void exchange_staged(struct cm_comm *base, struct cm_stream *stream,
                            const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    (void)urgency;
    struct comm *comm = (struct comm *)base;
    if (comm->staged_room < count) {
        comm->staged = cm_resized(comm->staged, count * sizeof *transfers);
        comm->staged_room = count;
    }
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += padded(transfers[i].bytes);
    require_room(comm, bytes);

    char *next = comm->pinned;
    for (int i = 0; i < count; next += padded(transfers[i++].bytes)) {
        comm->staged[i] = transfers[i];
        comm->staged[i].data = next;
        if (transfers[i].direction == CM_SEND)
            stage(stream, next, transfers[i].data, transfers[i].bytes, cudaMemcpyDeviceToHost);
    }
    cm_mpi_exchange(&wait_for_stream(base, stream)->mpi, comm->staged, count, CM_FOREGROUND);
    for (int i = 0; i < count; i++)
        if (transfers[i].direction == CM_RECEIVE)
            stage(stream, transfers[i].data, comm->staged[i].data, transfers[i].bytes,
                  cudaMemcpyHostToDevice);
    wait_for_stream(base, stream);
}

const struct cm_comm_impl cm_comm_mpi_staged = {
    .impl = {"mpi_staged", CM_CUDA},
    .blocks = true,
    .create = create_staged,
    .split = split,
    .destroy = destroy,
    .configure = configure,
    .collective = collective_staged,
    .exchange = exchange_staged,
    .barrier = barrier,
};
