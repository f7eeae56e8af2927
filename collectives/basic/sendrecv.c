#include "collectives/basic/basic.h"

static int previous_rank(const struct cm_case *c)
{
    return (c->rank + c->ranks - 1) % c->ranks;
}

static void plan(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    if (!cm_basic_plan(c, 1, 1))
        return;
    s->send = cm_input(c, "send", s->dtype, s->count, cm_pattern(c, CM_UNIFORM, s->dtype, c->rank));
    s->receive = cm_output(c, "receive", s->dtype, s->count);
    s->expected = cm_pattern(c, CM_UNIFORM, s->dtype, previous_rank(c));
}

static void enqueue(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    size_t bytes = s->count * cm_dtype_size(s->dtype);
    struct cm_transfer transfers[] = {
        {CM_SEND, (c->rank + 1) % c->ranks, cm_at(c, s->send, 0), bytes},
        {CM_RECEIVE, previous_rank(c), cm_at(c, s->receive, 0), bytes},
    };
    c->comm->impl->exchange(c->comm, c->stream, transfers, 2, CM_FOREGROUND);
}

const struct cm_workload cm_sendrecv_workload = {
    .name = "sendrecv",
    .summary = "every rank sends its buffer to the next, round a ring",
    .plan = plan,
    .enqueue = enqueue,
    CM_BASIC_WORKLOAD,
};
