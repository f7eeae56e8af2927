/* cp.async.bulk.tensor, the copies of the tensor memory accelerator (TMA). */
#include "tests/emulator/ptx/counters.h"
#include "tests/emulator/ptx/mbarrier.h"

enum { BOX_ALIGNMENT = 128 };

struct box {
    struct tensor_map map;
    int64_t corner[MAX_RANK];
    unsigned rows, row_bytes;
};

/* The bytes of a row of the box that lie inside the tensor. */
struct row {
    unsigned first, end;
    uint64_t address;    /* of the first */
    unsigned char *host; /* the same */
};

static struct box open_box(const struct accessor *who, int operand)
{
    struct warp *warp = who->warp;
    const struct instruction *in = who->in;
    struct box box = {.rows = 1};
    uint64_t address = operand_lanes(warp, in, operand)[who->lane] + in->operands[operand].offset;
    if (address % TENSOR_MAP_ALIGNMENT)
        warp_fault(warp, in, who->lane, PTX_MISALIGNED, "misaligned: a tensor map");
    memcpy(&box.map, resolve_constant(warp, in, who->lane, address, sizeof box.map),
           sizeof box.map);
    if (box.map.mark != TENSOR_MAP_MARK || box.map.rank != in->operands[operand].count - 1)
        warp_fault(warp, in, who->lane, PTX_ILLEGAL, "this is no tensor map of %d dimensions",
                   in->operands[operand].count - 1);
    for (int axis = 0; axis < box.map.rank; axis++) {
        box.corner[axis] = (int32_t)element_lanes(warp, in, operand, axis + 1)[who->lane];
        box.rows *= axis ? box.map.box[axis] : 1;
        if (box.corner[axis] < 0 && who->access == ACCESS_ASYNC_READ)
            warp_fault(warp, in, who->lane, PTX_ILLEGAL, "a store cannot start before the tensor");
    }
    box.row_bytes = box.map.box[0] * box.map.strides[0];
    if (box.corner[0] * box.map.strides[0] % CHUNK_BYTES)
        warp_fault(warp, in, who->lane, PTX_ILLEGAL, "a box must start at a multiple of 16 bytes");
    return box;
}

static struct row find_row(const struct accessor *who, const struct box *box, unsigned number)
{
    const struct tensor_map *map = &box->map;
    int64_t start = box->corner[0], inside = (int64_t)map->sizes[0] - start;
    int64_t first = start < 0 ? -start : 0, end = inside < map->box[0] ? inside : map->box[0];
    if (first >= end)
        return (struct row){0};
    struct row row = {first * map->strides[0], end * map->strides[0],
                      map->address + (start + first) * map->strides[0]};
    for (int axis = 1; axis < map->rank; number /= map->box[axis++]) {
        uint64_t index = box->corner[axis] + number % map->box[axis];
        if (index >= map->sizes[axis])
            return (struct row){0};
        row.address += index * map->strides[axis];
    }
    row.host = resolve_global(who->warp, who->in, who->lane, row.address, row.end - row.first);
    return row;
}

/* A load fills what is outside the tensor with zeros, and a store leaves it out. */
static void copy_box(const struct accessor *who, const struct box *box, uint32_t address)
{
    bool loads = who->access == ACCESS_ASYNC_WRITE;
    if (address % BOX_ALIGNMENT)
        warp_fault(who->warp, who->in, who->lane, PTX_MISALIGNED,
                   "misaligned: a box at 0x%x of shared memory", address);
    note_visit(who);
    for (unsigned number = 0; number < box->rows; number++) {
        struct row row = find_row(who, box, number);
        for (unsigned at = 0; at < box->row_bytes; at += CHUNK_BYTES, address += CHUNK_BYTES) {
            unsigned char *chunk =
                access_shared(who, swizzled(address, box->map.swizzle), CHUNK_BYTES);
            if (loads)
                memset(chunk, 0, CHUNK_BYTES);
            if (at < row.first || at >= row.end)
                continue;
            unsigned char *global = row.host + (at - row.first);
            unsigned bytes = row.end - at < CHUNK_BYTES ? row.end - at : CHUNK_BYTES;
            memcpy(loads ? chunk : global, loads ? global : chunk, bytes);
            if (!loads)
                who->warp->cluster->result.last_store = global + bytes - 1;
        }
    }
}

static void count_box(const struct accessor *who, const struct box *box, enum layout_use use)
{
    struct cluster *cluster = who->warp->cluster;
    struct counters *counters = &cluster->counters;
    struct traffic *traffic = use == USE_LOAD ? &counters->global_loads : &counters->global_stores;
    cluster->result.cost += MEMORY_REQUEST_COST + box->rows * box->row_bytes / CHUNK_BYTES;
    counters->swizzles[use] |= 1U << box->map.swizzle;
    traffic->requests++;
    uint64_t previous = 0;
    for (unsigned number = 0; number < box->rows && cluster->launch->counters; number++) {
        struct row row = find_row(who, box, number);
        if (!row.host)
            continue;
        uint64_t first = row.address / SECTOR_BYTES;
        uint64_t last = (row.address + row.end - row.first - 1) / SECTOR_BYTES;
        traffic->cost += last - first + (first != previous);
        previous = last;
    }
}

/* A multicast goes to the same addresses in each block of its mask. */
static void load(struct warp *warp, const struct instruction *in, unsigned lane)
{
    struct cluster *cluster = warp->cluster;
    struct accessor who = lane_accessor(warp, in, lane, ACCESS_ASYNC_WRITE), signal = who;
    struct box box = open_box(&who, 1);
    uint32_t address = shared_operand(&who, 0), barrier_address = shared_operand(&signal, 2);
    uint32_t ranks = in->flags & FLAG_MULTICAST ? (uint16_t)operand_lanes(warp, in, 3)[lane]
                                                : 1U << who.block->rank;
    if (signal.block != who.block)
        warp_abort(warp, in, lane, "the box and its mbarrier are in different blocks");
    if (!ranks || ranks >> cluster->block_count)
        warp_fault(warp, in, lane, PTX_ILLEGAL, "a mask of 0x%x in a cluster of %u blocks", ranks,
                   cluster->block_count);
    FOR_EACH_LANE(rank, ranks)
    {
        who.block = &cluster->blocks[rank];
        struct mbarrier *barrier = find_mbarrier(&who, barrier_address);
        who.moment = barrier->phase;
        copy_box(&who, &box, address);
        complete_bytes(&who, barrier, box.rows * box.row_bytes);
    }
    count_box(&who, &box, USE_LOAD);
}

static void store(struct warp *warp, const struct instruction *in, unsigned lane)
{
    struct accessor who = lane_accessor(warp, in, lane, ACCESS_ASYNC_READ);
    struct box box = open_box(&who, 0);
    if (!warp->stores.last.time++)
        warp->stores.last.agent = new_agent(warp->cluster);
    warp->storing_lanes |= 1U << lane;
    who.moment = warp->stores.last;
    copy_box(&who, &box, shared_operand(&who, 1));
    count_box(&who, &box, USE_STORE);
}

static void run_copy(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE(lane, warp->active)
    (in->space == SPACE_SHARED ? load : store)(warp, in, lane);
}

/* Groups belong to threads. Those of a warp are kept as one, for which only the lanes that have
 * stored can speak. */
static bool speaks_for_stores(const struct warp *warp)
{
    return !(warp->storing_lanes & ~warp->active);
}

static void run_commit(struct warp *warp, const struct instruction *in)
{
    (void)in;
    if (speaks_for_stores(warp))
        commit_group(&warp->stores);
}

static void run_wait(struct warp *warp, const struct instruction *in)
{
    if (speaks_for_stores(warp))
        learn_moment(warp->knowledge, awaited_moment(&warp->stores, operand_lanes(warp, in, 0)[0]));
}

const struct opcode tensor_copy_opcodes[] = {
    {"cp.async.bulk.tensor.global.mbarrier::complete_tx::bytes", 0,
     "1d 2d 3d 4d 5d tile shared::cta shared::cluster multicast::cluster L2::cache_hint", run_copy,
     .listed = true},
    {"cp.async.bulk.tensor.global.shared::cta.bulk_group", 0, "1d 2d 3d 4d 5d tile L2::cache_hint",
     run_copy, .listed = true},
    {"cp.async.bulk.commit_group", 0, "", run_commit, .listed = true},
    {"cp.async.bulk.wait_group", 0, "read", run_wait, .listed = true},
    {0},
};
