#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/machine.h"

uint32_t new_agent(struct cluster *cluster)
{
    if (cluster->agent_count == MAX_AGENTS)
        node_fatal("%s: more than %d warps and mbarriers in a cluster are not modelled",
                   cluster->launch->kernel->signature.name, MAX_AGENTS);
    return cluster->agent_count++;
}

void forget(struct knowledge *knowledge)
{
    memset(knowledge->over, 0, knowledge->count * sizeof *knowledge->over);
    memset(knowledge->fenced, 0, knowledge->count * sizeof *knowledge->fenced);
    knowledge->count = 0;
}

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

void learn(struct knowledge *to, const struct knowledge *from)
{
    unsigned count = from->count;
    for (unsigned agent = 0; agent < count; agent++) {
        to->over[agent] = larger(to->over[agent], from->over[agent]);
        to->fenced[agent] = larger(to->fenced[agent], from->fenced[agent]);
    }
    to->count = larger(to->count, count);
}

void learn_moment(struct knowledge *to, struct moment moment)
{
    to->over[moment.agent] = larger(to->over[moment.agent], moment.time);
    to->count = larger(to->count, moment.agent + 1);
}

struct moment warp_now(const struct warp *warp)
{
    return (struct moment){warp->agent, warp->knowledge->over[warp->agent]};
}

void warp_signal(struct warp *warp, struct knowledge *to)
{
    learn(to, warp->knowledge);
    warp->knowledge->over[warp->agent]++;
    warp->cluster->idle_rounds = 0;
}

void warp_fence_proxy(struct warp *warp)
{
    struct knowledge *knowledge = warp->knowledge;
    memcpy(knowledge->fenced, knowledge->over, knowledge->count * sizeof *knowledge->over);
    knowledge->over[warp->agent]++;
}

void commit_group(struct groups *groups)
{
    groups->ends[groups->committed++ % GROUPS_REMEMBERED] = groups->last.time;
}

struct moment awaited_moment(const struct groups *groups, uint64_t may_remain)
{
    struct moment moment = {groups->last.agent, 0};
    if (may_remain < groups->committed && may_remain < GROUPS_REMEMBERED)
        moment.time = groups->ends[(groups->committed - 1 - may_remain) % GROUPS_REMEMBERED];
    return moment;
}
