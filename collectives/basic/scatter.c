#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    /* The root sends all but its own share. */
    if (cm_basic_plan(c, CM_SCATTER, c->ranks, (c->ranks - 1.0) / c->ranks))
        cm_basic_declare(c, cm_basic_data(c, c->rank, 0),
                         cm_basic_data(c, s->call.root, c->rank * s->call.count));
}

const struct cm_workload cm_scatter_workload = {
    .name = "scatter",
    .summary = "every rank gets its share of the root's buffer",
    .params = cm_rooted_transfer_params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
