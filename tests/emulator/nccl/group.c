#include "group.h"

#include "progress.h"
#include "submit.h"

#include <stdlib.h>

static _Thread_local struct group {
    int depth;
    ncclResult_t error;
    ncclComm_t *comms;
    struct call *calls;
    size_t comm_count, call_count;
} group;

void group_begin(void)
{
    group.depth++;
}

bool group_uses(const struct ncclComm *comm)
{
    for (size_t i = 0; i < group.comm_count; i++)
        if (group.comms[i] == comm)
            return true;
    return false;
}

/* NCCL launches a group's communicators in the order of their hashes, whatever the caller's. */
ncclResult_t group_add_comm(struct ncclComm *comm)
{
    if (group_uses(comm))
        return ncclSuccess;
    if (group.comm_count > 0 && group.comms[0]->blocking != comm->blocking)
        return REFUSE(ncclInvalidArgument,
                      "rank %d: a group mixes blocking and non-blocking communicators", comm->rank);
    group.comms = node_grow(group.comms, group.comm_count, sizeof(ncclComm_t));
    size_t place = group.comm_count++;
    for (; place > 0 && group.comms[place - 1]->segment.name.number > comm->segment.name.number;
         place--)
        group.comms[place] = group.comms[place - 1];
    group.comms[place] = comm;
    return ncclSuccess;
}

ncclResult_t group_add_call(const struct call *call)
{
    ncclResult_t result = group_add_comm(call->comm);
    for (size_t i = 0; i < group.call_count && !result; i++)
        result = call_check_pair(&group.calls[i], call);
    if (result)
        return result;
    group.calls = node_grow(group.calls, group.call_count, sizeof *group.calls);
    group.calls[group.call_count++] = *call;
    return ncclSuccess;
}

static ncclResult_t start_group(const char *call)
{
    ncclResult_t result = ncclSuccess;
    for (size_t i = 0; i < group.comm_count && !result; i++)
        result = submit_calls(group.comms[i], group.calls, group.call_count);
    if (result || group.comm_count == 0)
        return result;
    progress_wake();

    if (group.comms[0]->blocking) {
        for (size_t i = 0; i < group.comm_count && !result; i++)
            result = progress_wait(group.comms[i]);
        return result;
    }
    for (size_t i = 0; i < group.comm_count; i++)
        progress_defer(group.comms[i], call);
    for (size_t i = 0; i < group.call_count; i++)
        progress_hold_stream(group.calls[i].comm, group.calls[i].stream);
    return ncclInProgress;
}

ncclResult_t group_end(const char *call, ncclResult_t result)
{
    if (result)
        group.error = result;
    if (--group.depth > 0)
        return result;
    result = group.error ? group.error : start_group(call);

    nccl_lock();
    for (size_t i = 0; i < group.comm_count; i++)
        if (!group.comms[i]->blocking && result != ncclInProgress)
            group.comms[i]->error = result;
    nccl_unlock();
    free(group.comms);
    free(group.calls);
    group = (struct group){0};
    return result;
}

ncclResult_t ncclGroupStart(void)
{
    group_begin();
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (group.depth == 0)
        return REFUSE(ncclInvalidUsage, "ncclGroupEnd: no group is open");
    return group_end(__func__, ncclSuccess);
}
