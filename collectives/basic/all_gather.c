#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    /* A rank receives all but its own share. */
    if (!cm_basic_plan_collective(c, CM_ALL_GATHER, c->ranks, (c->ranks - 1.0) / c->ranks))
        return;
    s->expected = cm_pattern(c, CM_UNIFORM, s->dtype, 0);
    struct cm_pattern share = s->expected;
    share.offset = c->rank * s->count;
    s->send = cm_input(c, "send", s->dtype, s->count, share);
    s->receive = cm_output(c, "receive", s->dtype, s->count * c->ranks);
}

const struct cm_workload cm_all_gather_workload = {
    .name = "all_gather",
    .summary = "every rank gets all ranks' shares",
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
