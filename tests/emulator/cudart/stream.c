/* Streams, and the order that the legacy default stream imposes on the blocking ones. */
#include "tests/emulator/cudart/runtime.h"

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

/* Destroyed streams stay here, so that their handles are recognised and their work is awaited. */
static cudaStream_t streams;

cudaStream_t all_streams(void)
{
    return streams;
}

static cudaStream_t add_stream(struct CUstream_st description)
{
    cudaStream_t stream = node_allocate(1, sizeof *stream);
    *stream = description;
    stream->gpu = emulator_current_gpu();
    stream->next = streams;
    return streams = stream;
}

cudaStream_t find_stream(cudaStream_t handle)
{
    if (handle == cudaStreamPerThread)
        node_fatal("cudaStreamPerThread is not modelled");
    bool legacy = !handle || handle == cudaStreamLegacy;
    int gpu = emulator_current_gpu();
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        if (legacy ? stream->is_legacy && stream->gpu == gpu : stream == handle)
            return stream->is_destroyed ? NULL : stream;
    return legacy && gpu >= 0 ? add_stream((struct CUstream_st){.is_legacy = true}) : NULL;
}

static bool waits_implicitly(cudaStream_t stream, cudaStream_t other)
{
    return stream->gpu == other->gpu &&
           (stream->is_legacy ? other->is_blocking : stream->is_blocking && other->is_legacy);
}

static cudaError_t open_for_library(cudaStream_t *stream)
{
    wait_for_queue_space();
    if (!(*stream = find_stream(*stream)))
        return cudaErrorInvalidResourceHandle;
    for (cudaStream_t other = streams; other && (*stream)->is_legacy; other = other->next)
        if (other->capture && waits_implicitly(*stream, other))
            return break_capture(other->capture, cudaErrorStreamCaptureImplicit);
    bool spoilt = (*stream)->capture && capture_is_invalid((*stream)->capture);
    return spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

cudaError_t open_stream(cudaStream_t *stream)
{
    cudaError_t error = open_for_library(stream);
    if (!error && (*stream)->pending_calls)
        node_fatal("a stream is used while %s is still in progress on it", (*stream)->pending_call);
    return error;
}

cudaError_t enter_stream(cudaStream_t *stream)
{
    cudaError_t error = enter_context();
    return error ? error : open_stream(stream);
}

void stream_append(cudaStream_t stream, const struct emulator_work *work, struct task *after)
{
    struct job *job = work ? job_create(work) : NULL;
    if (stream->capture) {
        capture_job(stream, job);
        return;
    }
    struct task *task = task_create(stream->gpu, job);
    job_drop(job);
    task_follow(task, stream->last);
    task_follow(task, after);
    for (cudaStream_t other = streams; other; other = other->next)
        if (waits_implicitly(stream, other))
            task_follow(task, other->last);
    task_assign(&stream->last, task);
    task_queue(task);
    task_assign(&task, NULL);
}

cudaError_t stream_wait(cudaStream_t stream)
{
    if (stream->capture)
        return break_capture(stream->capture, cudaErrorStreamCaptureUnsupported);
    if (stream->is_legacy)
        stream_append(stream, NULL, NULL);
    task_wait(stream->last);
    return sticky_error(stream->gpu);
}

cudaError_t device_wait(int gpu)
{
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        if (stream->gpu == gpu && stream->capture)
            return break_capture(stream->capture, cudaErrorStreamCaptureUnsupported);
    struct task *task = task_create(gpu, NULL);
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        if (stream->gpu == gpu)
            task_follow(task, stream->last);
    task_queue(task);
    task_wait(task);
    task_assign(&task, NULL);
    return sticky_error(gpu);
}

cudaError_t cudaDeviceSynchronize(void)
{
    cudaError_t error = enter_context();
    return leave(error ? error : device_wait(emulator_current_gpu()));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    cudaError_t error = enter_stream(&stream);
    if (!error)
        error = check_unsafe_call();
    return leave(error ? error : stream_wait(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    cudaError_t error = enter_stream(&stream);
    if (!error && stream->capture)
        error = break_capture(stream->capture, cudaErrorStreamCaptureUnsupported);
    if (!error)
        error = check_unsafe_call();
    if (error)
        return leave(error);
    bool done = task_poll(stream->last);
    for (cudaStream_t other = streams; other && stream->is_legacy; other = other->next)
        if (waits_implicitly(stream, other))
            done &= task_poll(other->last);
    return leave(done ? sticky_error(stream->gpu) : cudaErrorNotReady);
}

/* A priority is only a hint, so no order may be expected from it. */
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    cudaError_t error = enter_context();
    if (error || flags & ~cudaStreamNonBlocking)
        return leave(error ? error : cudaErrorInvalidValue);
    priority = priority > LEAST_PRIORITY ? LEAST_PRIORITY : priority;
    priority = priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
    *stream = add_stream((struct CUstream_st){.is_blocking = !flags, .priority = priority});
    return leave(cudaSuccess);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return cudaStreamCreateWithPriority(stream, flags, LEAST_PRIORITY);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    cudaError_t error = enter_context();
    if (error || !(stream = find_stream(stream)) || stream->is_legacy)
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    stream->is_destroyed = true;
    return leave(cudaSuccess);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    cudaError_t error = enter_context();
    if (least)
        *least = LEAST_PRIORITY;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return leave(error);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    cudaError_t error = enter_context();
    if (error || !(stream = find_stream(stream)))
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    *priority = stream->priority;
    return leave(cudaSuccess);
}

cudaError_t emulator_submit(cudaStream_t stream, const struct emulator_work *work)
{
    cudaError_t error = enter_context();
    if (!error)
        error = open_for_library(&stream);
    if (!error)
        stream_append(stream, work, NULL);
    else if (work->release)
        work->release(work->state);
    return leave(error);
}

void emulator_begin_pending_call(cudaStream_t stream, const char *call)
{
    lock_runtime();
    if ((stream = find_stream(stream))) {
        stream->pending_call = call;
        stream->pending_calls++;
    }
    unlock_runtime();
}

void emulator_end_pending_call(cudaStream_t stream)
{
    lock_runtime();
    if ((stream = find_stream(stream)) && stream->pending_calls)
        stream->pending_calls--;
    unlock_runtime();
}

int emulator_stream_gpu(cudaStream_t stream)
{
    lock_runtime();
    int gpu = (stream = find_stream(stream)) ? stream->gpu : -1;
    unlock_runtime();
    return gpu;
}
