/* The special registers: %tid and its like. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/machine.h"

enum special {
    THREAD_INDEX = 0,
    BLOCK_SIZE = 3,
    BLOCK_INDEX = 6,
    GRID_SIZE = 9,
    CLUSTER_SIZE = 12,
    INDEX_IN_CLUSTER = 15,
    CLUSTER_INDEX = 18,
    CLUSTER_COUNT = 21,
    CLUSTER_RANK = 24,
    CLUSTER_BLOCKS,
    LANE_ID,
    WARP_ID,
    WARP_SIZE,
    MASK_EQ,
    MASK_LT,
    MASK_LE,
    MASK_GT,
    MASK_GE,
    SM_ID,
    SM_COUNT,
    DYNAMIC_SHARED_BYTES,
    CLOCK,
    CLOCK64,
    TIMER,
    TIMER_LOW,
    SPECIAL_COUNT,
};

static const char *const names[SPECIAL_COUNT] = {
    [THREAD_INDEX] = "%tid.x",
    "%tid.y",
    "%tid.z",
    [BLOCK_SIZE] = "%ntid.x",
    "%ntid.y",
    "%ntid.z",
    [BLOCK_INDEX] = "%ctaid.x",
    "%ctaid.y",
    "%ctaid.z",
    [GRID_SIZE] = "%nctaid.x",
    "%nctaid.y",
    "%nctaid.z",
    [CLUSTER_SIZE] = "%cluster_nctaid.x",
    "%cluster_nctaid.y",
    "%cluster_nctaid.z",
    [INDEX_IN_CLUSTER] = "%cluster_ctaid.x",
    "%cluster_ctaid.y",
    "%cluster_ctaid.z",
    [CLUSTER_INDEX] = "%clusterid.x",
    "%clusterid.y",
    "%clusterid.z",
    [CLUSTER_COUNT] = "%nclusterid.x",
    "%nclusterid.y",
    "%nclusterid.z",
    [CLUSTER_RANK] = "%cluster_ctarank",
    [CLUSTER_BLOCKS] = "%cluster_nctarank",
    [LANE_ID] = "%laneid",
    [WARP_ID] = "%warpid",
    [WARP_SIZE] = "WARP_SZ",
    [MASK_EQ] = "%lanemask_eq",
    [MASK_LT] = "%lanemask_lt",
    [MASK_LE] = "%lanemask_le",
    [MASK_GT] = "%lanemask_gt",
    [MASK_GE] = "%lanemask_ge",
    [SM_ID] = "%smid",
    [SM_COUNT] = "%nsmid",
    [DYNAMIC_SHARED_BYTES] = "%dynamic_smem_size",
    [CLOCK] = "%clock",
    [CLOCK64] = "%clock64",
    [TIMER] = "%globaltimer",
    [TIMER_LOW] = "%globaltimer_lo",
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
    unsigned blocks = block->launch->cluster[axis];
    if (special >= CLUSTER_COUNT)
        return block->launch->grid[axis] / blocks;
    if (special >= CLUSTER_INDEX)
        return block->index[axis] / blocks;
    if (special >= INDEX_IN_CLUSTER)
        return block->index[axis] % blocks;
    if (special >= CLUSTER_SIZE)
        return blocks;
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

static uint32_t block_number(const struct block *block)
{
    const unsigned *grid = block->launch->grid, *index = block->index;
    return (index[2] * grid[1] + index[1]) * grid[0] + index[0];
}

uint64_t clock_nanoseconds(const struct cluster *cluster)
{
    return cluster->launch->start_nanoseconds + cluster->slept_nanoseconds +
           (cluster->result.cost + cluster->counters.instructions) * PTX_NANOSECONDS_PER_COST;
}

static uint64_t special_value(const struct warp *warp, int special, unsigned lane)
{
    uint32_t own = 1U << lane, below = own - 1;
    switch (special) {
    case CLUSTER_RANK:
        return warp->block->rank;
    case CLUSTER_BLOCKS:
        return warp->cluster->block_count;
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
    case CLOCK:
    case CLOCK64:
        return (uint64_t)((double)clock_nanoseconds(warp->cluster) * node_get()->sm_clock_khz *
                          1e-6);
    case TIMER:
    case TIMER_LOW:
        return clock_nanoseconds(warp->cluster);
    case SM_ID:
        return block_number(warp->block) % NODE_SM_COUNT;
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

static void run_read_clock(struct warp *warp, const struct instruction *in)
{
    uint64_t now[LANES];
    fill_special_register(warp, (int)warp->block->kernel->slots[in->operands[1].slot].value, now);
    write_active(warp, operand_lanes(warp, in, 0), now);
}

void decode_clock_read(struct instruction *in, const struct ptx_kernel *kernel)
{
    struct slot source = kernel->slots[in->operands[1].slot];
    if (source.kind != SLOT_SPECIAL || source.value < CLOCK)
        return;
    if (strcmp(in->opcode->name, "mov"))
        decode_as_unmodelled(in);
    else
        in->run = run_read_clock;
}
