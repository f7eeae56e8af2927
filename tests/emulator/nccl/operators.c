#include "operators.h"

#include "elements.h"
#include "progress.h"

#include <string.h>

/* As in NCCL, a handle means nothing to another communicator. */
static int first_handle(const struct ncclComm *comm)
{
    return (int)ncclNumOps + (int)comm_label(comm) * MOST_OPERATORS;
}

static struct user_operator *find(struct ncclComm *comm, ncclRedOp_t handle)
{
    long index = (long)handle - first_handle(comm);
    return index >= 0 && index < MOST_OPERATORS && comm->operators[index].exists
               ? &comm->operators[index]
               : NULL;
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *handle, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm)
{
    ncclResult_t result = progress_check_ready(comm, __func__);
    if (result)
        return result;
    if (residence != ncclScalarHostImmediate)
        node_fatal("NCCL: a scalar in device memory is not modelled");
    if (!type_size(type))
        return REFUSE(ncclInternalError, "%s: there is no type %d", __func__, type);
    for (int i = 0; i < MOST_OPERATORS; i++) {
        if (comm->operators[i].exists)
            continue;
        comm->operators[i] = (struct user_operator){true, type};
        memcpy(comm->operators[i].scalar.bytes, scalar, type_size(type));
        *handle = (ncclRedOp_t)(first_handle(comm) + i);
        return ncclSuccess;
    }
    node_fatal("NCCL: more than %d operators at once are not modelled", MOST_OPERATORS);
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t handle, ncclComm_t comm)
{
    ncclResult_t result = progress_check_live(comm, __func__);
    if (result)
        return result;
    struct user_operator *found = find(comm, handle);
    if (!found)
        return REFUSE(ncclInvalidArgument,
                      "%s on rank %d: the communicator has made no operator %d", __func__,
                      comm->rank, handle);
    found->exists = false;
    return ncclSuccess;
}

ncclResult_t operators_resolve(struct call *call)
{
    struct signature *signature = &call->signature;
    if ((unsigned)signature->reduction < ncclNumOps)
        return ncclSuccess;
    const struct user_operator *found = find(call->comm, signature->reduction);
    if (!found || found->type != signature->type)
        return REFUSE(ncclInvalidArgument, "%s on rank %d: there is no reduction %d%s",
                      call_name(signature->kind), call->comm->rank, signature->reduction,
                      found ? " for this type" : "");
    signature->reduction = PREMULTIPLIED_SUM;
    call->scalar = found->scalar;
    return ncclSuccess;
}
