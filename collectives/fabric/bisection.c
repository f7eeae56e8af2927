#include "collectives/fabric/pair.h"

/* In the order of enum cm_pairing. */
static const char *const pairing_names[] = {"random", "worst", NULL};

static const struct cm_param params[] = {
    {"pairing", CM_CHOICE, "random,worst", .help = "worst: every pair crosses the top switches",
     .choices = pairing_names},
    {"rounds", CM_NUMBER, "8", .help = "how many random pairings", .min = 1, .max = 1000},
    CM_SIZE_PARAM("1M", "32M"),
    CM_WINDOW_PARAM("4"),
    CM_COMM_PARAM,
    {0},
};

static void plan(struct cm_case *c)
{
    cm_pair_plan(c, CM_BOTH_WAYS, (int)cm_param(c, "window"));
}

const struct cm_workload cm_bisection_workload = {
    .name = "bisection",
    .summary = "half the nodes exchange with the other half, all at once",
    .params = params,
    .division = &(const struct cm_division){CM_BISECTION},
    .plan = plan,
    CM_PAIR_WORKLOAD,
};
