/*
 * A stream is a thread with a queue of calls, so streams really overlap and a missing wait shows.
 * Whoever waits sleeps: a rank may have one core, and a spinning thread would take half of it.
 */
#include "config.h"

#include "src/device/cpu_stream.h"

#include "src/support/support.h"

#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

enum { QUEUE_BYTES = 4 << 20, CALL_ALIGNMENT = 16 };

/* Its arguments follow it in the queue. A call without a function pads the queue's end. */
struct call {
    _Alignas(CALL_ALIGNMENT) void (*function)(const void *);
    size_t bytes; /* to the next call */
};

struct queue {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work_ready, work_done;
    char *calls;
    uint64_t enqueued, released, finished; /* bytes since the start */
    bool closing;
    int threads;
};

struct signal {
    pthread_mutex_t lock;
    pthread_cond_t fired;
    uint64_t recorded, completed; /* how many times */
    double time_s;
};

/* The one that this thread holds back, if any. */
static _Thread_local struct queue *held_queue;

struct signal_call {
    struct signal *signal;
    uint64_t count;
};

static void *serve(void *argument)
{
    struct queue *queue = argument;
    omp_set_num_threads(queue->threads);
    pthread_mutex_lock(&queue->lock);
    while (queue->finished < queue->released || !queue->closing) {
        uint64_t next = queue->finished, end = queue->released;
        if (next == end) {
            pthread_cond_wait(&queue->work_ready, &queue->lock);
            continue;
        }
        pthread_mutex_unlock(&queue->lock);
        while (next < end) {
            const struct call *call = (const struct call *)(queue->calls + next % QUEUE_BYTES);
            if (call->function)
                call->function(call + 1);
            next += call->bytes;
        }
        pthread_mutex_lock(&queue->lock);
        queue->finished = end;
        pthread_cond_broadcast(&queue->work_done);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void release_calls(struct queue *queue)
{
    queue->released = queue->enqueued;
    pthread_cond_signal(&queue->work_ready);
}

/* Before this thread waits for a queue, whose calls may in turn wait for the held one's. */
static void release_all_calls(struct queue *queue)
{
    release_calls(queue);
    if (held_queue && held_queue != queue) {
        pthread_mutex_lock(&held_queue->lock);
        release_calls(held_queue);
        pthread_mutex_unlock(&held_queue->lock);
    }
}

/* A full queue starts even if it is held, as a GPU's does. */
static struct call *reserve(struct queue *queue, size_t bytes)
{
    while (queue->enqueued + bytes - queue->finished > QUEUE_BYTES) {
        release_all_calls(queue);
        pthread_cond_wait(&queue->work_done, &queue->lock);
    }
    struct call *call = (struct call *)(queue->calls + queue->enqueued % QUEUE_BYTES);
    *call = (struct call){NULL, bytes};
    queue->enqueued += bytes;
    return call;
}

void cm_cpu_launch(struct cm_stream *stream, void (*function)(const void *), const void *arguments,
                   size_t bytes)
{
    struct queue *queue = stream->native;
    if (!queue) { /* cm_host_stream */
        function(arguments);
        return;
    }
    if (bytes > QUEUE_BYTES / 4)
        cm_abort("a call's arguments (%zu bytes) do not fit in a CPU stream", bytes);
    size_t room =
        sizeof(struct call) + (bytes + CALL_ALIGNMENT - 1) / CALL_ALIGNMENT * CALL_ALIGNMENT;

    pthread_mutex_lock(&queue->lock);
    /* An idle queue starts again at its beginning, which is still in the cache. */
    if (queue->finished == queue->enqueued)
        queue->enqueued = queue->released = queue->finished = 0;
    size_t left = QUEUE_BYTES - queue->enqueued % QUEUE_BYTES;
    if (room > left)
        reserve(queue, left);
    struct call *call = reserve(queue, room);
    call->function = function;
    memcpy(call + 1, arguments, bytes);
    if (queue != held_queue)
        release_calls(queue);
    pthread_mutex_unlock(&queue->lock);
}

void cm_cpu_hold(struct cm_stream *stream, bool held)
{
    struct queue *queue = stream->native;
    pthread_mutex_lock(&queue->lock);
    held_queue = held ? queue : NULL;
    if (!held)
        release_calls(queue);
    pthread_mutex_unlock(&queue->lock);
}

void cm_cpu_drain(struct cm_stream *stream)
{
    struct queue *queue = stream->native;
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    release_all_calls(queue);
    while (queue->finished < queue->enqueued)
        pthread_cond_wait(&queue->work_done, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

void cm_cpu_create_stream(struct cm_stream *stream, bool urgent)
{
    (void)urgent; /* Linux already favours a thread that mostly sleeps. */
    struct queue *queue = cm_allocate(1, sizeof *queue);
    queue->calls = cm_allocate(QUEUE_BYTES, 1);
    queue->threads = stream->device->info.units;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->work_ready, NULL);
    pthread_cond_init(&queue->work_done, NULL);
    int status = pthread_create(&queue->thread, NULL, serve, queue);
    if (status != 0)
        cm_abort("cannot start a thread: %s", strerror(status));
    stream->native = queue;
}

void cm_cpu_destroy_stream(struct cm_stream *stream)
{
    struct queue *queue = stream->native;
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    release_calls(queue);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->work_ready);
    pthread_cond_destroy(&queue->work_done);
    free(queue->calls);
    free(queue);
}

void cm_cpu_create_event(struct cm_event *event, bool timed)
{
    (void)timed;
    struct signal *signal = cm_allocate(1, sizeof *signal);
    pthread_mutex_init(&signal->lock, NULL);
    cm_cond_init(&signal->fired);
    event->native = signal;
}

void cm_cpu_destroy_event(struct cm_event *event)
{
    struct signal *signal = event->native;
    pthread_mutex_destroy(&signal->lock);
    pthread_cond_destroy(&signal->fired);
    free(signal);
}

static void fire(const void *arguments)
{
    const struct signal_call *call = arguments;
    double now = cm_now();
    pthread_mutex_lock(&call->signal->lock);
    call->signal->time_s = now;
    call->signal->completed = call->count;
    pthread_cond_broadcast(&call->signal->fired);
    pthread_mutex_unlock(&call->signal->lock);
}

static void await(const void *arguments)
{
    const struct signal_call *call = arguments;
    pthread_mutex_lock(&call->signal->lock);
    while (call->signal->completed < call->count)
        pthread_cond_wait(&call->signal->fired, &call->signal->lock);
    pthread_mutex_unlock(&call->signal->lock);
}

void cm_cpu_record(struct cm_stream *stream, struct cm_event *event)
{
    struct signal *signal = event->native;
    struct signal_call call = {signal, ++signal->recorded};
    cm_cpu_launch(stream, fire, &call, sizeof call);
}

void cm_cpu_stream_wait(struct cm_stream *stream, struct cm_event *event)
{
    struct signal *signal = event->native;
    struct signal_call call = {signal, signal->recorded};
    cm_cpu_launch(stream, await, &call, sizeof call);
}

double cm_cpu_host_wait(struct cm_event *event, double timeout_s)
{
    struct signal *signal = event->native;
    double deadline_s = cm_now() + timeout_s;
    pthread_mutex_lock(&signal->lock);
    while (signal->completed < signal->recorded &&
           cm_cond_wait_until(&signal->fired, &signal->lock, deadline_s))
        ;
    double time_s = signal->completed < signal->recorded ? NAN : signal->time_s;
    pthread_mutex_unlock(&signal->lock);
    return time_s;
}

double cm_cpu_elapsed(struct cm_event *from, struct cm_event *to)
{
    return ((struct signal *)to->native)->time_s - ((struct signal *)from->native)->time_s;
}
