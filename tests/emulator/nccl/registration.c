#include "registration.h"

#include "progress.h"

#include <stdlib.h>
#include <string.h>

const char *const registration_names[] = {"unregistered", "local", "symmetric"};

/* An allocation, which has no communicator, or a registration. Its address is the handle. */
static struct region {
    struct region *next;
    const struct ncclComm *comm;
    enum registration kind;
    const char *start;
    size_t bytes;
} * regions;

/* One region; or with NULL, all that the communicator has. Says whether there was any. */
static bool drop(const struct ncclComm *comm, const void *handle)
{
    bool found = false;
    nccl_lock();
    for (struct region **link = &regions; *link;) {
        struct region *region = *link;
        if (region->comm == comm && (!handle || region == handle)) {
            *link = region->next;
            free(region);
            found = true;
        } else {
            link = &region->next;
        }
    }
    nccl_unlock();
    return found;
}

static const struct region *find(const struct ncclComm *comm, const char *start, size_t bytes)
{
    nccl_lock();
    const struct region *region = regions;
    while (region && (region->comm != comm || (uintptr_t)start < (uintptr_t)region->start ||
                      (uintptr_t)start + bytes > (uintptr_t)region->start + region->bytes))
        region = region->next;
    nccl_unlock();
    return region;
}

void registration_forget(const struct ncclComm *comm)
{
    drop(comm, NULL);
}

void registration_describe(struct call *call)
{
    struct signature *signature = &call->signature;
    size_t input_bytes = call_input_bytes(call), output_bytes = call_output_bytes(call);
    const struct region *input = find(call->comm, call->input, input_bytes);
    const struct region *output = find(call->comm, call->output, output_bytes);
    if ((input_bytes && !input) || (output_bytes && !output) || !(input_bytes + output_bytes))
        return;
    signature->registration = (input_bytes ? input : output)->kind;
    /* In place, where the smaller buffer lies depends on the rank. */
    if (signature->registration != SYMMETRIC || !input_bytes || !output_bytes)
        return;
    if (signature->kind == ALL_REDUCE || signature->kind == REDUCE_SCATTER)
        signature->input_offset = call->input - input->start;
    if (signature->kind == ALL_REDUCE || signature->kind == ALL_GATHER)
        signature->output_offset = call->output - output->start;
}

/* NCCL looks for destroyed graphs at every 11th launch, so at worst they last this long. */
void registration_keep_for_graph(const struct call *call)
{
    call->comm->graph_buffer = call_input_bytes(call) ? call->input : call->output;
    call->comm->launches_before_reclaim = 11;
}

void registration_reclaim(struct ncclComm *comm, bool captured)
{
    nccl_lock();
    const void *kept = comm->launches_before_reclaim ? comm->graph_buffer : NULL;
    comm->launches_before_reclaim -= comm->launches_before_reclaim > 0;
    nccl_unlock();
    if (captured && kept && !emulator_memory(comm->gpu, kept, 1))
        node_fatal("NCCL: rank %d captures a call while a freed buffer of an earlier graph may "
                   "still be registered, and a new one at its address would get its pages",
                   comm->rank);
}

#if NCCL_VERSION_CODE >= 21900
static struct region *add(struct region region)
{
    struct region *kept = node_allocate(1, sizeof *kept);
    nccl_lock();
    *kept = region;
    kept->next = regions;
    regions = kept;
    nccl_unlock();
    return kept;
}

ncclResult_t ncclMemAlloc(void **pointer, size_t bytes)
{
    require_version(21900, __func__);
    ncclResult_t result = result_of_cuda(cudaMalloc(pointer, bytes), __func__);
    if (!result && bytes)
        add((struct region){.start = *pointer, .bytes = bytes});
    return result;
}

ncclResult_t ncclMemFree(void *pointer)
{
    const struct region *allocation = find(NULL, pointer, 1);
    if (pointer && (!allocation || allocation->start != pointer))
        return REFUSE(ncclUnhandledCudaError, "ncclMemFree: the memory is not from ncclMemAlloc");
    nccl_lock();
    for (const struct region *region = regions; region && allocation; region = region->next)
        if (region->comm && (uintptr_t)region->start - (uintptr_t)pointer < allocation->bytes)
            node_fatal("NCCL: ncclMemFree on rank %d: the memory is still registered",
                       region->comm->rank);
    nccl_unlock();
    if (allocation)
        drop(NULL, allocation);
    return result_of_cuda(cudaFree(pointer), __func__);
}

static ncclResult_t enter(struct region region, ncclComm_t comm, void **handle, const char *call)
{
    ncclResult_t result = progress_check_ready(comm, call);
    if (result)
        return result;
    *handle = NULL;
    const char *allowed = getenv("NCCL_LOCAL_REGISTER");
    if (allowed && !strcmp(allowed, "0"))
        return ncclSuccess;
    if (!emulator_memory(comm->gpu, region.start, region.bytes))
        return REFUSE(ncclInvalidArgument, "%s on rank %d: the buffer is not memory of GPU %d",
                      call, comm->rank, comm->gpu);
    const struct region *allocation = find(NULL, region.start, region.bytes);
    if (region.kind == SYMMETRIC && !allocation)
        return REFUSE(ncclUnhandledCudaError, "%s on rank %d: the memory is not from ncclMemAlloc",
                      call, comm->rank);
    if (region.kind == SYMMETRIC && (region.start - allocation->start) % 4096)
        return REFUSE(ncclInvalidArgument, "%s on rank %d: a window is aligned to 4096 bytes", call,
                      comm->rank);
    *handle = add(region);
    return ncclSuccess;
}

static ncclResult_t leave(ncclComm_t comm, const void *handle, const char *call)
{
    ncclResult_t result = progress_check_live(comm, call);
    if (result || !handle)
        return result;
    return drop(comm, handle)
               ? ncclSuccess
               : REFUSE(ncclInvalidUsage, "%s on rank %d: the communicator has no such handle",
                        call, comm->rank);
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    require_version(21900, __func__);
    return enter((struct region){NULL, comm, LOCAL, buffer, bytes}, comm, handle, __func__);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    return leave(comm, handle, __func__);
}
#endif

#if NCCL_VERSION_CODE >= 22700
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes,
                                    ncclWindow_t *window, int flags)
{
    require_version(22700, __func__);
    if (flags != NCCL_WIN_COLL_SYMMETRIC)
        node_fatal("NCCL: a window that is not symmetric is not modelled");
    void *handle = NULL;
    ncclResult_t result =
        enter((struct region){NULL, comm, SYMMETRIC, buffer, bytes}, comm, &handle, __func__);
    *window = handle;
    return result;
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window)
{
    return leave(comm, window, __func__);
}
#endif
