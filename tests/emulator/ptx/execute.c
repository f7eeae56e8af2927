/* Runs a warp. The lanes that are at the lowest address go first, which brings diverged lanes
 * together again. */
#include "tests/emulator/ptx/machine.h"

/* A warp gives way after this many instructions, in case it is spinning on another. */
enum { TURN_LENGTH = 1 << 16 };

void run_lanes(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, in->opcode->lane);
}

void warp_diverge(struct warp *warp, uint32_t mask, uint32_t target)
{
    FOR_EACH_LANE(lane, warp->group)
    warp->lane_pc[lane] = mask >> lane & 1 ? target : warp->pc;
    warp->group = 0;
    warp->regroup_pc = 0;
}

void warp_retry(struct warp *warp, const struct instruction *in)
{
    warp->pc--;
    warp->stalled = in;
}

/* False if no lane can run. */
static bool choose_group(struct warp *warp)
{
    warp_diverge(warp, 0, 0);
    warp->pc = warp->regroup_pc = UINT32_MAX;
    FOR_EACH_LANE(lane, warp->live & ~warp->parked)
    {
        uint32_t pc = warp->lane_pc[lane];
        if (pc < warp->pc) {
            warp->regroup_pc = warp->pc;
            warp->pc = pc;
            warp->group = 0;
        }
        if (pc == warp->pc)
            warp->group |= 1U << lane;
        else if (pc < warp->regroup_pc)
            warp->regroup_pc = pc;
    }
    return warp->group;
}

static uint32_t guarded_lanes(const struct warp *warp, const struct instruction *in)
{
    return in->guard ? warp->group & true_lanes(warp->slots[in->guard], in->guard_negated)
                     : warp->group;
}

/* Lanes may meet at different bar.warp.sync instructions, which exchange nothing. */
static uint32_t parked_at_warp_barriers(const struct warp *warp, const struct instruction *in)
{
    uint32_t found = 0;
    if (in->operand_count == 1 && in->opcode->gathering == GATHER_MEMBERS) {
        FOR_EACH_LANE(lane, warp->parked)
        if (warp->block->kernel->code[warp->lane_pc[lane]].opcode == in->opcode)
            found |= 1U << lane;
    }
    return found;
}

/* Joins the lanes parked here to the group. If some are still missing, parks them all. */
static bool gather(struct warp *warp, const struct instruction *in)
{
    if (warp->group == warp->live)
        return true;
    FOR_EACH_LANE(lane, warp->parked)
    if (warp->lane_pc[lane] == warp->pc)
        warp->group |= 1U << lane;
    warp->parked &= ~warp->group;

    uint32_t needed = 0;
    FOR_EACH_LANE(lane, guarded_lanes(warp, in))
    needed |= in->opcode->gathering == GATHER_WARP
                  ? ALL_LANES
                  : (uint32_t)operand_lanes(warp, in, in->operand_count - 1)[lane];
    uint32_t missing = needed & warp->live & ~warp->group;
    if (missing & ~parked_at_warp_barriers(warp, in)) {
        warp->parked |= warp->group;
        warp_diverge(warp, 0, 0);
        return false;
    }
    FOR_EACH_LANE(lane, missing)
    warp->lane_pc[lane]++;
    warp->parked &= ~missing;
    if (missing)
        warp->regroup_pc = 0;
    return true;
}

void take_turn(struct warp *warp)
{
    struct instruction *code = warp->block->kernel->code;
    warp->stalled = NULL;
    for (unsigned count = 0; count < TURN_LENGTH; count++) {
        if (warp->pc >= warp->regroup_pc && !choose_group(warp)) {
            unsigned lane = first_lane(warp->parked);
            warp_abort(warp, &code[warp->lane_pc[lane]], lane,
                       "deadlock: lanes 0x%08x wait for each other at different instructions",
                       warp->parked);
        }
        struct instruction *in = &code[warp->pc];
        warp->cluster->counters.instructions++;
        if (in->opcode->gathering && !gather(warp, in))
            continue;
        warp->pc++;
        warp->active = guarded_lanes(warp, in);
        if (!warp->active)
            continue;
        if (warp->product_fences)
            check_claims(warp, in);
        in->executed = true;
        in->run(warp, in);
        if (warp->barrier || warp->stalled || !warp->live)
            return;
    }
    warp->cluster->idle_rounds = 0;
}
