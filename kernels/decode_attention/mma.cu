/*
 * Decoding on tensor cores. Each block works through its share of the schedule's pieces, with the
 * queries as the rows of both products. A piece of up to 16 rows is narrow: each of the four warps
 * takes 16 keys of every tile, which it also fetches, so no warp waits for another until the end.
 * In a wide piece each warp takes 16 of the rows and all the keys.
 *
 * Tiles of K and V pass in turn through a ring that keeps 64 KiB on its way. Two blocks fit on a
 * multiprocessor, and either has enough in flight while the other is between pieces: an H100 needs
 * about 25 KiB for each multiprocessor (3.35 TB/s over 132, for a microsecond).
 */
extern "C" {
#include "kernels/decode_attention/schedule.h"
}
#include "kernels/decode_attention/ring.cuh"
#include "kernels/planning.cuh"

#include <math.h>

static const int BLOCKS_PER_UNIT = 2;
/* Unless ptxas is told how few there are, it puts a merge's loads in series to save registers. */
static const int MERGE_BLOCKS_PER_UNIT = 4;
static_assert(CM_DECODE_MOST_ROWS == 16 * WARPS, "a wide piece has 16 rows for each warp");

/* Below any score, but finite: a warp of a narrow piece may get no key at all. */
#define NO_SCORE (-1e30f)

struct decode_arguments {
    const uint16_t *q, *k, *v;
    const int32_t *table, *schedule;
    const cm_decode_piece *pieces;
    const cm_decode_merge *merges;
    uint16_t *out;
    float *lse, *partial, *partial_lse;
    int heads, group, table_width;
    int page_size, page_rows; /* the latter over all KV heads */
    float scale;              /* from a dot product to a power of two */
};

/* Of the key that this lane names. The parts stay apart so that nothing waits for the table yet. */
struct key_place {
    unsigned page, offset;
};

CM_DEVICE key_place locate(const decode_arguments &a, const cm_decode_piece &piece,
                           const int32_t *pages, int tile)
{
    unsigned key = min(tile + first_of_warp() + (int)(threadIdx.x % 16), piece.end_key - 1);
    unsigned size = a.page_size;
    return {(unsigned)pages[key / size], piece.kv_head * size + key % size};
}

CM_DEVICE unsigned cache_row(const decode_arguments &a, key_place place)
{
    return place.page * a.page_rows + place.offset;
}

/* A thread's share of its warp's 16 rows, of which it has two, eight apart. */
template <int WIDTH> struct warp_rows {
    uint32_t q[WIDTH / 16][4];
    float out[WIDTH / 8][4];
    float top[2]; /* the maximum score so far */
    float sum[2]; /* of 2^(score - top), over this thread's columns only */
};

/* Against the warp's keys, which are GROUPS of 16 from row `first` of the tile. */
template <cm_dtype DTYPE, int GROUPS, int WIDTH>
CM_DEVICE void score(float (&s)[2 * GROUPS][4], const warp_rows<WIDTH> &r, shared_tile<WIDTH> k,
                     int first)
{
    int lane = threadIdx.x % 32;
    uint32_t k_at = k.at(first + lane % 8 + lane / 16 * 8, lane / 8 % 2);
#pragma unroll
    for (int depth = 0; depth < WIDTH / 16; depth++) {
#pragma unroll
        for (int j = 0; j < GROUPS; j++) {
            uint32_t keys[4];
            load_matrices(keys, k.block(k_at, j, depth));
            multiply_add<DTYPE>(s[2 * j], r.q[depth], keys[0], keys[1]);
            multiply_add<DTYPE>(s[2 * j + 1], r.q[depth], keys[2], keys[3]);
        }
    }
}

/* Turns the scores of the first `present` keys into weights under a new maximum. */
template <int GROUPS, int WIDTH>
CM_DEVICE void weigh(float (&s)[2 * GROUPS][4], warp_rows<WIDTH> &r, int present, float scale)
{
    if (present < 16 * GROUPS) {
#pragma unroll
        for (int i = 0; i < 8 * GROUPS; i++)
            if (i / 4 * 8 + (int)(threadIdx.x % 4) * 2 + i % 2 >= present)
                s[i / 4][i % 4] = -INFINITY;
    }
    float top[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        float largest = s[0][2 * half];
#pragma unroll
        for (int i = 1; i < 4 * GROUPS; i++)
            largest = fmaxf(largest, s[i / 2][2 * half + i % 2]);
        top[half] = fmaxf(r.top[half], row_maximum(largest) * scale);
    }
    if (__any_sync(~0u, top[0] > r.top[0] || top[1] > r.top[1])) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float decay = fast_exp2(r.top[half] - top[half]);
            r.top[half] = top[half];
            r.sum[half] *= decay;
#pragma unroll
            for (int i = 0; i < WIDTH / 4; i++)
                r.out[i / 2][2 * half + i % 2] *= decay;
        }
    }
#pragma unroll
    for (int i = 0; i < 8 * GROUPS; i++) {
        float &weight = s[i / 4][i % 4];
        weight = fast_exp2(fmaf(weight, scale, -r.top[i / 2 % 2]));
        r.sum[i / 2 % 2] += weight;
    }
}

template <cm_dtype DTYPE, int GROUPS, int WIDTH>
CM_DEVICE void add_values(warp_rows<WIDTH> &r, const float (&s)[2 * GROUPS][4],
                          shared_tile<WIDTH> v, int first)
{
    uint32_t v_at = v.at(first + threadIdx.x % 16, threadIdx.x % 32 / 16);
#pragma unroll
    for (int depth = 0; depth < GROUPS; depth++) {
        uint32_t weights[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            weights[i] =
                pack<DTYPE>(s[2 * depth + i / 2][i % 2 * 2], s[2 * depth + i / 2][i % 2 * 2 + 1]);
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++) {
            uint32_t values[4];
            load_matrices_transposed(values, v.block(v_at, depth, j));
            multiply_add<DTYPE>(r.out[2 * j], weights, values[0], values[1]);
            multiply_add<DTYPE>(r.out[2 * j + 1], weights, values[2], values[3]);
        }
    }
}

/* Fills the ring, and takes the queries through its spare slot. Gives the place of the next key. */
template <int WIDTH>
CM_DEVICE key_place start(warp_rows<WIDTH> &r, tile_ring<WIDTH> &ring, const decode_arguments &a,
                          const cm_decode_piece &piece, const int32_t *pages)
{
    const int AHEAD = tile_ring<WIDTH>::AHEAD;
    key_place places[AHEAD + 1];
#pragma unroll
    for (int i = 0; i <= AHEAD; i++)
        places[i] = locate(a, piece, pages, piece.first_key + i * KEYS);

    int own_row = first_of_warp() + threadIdx.x % 16;
    int first = piece.rows > 16 ? first_of_warp() : 0;
    int row = piece.first_row + min(first + own_row % 16, piece.rows - 1);
    ring.in_use = ring.SLOTS - 1;
    shared_tile<WIDTH> q = ring.slot(ring.in_use);
    gather_async(q, a.q, cm_decode_query(a.heads, a.group, piece.kv_head, row), first, piece.rows);
    commit_copies();
#pragma unroll
    for (int i = 0; i < 2 * AHEAD; i++)
        ring.fill(i, i % 2 ? a.v : a.k, cache_row(a, places[i / 2]),
                  piece.end_key - piece.first_key - i / 2 * KEYS);

    r = {{}, {}, {NO_SCORE, NO_SCORE}, {}};
    wait_for_copies<2 * AHEAD>();
    __syncwarp();
#pragma unroll
    for (int depth = 0; depth < WIDTH / 16; depth++)
        load_matrices(r.q[depth], q.block(q.at(own_row, threadIdx.x % 32 / 16), 0, depth));
    return places[AHEAD];
}

template <cm_dtype DTYPE, bool WIDE, int WIDTH>
CM_DEVICE void attend(warp_rows<WIDTH> &r, tile_ring<WIDTH> &ring, const decode_arguments &a,
                      const cm_decode_piece &piece, const int32_t *pages, key_place next)
{
    const int GROUPS = WIDE ? WARPS : 1, LEAD = tile_ring<WIDTH>::AHEAD * KEYS;
    int first = WIDE ? 0 : first_of_warp();
#pragma unroll 1
    for (int tile = piece.first_key; tile < piece.end_key; tile += KEYS) {
        unsigned row = cache_row(a, next);
        int left = piece.end_key - tile - LEAD;
        next = locate(a, piece, pages, tile + LEAD + KEYS);
        float s[2 * GROUPS][4] = {};
        score<DTYPE, GROUPS>(s, r, ring.template advance<WIDE>(a.k, row, left), first);
        shared_tile<WIDTH> v = ring.template advance<WIDE>(a.v, row, left);
        weigh<GROUPS>(s, r, piece.end_key - tile - first, a.scale);
        add_values<DTYPE, GROUPS>(r, s, v, first);
    }
}

/* Four columns of a row over some keys: `out` and `sum` are sums with weights 2^(score - top). */
struct row_part {
    float4 out;
    float top, sum;
};

CM_DEVICE row_part combine(row_part a, row_part b)
{
    float top = fmaxf(a.top, b.top), x = fast_exp2(a.top - top), y = fast_exp2(b.top - top);
    return {{a.out.x * x + b.out.x * y, a.out.y * x + b.out.y * y, a.out.z * x + b.out.z * y,
             a.out.w * x + b.out.w * y},
            top,
            a.sum * x + b.sum * y};
}

/* To the results if `whole`, and otherwise to the workspace. */
template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void store(const decode_arguments &a, row_part part, bool whole, int64_t row, int column)
{
    float inverse = __fdividef(1, part.sum), lse = part.top + __log2f(part.sum);
    float4 out = {part.out.x * inverse, part.out.y * inverse, part.out.z * inverse,
                  part.out.w * inverse};
    if (whole)
        *(uint2 *)(a.out + row * WIDTH + column) = {pack<DTYPE>(out.x, out.y),
                                                    pack<DTYPE>(out.z, out.w)};
    else
        *(float4 *)(a.partial + row * WIDTH + column) = out;
    if (column == 0)
        (whole ? a.lse : a.partial_lse)[row] = whole ? lse * (float)M_LN2 : lse;
}

/* The padding puts neighbouring rows in other banks. */
template <int WIDTH> struct __align__(16) staged_row
{
    float out[WIDTH];
    float2 top_and_sum, padding[3];
};

template <int WIDTH> CM_DEVICE row_part part_of(const staged_row<WIDTH> &row, int column)
{
    float2 both = row.top_and_sum;
    return {*(const float4 *)(row.out + column), both.x, both.y};
}

/* The warps' rows meet in the ring's memory, which is idle by now. */
template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void finish(const warp_rows<WIDTH> &r, const decode_arguments &a,
                      const cm_decode_piece &piece, staged_row<WIDTH> *staged)
{
    __syncthreads();
#pragma unroll
    for (int half = 0; half < 2; half++) {
        staged_row<WIDTH> &row = staged[first_of_warp() + half * 8 + threadIdx.x % 32 / 4];
        float sum = row_sum(r.sum[half]);
        if (threadIdx.x % 4 == 0)
            row.top_and_sum = {r.top[half], sum};
#pragma unroll
        for (int j = 0; j < WIDTH / 8; j++)
            ((float2 *)row.out)[j * 4 + threadIdx.x % 4] = {r.out[j][2 * half],
                                                            r.out[j][2 * half + 1]};
    }
    __syncthreads();
    int column = threadIdx.x * 4 % WIDTH;
    bool whole = piece.partial < 0;
#pragma unroll 1
    for (int row = threadIdx.x * 4 / WIDTH; row < piece.rows; row += THREADS * 4 / WIDTH) {
        row_part part = part_of(staged[row], column);
        if (piece.rows <= 16) {
#pragma unroll
            for (int warp = 1; warp < WARPS; warp++)
                part = combine(part, part_of(staged[warp * 16 + row], column));
        }
        int query = cm_decode_query(a.heads, a.group, piece.kv_head, piece.first_row + row);
        store<DTYPE, WIDTH>(a, part, whole, whole ? query : piece.partial + row, column);
    }
    __syncthreads();
}

template <cm_dtype DTYPE, int WIDTH>
static __global__ void __launch_bounds__(THREADS, BLOCKS_PER_UNIT)
    decode_pieces(const decode_arguments a)
{
    extern __shared__ __align__(256) char memory[];
    tile_ring<WIDTH> ring = {(uint32_t)__cvta_generic_to_shared(memory), 0};
    const int32_t *starts = a.schedule + CM_DECODE_STARTS + blockIdx.x;
    for (int i = starts[0], end = starts[1]; i < end; i++) {
        const cm_decode_piece piece = a.pieces[i];
        const int32_t *pages = a.table + (int64_t)(piece.first_row / a.group) * a.table_width;
        warp_rows<WIDTH> r;
        key_place next = start(r, ring, a, piece, pages);
        if (piece.rows > 16)
            attend<DTYPE, true>(r, ring, a, piece, pages, next);
        else
            attend<DTYPE, false>(r, ring, a, piece, pages, next);
        finish<DTYPE>(r, a, piece, (staged_row<WIDTH> *)memory);
    }
}

/* A thread has four columns of a row. It loads many parts before it uses one, to wait only once. */
template <cm_dtype DTYPE, int WIDTH>
static __global__ void __launch_bounds__(THREADS, MERGE_BLOCKS_PER_UNIT)
    decode_merge(const decode_arguments a)
{
    const int ROWS = THREADS * 4 / WIDTH, AT_ONCE = 8;
    const row_part nothing = {{0, 0, 0, 0}, NO_SCORE, 0};
    int column = threadIdx.x * 4 % WIDTH, merges = a.schedule[CM_DECODE_MERGE_COUNT];
    for (int i = blockIdx.x * ROWS + threadIdx.x * 4 / WIDTH; i < merges; i += gridDim.x * ROWS) {
        const cm_decode_merge merge = a.merges[i];
        int count = merge.prefix.count + merge.own.count;
        row_part all = nothing;
#pragma unroll 1
        for (int done = 0; done < count; done += AT_ONCE) {
            row_part parts[AT_ONCE];
#pragma unroll
            for (int j = 0; j < AT_ONCE; j++) {
                int64_t row = cm_decode_partial(&merge, done + j);
                parts[j] = nothing;
                if (done + j < count)
                    parts[j] = {*(const float4 *)(a.partial + row * WIDTH + column),
                                a.partial_lse[row], 1};
            }
#pragma unroll
            for (int j = 0; j < AT_ONCE; j++)
                all = combine(all, parts[j]);
        }
        store<DTYPE, WIDTH>(a, all, true, merge.query, column);
    }
}

struct decode_kernels {
    void (*pieces)(decode_arguments), (*merge)(decode_arguments);
    int shared_bytes;
};

template <cm_dtype DTYPE, int WIDTH> static decode_kernels kernels_of()
{
    const int BYTES = tile_ring<WIDTH>::SLOTS * tile_ring<WIDTH>::SLOT_BYTES;
    static_assert(CM_DECODE_MOST_ROWS * sizeof(staged_row<WIDTH>) <= BYTES,
                  "rows meet in the ring");
    return {decode_pieces<DTYPE, WIDTH>, decode_merge<DTYPE, WIDTH>, BYTES};
}

static decode_kernels kernels_for(const cm_decode *p)
{
    if (p->dtype == CM_BF16)
        return p->head_dim == 64 ? kernels_of<CM_BF16, 64>() : kernels_of<CM_BF16, 128>();
    return p->head_dim == 64 ? kernels_of<CM_FP16, 64>() : kernels_of<CM_FP16, 128>();
}

static bool supports(const cm_decode *p, const cm_device_info *, cm_error *why)
{
    return is_16_bit(p->dtype, "the tensor-core kernel", why);
}

static void plan(cm_case *c, const cm_decode_layout *layout)
{
    decode_kernels kernels = kernels_for(&layout->problem);
    allow_shared_memory(c->stream->device, kernels.pieces, kernels.shared_bytes);
}

static void launch(cm_stream *stream, const cm_decode_layout *layout, const cm_decode_operands *x)
{
    const cm_decode *p = &layout->problem;
    decode_arguments a;
    a.q = (const uint16_t *)x->q;
    a.k = (const uint16_t *)x->k;
    a.v = (const uint16_t *)x->v;
    a.table = x->table;
    a.schedule = x->schedule;
    a.pieces = (const cm_decode_piece *)(x->schedule + cm_decode_pieces_at(layout->workers));
    a.merges = (const cm_decode_merge *)(x->schedule + layout->merges_at);
    a.out = (uint16_t *)x->out;
    a.lse = x->lse;
    a.partial = x->workspace;
    a.partial_lse = x->workspace + layout->partial_rows * p->head_dim;
    a.heads = (int)p->heads;
    a.group = (int)(p->heads / p->kv_heads);
    a.table_width = (int)p->table_width;
    a.page_size = (int)p->page_size;
    a.page_rows = (int)(p->page_size * p->kv_heads);
    a.scale = (float)(M_LOG2E / sqrt((double)p->head_dim));
    decode_kernels kernels = kernels_for(p);
    cudaStream_t native = (cudaStream_t)stream->native;
    kernels.pieces<<<layout->workers, THREADS, kernels.shared_bytes, native>>>(a);
    kernels
        .merge<<<layout->workers / BLOCKS_PER_UNIT * MERGE_BLOCKS_PER_UNIT, THREADS, 0, native>>>(
            a);
    cm_cuda_check(stream->device, cudaGetLastError(), "the decoding kernels");
}

const cm_decode_impl cm_decode_mma = {{"mma", CM_CUDA, NULL, NULL, true},
                                      BLOCKS_PER_UNIT,
                                      CM_DECODE_MOST_ROWS,
                                      supports,
                                      plan,
                                      launch};
