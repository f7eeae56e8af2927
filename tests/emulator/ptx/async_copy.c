/* cp.async. The destination holds poison from the moment a copy is issued until a wait leaves the
 * copy no choice but to finish. For the race check it writes at both moments. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/access.h"
#include "tests/emulator/ptx/counters.h"

static void add_copy(struct warp *warp, struct pending_copy copy)
{
    if (warp->copy_count == warp->copy_capacity)
        warp->copies = node_grow(warp->copies, warp->copy_capacity++, sizeof copy);
    warp->copies[warp->copy_count++] = copy;
}

/* With nothing to read, the source address may be anything. */
static const unsigned char *resolve_source(struct warp *warp, const struct instruction *in,
                                           unsigned lane, uint64_t address, unsigned bytes,
                                           unsigned source_bytes)
{
    if (source_bytes > bytes)
        warp_abort(warp, in, lane, "a source of %u bytes for a copy of %u", source_bytes, bytes);
    if (!source_bytes)
        return NULL;
    if (address & (bytes - 1))
        warp_fault(warp, in, lane, PTX_MISALIGNED, "misaligned: a copy of %u bytes from 0x%llx",
                   bytes, (unsigned long long)address);
    return resolve_global(warp, in, lane, address, source_bytes);
}

static void run_copy(struct warp *warp, const struct instruction *in)
{
    struct block *block = warp->block;
    unsigned bytes = (unsigned)operand_lanes(warp, in, 2)[0];
    const uint64_t *source_bytes = operand_lanes(warp, in, in->operand_count - 1);
    struct request request = {.space = SPACE_SHARED,
                              .access = ACCESS_WRITE,
                              .lanes = warp->active,
                              .bytes = bytes,
                              .bases = operand_lanes(warp, in, 0),
                              .offset = in->operands[0].offset};
    unsigned char *destinations[LANES];
    resolve_request(warp, in, &request, destinations);

    uint64_t sources[LANES];
    uint32_t reading = 0;
    FOR_EACH_LANE(lane, warp->active)
    {
        sources[lane] = operand_lanes(warp, in, 1)[lane] + in->operands[1].offset;
        const unsigned char *source =
            resolve_source(warp, in, lane, sources[lane], bytes, (uint32_t)source_bytes[lane]);
        reading |= (uint32_t)(source != NULL) << lane;
        memset(destinations[lane], PTX_POISON, bytes);
        add_copy(warp, (struct pending_copy){.shared_offset = destinations[lane] - block->shared,
                                             .group = warp->committed_groups[lane],
                                             .source = source,
                                             .instruction = in,
                                             .lane = lane,
                                             .bytes = bytes,
                                             .source_bytes = source_bytes[lane]});
    }
    warp->cluster->result.cost += 2 * MEMORY_REQUEST_COST;
    if (block->launch->counters)
        count_sectors(&warp->cluster->counters.global_loads, sources, reading);
}

static void finish_copy(struct warp *warp, const struct pending_copy *copy)
{
    struct accessor who = lane_accessor(warp, copy->instruction, copy->lane, ACCESS_WRITE);
    check_shared_access(&who, copy->shared_offset, copy->bytes);
    unsigned char *destination = warp->block->shared + copy->shared_offset;
    if (copy->source_bytes < copy->bytes)
        memset(destination, 0, copy->bytes);
    if (copy->source)
        memcpy(destination, copy->source, copy->source_bytes);
}

static void run_commit(struct warp *warp, const struct instruction *in)
{
    (void)in;
    FOR_EACH_LANE(lane, warp->active)
    warp->committed_groups[lane]++;
}

static void run_wait(struct warp *warp, const struct instruction *in)
{
    uint32_t may_remain = (uint32_t)operand_lanes(warp, in, 0)[0];
    size_t kept = 0;
    for (size_t i = 0; i < warp->copy_count; i++) {
        const struct pending_copy *copy = &warp->copies[i];
        if (warp->active >> copy->lane & 1 &&
            copy->group + may_remain < warp->committed_groups[copy->lane])
            finish_copy(warp, copy);
        else
            warp->copies[kept++] = *copy;
    }
    warp->copy_count = kept;
}

/* Its absent operand reads as 0 groups. */
static void run_wait_all(struct warp *warp, const struct instruction *in)
{
    run_commit(warp, in);
    run_wait(warp, in);
}

/* The fourth operand can also be a predicate that says to ignore the source. */
static bool has_sizes_only(const struct instruction *in)
{
    return in->operand_count == 3 || (in->operand_count == 4 && !in->operands[3].is_predicate);
}

const struct opcode async_copy_opcodes[] = {
    {"cp.async.commit_group", 0, "", run_commit, .listed = true},
    {"cp.async.wait_group", 0, "", run_wait, .listed = true},
    {"cp.async.wait_all", 0, "", run_wait_all, .listed = true},
    {"cp.async.global", 0, "shared shared::cta ca cg L2::64B L2::128B L2::256B", run_copy,
     .accepts = has_sizes_only, .listed = true},
    {0},
};
