#include "collectives/basic/basic.h"

static void plan(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    /* A rank sends all but its own share. */
    if (!cm_basic_plan(c, CM_ALL_TO_ALL, c->ranks, (c->ranks - 1.0) / c->ranks))
        return;
    /* Of a table of shares, a rank sends its row and receives its column. */
    int64_t row = s->call.count * c->ranks;
    if (cm_product(row, c->ranks) == INT64_MAX) {
        cm_refuse(c, "the size of all ranks' buffers overflows 64 bits");
        return;
    }
    struct cm_pattern column = cm_basic_data(c, 0, c->rank * s->call.count);
    column.run = s->call.count;
    column.stride = row;
    cm_basic_declare(c, cm_basic_data(c, 0, c->rank * row), column);
}

const struct cm_workload cm_all_to_all_workload = {
    .name = "all_to_all",
    .summary = "every rank sends an equal share to each",
    .params = cm_transfer_params,
    .plan = plan,
    .enqueue = cm_basic_enqueue,
    CM_BASIC_WORKLOAD,
};
