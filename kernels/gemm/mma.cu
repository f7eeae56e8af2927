/*
 * C = A B^T on tensor cores, from Ampere on. A block takes 128 rows of C and 256 or 128 columns,
 * and each of its warps 64 x 64. Slices of A and B, 64 deep, pass through a ring of stages in
 * shared memory. A slice is four steps, and each step's fragments are loaded during the one before,
 * across the barrier too, so the tensor cores always have work.
 */
extern "C" {
#include "kernels/gemm/gemm.h"
}
#include "kernels/counts.h"
#include "kernels/planning.cuh"
#include "kernels/tile.cuh"

#include <inttypes.h>

static const int ROWS = 128, WIDE = 256, NARROW = 128, DEPTH = 64, STEPS = DEPTH / 16;
static const int SIDE = 64, BANDS = SIDE / 16; /* of a warp's square */
static const int PATCH = 16;                   /* rows of tiles that are walked together */

typedef shared_tile<DEPTH> slice;
typedef shared_tile<SIDE> square;
typedef float accumulators[BANDS][2 * BANDS][4];

struct arguments {
    const uint16_t *a, *b;
    uint16_t *c;
    int m, n, k;
    int down, across; /* tiles */
    int stages;       /* 2 or 3 */
    bool accumulate;
    bool chunked; /* C's rows can be reached 16 bytes at a time */
};

/* A thread's part in copying one matrix: one chunk in every so many rows of each slice. */
struct source {
    const uint16_t *next;
    int rows; /* from the thread's first to the matrix's end */
};

struct fragments {
    uint32_t a[BANDS][4], b[BANDS][4];
};

/* Blocks that run together cover a patch of C that is about square, and share its inputs in L2. */
CM_DEVICE int2 tile_of_block(const arguments &x)
{
    unsigned top = blockIdx.x / x.across / PATCH * PATCH, within = blockIdx.x - top * x.across;
    unsigned height = min(PATCH, x.down - (int)top);
    return {(int)(within / height), (int)(top + within % height)};
}

CM_DEVICE source source_at(const uint16_t *matrix, int first, int rows, int k)
{
    int row = first + threadIdx.x / slice::CHUNKS;
    return {matrix + (int64_t)row * k + threadIdx.x % slice::CHUNKS * 8, rows - row};
}

/* Starts copying the next slice. What lies past the matrix's end, either way, becomes zero. */
template <int HEIGHT, int THREADS>
CM_DEVICE void copy_slice(slice to, source &from, int k, int depth)
{
    int row = threadIdx.x / slice::CHUNKS, chunk = threadIdx.x % slice::CHUNKS;
    int rows = depth + chunk * 8 < k ? from.rows : 0;
#pragma unroll
    for (int done = 0; done < HEIGHT; done += THREADS / slice::CHUNKS)
        copy_async(to.at(row, chunk) + done * to.ROW_BYTES, from.next + (int64_t)done * k,
                   done < rows);
    from.next += DEPTH;
}

CM_DEVICE int2 corner_of_warp()
{
    int warp = threadIdx.x / 32;
    return {warp / (ROWS / SIDE) * SIDE, warp % (ROWS / SIDE) * SIDE};
}

/* A stage has A's rows, and then B's. */
CM_DEVICE void load_fragments(fragments &f, slice stage, int step)
{
    int lane = threadIdx.x % 32;
    int2 corner = corner_of_warp();
    uint32_t a_at = stage.at(corner.y + lane % 16, lane / 16);
    uint32_t b_at = stage.at(ROWS + corner.x + lane % 8 + lane / 16 * 8, lane / 8 % 2);
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
        load_matrices(f.a[band], stage.block(a_at, band, step));
        load_matrices(f.b[band], stage.block(b_at, band, step));
    }
}

/* To and fro, so that each product shares an operand with the one before. */
template <cm_dtype DTYPE> CM_DEVICE void multiply(accumulators &sums, const fragments &f)
{
#pragma unroll
    for (int j = 0; j < 2 * BANDS; j++) {
#pragma unroll
        for (int turn = 0; turn < BANDS; turn++) {
            int i = j % 2 ? BANDS - 1 - turn : turn;
            multiply_add<DTYPE>(sums[i][j], f.a[i], f.b[j / 2][j % 2 * 2],
                                f.b[j / 2][j % 2 * 2 + 1]);
        }
    }
}

CM_DEVICE void wait_for_slice(int stages)
{
    if (stages == 3)
        wait_for_copies<1>();
    else
        wait_for_copies<0>();
    __syncthreads();
}

template <cm_dtype DTYPE, int COLUMNS>
CM_DEVICE void sum_slices(accumulators &sums, const arguments &x, int2 first, uint32_t ring)
{
    const int THREADS = COLUMNS, A_BYTES = ROWS * slice::ROW_BYTES;
    const int STAGE_BYTES = (ROWS + COLUMNS) * slice::ROW_BYTES;
    source a = source_at(x.a, first.y, x.m, x.k), b = source_at(x.b, first.x, x.n, x.k);
    uint32_t reading = ring, writing = ring;
    int lead = (x.stages - 1) * DEPTH;
#pragma unroll 1
    for (int depth = 0; depth < lead; depth += DEPTH, writing += STAGE_BYTES) {
        copy_slice<ROWS, THREADS>({writing}, a, x.k, depth);
        copy_slice<COLUMNS, THREADS>({writing + A_BYTES}, b, x.k, depth);
        commit_copies();
    }
    const uint32_t last = writing;

    fragments f[2];
    wait_for_slice(x.stages);
    load_fragments(f[0], {reading}, 0);
#pragma unroll 1
    for (int depth = 0; depth < x.k; depth += DEPTH) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (step == STEPS - 1) {
                wait_for_slice(x.stages);
                writing = reading;
                reading = reading == last ? ring : reading + STAGE_BYTES;
            }
            load_fragments(f[(step + 1) % 2], {reading}, (step + 1) % STEPS);
            if (step == 0)
                copy_slice<COLUMNS, THREADS>({writing + A_BYTES}, b, x.k, depth + lead);
            if (step == 1) {
                copy_slice<ROWS, THREADS>({writing}, a, x.k, depth + lead);
                commit_copies();
            }
            multiply<DTYPE>(sums, f[step % 2]);
        }
    }
    /* Zeros for slices past the end are still on their way into the ring. */
    wait_for_copies();
    __syncthreads();
}

/* A warp's square of C, and the place in shared memory through which it passes. */
struct window {
    uint16_t *c;
    int rows, columns; /* from its corner to C's end */
    square staging;
    char *staged; /* the same, as a pointer */
};

template <bool INWARDS> CM_DEVICE void move_chunks(const window &w, int64_t stride)
{
    int row = threadIdx.x % 32 / square::CHUNKS, chunk = threadIdx.x % square::CHUNKS;
#pragma unroll
    for (int done = 0; done < SIDE; done += 32 / square::CHUNKS) {
        uint4 *place = (uint4 *)(w.c + (row + done) * stride) + chunk;
        bool present = row + done < w.rows && chunk * 8 < w.columns;
        if (INWARDS)
            copy_async(w.staging.at(row + done, chunk), place, present);
        else if (present)
            *place = load_shared_chunk(w.staging.at(row + done, chunk));
    }
    if (INWARDS) {
        commit_copies();
        wait_for_copies();
    }
}

template <bool INWARDS> CM_DEVICE void move_elements(const window &w, int64_t stride)
{
#pragma unroll 4
    for (int i = threadIdx.x % 32; i < SIDE * SIDE; i += 32) {
        int row = i / SIDE, column = i % SIDE;
        uint16_t *staged = (uint16_t *)(w.staged + square{0}.at(row, column / 8));
        if (row >= w.rows || column >= w.columns)
            continue;
        if (INWARDS)
            staged[column % 8] = w.c[row * stride + column];
        else
            w.c[row * stride + column] = staged[column % 8];
    }
}

template <bool INWARDS> CM_DEVICE void move(const window &w, const arguments &x)
{
    __syncwarp();
    if (x.chunked)
        move_chunks<INWARDS>(w, x.n);
    else
        move_elements<INWARDS>(w, x.n);
    __syncwarp();
}

/* In fp32, so that the result is rounded once. A left operand has two accumulators' layout. */
template <cm_dtype DTYPE> CM_DEVICE void add_staged(accumulators &sums, square staging)
{
    uint32_t at = staging.at(threadIdx.x % 16, threadIdx.x % 32 / 16);
#pragma unroll
    for (int block = 0; block < BANDS * BANDS; block++) {
        int i = block / BANDS, j = block % BANDS;
        uint32_t words[4];
        load_matrices(words, staging.block(at, i, j));
#pragma unroll
        for (int word = 0; word < 4; word++) {
            float2 pair = unpack<DTYPE>(words[word]);
            sums[i][2 * j + word / 2][word % 2 * 2] += pair.x;
            sums[i][2 * j + word / 2][word % 2 * 2 + 1] += pair.y;
        }
    }
}

template <cm_dtype DTYPE> CM_DEVICE void stage_sums(square staging, const accumulators &sums)
{
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int j = 0; j < 2 * BANDS; j++) {
        uint32_t at = staging.at(lane / 4, j) + lane % 4 * 4;
#pragma unroll
        for (int i = 0; i < 2 * BANDS; i++)
            store_shared(at + i * 8 * staging.ROW_BYTES,
                         pack<DTYPE>(sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]));
    }
}

template <cm_dtype DTYPE, int COLUMNS>
static __global__ void __launch_bounds__(COLUMNS, WIDE / COLUMNS) gemm_mma(const arguments x)
{
    extern __shared__ __align__(256) char memory[];
    uint32_t ring = (uint32_t)__cvta_generic_to_shared(memory);
    int2 tile = tile_of_block(x), first = {tile.x * COLUMNS, tile.y * ROWS};
    accumulators sums = {};
    sum_slices<DTYPE, COLUMNS>(sums, x, first, ring);

    int row = first.y + corner_of_warp().y, column = first.x + corner_of_warp().x;
    uint32_t own = threadIdx.x / 32 * SIDE * square::ROW_BYTES;
    window w = {
        x.c + (int64_t)row * x.n + column, x.m - row, x.n - column, {ring + own}, memory + own};
    if (x.accumulate) {
        move<true>(w, x);
        add_staged<DTYPE>(sums, w.staging);
        __syncwarp();
    }
    stage_sums<DTYPE>(w.staging, sums);
    move<false>(w, x);
}

struct launch_plan {
    void (*kernel)(arguments);
    arguments x;
    int threads, shared_bytes;
};

static bool supports(const cm_gemm *p, const cm_device_info *, cm_error *why)
{
    const int64_t LONGEST = 1 << 30;
    if (!cm_gemm_is_plain(p, "mma", why))
        return false;
    if (p->k % 8)
        return cm_error_set(
            why, "mma loads 16 bytes at a time: k (%" PRId64 ") must be a multiple of 8", p->k);
    if (p->m > LONGEST || p->n > LONGEST || p->k > LONGEST ||
        cm_pieces(p->m, ROWS) * cm_pieces(p->n, NARROW) > INT32_MAX)
        return cm_error_set(why, "mma takes m, n and k up to 2^30, and fewer than 2^31 tiles");
    return true;
}

/* Narrow tiles load a third more for each product, so they must save a tenth of the columns. */
static int tile_width(const cm_gemm *p, int multiprocessors)
{
    int64_t down = cm_pieces(p->m, ROWS);
    int64_t wide = WIDE * cm_pieces(down * cm_pieces(p->n, WIDE), multiprocessors);
    int64_t narrow = NARROW * cm_pieces(down * cm_pieces(p->n, NARROW), multiprocessors);
    return 10 * narrow < 9 * wide ? NARROW : WIDE;
}

/* Three where that costs a multiprocessor no block. Two always fit a block. */
static int stages_for(cm_device *device, int width, int stage_bytes)
{
    const int RESERVED_BYTES = 1024; /* by the driver, for each block */
    int room = attribute_of(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
    int blocks = WIDE / width * (2 * stage_bytes + RESERVED_BYTES) <= room ? WIDE / width : 1;
    return blocks * (3 * stage_bytes + RESERVED_BYTES) <= room ? 3 : 2;
}

static void *plan(cm_case *c, const cm_gemm *p, const cm_gemm_layout *layout)
{
    if (layout->a_alignment < 16 || layout->b_alignment < 16) {
        cm_skip(c, "mma loads 16 bytes at a time: A and B must be aligned to that");
        return NULL;
    }
    launch_plan *made = (launch_plan *)cm_host_alloc(c, 1, sizeof *made);
    if (!made)
        return NULL;
    int width = tile_width(p, c->info->units), stage_bytes = (ROWS + width) * slice::ROW_BYTES;
    if (p->dtype == CM_BF16)
        made->kernel = width == WIDE ? gemm_mma<CM_BF16, WIDE> : gemm_mma<CM_BF16, NARROW>;
    else
        made->kernel = width == WIDE ? gemm_mma<CM_FP16, WIDE> : gemm_mma<CM_FP16, NARROW>;
    made->x.m = (int)p->m;
    made->x.n = (int)p->n;
    made->x.k = (int)p->k;
    made->x.down = (int)cm_pieces(p->m, ROWS);
    made->x.across = (int)cm_pieces(p->n, width);
    made->x.stages = stages_for(c->stream->device, width, stage_bytes);
    made->x.chunked = p->n % 8 == 0 && layout->c_alignment >= 16;
    made->threads = width;
    made->shared_bytes = made->x.stages * stage_bytes;
    allow_shared_memory(c->stream->device, made->kernel, made->shared_bytes);
    return made;
}

static void launch(void *plan, cm_stream *stream, const cm_gemm_operands *operands)
{
    const launch_plan *made = (const launch_plan *)plan;
    arguments x = made->x;
    x.a = (const uint16_t *)operands->a;
    x.b = (const uint16_t *)operands->b;
    x.c = (uint16_t *)operands->c;
    x.accumulate = operands->accumulate;
    made->kernel<<<x.down * x.across, made->threads, made->shared_bytes,
                   (cudaStream_t)stream->native>>>(x);
    cm_cuda_check(stream->device, cudaGetLastError(), "the mma GEMM kernel");
}

const cm_gemm_impl cm_gemm_mma = {{"mma", CM_CUDA, NULL, NULL, true}, supports, 0, plan, launch};
