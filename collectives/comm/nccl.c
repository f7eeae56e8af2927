/*
 * Communication between GPUs. Communicators are non-blocking, so that no thread is ever stuck
 * inside NCCL, and a failure can be seen and named.
 */
#include "config.h"

#include "collectives/comm/comms.h"

#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(comm, function, ...) check(comm, function(__VA_ARGS__), #function)
#define COMPLETE(comm, function, ...) complete(comm, function(__VA_ARGS__), #function)

struct comm {
    struct cm_comm base;
    ncclComm_t nccl;
    void *token; /* a word of device memory, for the barrier */
};

static void check(ncclComm_t nccl, ncclResult_t result, const char *call)
{
    if (result != ncclSuccess && result != ncclInProgress)
        cm_abort("%s: %s. %s", call, ncclGetErrorString(result), ncclGetLastError(nccl));
}

/* While a call is in progress its kernel is not yet on the stream, so nothing may follow it. */
static void complete(ncclComm_t nccl, ncclResult_t result, const char *call)
{
    while (result == ncclInProgress) {
        CHECK(nccl, ncclCommGetAsyncError, nccl, &result);
        if (result == ncclInProgress)
            sched_yield(); /* The thread that does the work may share this core. */
    }
    check(nccl, result, call);
}

static bool supports(enum cm_collective collective, enum cm_dtype dtype, int64_t count,
                     struct cm_error *why)
{
    (void)collective;
    (void)count;
    return dtype != CM_TF32 || cm_error_set(why, "NCCL has no tf32");
}

static struct cm_comm *adopt(ncclComm_t nccl)
{
    struct comm *comm = calloc(1, sizeof *comm);
    if (!comm)
        cm_abort("out of host memory");
    *comm = (struct comm){.base = {&cm_comm_nccl}, .nccl = nccl};
    CHECK(nccl, ncclCommUserRank, nccl, &comm->base.rank);
    CHECK(nccl, ncclCommCount, nccl, &comm->base.ranks);
    cudaError_t status = cudaMalloc(&comm->token, sizeof(int));
    if (status == cudaSuccess)
        status = cudaMemset(comm->token, 0, sizeof(int));
    if (status == cudaSuccess)
        status = cudaDeviceSynchronize();
    if (status != cudaSuccess)
        cm_abort("cannot make a communicator: %s", cudaGetErrorString(status));
    return &comm->base;
}

static struct cm_comm *create(const struct cm_bootstrap *bootstrap, struct cm_device *device)
{
    (void)device; /* NCCL takes the current one. */
    ncclUniqueId id = {{0}};
    if (bootstrap->rank == 0)
        CHECK(NULL, ncclGetUniqueId, &id);
    bootstrap->broadcast(bootstrap, &id, sizeof id);

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t nccl = NULL;
    CHECK(NULL, ncclCommInitRankConfig, &nccl, bootstrap->ranks, id, bootstrap->rank, &config);
    complete(nccl, ncclInProgress, "ncclCommInitRankConfig");
    return adopt(nccl);
}

static struct cm_comm *split(struct cm_comm *base, int colour, int key)
{
    ncclComm_t parent = ((struct comm *)base)->nccl, child = NULL;
    CHECK(parent, ncclCommSplit, parent, colour < 0 ? NCCL_SPLIT_NOCOLOR : colour, key, &child,
          NULL);
    complete(parent, ncclInProgress, "ncclCommSplit");
    if (colour < 0)
        return NULL;
    /* NCCL's thread stores the new handle, in some versions after the parent has settled. */
    while (!__atomic_load_n(&child, __ATOMIC_ACQUIRE))
        complete(parent, ncclInProgress, "ncclCommSplit");
    complete(child, ncclInProgress, "ncclCommSplit");
    return adopt(child);
}

static void destroy(struct cm_comm *base)
{
    struct comm *comm = (struct comm *)base;
    COMPLETE(comm->nccl, ncclCommFinalize, comm->nccl);
    CHECK(NULL, ncclCommDestroy, comm->nccl);
    cudaFree(comm->token);
    free(comm);
}

static void collective(struct cm_comm *base, struct cm_stream *stream, enum cm_collective which,
                       const void *send, void *receive, enum cm_dtype dtype, int64_t count)
{
    ncclComm_t nccl = ((struct comm *)base)->nccl;
    ncclDataType_t type = dtype == CM_FP64   ? ncclFloat64
                          : dtype == CM_FP32 ? ncclFloat32
                          : dtype == CM_FP16 ? ncclFloat16
                                             : ncclBfloat16;
    switch (which) {
    case CM_ALL_REDUCE:
        COMPLETE(nccl, ncclAllReduce, send, receive, count, type, ncclSum, nccl, stream->native);
        break;
    case CM_ALL_GATHER:
        COMPLETE(nccl, ncclAllGather, send, receive, count, type, nccl, stream->native);
        break;
    case CM_REDUCE_SCATTER:
        COMPLETE(nccl, ncclReduceScatter, send, receive, count, type, ncclSum, nccl,
                 stream->native);
        break;
    }
}

static void exchange(struct cm_comm *base, struct cm_stream *stream,
                     const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    (void)urgency;
    ncclComm_t nccl = ((struct comm *)base)->nccl;
    check(nccl, ncclGroupStart(), "ncclGroupStart");
    for (const struct cm_transfer *t = transfers; t < transfers + count; t++) {
        if (t->bytes && t->direction == CM_SEND)
            CHECK(nccl, ncclSend, t->data, t->bytes, ncclInt8, t->peer, nccl, stream->native);
        else if (t->bytes)
            CHECK(nccl, ncclRecv, t->data, t->bytes, ncclInt8, t->peer, nccl, stream->native);
    }
    complete(nccl, ncclGroupEnd(), "ncclGroupEnd");
}

static void barrier(struct cm_comm *base, struct cm_stream *stream)
{
    struct comm *comm = (struct comm *)base;
    COMPLETE(comm->nccl, ncclAllReduce, comm->token, comm->token, 1, ncclInt32, ncclSum, comm->nccl,
             stream->native);
}

/* A network error leaves the kernel waiting for ever, and shows only here. */
static void poll(struct cm_comm *base)
{
    complete(((struct comm *)base)->nccl, ncclInProgress, "a collective in flight");
}

static void version(char *text, size_t size)
{
    int number = 0;
    ncclGetVersion(&number);
    snprintf(text, size, "%d.%d.%d", number / 10000, number / 100 % 100, number % 100);
}

const struct cm_comm_impl cm_comm_nccl = {
    .impl = {"nccl", CM_CUDA, "nccl", version},
    .supports = supports,
    .create = create,
    .split = split,
    .destroy = destroy,
    .collective = collective,
    .exchange = exchange,
    .barrier = barrier,
    .poll = poll,
};
