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
    struct block *block = warp->block;
    struct ptx_region *region = block->regions;
    for (; region < block->regions + REGION_CACHE_SIZE; region++)
        if (fits(address - region->address, bytes, region->bytes))
            return region->host + (address - region->address);

    region = &block->regions[block->oldest_region++ % REGION_CACHE_SIZE];
    if (!block->launch->find_region(block->launch->gpu, address, region) ||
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

static unsigned char *resolve_shared(struct warp *warp, const struct instruction *in, unsigned lane,
                                     const struct request *request, uint32_t address)
{
    const struct block *block = warp->block;
    uint32_t offset = address - SHARED_START;
    if (!fits(offset, request->bytes, block->shared_bytes))
        warp_fault(warp, in, lane, PTX_BAD_ADDRESS,
                   "out of bounds: %u bytes at offset %d of %zu bytes of shared memory",
                   request->bytes, (int32_t)offset, block->shared_bytes);
    check_shared_access(warp, in, lane, request->access, offset, request->bytes);
    return block->shared + offset;
}

void resolve_request(struct warp *warp, const struct instruction *in, const struct request *request,
                     unsigned char *host[LANES])
{
    struct block *block = warp->block;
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
                block->result.last_store = host[lane] + request->bytes - 1;
        } else if (space == SPACE_SHARED) {
            address = (uint32_t)address;
            host[lane] = resolve_shared(warp, in, lane, request, (uint32_t)address);
            shared_lanes |= 1U << lane;
        } else {
            host[lane] = resolve_private(warp, in, lane, space, address, request->bytes);
        }
        addresses[lane] = address;
    }
    block->result.cost += MEMORY_REQUEST_COST;
    if (block->launch->counters) {
        bool writes = request->access == ACCESS_WRITE || request->access == ACCESS_STRONG_WRITE;
        struct counters *counters = &block->counters;
        count_sectors(writes ? &counters->global_stores : &counters->global_loads, addresses,
                      global_lanes);
        count_bank_conflicts(writes ? &counters->shared_stores : &counters->shared_loads, addresses,
                             shared_lanes, request->bytes);
    }
}
