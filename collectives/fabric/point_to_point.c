/* OSU's three tests of a pair. More ranks are paired as in its osu_multi_lat and osu_mbw_mr. */
#include "collectives/fabric/pair.h"

static const struct cm_division in_halves = {CM_HALVES};

static const struct cm_param latency_params[] = {CM_SIZE_PARAM("8", NULL), CM_COMM_PARAM, {0}};
static const struct cm_param window_params[] = {
    CM_SIZE_PARAM("1M", "4M"), CM_WINDOW_PARAM("64"), CM_COMM_PARAM, {0}};

static void plan_latency(struct cm_case *c)
{
    cm_pair_plan(c, CM_PING_PONG, 1);
}

static void plan_bandwidth(struct cm_case *c)
{
    cm_pair_plan(c, CM_ONE_WAY, (int)cm_param(c, "window"));
}

static void plan_bidirectional(struct cm_case *c)
{
    cm_pair_plan(c, CM_BOTH_WAYS, (int)cm_param(c, "window"));
}

const struct cm_workload cm_latency_workload = {
    .name = "latency",
    .summary = "half the round trip of a message between two ranks, as osu_latency",
    .params = latency_params,
    .division = &in_halves,
    .plan = plan_latency,
    CM_PAIR_WORKLOAD,
};

const struct cm_workload cm_bandwidth_workload = {
    .name = "bandwidth",
    .summary = "a window of messages from one rank to another, as osu_bw",
    .params = window_params,
    .division = &in_halves,
    .plan = plan_bandwidth,
    CM_PAIR_WORKLOAD,
};

const struct cm_workload cm_bidirectional_workload = {
    .name = "bidirectional",
    .summary = "a window of messages each way between two ranks, as osu_bibw",
    .params = window_params,
    .division = &in_halves,
    .plan = plan_bidirectional,
    CM_PAIR_WORKLOAD,
};
