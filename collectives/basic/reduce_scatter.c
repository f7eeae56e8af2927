#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    /* A rank sends all but its own share. */
    if (!cm_basic_plan_collective(c, CM_REDUCE_SCATTER, c->ranks, (c->ranks - 1.0) / c->ranks))
        return;
    s->send =
        cm_input(c, "send", s->dtype, s->count * c->ranks, cm_basic_sum_pattern(c, CM_ADDEND));
    s->receive = cm_output(c, "receive", s->dtype, s->count);
    s->expected = cm_basic_sum_pattern(c, CM_SUM);
    s->expected.offset = c->rank * s->count;
}

const struct cm_workload cm_reduce_scatter_workload = {
    .name = "reduce_scatter",
    .summary = "every rank gets its share of the sum of all ranks' buffers",
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
