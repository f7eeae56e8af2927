#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    /* The root receives all but its own share. */
    if (cm_basic_plan(c, CM_GATHER, c->ranks, (c->ranks - 1.0) / c->ranks))
        cm_basic_declare(c, cm_basic_data(c, 0, c->rank * s->call.count), cm_basic_data(c, 0, 0));
}

const struct cm_workload cm_gather_workload = {
    .name = "gather",
    .summary = "the root gets all ranks' shares",
    .params = cm_rooted_transfer_params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
