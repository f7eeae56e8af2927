#include "config.h"

#include "collectives/basic/basic.h"

#include <errno.h>
#include <math.h>
#include <time.h>

enum { DELAY_NS = 20000000 };
/* Nodes' clocks run at slightly different rates. */
#define LEAST_HELD_S (0.9e-9 * DELAY_NS)

static const struct cm_param params[] = {CM_COMM_PARAM, CM_GROUP_PARAM, CM_GRAPH_PARAM, {0}};

struct barrier {
    struct cm_buffer *token;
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

/*
 * The late rank's delay starts once a reduction has reached it, so after every rank has read its
 * own clock. A true barrier then holds each for the whole delay, however loaded the machine is.
 */
static double time_held_by(struct cm_case *c, int late_rank)
{
    void *token = cm_at(c, ((struct barrier *)c->state)->token, 0);
    double began_s = now_s();
    struct cm_call call = {CM_ALL_REDUCE, CM_INT32, 1, token, token, CM_MAX, .in_place = true};
    c->comm->impl->collective(c->comm, c->stream, &call);
    c->stream->device->ops->drain(c->stream);
    struct timespec left = {.tv_nsec = DELAY_NS};
    while (c->rank == late_rank && nanosleep(&left, &left) != 0 && errno == EINTR)
        ;
    enqueue(c);
    c->stream->device->ops->drain(c->stream);
    return now_s() - began_s;
}

/* A barrier leaves no output, and `verify` may not communicate, so the trials are made here. */
static void setup(struct cm_case *c)
{
    struct barrier *s = c->state;
    /* Making connections would hold the ranks too. */
    time_held_by(c, -1);
    s->held_s[0] = time_held_by(c, 0);
    s->held_s[1] = time_held_by(c, c->ranks - 1);
}

static void verify(struct cm_case *c)
{
    const struct barrier *s = c->state;
    struct cm_buffer held = {"seconds_held_by_rank", .dtype = CM_FP32, .count = c->ranks};
    for (int i = 0; i < 2; i++)
        if (s->held_s[i] < LEAST_HELD_S)
            cm_wrong(c, &held, i * (c->ranks - 1), 1e-9 * DELAY_NS, s->held_s[i]);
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
