#include "collectives/basic/basic.h"

static const struct cm_param params[] = {
    CM_COMM_PARAM,
    CM_GROUP_PARAM,
    CM_ALGORITHM_PARAMS,
    CM_ELEMENT_PARAM,
    CM_ROOT_PARAM,
    CM_BUFFER_PARAMS,
    {0},
};

static void plan(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    if (cm_basic_plan(c, CM_BROADCAST, 1, 1))
        cm_basic_declare(c, cm_basic_data(c, c->rank, 0), cm_basic_data(c, s->call.root, 0));
}

const struct cm_workload cm_broadcast_workload = {
    .name = "broadcast",
    .summary = "every rank gets the root's buffer",
    .params = params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
