/* Branches, exits, barriers and fences. */
#include "tests/emulator/ptx/access.h"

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
    warp->block->slept_nanoseconds +=
        (uint32_t)operand_lanes(warp, in, 0)[first_lane(warp->active)];
}

static void run_barrier(struct warp *warp, const struct instruction *in)
{
    if (warp->active != warp->live)
        warp_abort(warp, in, first_lane(warp->active), "only some lanes of a warp reach a barrier");
    warp->barrier = in;
}

static bool is_reduction(const struct instruction *in)
{
    return in->format.type != TYPE_NONE;
}

/* A barrier for part of a block has one operand more. */
static bool is_for_whole_block(const struct instruction *in)
{
    return in->operand_count == (is_reduction(in) ? 3 : 1);
}

static void reduce_across_block(struct block *block)
{
    unsigned arrived = 0, agreeing = 0;
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        const struct instruction *in = warp->barrier;
        if (!in)
            continue;
        uint32_t votes = true_lanes(operand_lanes(warp, in, 2), in->operands[2].negated);
        arrived += __builtin_popcount(warp->live);
        agreeing += __builtin_popcount(warp->live & votes);
    }
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        const struct instruction *in = warp->barrier;
        if (!in)
            continue;
        FOR_EACH_LANE(lane, warp->live)
        operand_lanes(warp, in, 0)[lane] = in->combination == COMBINE_AND  ? agreeing == arrived
                                           : in->combination == COMBINE_OR ? agreeing > 0
                                                                           : agreeing;
    }
}

/* Which of the 16 barriers a warp waits at, and in which way. */
static uint32_t barrier_identity(const struct warp *warp)
{
    bool reduces = is_reduction(warp->barrier);
    return (uint32_t)operand_lanes(warp, warp->barrier, reduces)[first_lane(warp->live)] * 2 +
           reduces;
}

void release_barrier(struct block *block)
{
    struct warp *first = block->warps, *end = block->warps + block->warp_count;
    while (!first->barrier)
        first++;
    for (struct warp *warp = first; warp < end; warp++)
        if (warp->barrier && barrier_identity(warp) != barrier_identity(first))
            warp_abort(warp, warp->barrier, first_lane(warp->live),
                       "deadlock: warp %u waits at another barrier", first->index);
    if (is_reduction(first->barrier))
        reduce_across_block(block);
    for (struct warp *warp = first; warp < end; warp++)
        warp->barrier = NULL;
    forget_shared_accesses(block);
}

const struct opcode control_opcodes[] = {
    {"bra", 0, "uni", run_branch},
    {"ret", 0, "uni", run_exit},
    {"exit", 0, "", run_exit},
    {"trap", 0, "", run_trap},
    {"bar.warp.sync", 0, "", run_nothing, .gathering = GATHER_MEMBERS},
    {"bar.sync", 0, "cta", run_barrier, .accepts = is_for_whole_block, .gathering = GATHER_WARP},
    {"barrier.sync", 0, "cta aligned", run_barrier, .accepts = is_for_whole_block,
     .gathering = GATHER_WARP},
    {"bar.red", TYPE_PREDICATE | TYPE_UNSIGNED, "cta and or popc", run_barrier,
     .accepts = is_for_whole_block, .gathering = GATHER_WARP},
    {"membar", 0, "cta gl sys", run_nothing},
    {"fence", 0, "sc acq_rel cta gpu sys", run_nothing},
    {"nanosleep", TYPE_UNSIGNED, "", run_sleep},
    {0},
};
