#include "tests/emulator/cudart/runtime.h"

struct CUevent_st {
    struct CUevent_st *next;
    int gpu;
    bool is_timed;
    struct task *task; /* NULL until recorded */

    /* If it was last recorded in a capture: which one (else 0), and after which nodes. */
    unsigned long long capture_id;
    struct node_set frontier;
};

static cudaEvent_t events;

static cudaEvent_t *find_link(cudaEvent_t event)
{
    cudaEvent_t *link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    return link;
}

static cudaError_t enter_event(cudaEvent_t event)
{
    cudaError_t error = enter_context();
    return error || *find_link(event) ? error : cudaErrorInvalidResourceHandle;
}

static cudaError_t check_not_captured(cudaEvent_t event)
{
    return event->capture_id
               ? break_capture(capture_with_id(event->capture_id), cudaErrorCapturedEvent)
               : check_unsafe_call();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    cudaError_t error = enter_context();
    if (flags & cudaEventInterprocess)
        node_fatal("cudaEventInterprocess is not modelled");
    if (error || flags & ~(cudaEventBlockingSync | cudaEventDisableTiming))
        return leave(error ? error : cudaErrorInvalidValue);
    *event = node_allocate(1, sizeof **event);
    **event =
        (struct CUevent_st){events, emulator_current_gpu(), !(flags & cudaEventDisableTiming)};
    events = *event;
    return leave(cudaSuccess);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    cudaError_t error = enter_event(event);
    if (error)
        return leave(error);
    *find_link(event) = event->next;
    task_assign(&event->task, NULL);
    free(event->frontier.nodes);
    free(event);
    return leave(cudaSuccess);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    cudaError_t error = enter_stream(&stream);
    if (error || !*find_link(event) || event->gpu != stream->gpu)
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    event->capture_id = stream->capture ? capture_id(stream->capture) : 0;
    event->frontier.count = 0;
    if (stream->capture) {
        node_set_merge(&event->frontier, &stream->frontier);
    } else {
        stream_append(stream, NULL, NULL);
        task_assign(&event->task, stream->last);
    }
    return leave(cudaSuccess);
}

static cudaError_t join_capture(cudaStream_t stream, cudaEvent_t event)
{
    cudaGraph_t capture = capture_with_id(event->capture_id);
    if (!capture)
        return break_capture(stream->capture, cudaErrorCapturedEvent);
    if (stream->is_legacy)
        return break_capture(capture, cudaErrorStreamCaptureImplicit);
    if (stream->capture && stream->capture != capture)
        return break_capture(capture, break_capture(stream->capture, cudaErrorStreamCaptureMerge));
    stream->capture = capture;
    node_set_merge(&stream->frontier, &event->frontier);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    if (flags)
        node_fatal("cudaStreamWaitEvent: flags are not modelled");
    cudaError_t error = enter_stream(&stream);
    if (error || !*find_link(event))
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    if (event->capture_id)
        return leave(join_capture(stream, event));
    if (event->task && stream->capture)
        return leave(break_capture(stream->capture, cudaErrorStreamCaptureIsolation));
    if (event->task)
        stream_append(stream, NULL, event->task);
    return leave(cudaSuccess);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    cudaError_t error = enter_event(event);
    if (!error)
        error = check_not_captured(event);
    if (error)
        return leave(error);
    return leave(task_poll(event->task) ? sticky_error(event->gpu) : cudaErrorNotReady);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    cudaError_t error = enter_event(event);
    if (!error)
        error = check_not_captured(event);
    if (error)
        return leave(error);
    int gpu = event->gpu;
    task_wait(event->task);
    return leave(sticky_error(gpu));
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    cudaError_t error = enter_event(start);
    if (error || !*find_link(end))
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    if (start->capture_id || end->capture_id)
        return leave(check_not_captured(start->capture_id ? start : end));
    if (!start->task || !end->task || !start->is_timed || !end->is_timed || start->gpu != end->gpu)
        return leave(cudaErrorInvalidResourceHandle);
    if (!task_poll(start->task) || !task_poll(end->task))
        return leave(cudaErrorNotReady);
    *milliseconds = (float)(1e3 * (task_finish_time(end->task) - task_finish_time(start->task)));
    return leave(cudaSuccess);
}
