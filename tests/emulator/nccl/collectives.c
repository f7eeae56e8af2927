/* The calls that move data. */
#include "elements.h"
#include "group.h"
#include "operators.h"
#include "progress.h"
#include "registration.h"
#include "tuning.h"

#include <stdio.h>
#include <stdlib.h>

/* A line of JSON for each call, in the file that EMULATOR_NCCL_CALLS names. */
static void trace(const struct call *call, const char *name, const char *algorithm,
                  const char *protocol)
{
    const char *path = getenv("EMULATOR_NCCL_CALLS");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file)
        return;
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(call->stream, &capture);
    const struct signature *x = &call->signature;
    fprintf(
        file,
        "{\"call\": \"%s\", \"comm\": \"%llx\", \"rank\": %d, \"count\": %zu, \"type\": \"%s\", "
        "\"reduction\": \"%s\", \"root\": %d, \"buffers\": \"%s\", \"captured\": %d, "
        "\"algorithm\": \"%s\", \"protocol\": \"%s\", \"input\": %zu, \"output\": %zu}\n",
        name, (unsigned long long)call->comm->segment.name.number, call->comm->rank, x->count,
        type_name(x->type), reduction_name(x->reduction), x->root,
        registration_names[x->registration], capture != cudaStreamCaptureStatusNone, algorithm,
        protocol, (size_t)call->input, (size_t)call->output);
    fclose(file);
}

static ncclResult_t add(struct call *call, const char *name)
{
    ncclResult_t result = progress_check_ready(call->comm, name);
    if (result)
        return result;
    if (call->comm->finalized)
        return REFUSE(ncclInvalidUsage, "%s on rank %d: the communicator has been finalized", name,
                      call->comm->rank);
    const char *algorithm = "", *protocol = "";
    result = operators_resolve(call);
    if (!result)
        result = call_check(call);
    if (!result && call_is_collective(call->signature.kind))
        result = tuning_choose(call, &algorithm, &protocol);
    if (result) {
        /* So that a non-blocking communicator keeps the error, as NCCL's does. */
        group_add_comm(call->comm);
        return result;
    }
    registration_describe(call);
    trace(call, name, algorithm, protocol);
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

#if NCCL_VERSION_CODE >= 22803
enum { EVERY_RANK = -1 };

/* As in NCCL, these three are a group of sends and receives, from some ranks to some. */
static ncclResult_t move_shares(const char *name, int from, int to, struct call call)
{
    require_version(22803, name);
    group_begin();
    ncclResult_t result = progress_check_ready(call.comm, name);
    int root = call.signature.root;
    if (!result && (root < 0 || root >= call.comm->size))
        result = REFUSE(ncclInvalidArgument, "%s on rank %d: there is no rank %d", name,
                        call.comm->rank, root);
    if (!result && from == to && call.input == call.output && call.signature.count)
        result = REFUSE(ncclInvalidArgument, "%s on rank %d: it cannot be in place", name,
                        call.comm->rank);
    for (int peer = 0; !result && peer < call.comm->size && call.signature.count; peer++) {
        struct call send = call, receive = call;
        send.signature.kind = SEND;
        receive.signature.kind = RECEIVE;
        send.signature.root = receive.signature.root = peer;
        send.input += to == EVERY_RANK ? peer * call_block_bytes(&call) : 0;
        receive.output += from == EVERY_RANK ? peer * call_block_bytes(&call) : 0;
        if ((from == EVERY_RANK || from == call.comm->rank) && (to == EVERY_RANK || to == peer))
            result = add(&send, name);
        if (!result && (to == EVERY_RANK || to == call.comm->rank) &&
            (from == EVERY_RANK || from == peer))
            result = add(&receive, name);
    }
    return group_end(name, result);
}

ncclResult_t ncclAlltoAll(const void *input, void *output, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    struct call call = {{.type = type, .count = count}, comm, stream, input, output};
    return move_shares(__func__, EVERY_RANK, EVERY_RANK, call);
}

ncclResult_t ncclGather(const void *input, void *output, size_t count, ncclDataType_t type,
                        int root, ncclComm_t comm, cudaStream_t stream)
{
    struct call call = {{.type = type, .root = root, .count = count}, comm, stream, input, output};
    return move_shares(__func__, EVERY_RANK, root, call);
}

ncclResult_t ncclScatter(const void *input, void *output, size_t count, ncclDataType_t type,
                         int root, ncclComm_t comm, cudaStream_t stream)
{
    struct call call = {{.type = type, .root = root, .count = count}, comm, stream, input, output};
    return move_shares(__func__, root, EVERY_RANK, call);
}
#endif
