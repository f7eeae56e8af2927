#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    /* At best each rank sends all but its own share twice: to be summed, and summed. */
    if (cm_basic_plan(c, CM_ALL_REDUCE, 1, 2.0 * (c->ranks - 1) / c->ranks))
        cm_basic_declare(c, cm_basic_operand(c), cm_basic_reduced(c, 0));
}

const struct cm_workload cm_all_reduce_workload = {
    .name = "all_reduce",
    .summary = "every rank gets the sum of all ranks' buffers",
    .params = cm_reduction_params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
