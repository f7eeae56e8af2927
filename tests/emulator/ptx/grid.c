/* Runs a launch: its clusters one after another, and the warps of a cluster in turns. Without
 * clusters, each block is one. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/counters.h"
#include "tests/emulator/ptx/mbarrier.h"

#include <stdlib.h>

/* After so many rounds of turns in which warps only waited, they are in a deadlock. Each further
 * round then takes a second on the clocks, so that a wait with a time limit reaches it. */
enum { DEADLOCK_ROUNDS = 100, LAST_ROUND = 1000, IDLE_NANOSECONDS = 1000000000 };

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
    const struct ptx_kernel *kernel = block->kernel;
    unsigned threads = block->thread_count - index * LANES;
    uint32_t live = threads >= LANES ? ALL_LANES : (1U << threads) - 1;
    *warp = (struct warp){.cluster = block->cluster,
                          .block = block,
                          .index = index,
                          .slots = warp->slots,
                          .live = live,
                          .group = live,
                          .regroup_pc = UINT32_MAX,
                          .agent = new_agent(block->cluster),
                          .knowledge = warp->knowledge,
                          .copies = warp->copies,
                          .copy_capacity = warp->copy_capacity,
                          .claims = warp->claims};
    forget(warp->knowledge);
    learn_moment(warp->knowledge, (struct moment){warp->agent, 1});
    memset(warp->claims, 0, kernel->slot_count * sizeof *warp->claims);
    for (size_t slot = 0; slot < kernel->slot_count; slot++)
        fill_slot(warp, kernel->slots[slot], warp->slots[slot]);
}

static void start_block(struct block *block)
{
    const unsigned *shape = block->launch->cluster;
    for (unsigned axis = 0, rest = block->rank; axis < 3; rest /= shape[axis++])
        block->index[axis] = block->cluster->index[axis] * shape[axis] + rest % shape[axis];
    memset(block->shared, PTX_POISON, block->shared_bytes);
    memset(block->local, PTX_POISON, block->thread_count * block->kernel->signature.local_bytes);
    forget_shared_accesses(block);
    forget(&block->exited);
    for (struct barrier *barrier = block->barriers; barrier < block->barriers + BARRIERS;
         barrier++) {
        forget(&barrier->knowledge);
        barrier->arrived = 0;
    }
    free_mbarriers(block);
    block->live_warps = block->warp_count;
    block->spare_registers = 0;
    for (unsigned index = 0; index < block->warp_count; index++)
        start_warp(block, index);
}

static void report_deadlock(const struct cluster *cluster)
{
    const struct instruction *previous = NULL;
    for (const struct warp *warp = cluster->warps; warp < cluster->warps + cluster->warp_count;
         warp++) {
        const struct instruction *in = warp->barrier ? warp->barrier : warp->stalled;
        if (in && in != previous)
            warp_report(warp, in, first_lane(warp->live), "deadlock: warps wait here");
        previous = in;
    }
}

static void pass_idle_round(struct cluster *cluster)
{
    if (++cluster->idle_rounds == DEADLOCK_ROUNDS)
        report_deadlock(cluster);
    if (cluster->idle_rounds >= DEADLOCK_ROUNDS)
        cluster->slept_nanoseconds += IDLE_NANOSECONDS;
    if (cluster->idle_rounds == LAST_ROUND)
        node_fatal("deadlock: %.200s would never end", cluster->launch->kernel->signature.name);
}

static bool misses_turn(struct cluster *cluster)
{
    return node_get()->random_order && node_random(&cluster->random_state) % 2;
}

static void run_cluster(struct cluster *cluster)
{
    cluster->agent_count = 0;
    forget(&cluster->arrivals[0]);
    forget(&cluster->arrivals[1]);
    for (unsigned rank = 0; rank < cluster->block_count; rank++)
        start_block(&cluster->blocks[rank]);
    for (bool any_live = true; any_live; pass_idle_round(cluster)) {
        any_live = false;
        for (struct warp *warp = cluster->warps; warp < cluster->warps + cluster->warp_count;
             warp++) {
            if (warp->live && !warp->barrier && !misses_turn(cluster))
                take_turn(warp);
            any_live |= warp->live != 0;
        }
    }
}

static void run_grid(struct cluster *cluster)
{
    const unsigned *grid = cluster->launch->grid, *shape = cluster->launch->cluster;
    unsigned *index = cluster->index;
    if (setjmp(cluster->on_fault))
        return;
    for (index[2] = 0; index[2] < grid[2] / shape[2]; index[2]++)
        for (index[1] = 0; index[1] < grid[1] / shape[1]; index[1]++)
            for (index[0] = 0; index[0] < grid[0] / shape[0]; index[0]++)
                run_cluster(cluster);
}

static void create_block(struct cluster *cluster, unsigned rank, unsigned threads)
{
    struct block *block = &cluster->blocks[rank];
    const struct ptx_kernel *kernel = cluster->launch->kernel;
    block->cluster = cluster;
    block->launch = cluster->launch;
    block->kernel = kernel;
    block->rank = rank;
    block->thread_count = threads;
    block->warp_count = cluster->warp_count / cluster->block_count;
    block->warps = &cluster->warps[rank * block->warp_count];
    block->shared_bytes = kernel->signature.shared_bytes + block->launch->dynamic_shared_bytes;
    block->shared = node_allocate(block->shared_bytes, 1);
    block->local = node_allocate(threads, kernel->signature.local_bytes);
    block->history.chunks = node_allocate(chunk_count(block), sizeof *block->history.chunks);
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        warp->slots = node_allocate(kernel->slot_count, sizeof *warp->slots);
        warp->claims = node_allocate(kernel->slot_count, sizeof *warp->claims);
        warp->knowledge = node_allocate(1, sizeof *warp->knowledge);
    }
}

static void free_block(struct block *block)
{
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        free(warp->slots);
        free(warp->claims);
        free(warp->knowledge);
        free(warp->copies);
    }
    free_mbarriers(block);
    free(block->history.chunks);
    free(block->history.records);
    free(block->shared);
    free(block->local);
}

struct ptx_result ptx_run(const struct ptx_launch *launch)
{
    unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
    struct cluster *cluster = node_allocate(1, sizeof *cluster);
    cluster->launch = launch;
    cluster->random_state = node_get()->seed;
    cluster->block_count = launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
    cluster->warp_count = cluster->block_count * ((threads + LANES - 1) / LANES);
    cluster->blocks = node_allocate(cluster->block_count, sizeof *cluster->blocks);
    cluster->warps = node_allocate(cluster->warp_count, sizeof *cluster->warps);
    for (unsigned rank = 0; rank < cluster->block_count; rank++)
        create_block(cluster, rank, threads);

    run_grid(cluster);
    if (launch->counters)
        write_counters(cluster);
    struct ptx_result result = cluster->result;
    result.end_nanoseconds = clock_nanoseconds(cluster);
    result.cost += cluster->counters.instructions;

    for (unsigned rank = 0; rank < cluster->block_count; rank++)
        free_block(&cluster->blocks[rank]);
    free(cluster->blocks);
    free(cluster->warps);
    free(cluster);
    return result;
}
