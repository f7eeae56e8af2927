#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    /* A rank sends all but its own share. */
    if (cm_basic_plan(c, CM_REDUCE_SCATTER, c->ranks, (c->ranks - 1.0) / c->ranks))
        cm_basic_declare(c, cm_basic_operand(c), cm_basic_reduced(c, c->rank * s->call.count));
}

const struct cm_workload cm_reduce_scatter_workload = {
    .name = "reduce_scatter",
    .summary = "every rank gets its share of the sum of all ranks' buffers",
    .params = cm_reduction_params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
