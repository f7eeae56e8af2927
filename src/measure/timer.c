#include "src/measure/timer.h"

#include "src/case/checksums.h"
#include "src/cluster/watch.h"
#include "src/measure/marks.h"

#include <math.h>
#include <sched.h>

#define POLL_PERIOD_S 0.1
/* A launch may itself wait for the device, so a gap does not wait long for one. */
#define LONGEST_LAUNCH_S 0.01

void cm_timer_open(struct cm_timer *timer, const struct cm_team *team, struct cm_device *device)
{
    timer->team = team;
    timer->company = NULL;
    timer->stream.device = timer->idle.device = device;
    device->ops->create_stream(&timer->stream, false);
    device->ops->create_event(&timer->idle, false);
    for (int i = 0; i < CM_ROUND_SAMPLES; i++) {
        timer->starts[i].device = timer->ends[i].device = device;
        device->ops->create_event(&timer->starts[i], true);
        device->ops->create_event(&timer->ends[i], true);
    }
}

void cm_timer_close(struct cm_timer *timer)
{
    const struct cm_device_ops *ops = timer->stream.device->ops;
    ops->destroy_stream(&timer->stream);
    ops->destroy_event(&timer->idle);
    for (int i = 0; i < CM_ROUND_SAMPLES; i++) {
        ops->destroy_event(&timer->starts[i]);
        ops->destroy_event(&timer->ends[i]);
    }
}

/* The communicator, if what the case now enqueues uses it. */
static struct cm_comm *comm_in_use(const struct cm_instance *instance)
{
    return instance->c.part == CM_COMPUTE_ONLY ? NULL : instance->c.comm;
}

/* The host's time at which the event completed. `comm` is NULL if it waits for no other rank. */
static double wait_for(const struct cm_timer *timer, struct cm_event *event, struct cm_comm *comm,
                       struct cm_comm *const *splits, int split_count)
{
    double done_s;
    while (isnan(done_s = event->device->ops->host_wait(event, POLL_PERIOD_S))) {
        cm_team_progress(timer->team);
        if (!comm || !comm->impl->poll)
            continue;
        comm->impl->poll(comm);
        for (int i = 0; i < split_count; i++)
            comm->impl->poll(splits[i]);
    }
    /* The other ranks are waiting for this one inside a collective. */
    if (done_s < 0 && comm)
        cm_abort("%s", event->device->error.text);
    return done_s;
}

void cm_timer_wait(struct cm_timer *timer)
{
    cm_timer_wait_with(timer, NULL);
}

void cm_timer_wait_with(struct cm_timer *timer, struct cm_comm *comm)
{
    cm_record(&timer->stream, &timer->idle);
    wait_for(timer, &timer->idle, comm, NULL, 0);
}

static void enqueue(struct cm_instance *instance, int64_t iterations)
{
    for (int64_t i = 0; i < iterations; i++) {
        instance->current_copy = (instance->current_copy + 1) % instance->copies;
        cm_marks_begin(instance);
        instance->c.workload->enqueue(&instance->c);
        cm_marks_end(instance);
        if (instance->c.checksums == CM_ALL_CHECKSUMS)
            cm_checksums_take(instance);
    }
}

/* Each sample has a graph of its own, since a graph holds the addresses of the buffers' copies. */
static void capture(struct cm_timer *timer, struct cm_instance *instance, struct cm_round round)
{
    struct cm_device *device = timer->stream.device;
    for (int i = 0; i < round.samples; i++) {
        device->ops->begin_graph(&timer->stream);
        enqueue(instance, round.batch);
        timer->graphs[i] = device->ops->end_graph(&timer->stream);
        /* The other ranks are about to wait for this one. */
        if (!timer->graphs[i])
            cm_abort("%s", device->error.text);
    }
}

static void start_sample(struct cm_timer *timer, struct cm_instance *instance,
                         struct cm_round round, int sample)
{
    if (instance->c.graph)
        timer->stream.device->ops->launch_graph(&timer->stream, timer->graphs[sample]);
    else
        enqueue(instance, round.batch);
}

static double time_by_itself(struct cm_instance *instance, int64_t iterations)
{
    double time_s = 0;
    for (int64_t i = 0; i < iterations; i++) {
        enqueue(instance, 1);
        time_s += instance->c.own_time_s(&instance->c);
    }
    return time_s;
}

static void sleep_for(double seconds)
{
    double end_s = cm_now() + seconds;
    while (cm_now() < end_s && !cm_stop_signal())
        cm_sleep_until(fmin(end_s, cm_now() + POLL_PERIOD_S));
}

/*
 * Holds a stream up with no kernel running, since one that waited would keep the device awake. The
 * sample is enqueued behind it meanwhile, so the host's time to launch is not in the sample's.
 */
static void hold_up(void *argument)
{
    struct cm_gaps *gaps = argument;
    int sample = gaps->begun++;
    sleep_for(gaps->each_s);
    for (double end_s = cm_now() + LONGEST_LAUNCH_S; gaps->ready <= sample && cm_now() < end_s;)
        sched_yield();
}

/* These two give the time of each whole sample, and when it began. */
static void time_on_device(struct cm_timer *timer, struct cm_instance *instance,
                           struct cm_round round, double *time_s, double *start_s)
{
    struct cm_stream *stream = &timer->stream;
    const struct cm_device_ops *ops = stream->device->ops;
    struct cm_comm *comm = comm_in_use(instance);
    ops->hold(stream, true);
    enqueue(instance, round.lead_in);
    timer->gaps.each_s = round.gap_s;
    timer->gaps.begun = timer->gaps.ready = 0;
    for (int i = 0; i < round.samples; i++) {
        if (round.gap_s > 0)
            ops->call(stream, hold_up, &timer->gaps);
        /* On the stream, so that the time a rank takes to wake or to launch stays outside. */
        if (comm)
            comm->impl->barrier(comm, stream);
        cm_record(stream, &timer->starts[i]);
        start_sample(timer, instance, round, i);
        cm_record(stream, &timer->ends[i]);
        timer->gaps.ready++;
    }
    if (round.then)
        round.then(instance);
    ops->hold(stream, false);

    struct cm_event *last = &timer->ends[round.samples - 1];
    cm_watch_state(comm ? CM_COMMUNICATING : CM_WORKING);
    double done_s = wait_for(timer, last, comm, instance->splits, instance->split_count);
    for (int i = 0; i < round.samples && cm_instance_status(instance) != CM_FAILED; i++) {
        time_s[i] = ops->elapsed(&timer->starts[i], &timer->ends[i]);
        if (start_s)
            start_s[i] = done_s - ops->elapsed(&timer->starts[i], last);
    }
}

static void time_on_host(struct cm_timer *timer, struct cm_instance *instance,
                         struct cm_round round, double *time_s, double *start_s)
{
    struct cm_stream *stream = &timer->stream;
    struct cm_comm *comm = comm_in_use(instance);
    for (int i = 0; i < round.samples; i++) {
        if (round.gap_s > 0)
            sleep_for(round.gap_s);
        if (comm)
            comm->impl->barrier(comm, stream);
        stream->device->ops->drain(stream);
        double began_s = cm_now();
        if (instance->c.own_time_s) {
            time_s[i] = time_by_itself(instance, round.batch);
        } else {
            start_sample(timer, instance, round, i);
            stream->device->ops->drain(stream);
            time_s[i] = cm_now() - began_s;
        }
        if (start_s)
            start_s[i] = began_s;
    }
}

void cm_timer_run(struct cm_timer *timer, struct cm_instance *instance, struct cm_round round,
                  double *time_s, double *start_s)
{
    struct cm_device *device = timer->stream.device;
    /* NCCL's calls connect to other ranks, and a GPU's queue can fill; a CPU's calls only queue. */
    bool may_wait = instance->c.host_clock || device->info.backend == CM_CUDA;
    enum cm_watch_state before =
        cm_watch_state(may_wait && comm_in_use(instance) ? CM_COMMUNICATING : CM_WORKING);
    if (instance->c.graph)
        capture(timer, instance, round);
    bool waits = instance->c.host_clock || instance->c.own_time_s;
    (waits ? time_on_host : time_on_device)(timer, instance, round, time_s, start_s);
    cm_watch_state(before);
    cm_checksums_collect(instance);

    double iterations = (double)round.batch * fmax(1, instance->c.work.operations);
    bool failed = cm_instance_status(instance) == CM_FAILED;
    for (int i = 0; i < round.samples; i++) {
        time_s[i] = failed ? 0 : time_s[i] / iterations;
        if (start_s && failed)
            start_s[i] = 0;
        if (instance->c.graph)
            device->ops->destroy_graph(device, timer->graphs[i]);
    }
}
