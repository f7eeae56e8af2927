/* The special registers: %tid and its like. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/machine.h"

enum special {
    THREAD_INDEX = 0,
    BLOCK_SIZE = 3,
    BLOCK_INDEX = 6,
    GRID_SIZE = 9,
    LANE_ID = 12,
    WARP_ID,
    WARP_SIZE,
    MASK_EQ,
    MASK_LT,
    MASK_LE,
    MASK_GT,
    MASK_GE,
    SM_COUNT,
    DYNAMIC_SHARED_BYTES,
    SPECIAL_COUNT,
};

static const char *const names[SPECIAL_COUNT] = {
    "%tid.x",       "%tid.y",
    "%tid.z",       "%ntid.x",
    "%ntid.y",      "%ntid.z",
    "%ctaid.x",     "%ctaid.y",
    "%ctaid.z",     "%nctaid.x",
    "%nctaid.y",    "%nctaid.z",
    "%laneid",      "%warpid",
    "WARP_SZ",      "%lanemask_eq",
    "%lanemask_lt", "%lanemask_le",
    "%lanemask_gt", "%lanemask_ge",
    "%nsmid",       "%dynamic_smem_size",
};

int special_register_named(struct token name)
{
    for (int special = 0; special < SPECIAL_COUNT; special++)
        if (token_is(name, names[special]))
            return special;
    return -1;
}

static uint32_t geometry(const struct block *block, int special, unsigned thread)
{
    const unsigned *size = block->launch->block;
    int axis = special % 3;
    if (special >= GRID_SIZE)
        return block->launch->grid[axis];
    if (special >= BLOCK_INDEX)
        return block->index[axis];
    if (special >= BLOCK_SIZE)
        return size[axis];
    for (int inner = 0; inner < axis; inner++)
        thread /= size[inner];
    return thread % size[axis];
}

static uint32_t special_value(const struct warp *warp, int special, unsigned lane)
{
    uint32_t own = 1U << lane, below = own - 1;
    switch (special) {
    case LANE_ID:
        return lane;
    case WARP_ID:
        return warp->index;
    case WARP_SIZE:
        return LANES;
    case MASK_EQ:
        return own;
    case MASK_LT:
        return below;
    case MASK_LE:
        return below | own;
    case MASK_GT:
        return ~(below | own);
    case MASK_GE:
        return ~below;
    case SM_COUNT:
        return NODE_SM_COUNT;
    case DYNAMIC_SHARED_BYTES:
        return (uint32_t)warp->block->launch->dynamic_shared_bytes;
    default:
        return geometry(warp->block, special, warp->index * LANES + lane);
    }
}

void fill_special_register(const struct warp *warp, int special, uint64_t *lanes)
{
    for (unsigned lane = 0; lane < LANES; lane++)
        lanes[lane] = special_value(warp, special, lane);
}
