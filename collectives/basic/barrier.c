#include "config.h"

#include "collectives/basic/basic.h"

#include <errno.h>
#include <math.h>
#include <time.h>

/* A late rank comes 2^n milliseconds late. */
enum { LEAST_DELAY = 4, MOST_DELAY = 11 };

static const struct cm_param params[] = {CM_COMM_PARAM, CM_GROUP_PARAM, CM_GRAPH_PARAM, {0}};

struct barrier {
    struct cm_buffer *token;
    double delay_s;
    double held_s[2]; /* by the first rank, and by the last */
};

static void plan(struct cm_case *c)
{
    struct barrier *s = c->state;
    if (!cm_choose_comm(c, NULL) || !cm_basic_plan_graph(c))
        return;
    c->work = (struct cm_work){0, NAN};
    s->token = cm_scratch(c, "token", CM_INT32, 1);
}

static void enqueue(struct cm_case *c)
{
    c->comm->impl->barrier(c->comm, c->stream);
}

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Blocks. The greatest of all ranks' values, which are below 128. */
static int agree(struct cm_case *c, uint8_t value)
{
    const struct cm_device_ops *ops = c->stream->device->ops;
    void *token = cm_at(c, ((struct barrier *)c->state)->token, 0);
    struct cm_call call = {CM_ALL_REDUCE, CM_INT32, 1, token, token, CM_MAX, .in_place = true};
    ops->set(c->stream, token, value, sizeof(int32_t));
    c->comm->impl->collective(c->comm, c->stream, &call);
    ops->download(c->stream, &value, token, 1);
    return value;
}

/*
 * The late rank's delay starts once a reduction has reached it, so after every rank has read its
 * own clock. A true barrier then holds each for the whole delay, however loaded the machine is.
 */
static double time_held_by(struct cm_case *c, int late_rank)
{
    double delay_s = ((struct barrier *)c->state)->delay_s, began_s = now_s();
    agree(c, 0);
    struct timespec left = {(time_t)delay_s, (long)(1e9 * fmod(delay_s, 1))};
    while (c->rank == late_rank && nanosleep(&left, &left) != 0 && errno == EINTR)
        ;
    enqueue(c);
    c->stream->device->ops->drain(c->stream);
    return now_s() - began_s;
}

/* A barrier leaves no output, and `verify` may not communicate, so the trials are made here. */
static void setup(struct cm_case *c)
{
    enum { NOBODY = -1 };
    struct barrier *s = c->state;
    /* The delay is several times what a trial takes without one, once connections are made. */
    time_held_by(c, NOBODY);
    double needed = fmin(fmax(ceil(log2(4e3 * time_held_by(c, NOBODY))), LEAST_DELAY), MOST_DELAY);
    s->delay_s = ldexp(1e-3, agree(c, (uint8_t)needed));
    s->held_s[0] = time_held_by(c, 0);
    s->held_s[1] = time_held_by(c, c->ranks - 1);
}

static void verify(struct cm_case *c)
{
    const struct barrier *s = c->state;
    struct cm_buffer held = {"seconds_held_by_rank", .dtype = CM_FP32, .count = c->ranks};
    /* Nodes' clocks run at slightly different rates. */
    for (int i = 0; i < 2; i++)
        if (s->held_s[i] < 0.9 * s->delay_s)
            cm_wrong(c, &held, i * (c->ranks - 1), s->delay_s, s->held_s[i]);
}

const struct cm_workload cm_barrier_workload = {
    .name = "barrier",
    .summary = "no rank goes on until all have arrived",
    .params = params,
    .sampled = true,
    .state_bytes = sizeof(struct barrier),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    CM_ANY_BASIC_WORKLOAD,
};
