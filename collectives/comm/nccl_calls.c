/* The NCCL calls that move data: for each collective, those that nccl-tests makes. */
#include "config.h"

#include "collectives/comm/nccl_comm.h"

/* Weak, so that the program also loads with a library older than its header. */
#if NCCL_VERSION_CODE >= 22803
#pragma weak ncclAlltoAll
#pragma weak ncclGather
#pragma weak ncclScatter
#endif

/* Leaves the function's name in the caller's `*name`. */
#define CALL(function, ...) (*name = #function, function(__VA_ARGS__))

/* Before 2.24, nccl.h names it only for C++. */
#define BFLOAT16 ((ncclDataType_t)9)

static ncclDataType_t type_of(enum cm_dtype dtype)
{
    static const ncclDataType_t types[CM_ELEMENT_COUNT] = {
        [CM_FP64] = ncclFloat64,
        [CM_FP32] = ncclFloat32,
        [CM_TF32] = ncclFloat32,
        [CM_FP16] = ncclFloat16,
        [CM_BF16] = BFLOAT16,
        [CM_INT8] = ncclInt8,
        [CM_UINT8] = ncclUint8,
        [CM_INT32] = ncclInt32,
        [CM_UINT32] = ncclUint32,
        [CM_INT64] = ncclInt64,
        [CM_UINT64] = ncclUint64,
#if NCCL_VERSION_CODE >= 22400
        [CM_FP8_E4M3] = ncclFloat8e4m3,
        [CM_FP8_E5M2] = ncclFloat8e5m2,
#endif
    };
    return types[dtype];
}

static ncclResult_t transfer(ncclComm_t nccl, cudaStream_t stream,
                             const struct cm_transfer *transfers, int count, const char **name)
{
    ncclResult_t result = ncclGroupStart();
    for (const struct cm_transfer *t = transfers; t < transfers + count; t++) {
        if (result != ncclSuccess && result != ncclInProgress)
            return result;
        if (t->bytes && t->direction == CM_SEND)
            result = CALL(ncclSend, t->data, t->bytes, ncclInt8, t->peer, nccl, stream);
        else if (t->bytes)
            result = CALL(ncclRecv, t->data, t->bytes, ncclInt8, t->peer, nccl, stream);
    }
    /* It repeats the last call's error. */
    *name = "ncclGroupEnd";
    return ncclGroupEnd();
}

static ncclResult_t reduce(struct cm_nccl *comm, cudaStream_t stream, const struct cm_call *x,
                           const char **name)
{
    static const ncclRedOp_t ops[] = {
        [CM_SUM] = ncclSum, [CM_PROD] = ncclProd, [CM_MAX] = ncclMax,
        [CM_MIN] = ncclMin, [CM_AVG] = ncclAvg,   [CM_PREMULSUM] = ncclSum};
    ncclComm_t nccl = comm->active;
    ncclDataType_t type = type_of(x->dtype);
    ncclRedOp_t op = ops[x->op];
    if (x->op == CM_PREMULSUM) {
        union {
            double fp64;
            float fp32;
            uint16_t half;
        } scalar = {0};
        cm_store(x->dtype, &scalar, 0, cm_premultiplier(comm->base.rank));
        COMPLETE(nccl, ncclRedOpCreatePreMulSum, &op, &scalar, type, ncclScalarHostImmediate, nccl);
    }
    ncclResult_t result;
    if (x->collective == CM_ALL_REDUCE)
        result = CALL(ncclAllReduce, x->send, x->receive, x->count, type, op, nccl, stream);
    else if (x->collective == CM_REDUCE)
        result = CALL(ncclReduce, x->send, x->receive, x->count, type, op, x->root, nccl, stream);
    else
        result = CALL(ncclReduceScatter, x->send, x->receive, x->count, type, op, nccl, stream);
    result = cm_nccl_settle(nccl, result);
    if (x->op == CM_PREMULSUM && result == ncclSuccess)
        result = CALL(ncclRedOpDestroy, op, nccl);
    return result;
}

static ncclResult_t move(struct cm_nccl *comm, cudaStream_t stream, const struct cm_call *x,
                         const char **name)
{
    ncclComm_t nccl = comm->active;
    ncclDataType_t type = type_of(x->dtype);
    if (x->collective == CM_ALL_GATHER)
        return CALL(ncclAllGather, x->send, x->receive, x->count, type, nccl, stream);
    if (x->collective == CM_BROADCAST)
        return CALL(ncclBroadcast, x->send, x->receive, x->count, type, x->root, nccl, stream);
#if NCCL_VERSION_CODE >= 22803
    if (x->collective == CM_ALL_TO_ALL && cm_nccl_has(22803))
        return CALL(ncclAlltoAll, x->send, x->receive, x->count, type, nccl, stream);
    if (x->collective == CM_GATHER && cm_nccl_has(22803))
        return CALL(ncclGather, x->send, x->receive, x->count, type, x->root, nccl, stream);
    if (x->collective == CM_SCATTER && cm_nccl_has(22803))
        return CALL(ncclScatter, x->send, x->receive, x->count, type, x->root, nccl, stream);
#endif
    int count = cm_call_transfers(x, comm->base.rank, comm->base.ranks, comm->transfers);
    return transfer(nccl, stream, comm->transfers, count, name);
}

ncclResult_t cm_nccl_issue(struct cm_nccl *comm, cudaStream_t stream, const struct cm_call *call,
                           const char **name)
{
    if (cm_collective_reduces(call->collective))
        return reduce(comm, stream, call, name);
    return cm_nccl_settle(comm->active, move(comm, stream, call, name));
}

void cm_nccl_collective(struct cm_comm *base, struct cm_stream *stream, const struct cm_call *call)
{
    struct cm_nccl *comm = (struct cm_nccl *)base;
    const char *name = "ncclGroupStart";
    ncclResult_t result = cm_nccl_issue(comm, stream->native, call, &name);
    cm_nccl_complete(comm->active, result, name);
}

void cm_nccl_exchange(struct cm_comm *base, struct cm_stream *stream,
                      const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    (void)urgency;
    ncclComm_t nccl = ((struct cm_nccl *)base)->active;
    const char *name = "ncclGroupStart";
    ncclResult_t result = transfer(nccl, stream->native, transfers, count, &name);
    cm_nccl_complete(nccl, result, name);
}
