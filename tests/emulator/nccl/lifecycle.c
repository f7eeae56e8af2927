/* The calls that make, describe and end communicators. */
#include "group.h"
#include "log.h"
#include "order.h"
#include "progress.h"
#include "registration.h"
#include "settings.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct segment_name) == sizeof(ncclUniqueId), "an id is a segment's name");

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    if (!id)
        return REFUSE(ncclInvalidArgument, "ncclGetUniqueId: the id is NULL");
    log_start();
    struct segment_name name = {0};
    ncclResult_t result = getenv("NCCL_COMM_ID") ? ncclSuccess : segment_reserve(&name);
    if (!result)
        memcpy(id, &name, sizeof name);
    return result;
}

static ncclResult_t begin_init(ncclComm_t *comm, int size, const ncclUniqueId *id, int rank,
                               const ncclConfig_t *config)
{
    if (!comm)
        return REFUSE(ncclInvalidArgument, "ncclCommInitRank: the communicator's address is NULL");
    *comm = NULL;
    if (rank < 0 || rank >= size)
        return REFUSE(ncclInvalidArgument, "ncclCommInitRank: there is no rank %d of %d", rank,
                      size);
    int device = 0;
    bool blocking = true;
    ncclResult_t result = result_of_cuda(cudaGetDevice(&device), "ncclCommInitRank");
    /* Setting the device makes its context, and so meets a fault in initialisation. */
    if (!result)
        result = result_of_cuda(cudaSetDevice(device), "ncclCommInitRank");
    if (!result)
        result = settings_read(config, &blocking);
    if (result)
        return result;

    log_init(rank);
    /* As where the address is another host's, or another communicator has taken it. */
    if (rank == 0 && getenv("NCCL_COMM_ID"))
        return REFUSE(ncclSystemError, "ncclCommInitRank: rank 0 cannot listen at NCCL_COMM_ID");
    struct segment_name name;
    memcpy(&name, id, sizeof name);
    nccl_lock();
    *comm = comm_create(&name, size, rank, device, blocking, false, &result);
    nccl_unlock();
    return result ? result : group_add_comm(*comm);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    group_begin();
    return group_end(__func__, begin_init(comm, size, &id, rank, config));
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(comm, size, id, rank, NULL);
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices)
{
    if (!comms || size < 1)
        return REFUSE(ncclInvalidArgument, "ncclCommInitAll: there are no communicators");
    int before = 0;
    ncclUniqueId id;
    ncclResult_t result = result_of_cuda(cudaGetDevice(&before), __func__);
    if (!result)
        result = ncclGetUniqueId(&id);
    group_begin();
    for (int rank = 0; rank < size && !result; rank++) {
        result = result_of_cuda(cudaSetDevice(devices ? devices[rank] : rank), __func__);
        if (!result)
            result = begin_init(&comms[rank], size, &id, rank, NULL);
    }
    switch_device(before);
    return group_end(__func__, result);
}

static ncclResult_t begin_split(ncclComm_t comm, int colour, int key, ncclComm_t *child,
                                const ncclConfig_t *config)
{
    ncclResult_t result = progress_check_ready(comm, "ncclCommSplit");
    if (result)
        return result;
    if (!child || comm->finalized)
        return REFUSE(ncclInvalidArgument,
                      "ncclCommSplit on rank %d: the child's address is NULL, or the parent has "
                      "been finalized",
                      comm->rank);
    *child = NULL;
    bool blocking = comm->blocking;
    if (config && colour != NCCL_SPLIT_NOCOLOR)
        result = settings_read(config, &blocking);
    if (!result)
        result = group_add_comm(comm);
    if (result)
        return result;
    nccl_lock();
    comm_begin_split(comm, colour, key, blocking, child);
    nccl_unlock();
    return ncclSuccess;
}

/* NCCL 2.28 returns ncclSuccess here even though a non-blocking parent is left in progress. */
ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t *child,
                           ncclConfig_t *config)
{
    group_begin();
    ncclResult_t result = group_end(__func__, begin_split(comm, colour, key, child, config));
    return result == ncclInProgress ? ncclSuccess : result;
}

static bool is_held_by_graph(const struct ncclComm *comm)
{
    nccl_lock();
    bool held = comm->captured_launches > 0;
    nccl_unlock();
    return held;
}

static void require_no_graph(struct ncclComm *comm, const char *call)
{
    if (!is_held_by_graph(comm))
        return;
    /* A destroyed graph lasts until its launches have run. */
    int device = switch_device(comm->device);
    cudaDeviceSynchronize();
    switch_device(device);
    if (is_held_by_graph(comm))
        node_fatal("NCCL: %s on rank %d would wait for ever: a graph still holds its calls", call,
                   comm->rank);
}

static ncclResult_t begin_finalize(ncclComm_t comm)
{
    ncclResult_t result = progress_check_ready(comm, "ncclCommFinalize");
    if (result)
        return result;
    if (comm->finalized)
        return REFUSE(ncclInvalidArgument, "rank %d: ncclCommFinalize is called twice", comm->rank);
    result = group_add_comm(comm);
    if (result)
        return result;
    require_no_graph(comm, "ncclCommFinalize");
    nccl_lock();
    comm->finalized = true;
    comm->job = FINALIZING;
    nccl_unlock();
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    group_begin();
    return group_end(__func__, begin_finalize(comm));
}

static void close_comm(struct ncclComm *comm, const char *call)
{
    if (group_uses(comm))
        node_fatal("NCCL: %s of a communicator that the open group uses is not modelled", call);
    progress_end_call(comm);
    registration_forget(comm);
    if (comm->latest)
        cudaEventDestroy(comm->latest);
    if (comm->latest_captured)
        cudaEventDestroy(comm->latest_captured);
    nccl_lock();
    order_forget(comm);
    comm_close(comm);
    nccl_unlock();
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    ncclResult_t result = progress_check_ready(comm, __func__);
    if (result)
        return result;
    if (comm->latest)
        cudaEventSynchronize(comm->latest);
    require_no_graph(comm, __func__);
    close_comm(comm, __func__);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    if (!comm)
        return ncclSuccess;
    ncclResult_t result = progress_check_live(comm, __func__);
    if (result)
        return result;
    /* Waiting to see whether the graph is only still running could hang on another communicator. */
    if (is_held_by_graph(comm))
        explain("ncclCommAbort on rank %d: the real one waits until every graph that holds its "
                "calls is destroyed",
                comm->rank);
    close_comm(comm, __func__);
    return ncclSuccess;
}

static ncclResult_t check_query(ncclComm_t comm, const int *output, const char *call)
{
    if (!output)
        return REFUSE(ncclInvalidArgument, "%s: the output is NULL", call);
    return progress_check_ready(comm, call);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size)
{
    ncclResult_t result = check_query(comm, size, __func__);
    if (!result)
        *size = comm->size;
    return result;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    ncclResult_t result = check_query(comm, rank, __func__);
    if (!result)
        *rank = comm->rank;
    return result;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    ncclResult_t result = check_query(comm, device, __func__);
    if (!result)
        *device = comm->device;
    return result;
}
