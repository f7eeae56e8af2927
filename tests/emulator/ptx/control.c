/* Branches, exits, fences and hints. */
#include "tests/emulator/ptx/machine.h"

static void run_branch(struct warp *warp, const struct instruction *in)
{
    if (warp->active == warp->group)
        warp->pc = in->target;
    else
        warp_diverge(warp, warp->active, in->target);
}

static void run_exit(struct warp *warp, const struct instruction *in)
{
    (void)in;
    warp->live &= ~warp->active;
    warp->parked = 0; /* they may have been waiting for these lanes */
    warp_diverge(warp, 0, 0);
    if (!warp->live)
        retire_warp(warp);
}

static void run_trap(struct warp *warp, const struct instruction *in)
{
    warp_fault(warp, in, first_lane(warp->active), PTX_TRAPPED, "the kernel trapped");
}

/* Memory is sequentially consistent here, and gathering has been done. */
static void run_nothing(struct warp *warp, const struct instruction *in)
{
    (void)warp;
    (void)in;
}

static void run_sleep(struct warp *warp, const struct instruction *in)
{
    warp->cluster->slept_nanoseconds +=
        (uint32_t)operand_lanes(warp, in, 0)[first_lane(warp->active)];
}

static void run_proxy_fence(struct warp *warp, const struct instruction *in)
{
    if (in->space != SPACE_GLOBAL)
        warp_fence_proxy(warp);
}

const struct opcode control_opcodes[] = {
    {"bra", 0, "uni", run_branch},
    {"ret", 0, "uni", run_exit},
    {"exit", 0, "", run_exit},
    {"trap", 0, "", run_trap},
    {"bar.warp.sync", 0, "", run_nothing, .gathering = GATHER_MEMBERS},
    {"membar", 0, "cta gl sys", run_nothing},
    {"fence", 0, "sc acq_rel cta cluster gpu sys", run_nothing},
    {"fence.mbarrier_init.release.cluster", 0, "", run_nothing},
    {"fence.proxy.async", 0, "global shared::cta shared::cluster", run_proxy_fence},
    {"prefetch", 0, "global param const tensormap L1 L2", run_nothing},
    {"nanosleep", TYPE_UNSIGNED, "", run_sleep},
    {0},
};
