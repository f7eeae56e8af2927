#include "collectives/basic/basic.h"

static int previous_rank(const struct cm_case *c)
{
    return (c->rank + c->ranks - 1) % c->ranks;
}

static void plan(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    if (!cm_basic_plan(c, CM_EXCHANGES, 1, 1))
        return;
    if (s->call.in_place) {
        cm_skip(c, "in place, a rank would receive over what it has yet to send");
        return;
    }
    s->send = (struct cm_basic_side){s->call.count, cm_basic_data(c, c->rank, 0)};
    s->receive = (struct cm_basic_side){s->call.count, cm_basic_data(c, previous_rank(c), 0)};
    cm_basic_declare_sides(c);
}

static void enqueue(struct cm_case *c)
{
    struct cm_call call = cm_basic_call(c);
    size_t bytes = call.count * cm_dtype_size(call.dtype);
    struct cm_transfer transfers[] = {
        {CM_SEND, (c->rank + 1) % c->ranks, (void *)call.send, bytes},
        {CM_RECEIVE, previous_rank(c), call.receive, bytes},
    };
    c->comm->impl->exchange(c->comm, c->stream, transfers, 2, CM_FOREGROUND);
}

const struct cm_workload cm_sendrecv_workload = {
    .name = "sendrecv",
    .summary = "every rank sends its buffer to the next, round a ring",
    .params = cm_transfer_params,
    .plan = plan,
    .enqueue = enqueue,
    CM_BASIC_WORKLOAD,
};
