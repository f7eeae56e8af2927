/* The calls that move data. */
#include "group.h"
#include "progress.h"

static ncclResult_t add(const struct call *call, const char *name)
{
    ncclResult_t result = progress_check_ready(call->comm, name);
    if (result)
        return result;
    if (call->comm->finalized)
        return REFUSE(ncclInvalidUsage, "%s on rank %d: the communicator has been finalized", name,
                      call->comm->rank);
    result = call_check(call);
    if (result) {
        /* So that a non-blocking communicator keeps the error, as NCCL's does. */
        group_add_comm(call->comm);
        return result;
    }
    bool empty = call->signature.count == 0 && call_is_collective(call->signature.kind);
    return empty ? ncclSuccess : group_add_call(call);
}

static ncclResult_t issue(struct signature signature, const void *input, void *output,
                          ncclComm_t comm, cudaStream_t stream)
{
    const char *name = call_name(signature.kind);
    group_begin();
    return group_end(name, add(&(struct call){signature, comm, stream, input, output}, name));
}

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream)
{
    struct signature signature = {ALL_REDUCE, type, reduction, .count = count};
    return issue(signature, input, output, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *input, void *output, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream)
{
    struct signature signature = {REDUCE_SCATTER, type, reduction, .count = count};
    return issue(signature, input, output, comm, stream);
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t comm, cudaStream_t stream)
{
    struct signature signature = {REDUCE, type, reduction, .root = root, .count = count};
    return issue(signature, input, output, comm, stream);
}

ncclResult_t ncclAllGather(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    struct signature signature = {ALL_GATHER, type, .count = count};
    return issue(signature, input, output, comm, stream);
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    struct signature signature = {BROADCAST, type, .root = root, .count = count};
    return issue(signature, input, output, comm, stream);
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

ncclResult_t ncclSend(const void *input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    struct signature signature = {SEND, type, .root = peer, .count = count};
    return issue(signature, input, NULL, comm, stream);
}

ncclResult_t ncclRecv(void *output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    struct signature signature = {RECEIVE, type, .root = peer, .count = count};
    return issue(signature, NULL, output, comm, stream);
}
