#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    if (c->ranks & (c->ranks - 1)) {
        cm_skip(c, "a hypercube's ranks are a power of two, not %d", c->ranks);
        return;
    }
    if (!cm_basic_plan(c, CM_EXCHANGES, c->ranks, 1))
        return;
    /* Here nccl-tests counts only the shares that arrive, in both bandwidths. */
    int64_t count = s->call.count;
    c->work.bytes = (double)count * (c->ranks - 1) * cm_dtype_size(s->call.dtype);
    s->send = (struct cm_basic_side){count, cm_basic_data(c, 0, c->rank * count)};
    s->receive = (struct cm_basic_side){count * c->ranks, cm_basic_data(c, 0, 0)};
    cm_basic_declare_sides(c);
}

/* Along each dimension in turn, neighbours swap all the shares that they have so far. */
static void enqueue(struct cm_case *c)
{
    struct cm_call call = cm_basic_call(c);
    char *shares = call.receive;
    size_t share = call.count * cm_dtype_size(call.dtype);
    if (!call.in_place)
        cm_copy(c->stream, shares + c->rank * share, call.send, share);
    for (int held = 1; held < c->ranks; held *= 2) {
        int own = c->rank / held * held;
        struct cm_transfer transfers[] = {
            {CM_SEND, c->rank ^ held, shares + own * share, held * share},
            {CM_RECEIVE, c->rank ^ held, shares + (own ^ held) * share, held * share},
        };
        c->comm->impl->exchange(c->comm, c->stream, transfers, 2, CM_FOREGROUND);
    }
}

const struct cm_workload cm_hypercube_workload = {
    .name = "hypercube",
    .summary = "an all-gather by swaps along a hypercube's edges, on 2, 4, 8, ... ranks",
    .params = cm_transfer_params,
    .plan = plan,
    .enqueue = enqueue,
    CM_BASIC_WORKLOAD,
};
