#include "src/measure/timer.h"

#include "src/cluster/watch.h"

#include <math.h>

#define POLL_PERIOD_S 0.1

void cm_timer_open(struct cm_timer *timer, const struct cm_team *team, struct cm_device *device)
{
    timer->team = team;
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

/* The host's time at which the event completed. */
static double wait_for(const struct cm_timer *timer, struct cm_event *event, struct cm_comm *comm)
{
    double done_s;
    while (isnan(done_s = event->device->ops->host_wait(event, POLL_PERIOD_S))) {
        cm_team_progress(timer->team);
        if (comm && comm->impl->poll)
            comm->impl->poll(comm);
    }
    /* The other ranks are waiting for this one inside a collective. */
    if (done_s < 0 && comm)
        cm_abort("%s", event->device->error.text);
    return done_s;
}

void cm_timer_wait(struct cm_timer *timer)
{
    cm_record(&timer->stream, &timer->idle);
    wait_for(timer, &timer->idle, NULL);
}

static void enqueue(struct cm_instance *instance, int64_t iterations)
{
    for (int64_t i = 0; i < iterations; i++) {
        instance->current_copy = (instance->current_copy + 1) % instance->copies;
        instance->c.workload->enqueue(&instance->c);
    }
}

void cm_timer_run(struct cm_timer *timer, struct cm_instance *instance, struct cm_round round,
                  double *time_s, double *start_s)
{
    struct cm_stream *stream = &timer->stream;
    const struct cm_device_ops *ops = stream->device->ops;
    struct cm_comm *comm = comm_in_use(instance);
    /* NCCL's calls connect to other ranks, and a GPU's queue can fill; a CPU's calls only queue. */
    enum cm_watch_state waiting = comm ? CM_COMMUNICATING : CM_WORKING;
    bool may_wait = instance->host_clock || instance->c.info->backend == CM_CUDA;
    enum cm_watch_state before = cm_watch_state(may_wait ? waiting : CM_WORKING);
    ops->hold(stream, true);
    enqueue(instance, round.lead_in);
    for (int i = 0; i < round.samples; i++) {
        /* On the stream, so that the time a rank takes to wake or to launch stays outside. */
        if (comm)
            comm->impl->barrier(comm, stream);
        cm_record(stream, &timer->starts[i]);
        enqueue(instance, round.batch);
        cm_record(stream, &timer->ends[i]);
    }
    ops->hold(stream, false);

    struct cm_event *last = &timer->ends[round.samples - 1];
    cm_watch_state(waiting);
    double done_s = wait_for(timer, last, comm);
    cm_watch_state(before);
    double iterations = (double)round.batch * fmax(1, instance->c.work.operations);
    bool failed = cm_instance_status(instance) == CM_FAILED;
    for (int i = 0; i < round.samples; i++) {
        time_s[i] = failed ? 0 : ops->elapsed(&timer->starts[i], &timer->ends[i]) / iterations;
        if (start_s)
            start_s[i] = failed ? 0 : done_s - ops->elapsed(&timer->starts[i], last);
    }
}
