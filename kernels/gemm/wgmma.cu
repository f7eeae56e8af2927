/*
 * C = A B^T on Hopper. A block stays on its multiprocessor and takes one 128 x 256 tile of C after
 * another. One thread of the producer warpgroup has TMA keep a ring of four stages full, and each
 * of two consumer warpgroups multiplies 64 rows. The producer runs on into the next tile while the
 * consumers store the last. In a cluster of two, the blocks take tiles one above the other, and
 * each loads half of their B for both.
 */
extern "C" {
#include "kernels/gemm/gemm.h"
}
#include "kernels/persistent.cuh"
#include "kernels/planning.cuh"

#include <inttypes.h>

static const int ROWS = 128, COLUMNS = 256, DEPTH = PANEL, STAGES = 4;
static const int CONSUMER_WARPS = ROWS / WARP_ROWS, THREADS = WARPGROUP + 32 * CONSUMER_WARPS;
static const int A_BYTES = ROWS * PANEL_ROW_BYTES, B_BYTES = COLUMNS * PANEL_ROW_BYTES;
/* To be added to, C comes through the ring after the tile's last step, two panels in a turn. */
static const int C_PANELS = 2, C_TURNS = COLUMNS / PANEL / C_PANELS;
/* A wave of an H100's 132 blocks then covers about a square of C. */
static const int BAND_ROWS = 2048;

struct arguments {
    CUtensorMap a, b, old_c, c;
    tile_order tiles; /* of a whole cluster */
    int steps;        /* in a tile */
    bool accumulate;
};

struct shared {
    static const int STAGING = STAGES * (A_BYTES + B_BYTES);
    static const int RING = STAGING + CONSUMER_WARPS * STAGING_BYTES;
    static const int END = RING + ring<STAGES>::BYTES;
    static const int BYTES = PANEL_ALIGNMENT + END + ring<1>::BYTES;
    uint32_t base;
    ring<STAGES> stages; /* every producer of the cluster writes to them, and hears of releases */
    ring<1> end;         /* released by consumers that have no more to wait for */

    /* A's panel, and then B's. */
    __device__ __forceinline__ uint32_t stage(uint32_t turn) const
    {
        return base + turn % STAGES * (A_BYTES + B_BYTES);
    }
};

typedef float sums[COLUMNS / 8][4];

/* Of this block's tile, in elements. */
template <int BLOCKS> CM_DEVICE int2 corner_of(const arguments &a, unsigned tile)
{
    int2 place = a.tiles.at(tile);
    return {place.x * COLUMNS, (place.y * BLOCKS + (int)(blockIdx.x % BLOCKS)) * ROWS};
}

/*
 * Each block has its own part of C. But PTX forbids releasing a stage to a producer that has not
 * yet seen it free, so in a cluster each sends the others some zeros, from beyond C's last column.
 */
template <int BLOCKS>
CM_DEVICE void load_old_c(const arguments &a, shared s, uint32_t turn, int row, int column)
{
    const int BYTES = C_PANELS * A_BYTES, ZEROS = WARP_ROWS * PANEL_ROW_BYTES;
    uint32_t full = s.stages.acquire(turn, BYTES + (BLOCKS > 1 ? BLOCKS * ZEROS : 0));
    for (int p = 0; p < C_PANELS; p++)
        load_panel(s.stage(turn) + p * A_BYTES, a.old_c, row, column + p * PANEL, full);
    if (BLOCKS > 1)
        broadcast_panel<BLOCKS>(s.stage(turn) + BYTES + blockIdx.x % BLOCKS * ZEROS, a.c, 0,
                                (int)a.tiles.columns * COLUMNS, full);
}

template <int BLOCKS> CM_DEVICE void produce(const arguments &a, shared s)
{
    int share = (int)(blockIdx.x % BLOCKS) * (COLUMNS / BLOCKS);
    uint32_t turn = 0;
    for (unsigned tile = blockIdx.x / BLOCKS; tile < a.tiles.count(); tile += gridDim.x / BLOCKS) {
        int2 corner = corner_of<BLOCKS>(a, tile);
#pragma unroll 1
        for (int step = 0; step < a.steps; step++, turn++) {
            uint32_t full = s.stages.acquire(turn, A_BYTES + B_BYTES);
            load_panel(s.stage(turn), a.a, corner.y, step * DEPTH, full);
            broadcast_panel<BLOCKS>(s.stage(turn) + A_BYTES + share * PANEL_ROW_BYTES, a.b,
                                    corner.x + share, step * DEPTH, full);
        }
        for (int i = 0; a.accumulate && i < C_TURNS; i++, turn++)
            load_old_c<BLOCKS>(a, s, turn, corner.y, corner.x + i * C_PANELS * PANEL);
    }
    /* The block must outlive the other's releases to it. */
    s.stages.wait_until_all_free(turn);
    s.end.wait_until_free(1);
}

template <cm_dtype DTYPE>
CM_DEVICE void start_step(sums &c, shared s, uint32_t turn, int warp, bool add)
{
    operand a = along_rows(s.stage(turn) + warp / 4 * (4 * WARP_ROWS * PANEL_ROW_BYTES));
    operand b = along_rows(s.stage(turn) + A_BYTES);
    s.stages.wait_until_full(turn);
    begin_products();
#pragma unroll
    for (int i = 0; i < DEPTH / 16; i++)
        start_product<DTYPE>(c, a + 32 * i, b + 32 * i, add || i > 0);
    commit_products();
}

/* A step is started before the last is waited for, so that the tensor cores never run dry. */
template <cm_dtype DTYPE, int BLOCKS>
CM_DEVICE void multiply(sums &c, shared s, uint32_t &turn, int warp, int steps)
{
    pin(c);
    start_step<DTYPE>(c, s, turn++, warp, false);
#pragma unroll 1
    for (int step = 1; step < steps; step++, turn++) {
        start_step<DTYPE>(c, s, turn, warp, true);
        wait_for_products<1>();
        s.stages.release_to_all<BLOCKS>(turn - 1);
    }
    wait_for_products<0>();
    pin(c);
    s.stages.release_to_all<BLOCKS>(turn - 1);
}

template <cm_dtype DTYPE, int BLOCKS>
CM_DEVICE void add_old_c(sums &c, shared s, uint32_t &turn, int warp)
{
    const int ACROSS = C_PANELS * PANEL / 16;
#pragma unroll
    for (int i = 0; i < C_TURNS; i++, turn++) {
        uint32_t at = lane_address(s.stage(turn) + warp * WARP_ROWS * PANEL_ROW_BYTES);
        s.stages.wait_until_full(turn);
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            uint32_t words[4];
            load_matrices(words, panel::block(at, 0, j % 4) + j / 4 * A_BYTES);
#pragma unroll
            for (int w = 0; w < 4; w++) {
                float2 pair = unpack<DTYPE>(words[w]);
                c[2 * (i * ACROSS + j) + w / 2][w % 2 * 2] += pair.x;
                c[2 * (i * ACROSS + j) + w / 2][w % 2 * 2 + 1] += pair.y;
            }
        }
        fence_async_proxy();
        __syncwarp();
        s.stages.release_to_all<BLOCKS>(turn);
    }
}

template <cm_dtype DTYPE, int BLOCKS> CM_DEVICE void consume(const arguments &a, shared s, int warp)
{
    sums c = {};
    uint32_t turn = 0;
    for (unsigned tile = blockIdx.x / BLOCKS; tile < a.tiles.count(); tile += gridDim.x / BLOCKS) {
        int2 corner = corner_of<BLOCKS>(a, tile);
        multiply<DTYPE, BLOCKS>(c, s, turn, warp, a.steps);
        if (a.accumulate)
            add_old_c<DTYPE, BLOCKS>(c, s, turn, warp);
        store_sums<DTYPE>(a.c, corner.y + warp * WARP_ROWS, corner.x, c,
                          s.base + s.STAGING + warp * STAGING_BYTES);
    }
    s.end.release(0);
    wait_for_stores<0>();
}

template <cm_dtype DTYPE, int BLOCKS>
static __global__ void __launch_bounds__(THREADS, 1) gemm_wgmma(const __grid_constant__ arguments a)
{
    uint32_t base = first_panel();
    shared s = {base, {base + shared::RING}, {base + shared::END}};
    int warp = warp_index();
    if (warp == 0 && elected()) {
        prefetch_map(a.a);
        prefetch_map(a.b);
        prefetch_map(a.c);
        s.stages.create(BLOCKS * CONSUMER_WARPS);
        s.end.create(CONSUMER_WARPS);
    }
    __syncwarp();
    sync_cluster<BLOCKS>();
    if (warp < 4) {
        shrink_registers<40>();
        if (warp == 0 && elected())
            produce<BLOCKS>(a, s);
    } else {
        grow_registers<232>();
        consume<DTYPE, BLOCKS>(a, s, warp - 4);
    }
}

struct plan {
    cm_gemm problem;
    map_encoder encode;
    void (*kernel)(arguments);
    tile_order tiles;
    unsigned blocks, clusters; /* in a cluster, and in the grid */
};

static bool supports(const cm_gemm *p, const cm_device_info *info, cm_error *why)
{
    if (!cm_gemm_is_plain(p, "wgmma", why) || !is_hopper(info, why))
        return false;
    if (p->n % 8 || p->k % 8)
        return cm_error_set(why,
                            "wgmma needs rows of whole 16 bytes, so n and k in multiples of 8, not "
                            "%" PRId64 " and %" PRId64,
                            p->n, p->k);
    if (p->m > 1 << 30 || p->n > 1 << 30 || p->k > 1 << 30 || p->m * p->n > 1ll << 38)
        return cm_error_set(why, "wgmma takes m, n and k up to 2^30, and m x n up to 2^38");
    return true;
}

/* The result points to `cluster`. */
static cudaLaunchConfig_t configure(const plan *p, cudaLaunchAttribute *cluster, cm_stream *stream)
{
    cluster->id = cudaLaunchAttributeClusterDimension;
    cluster->val.clusterDim = {p->blocks, 1, 1};
    return {dim3(p->clusters * p->blocks), dim3(THREADS), shared::BYTES,
            (cudaStream_t)stream->native,  cluster,       p->blocks > 1};
}

/* Sets the rest of the plan for clusters of BLOCKS, and gives the most tiles that a block takes. */
template <int BLOCKS> static int64_t arrange(cm_case *c, plan *p)
{
    cm_device *device = c->stream->device;
    p->kernel =
        p->problem.dtype == CM_BF16 ? gemm_wgmma<CM_BF16, BLOCKS> : gemm_wgmma<CM_FP16, BLOCKS>;
    p->tiles = {(unsigned)cm_pieces(p->problem.m, BLOCKS * ROWS),
                (unsigned)cm_pieces(p->problem.n, COLUMNS), BAND_ROWS / (BLOCKS * ROWS)};
    p->blocks = BLOCKS;
    p->clusters = 1;
    allow_shared_memory(device, p->kernel, shared::BYTES);

    /* A cluster lies within one group of multiprocessors, and a group may have an odd number. */
    int resident = c->info->units / BLOCKS;
    cudaLaunchAttribute cluster;
    cudaLaunchConfig_t config = configure(p, &cluster, c->stream);
    if (BLOCKS > 1)
        cm_cuda_check(device,
                      cudaOccupancyMaxActiveClusters(&resident, (const void *)p->kernel, &config),
                      "cudaOccupancyMaxActiveClusters");
    /* Beside transfers a block takes one tile and ends, or NCCL would wait for the whole product.
     */
    p->clusters = !c->comm && (unsigned)resident < p->tiles.count() ? resident : p->tiles.count();
    return resident ? cm_pieces(p->tiles.count(), resident) : INT64_MAX;
}

static void *make_plan(cm_case *c, const cm_gemm *problem, const cm_gemm_layout *layout)
{
    if ((layout->a_alignment | layout->b_alignment | layout->c_alignment) % 16) {
        cm_skip(c, "wgmma needs A, B and C aligned to 16 bytes");
        return NULL;
    }
    plan *p = (plan *)cm_host_alloc(c, 1, sizeof *p);
    if (!p)
        return NULL;
    p->problem = *problem;
    p->encode = find_map_encoder(c->stream->device);
    /* Pairs read a third less from L2, but an odd row of tiles leaves one of them idle. */
    plan paired = *p;
    if (arrange<2>(c, &paired) <= arrange<1>(c, p) && problem->m > ROWS)
        *p = paired;
    return p;
}

static void launch(void *opaque, cm_stream *stream, const cm_gemm_operands *x)
{
    const plan *p = (const plan *)opaque;
    const cm_gemm *g = &p->problem;
    arguments a = {};
    a.tiles = p->tiles;
    a.steps = (int)cm_pieces(g->k, DEPTH);
    a.accumulate = x->accumulate;
    map_maker maps = {stream->device, p->encode, g->dtype};
    if (!maps.make(&a.a, x->a, g->m, g->k, ROWS) ||
        !maps.make(&a.b, x->b, g->n, g->k, COLUMNS / (int)p->blocks) ||
        !maps.make(&a.c, x->c, g->m, g->n, WARP_ROWS) ||
        (x->accumulate && !maps.make(&a.old_c, x->c, g->m, g->n, ROWS)))
        return;
    cudaLaunchAttribute cluster;
    cudaLaunchConfig_t config = configure(p, &cluster, stream);
    void *parameters[] = {&a};
    cm_cuda_check(stream->device, cudaLaunchKernelExC(&config, (const void *)p->kernel, parameters),
                  "the wgmma GEMM kernel");
}

const cm_gemm_impl cm_gemm_wgmma = {
    {"wgmma", CM_CUDA, NULL, NULL, true}, supports, 0, make_plan, launch};
