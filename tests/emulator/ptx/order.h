/* Which accesses to shared memory are sure to have happened before which: vector clocks.
 *
 * An agent is something that makes accesses and numbers them with its own time: a warp, whose time
 * goes up whenever it signals to others; the tensor copies that complete on one mbarrier, by phase;
 * the tensor stores of one warp; the products of one warpgroup. Waiting for an asynchronous
 * operation is learning of its time. So the interpreter can carry it out at once, and an access
 * that could have come too soon on a GPU is a race even if here it came late enough. */
#ifndef EMULATOR_PTX_ORDER_H
#define EMULATOR_PTX_ORDER_H

#include <stdint.h>

struct cluster;
struct warp;

enum { MAX_AGENTS = 512, GROUPS_REMEMBERED = 64 };

struct moment {
    uint32_t agent, time;
};

/* For each agent, the time up to which its accesses are over. */
struct knowledge {
    unsigned count; /* the times after so many are 0 */
    uint32_t over[MAX_AGENTS];
    uint32_t fenced[MAX_AGENTS]; /* over, with a fence.proxy.async after them */
};

/* Asynchronous operations that are committed and awaited in groups. */
struct groups {
    struct moment last; /* of the last operation; its time is 0 before the first */
    uint32_t committed, ends[GROUPS_REMEMBERED];
};

uint32_t new_agent(struct cluster *cluster);

void forget(struct knowledge *knowledge);
void learn(struct knowledge *to, const struct knowledge *from);
void learn_moment(struct knowledge *to, struct moment moment);

struct moment warp_now(const struct warp *warp);

/* Whoever learns from `to` comes after all that the warp has done so far. */
void warp_signal(struct warp *warp, struct knowledge *to);

void warp_fence_proxy(struct warp *warp);

void commit_group(struct groups *groups);

/* The last operation that must be over if only so many groups may remain. */
struct moment awaited_moment(const struct groups *groups, uint64_t may_remain);

#endif
