#include "collectives/basic/basic.h"

static const struct cm_param params[] = {
    CM_COMM_PARAM, CM_GROUP_PARAM, CM_ALGORITHM_PARAMS, CM_ELEMENT_PARAM,
    CM_OP_PARAM,   CM_ROOT_PARAM,  CM_BUFFER_PARAMS,    {0},
};

static void plan(struct cm_case *c)
{
    if (cm_basic_plan(c, CM_REDUCE, 1, 1))
        cm_basic_declare(c, cm_basic_operand(c), cm_basic_reduced(c, 0));
}

const struct cm_workload cm_reduce_workload = {
    .name = "reduce",
    .summary = "the root gets the sum of all ranks' buffers",
    .params = params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
