#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    /* At best each rank sends all but its own share twice: to be summed, and summed. */
    if (!cm_basic_plan_collective(c, CM_ALL_REDUCE, 1, 2.0 * (c->ranks - 1) / c->ranks))
        return;
    s->send = cm_input(c, "send", s->dtype, s->count, cm_basic_sum_pattern(c, CM_ADDEND));
    s->receive = cm_output(c, "receive", s->dtype, s->count);
    s->expected = cm_basic_sum_pattern(c, CM_SUM);
}

const struct cm_workload cm_all_reduce_workload = {
    .name = "all_reduce",
    .summary = "every rank gets the sum of all ranks' buffers",
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
