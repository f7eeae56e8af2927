/* Runs a launch: blocks in turn, their warps in turn, and in a warp the lanes that are at the
 * lowest address, which brings diverged lanes together again. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/access.h"
#include "tests/emulator/ptx/counters.h"

#include <stdlib.h>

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

static void take_turn(struct warp *warp)
{
    struct instruction *code = warp->block->kernel->code;
    for (unsigned count = 0; count < TURN_LENGTH && !warp->barrier; count++) {
        if (warp->pc >= warp->regroup_pc && !choose_group(warp)) {
            if (!warp->live)
                break;
            unsigned lane = first_lane(warp->parked);
            warp_abort(warp, &code[warp->lane_pc[lane]], lane,
                       "deadlock: lanes 0x%08x wait for each other at different instructions",
                       warp->parked);
        }
        struct instruction *in = &code[warp->pc];
        warp->block->counters.instructions++;
        if (in->opcode->gathering && !gather(warp, in))
            continue;
        warp->pc++;
        warp->active = guarded_lanes(warp, in);
        if (warp->active) {
            in->executed = true;
            in->run(warp, in);
        }
    }
}

static void fill_slot(const struct warp *warp, struct slot slot, uint64_t *lanes)
{
    uint64_t value = slot.value;
    if (slot.kind == SLOT_SPECIAL) {
        fill_special_register(warp, (int)value, lanes);
        return;
    }
    if (slot.kind == SLOT_VARIABLE)
        value += warp->block->launch->variables;
    if (slot.kind == SLOT_DYNAMIC_SHARED)
        value = SHARED_START + warp->block->kernel->signature.shared_bytes;
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = value;
}

static void start_warp(struct block *block, unsigned index)
{
    struct warp *warp = &block->warps[index];
    unsigned threads = block->thread_count - index * LANES;
    uint32_t live = threads >= LANES ? ALL_LANES : (1U << threads) - 1;
    *warp = (struct warp){.block = block,
                          .index = index,
                          .slots = warp->slots,
                          .live = live,
                          .group = live,
                          .regroup_pc = UINT32_MAX,
                          .copies = warp->copies,
                          .copy_capacity = warp->copy_capacity};
    for (size_t slot = 0; slot < block->kernel->slot_count; slot++)
        fill_slot(warp, block->kernel->slots[slot], warp->slots[slot]);
}

static void run_block(struct block *block)
{
    memset(block->shared, PTX_POISON, block->shared_bytes);
    memset(block->local, PTX_POISON, block->thread_count * block->kernel->signature.local_bytes);
    forget_shared_accesses(block);
    for (bool first = true;; first = false) {
        unsigned running = 0, waiting = 0;
        for (unsigned index = 0; index < block->warp_count; index++) {
            struct warp *warp = &block->warps[index];
            if (first)
                start_warp(block, index);
            if (warp->live)
                take_turn(warp);
            running += warp->live && !warp->barrier;
            waiting += warp->barrier != NULL;
        }
        if (!running && !waiting)
            return;
        if (!running)
            release_barrier(block);
    }
}

static void run_grid(struct block *block)
{
    const unsigned *grid = block->launch->grid;
    unsigned *index = block->index;
    if (setjmp(block->on_fault))
        return;
    for (index[2] = 0; index[2] < grid[2]; index[2]++)
        for (index[1] = 0; index[1] < grid[1]; index[1]++)
            for (index[0] = 0; index[0] < grid[0]; index[0]++)
                run_block(block);
}

static struct block *create_block(const struct ptx_launch *launch)
{
    struct block *block = node_allocate(1, sizeof *block);
    const struct ptx_kernel *kernel = launch->kernel;
    block->launch = launch;
    block->kernel = kernel;
    block->thread_count = launch->block[0] * launch->block[1] * launch->block[2];
    block->warp_count = (block->thread_count + LANES - 1) / LANES;
    block->warps = node_allocate(block->warp_count, sizeof *block->warps);
    for (unsigned index = 0; index < block->warp_count; index++)
        block->warps[index].slots = node_allocate(kernel->slot_count, sizeof(uint64_t[LANES]));
    block->shared_bytes = kernel->signature.shared_bytes + launch->dynamic_shared_bytes;
    block->shared = node_allocate(block->shared_bytes, 1);
    block->local = node_allocate(block->thread_count, kernel->signature.local_bytes);
    for (int kind = 0; kind < ACCESS_KINDS; kind++)
        block->accessors[kind] = node_allocate(block->shared_bytes, 1);
    return block;
}

static void free_block(struct block *block)
{
    for (unsigned index = 0; index < block->warp_count; index++) {
        free(block->warps[index].slots);
        free(block->warps[index].copies);
    }
    for (int kind = 0; kind < ACCESS_KINDS; kind++)
        free(block->accessors[kind]);
    free(block->warps);
    free(block->shared);
    free(block->local);
    free(block);
}

struct ptx_result ptx_run(const struct ptx_launch *launch)
{
    struct block *block = create_block(launch);
    run_grid(block);
    if (launch->counters)
        write_counters(block);
    struct ptx_result result = block->result;
    result.end_nanoseconds = clock_nanoseconds(block);
    result.cost += block->counters.instructions;
    free_block(block);
    return result;
}
