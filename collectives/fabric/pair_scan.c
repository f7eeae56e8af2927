#include "collectives/fabric/pair.h"

/* In the order of their enums. */
static const char *const traffic_names[] = {"bidirectional", "bandwidth", "latency", NULL};
static const char *const link_names[] = {"all", "node", "rail", NULL};
static const char *const round_names[] = {"auto", "all", NULL};

static const struct cm_param params[] = {
    {"links", CM_CHOICE, "all", .help = "node: ranks within each node; rail: nodes, on each rail",
     .choices = link_names},
    {"rounds", CM_NUMBER, "auto", .help = "of each kind of link; auto: all up to 32, and else 8",
     .choices = round_names, .min = 1, .max = 1000000},
    {"traffic", CM_CHOICE, "bidirectional", .help = "the workload that each pair runs",
     .choices = traffic_names},
    CM_SIZE_PARAM("1M", "32M"),
    CM_WINDOW_PARAM("4"),
    CM_COMM_PARAM,
    {0},
};

static void plan(struct cm_case *c)
{
    cm_pair_plan(c, cm_param(c, "traffic"), (int)cm_param(c, "window"));
}

const struct cm_workload cm_pair_scan_workload = {
    .name = "pair_scan",
    .summary = "every pair in a node and along each rail; names the slow node or link",
    .params = params,
    .division = &(const struct cm_division){CM_SCAN},
    .plan = plan,
    CM_PAIR_WORKLOAD,
};
