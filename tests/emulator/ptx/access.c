#include "tests/emulator/ptx/access.h"

#include "tests/emulator/ptx/counters.h"

#include <inttypes.h>

/* The other spaces appear in the generic one at addresses that no host mapping can have. */
enum { WINDOW_SHIFT = 60 };

uint64_t generic_base(enum space space)
{
    return space > SPACE_GLOBAL ? (uint64_t)space << WINDOW_SHIFT : 0;
}

static enum space space_of_generic(uint64_t address)
{
    uint64_t window = address >> WINDOW_SHIFT;
    return window > SPACE_GLOBAL && window <= SPACE_PARAMETER ? (enum space)window : SPACE_GLOBAL;
}

static bool fits(uint64_t offset, unsigned bytes, size_t limit)
{
    return offset < limit && bytes <= limit - offset;
}

unsigned char *resolve_global(struct warp *warp, const struct instruction *in, unsigned lane,
                              uint64_t address, unsigned bytes)
{
    struct cluster *cluster = warp->cluster;
    struct ptx_region *region = cluster->regions;
    for (; region < cluster->regions + REGION_CACHE_SIZE; region++)
        if (fits(address - region->address, bytes, region->bytes))
            return region->host + (address - region->address);

    region = &cluster->regions[cluster->oldest_region++ % REGION_CACHE_SIZE];
    if (!cluster->launch->find_region(cluster->launch->gpu, address, region) ||
        !fits(address - region->address, bytes, region->bytes))
        warp_fault(warp, in, lane, PTX_BAD_ADDRESS,
                   "out of bounds: %u bytes of global memory at 0x%" PRIx64, bytes, address);
    return region->host + (address - region->address);
}

static unsigned char *resolve_private(struct warp *warp, const struct instruction *in,
                                      unsigned lane, enum space space, uint64_t offset,
                                      unsigned bytes)
{
    const struct block *block = warp->block;
    const struct ptx_signature *signature = &block->kernel->signature;
    bool is_local = space == SPACE_LOCAL;
    size_t limit = is_local ? signature->local_bytes : signature->parameter_bytes;
    if (!fits(offset, bytes, limit))
        warp_fault(warp, in, lane, PTX_BAD_ADDRESS,
                   "out of bounds: %u bytes at offset %" PRId64 " of %zu bytes of %s", bytes,
                   (int64_t)offset, limit, is_local ? "local memory" : "parameters");
    return is_local ? block->local + (warp->index * LANES + lane) * limit + offset
                    : block->launch->parameters + offset;
}

const unsigned char *resolve_constant(struct warp *warp, const struct instruction *in,
                                      unsigned lane, uint64_t address, unsigned bytes)
{
    enum space space = space_of_generic(address);
    if (space == SPACE_GLOBAL)
        return resolve_global(warp, in, lane, address, bytes);
    if (space != SPACE_PARAMETER)
        warp_fault(warp, in, lane, PTX_BAD_ADDRESS,
                   "this must be in global memory, or a __grid_constant__ parameter");
    return resolve_private(warp, in, lane, space, address - generic_base(space), bytes);
}

static uint32_t turn_to_block(struct accessor *who, uint32_t address)
{
    struct warp *warp = who->warp;
    uint32_t rank = (address >> RANK_SHIFT) - 1;
    bool may_leave = who->in->space == SPACE_GENERIC || who->in->flags & FLAG_CLUSTER;
    who->block = warp->block;
    if (rank >= warp->cluster->block_count || (rank != warp->block->rank && !may_leave))
        return address;
    who->block = &warp->cluster->blocks[rank];
    if (who->block != warp->block && who->access != ACCESS_ASYNC_WRITE)
        note_visit(who);
    return address & OFFSET_MASK;
}

uint32_t shared_operand(struct accessor *who, int operand)
{
    const struct instruction *in = who->in;
    uint64_t address =
        operand_lanes(who->warp, in, operand)[who->lane] + in->operands[operand].offset;
    if (in->space == SPACE_GENERIC && space_of_generic(address) != SPACE_SHARED)
        warp_fault(who->warp, in, who->lane, PTX_BAD_ADDRESS, "this must be in shared memory");
    return turn_to_block(who, (uint32_t)address);
}

unsigned char *locate_shared(const struct accessor *who, uint32_t address, unsigned bytes)
{
    const struct block *block = who->block;
    uint32_t offset = address - SHARED_START;
    if (!fits(offset, bytes, block->shared_bytes))
        warp_fault(who->warp, who->in, who->lane, PTX_BAD_ADDRESS,
                   "out of bounds: %u bytes at offset %d of %zu bytes of shared memory", bytes,
                   (int32_t)offset, block->shared_bytes);
    if (address & (bytes - 1))
        warp_fault(who->warp, who->in, who->lane, PTX_MISALIGNED, "misaligned: %u bytes at 0x%x",
                   bytes, address);
    return block->shared + offset;
}

unsigned char *access_shared(const struct accessor *who, uint32_t address, unsigned bytes)
{
    unsigned char *host = locate_shared(who, address, bytes);
    check_shared_access(who, address - SHARED_START, bytes);
    return host;
}

void resolve_request(struct warp *warp, const struct instruction *in, const struct request *request,
                     unsigned char *host[LANES])
{
    struct accessor who = lane_accessor(warp, in, 0, request->access);
    uint64_t addresses[LANES];
    uint32_t global_lanes = 0, shared_lanes = 0;
    FOR_EACH_LANE(lane, request->lanes)
    {
        enum space space = request->space;
        uint64_t address = request->bases[lane] + request->offset;
        if (space == SPACE_GENERIC) {
            space = space_of_generic(address);
            address -= generic_base(space);
        }
        if (address & (request->bytes - 1))
            warp_fault(warp, in, lane, PTX_MISALIGNED, "misaligned: %u bytes at 0x%" PRIx64,
                       request->bytes, address);
        if (space == SPACE_GLOBAL) {
            host[lane] = resolve_global(warp, in, lane, address, request->bytes);
            global_lanes |= 1U << lane;
            if (request->access == ACCESS_WRITE)
                warp->cluster->result.last_store = host[lane] + request->bytes - 1;
        } else if (space == SPACE_SHARED) {
            who.lane = lane;
            address = turn_to_block(&who, (uint32_t)address);
            host[lane] = access_shared(&who, (uint32_t)address, request->bytes);
            shared_lanes |= 1U << lane;
        } else {
            host[lane] = resolve_private(warp, in, lane, space, address, request->bytes);
        }
        addresses[lane] = address;
    }
    warp->cluster->result.cost += MEMORY_REQUEST_COST;
    if (warp->cluster->launch->counters) {
        bool writes = request->access == ACCESS_WRITE || request->access == ACCESS_STRONG_WRITE;
        struct counters *counters = &warp->cluster->counters;
        count_sectors(writes ? &counters->global_stores : &counters->global_loads, addresses,
                      global_lanes);
        count_bank_conflicts(writes ? &counters->shared_stores : &counters->shared_loads, addresses,
                             shared_lanes, request->bytes);
    }
}
