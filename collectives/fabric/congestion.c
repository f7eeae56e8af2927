/* A pair's latency while other ranks fill the fabric, and the load that those others run. */
#include "collectives/fabric/pair.h"

enum { ALL_TO_ALL, INCAST };
static const char *const load_names[] = {"all_to_all", "incast", NULL};

static const struct cm_param params[] = {
    {"load", CM_CHOICE, "all_to_all,incast",
     .help = "what the other ranks do, in teams of up to 16", .choices = load_names},
    {"load_size", CM_BYTES, "256K", "8M", "bytes in a message of the load"},
    CM_SIZE_PARAM("8", NULL),
    CM_COMM_PARAM,
    {0},
};

/* Every rank sends a message to each target but itself. The targets are the first ranks. */
struct load {
    int targets;
    struct cm_messages out[CM_LOAD_TEAM], in;
};

static void plan_load(struct cm_case *c)
{
    struct load *s = c->state;
    int64_t size = cm_param(c, "load_size");
    if (!cm_choose_comm(c, NULL))
        return;
    s->targets = cm_param(c, "load") == INCAST ? 1 : c->ranks;
    for (int target = 0; target < s->targets; target++)
        if (target != c->rank)
            s->out[target] = cm_outgoing(c, "send", 1, size, target, c->rank - (c->rank > target));
    if (c->rank < s->targets)
        s->in = cm_incoming(c, "receive", c->ranks - 1, size, c->rank, 0);
    /* The whole team's, since the teams' rates are added up. */
    c->work = (struct cm_work){0, (double)size * s->targets * (c->ranks - 1), .bus_factor = 1};
}

/* Each rank starts with the next, so that the first target is not everyone's first. */
static void enqueue_load(struct cm_case *c)
{
    const struct load *s = c->state;
    struct cm_transfer transfers[2 * CM_LOAD_TEAM];
    int count = 0;
    for (int step = 1; step < c->ranks; step++) {
        int peer = (c->rank + step) % c->ranks;
        if (peer < s->targets)
            transfers[count++] = cm_message(c, &s->out[peer], 0, peer);
        if (c->rank < s->targets)
            transfers[count++] = cm_message(c, &s->in, peer - (peer > c->rank), peer);
    }
    cm_exchange(c, transfers, count);
}

static void verify_load(struct cm_case *c)
{
    cm_verify_messages(c, &((const struct load *)c->state)->in);
}

static const struct cm_workload load = {
    .name = "congestion's load",
    .params = params,
    .state_bytes = sizeof(struct load),
    .plan = plan_load,
    .enqueue = enqueue_load,
    .verify = verify_load,
    CM_FABRIC_WORKLOAD,
};

static void plan(struct cm_case *c)
{
    cm_pair_plan(c, CM_PING_PONG, 1);
}

const struct cm_workload cm_congestion_workload = {
    .name = "congestion",
    .summary = "latency between a fifth of the ranks, alone and while the others load the fabric",
    .params = params,
    .division = &(const struct cm_division){CM_PROBES, &load},
    .plan = plan,
    CM_PAIR_WORKLOAD,
};
