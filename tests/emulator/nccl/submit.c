#include "submit.h"

#include "order.h"
#include "progress.h"
#include "registration.h"

#include <stdlib.h>

/* 0 if the stream is not capturing. */
static cudaError_t get_capture_id(cudaStream_t stream, unsigned long long *id)
{
    enum cudaStreamCaptureStatus status;
#if CUDART_VERSION >= 13000
    cudaError_t error = cudaStreamGetCaptureInfo(stream, &status, id, NULL, NULL, NULL, NULL);
#else
    cudaError_t error = cudaStreamGetCaptureInfo(stream, &status, id, NULL, NULL, NULL);
#endif
    *id = error || status == cudaStreamCaptureStatusNone ? 0 : *id + 1;
    return error;
}

static ncclResult_t check_streams(const struct call *calls, size_t count,
                                  unsigned long long *capture_id)
{
    const struct ncclComm *comm = calls[0].comm;
    for (size_t i = 0; i < count; i++) {
        const char *name = call_name(calls[i].signature.kind);
        if (emulator_stream_gpu(calls[i].stream) != comm->gpu)
            return REFUSE(ncclUnhandledCudaError, "%s on rank %d: the stream is not one of GPU %d",
                          name, comm->rank, comm->gpu);
        unsigned long long id = 0;
        ncclResult_t result = result_of_cuda(get_capture_id(calls[i].stream, &id), name);
        if (result)
            return result;
        if (i > 0 && id != *capture_id)
            return REFUSE(ncclInvalidUsage,
                          "%s on rank %d: the group's streams are not captured by one graph", name,
                          comm->rank);
        *capture_id = id;
    }
    return ncclSuccess;
}

static ncclResult_t check_calls_to_self(const struct call *calls, size_t count)
{
    int rank = calls[0].comm->rank, balance = 0;
    for (size_t i = 0; i < count; i++)
        if (calls[i].signature.root == rank)
            balance += (calls[i].signature.kind == SEND) - (calls[i].signature.kind == RECEIVE);
    if (balance)
        return REFUSE(ncclInvalidUsage,
                      "rank %d: a group's sends to itself and its receives from "
                      "itself do not pair up",
                      rank);
    return ncclSuccess;
}

static cudaError_t record(cudaEvent_t *event, cudaStream_t stream)
{
    cudaError_t error =
        *event ? cudaSuccess : cudaEventCreateWithFlags(event, cudaEventDisableTiming);
    return error ? error : cudaEventRecord(*event, stream);
}

static cudaError_t make_wait(cudaStream_t waiter, cudaStream_t awaited)
{
    if (waiter == awaited)
        return cudaSuccess;
    cudaEvent_t event = NULL;
    cudaError_t error = record(&event, awaited);
    if (!error)
        error = cudaStreamWaitEvent(waiter, event, 0);
    if (event)
        cudaEventDestroy(event);
    return error;
}

/* As in NCCL, the launch follows the communicator's latest, and joins all the group's streams. */
static cudaError_t submit_launch(struct launch *launch, unsigned long long capture_id)
{
    struct ncclComm *comm = launch->comm;
    cudaStream_t stream = launch->calls[0].stream;
    cudaEvent_t *latest = capture_id ? &comm->latest_captured : &comm->latest;
    cudaError_t error = cudaSuccess;
    for (size_t i = 1; i < launch->call_count && !error; i++)
        error = make_wait(stream, launch->calls[i].stream);
    if (!error && *latest && (!capture_id || capture_id == comm->capture_id))
        error = cudaStreamWaitEvent(stream, *latest, 0);
    if (error) {
        launch_release(launch);
        return error;
    }

    nccl_lock();
    order_append(launch);
    order_advance(comm->gpu);
    nccl_unlock();
    struct emulator_work work = {
        .name = call_name(launch->calls[0].signature.kind),
        .step = launch_step,
        .release = launch_release,
        .state = launch,
        .awaited_elsewhere = true,
    };
    error = emulator_submit(stream, &work);
    if (!error)
        error = record(latest, stream);
    if (capture_id)
        comm->capture_id = capture_id;
    for (size_t i = 1; i < launch->call_count && !error; i++)
        error = make_wait(launch->calls[i].stream, stream);
    return error;
}

static ncclResult_t submit_own_calls(struct call *calls, size_t count)
{
    unsigned long long capture_id = 0;
    ncclResult_t result = check_streams(calls, count, &capture_id);
    if (!result)
        result = check_calls_to_self(calls, count);
    if (result) {
        free(calls);
        return result;
    }
    registration_reclaim(calls[0].comm, capture_id != 0);
    nccl_lock();
    struct launch *launch = launch_create(calls, count, capture_id != 0);
    launch->references++;
    nccl_unlock();

    result = result_of_cuda(submit_launch(launch, capture_id), call_name(calls[0].signature.kind));

    nccl_lock();
    launch_drop(launch);
    nccl_unlock();
    return result;
}

ncclResult_t submit_calls(struct ncclComm *comm, const struct call *calls, size_t count)
{
    struct call *own = NULL;
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++)
        if (calls[i].comm == comm) {
            own = node_grow(own, own_count, sizeof *own);
            own[own_count++] = calls[i];
        }
    if (own_count == 0)
        return ncclSuccess;
    int device = switch_device(comm->device);
    ncclResult_t result = submit_own_calls(own, own_count);
    switch_device(device);
    return result;
}
