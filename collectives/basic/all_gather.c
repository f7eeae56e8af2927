#include "collectives/basic/basic.h"

static const struct cm_param params[] = {
    CM_COMM_PARAM, CM_GROUP_PARAM, CM_ALGORITHM_PARAMS, CM_ELEMENT_PARAM, CM_BUFFER_PARAMS, {0},
};

static void plan(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    /* A rank receives all but its own share. */
    if (cm_basic_plan(c, CM_ALL_GATHER, c->ranks, (c->ranks - 1.0) / c->ranks))
        cm_basic_declare(c, cm_basic_data(c, 0, c->rank * s->call.count), cm_basic_data(c, 0, 0));
}

const struct cm_workload cm_all_gather_workload = {
    .name = "all_gather",
    .summary = "every rank gets all ranks' shares",
    .params = params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
