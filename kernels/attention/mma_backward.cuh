/*
 * Attention's backward pass on tensor cores, by FlashAttention-2's method: a block keeps 128 keys
 * of one head, and the sums of their dK and dV, while the queries go past in steps. Each step's dQ
 * is added to fp32 sums with atomics, in whatever order the blocks come.
 *
 * Four warps find P and dV, and four dP, dS and dK. Each can then hold 32 keys, so that a fragment
 * of Q or dOut feeds two products; with 16, shared memory would be slower than the tensor cores.
 * Matrices of scores are transposed, a key to a row, which makes them left operands as they stand.
 * All eight warps find the dQ of the step before, at different times, to cover the exponentials.
 */
#ifndef CM_ATTENTION_MMA_BACKWARD_CUH
#define CM_ATTENTION_MMA_BACKWARD_CUH

#include "kernels/tile.cuh"

#include <math.h>

static const int THREADS = 256, KEYS = 128;
static const int BANDS = 2; /* of 16 keys, in a warp */

/* A gradient's `result` is NULL if it is to be added to `sum` instead. */
struct arguments {
    const uint16_t *q, *k, *v, *dout;
    const float *offsets; /* [head][2][padded query]: -lse / scale, then -delta */
    float *dq;
    struct {
        uint16_t *result;
        float *sum;
    } dk, dv;
    int queries, keys, padded_queries;
    int heads; /* in the whole batch */
    int64_t kv_stride;
    float scale;
    int ahead; /* query i sees the keys up to i + ahead */
};

/* A block's shared memory. Q, dOut and the offsets have two stages. */
template <int WIDTH, int QUERIES> struct memory {
    typedef shared_tile<WIDTH> tile;
    static const int KEY_BYTES = KEYS * tile::ROW_BYTES, QUERY_BYTES = QUERIES * tile::ROW_BYTES;
    static const int SCORE_BYTES = 2 * KEYS * QUERIES, OFFSET_BYTES = 2 * 4 * QUERIES;
    static const int K = 0, V = K + KEY_BYTES, Q = V + KEY_BYTES, DOUT = Q + 2 * QUERY_BYTES;
    static const int P = DOUT + 2 * QUERY_BYTES, DS = P + SCORE_BYTES, OFFSETS = DS + SCORE_BYTES;
    static const int BYTES = OFFSETS + 2 * OFFSET_BYTES;
    uint32_t base;

    __device__ __forceinline__ tile at(int place, int step = 0) const
    {
        return {base + place + step % 2u * QUERY_BYTES};
    }

    __device__ __forceinline__ uint32_t offsets(int step) const
    {
        return base + OFFSETS + step % 2u * OFFSET_BYTES;
    }

    /* P and dS are kept as blocks of 16 x 16, each as a left operand's four 8 x 8 matrices. */
    __device__ __forceinline__ uint32_t scores(int place, int down, int across) const
    {
        return base + place + (down * (QUERIES / 16) + across) * 512;
    }
};

template <int COLUMNS> using accumulators = float[BANDS][COLUMNS / 8][4];
template <int QUERIES> using operands = uint32_t[BANDS][QUERIES / 16][4];

/* Every warp must come, but not to the same place in the code, as __syncthreads would need. */
CM_DEVICE void meet_other_warps()
{
    asm volatile("barrier.sync 0;" ::: "memory");
}

CM_DEVICE float2 load_shared_pair(uint32_t address)
{
    float2 pair;
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
                 : "=f"(pair.x), "=f"(pair.y)
                 : "r"(address)
                 : "memory");
    return pair;
}

CM_DEVICE int first_band()
{
    return threadIdx.x / 32 % 4 * BANDS;
}

CM_DEVICE int query_head()
{
    return blockIdx.z * gridDim.y + blockIdx.y;
}

template <int WIDTH, int QUERIES>
CM_DEVICE void fetch(memory<WIDTH, QUERIES> m, const arguments &a, int step)
{
    int first = step * QUERIES;
    int64_t stride = (int64_t)a.heads * WIDTH, at = first * stride + (int64_t)query_head() * WIDTH;
    if (threadIdx.x < QUERIES / 2) {
        int64_t row = 2 * (int64_t)query_head() + threadIdx.x / (QUERIES / 4);
        copy_async(m.offsets(step) + 16 * threadIdx.x,
                   a.offsets + row * a.padded_queries + first + threadIdx.x % (QUERIES / 4) * 4,
                   true);
    }
    load_tile_async<QUERIES, THREADS>(m.at(m.Q, step), a.q + at, stride, a.queries - first);
    load_tile_async<QUERIES, THREADS>(m.at(m.DOUT, step), a.dout + at, stride, a.queries - first);
}

/* Steps count down, so that all blocks of a head read the same queries at once and meet in L2. */
template <int WIDTH, int QUERIES>
CM_DEVICE void begin_step(memory<WIDTH, QUERIES> m, const arguments &a, int step, int last)
{
    wait_for_copies();
    meet_other_warps();
    if (step > last)
        fetch(m, a, step - 1);
}

/* s = K Q^T or V dOut^T for the warp's keys, plus each query's offset. */
template <cm_dtype DTYPE, int QUERIES, int WIDTH>
CM_DEVICE void score(accumulators<QUERIES> &s, shared_tile<WIDTH> keys, shared_tile<WIDTH> queries,
                     uint32_t offsets)
{
    int lane = threadIdx.x % 32;
    uint32_t keys_at = keys.at(16 * first_band() + lane % 16, lane / 16);
    uint32_t queries_at = queries.at(lane % 8 + lane / 16 * 8, lane / 8 % 2);
#pragma unroll
    for (int j = 0; j < QUERIES / 8; j++) {
        float2 pair = load_shared_pair(offsets + 32 * j + lane % 4 * 8);
#pragma unroll
        for (int i = 0; i < 4 * BANDS; i++)
            s[i / 4][j][i % 4] = i % 2 ? pair.y : pair.x;
    }
#pragma unroll
    for (int depth = 0; depth < WIDTH / 16; depth++) {
        uint32_t left[BANDS][4], right[4];
#pragma unroll
        for (int band = 0; band < BANDS; band++)
            load_matrices(left[band], keys.block(keys_at, band, depth));
#pragma unroll
        for (int j = 0; j < QUERIES / 16; j++) {
            load_matrices(right, queries.block(queries_at, j, depth));
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                multiply_add<DTYPE>(s[band][2 * j], left[band], right[0], right[1]);
                multiply_add<DTYPE>(s[band][2 * j + 1], left[band], right[2], right[3]);
            }
        }
    }
}

/* Queries past the last need none: their Q and dOut are zero. */
template <int QUERIES> CM_DEVICE void mask(accumulators<QUERIES> &s, const arguments &a, int step)
{
#pragma unroll
    for (int row = 0; row < 2 * BANDS; row++) {
        int key = blockIdx.x * KEYS + 16 * first_band() + 8 * row + threadIdx.x % 32 / 4;
        int blind = key >= a.keys ? QUERIES : key - step * QUERIES - a.ahead;
        blind -= threadIdx.x % 4 * 2;
#pragma unroll
        for (int i = 0; i < QUERIES / 4; i++)
            if (i / 2 * 8 + i % 2 < blind)
                s[row / 2][i / 2][row % 2 * 2 + i % 2] = -INFINITY;
    }
}

/* Two neighbouring accumulators have the layout of one left operand. */
template <cm_dtype DTYPE, int WIDTH, int QUERIES>
CM_DEVICE void find_p(operands<QUERIES> &p, const accumulators<QUERIES> &s,
                      memory<WIDTH, QUERIES> m, float scale)
{
#pragma unroll
    for (int i = 0; i < BANDS * QUERIES / 4; i++) {
        int band = i / (QUERIES / 4), j = i / 4 % (QUERIES / 16);
        const float *pair = &s[band][2 * j + i / 2 % 2][i % 2 * 2];
        p[band][j][i % 4] = pack<DTYPE>(fast_exp2(pair[0] * scale), fast_exp2(pair[1] * scale));
        store_shared(m.scores(m.P, first_band() + band, j) + i % 4 * 128 + threadIdx.x % 32 * 4,
                     p[band][j][i % 4]);
    }
}

template <cm_dtype DTYPE, int WIDTH, int QUERIES>
CM_DEVICE void find_ds(operands<QUERIES> &ds, const accumulators<QUERIES> &dp,
                       memory<WIDTH, QUERIES> m)
{
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int block = 0; block < BANDS * QUERIES / 16; block++) {
        int band = block % BANDS, j = block / BANDS;
        load_matrices(ds[band][j], m.scores(m.P, first_band() + band, j) + lane * 16);
    }
#pragma unroll
    for (int i = 0; i < BANDS * QUERIES / 4; i++) {
        int band = i / 4 % BANDS, j = i / (4 * BANDS);
        const float *pair = &dp[band][2 * j + i / 2 % 2][i % 2 * 2];
        float2 p = unpack<DTYPE>(ds[band][j][i % 4]);
        ds[band][j][i % 4] = pack<DTYPE>(p.x * pair[0], p.y * pair[1]);
        store_shared(m.scores(m.DS, first_band() + band, j) + i % 4 * 128 + lane * 4,
                     ds[band][j][i % 4]);
    }
}

/* dV += P^T dOut, or dK += dS^T Q. */
template <cm_dtype DTYPE, int QUERIES, int WIDTH>
CM_DEVICE void add_to_keys(accumulators<WIDTH> &sums, const operands<QUERIES> &weights,
                           shared_tile<WIDTH> rows)
{
    uint32_t rows_at = rows.at(threadIdx.x % 16, threadIdx.x % 32 / 16), right[4];
#pragma unroll
    for (int depth = 0; depth < QUERIES / 16; depth++) {
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++) {
            load_matrices_transposed(right, rows.block(rows_at, depth, j));
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                multiply_add<DTYPE>(sums[band][2 * j], weights[band][depth], right[0], right[1]);
                multiply_add<DTYPE>(sums[band][2 * j + 1], weights[band][depth], right[2],
                                    right[3]);
            }
        }
    }
}

/* dQ^T += K^T dS^T. Transposed, the lanes of each atomic instruction fill whole sectors. */
template <cm_dtype DTYPE, int WIDTH, int QUERIES>
CM_DEVICE void add_to_queries(memory<WIDTH, QUERIES> m, const arguments &a, int step)
{
    /* A warp's share, in blocks of 16 x 16. */
    const int ACROSS = QUERIES < 32 ? 1 : 2, DOWN = WIDTH * QUERIES / 256 / ACROSS / 8;
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int top = warp % (WIDTH / 16 / DOWN) * DOWN, side = warp / (WIDTH / 16 / DOWN) * ACROSS;
    shared_tile<WIDTH> k = m.at(m.K);
    uint32_t k_at = k.block(k.at(lane % 8 + lane / 16 * 8, lane / 8 % 2), 0, top);
    float sums[DOWN][2 * ACROSS][4] = {};
#pragma unroll
    for (int depth = 0; depth < KEYS / 16; depth++) {
        uint32_t left[DOWN][4], right[4];
#pragma unroll
        for (int i = 0; i < DOWN; i++)
            load_matrices_transposed(left[i], k.block(k_at, depth, i));
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            load_matrices_transposed(right, m.scores(m.DS, depth, side + j) + lane * 16);
#pragma unroll
            for (int i = 0; i < DOWN; i++) {
                multiply_add<DTYPE>(sums[i][2 * j], left[i], right[0], right[1]);
                multiply_add<DTYPE>(sums[i][2 * j + 1], left[i], right[2], right[3]);
            }
        }
    }
    /* Queries past the last add their zeros to it, which saves the branches. */
    int first = step * QUERIES + 16 * side + lane % 4 * 2;
#pragma unroll
    for (int j = 0; j < 4 * ACROSS; j++) {
        int64_t row =
            (int64_t)min(first + j / 2 * 8 + j % 2, a.queries - 1) * a.heads + query_head();
        float *to = a.dq + row * WIDTH + (16 * top + lane / 4);
#pragma unroll
        for (int i = 0; i < 2 * DOWN; i++)
            atomicAdd(to + 8 * i, sums[i / 2][j / 2][i % 2 * 2 + j % 2] * a.scale);
    }
}

template <cm_dtype DTYPE, int WIDTH, int QUERIES>
CM_DEVICE void sum_dv(accumulators<WIDTH> &dv, memory<WIDTH, QUERIES> m, const arguments &a,
                      int first, int last)
{
    for (int step = first; step >= last; step--) {
        accumulators<QUERIES> s;
        operands<QUERIES> p;
        begin_step(m, a, step, last);
        score<DTYPE, QUERIES>(s, m.at(m.K), m.at(m.Q, step), m.offsets(step));
        if ((int)(blockIdx.x + 1) * KEYS > min(a.keys - 1, step * QUERIES + a.ahead) + 1)
            mask<QUERIES>(s, a, step);
        find_p<DTYPE>(p, s, m, a.scale * (float)M_LOG2E);
        if (step < first)
            add_to_queries<DTYPE>(m, a, step + 1);
        meet_other_warps();
        add_to_keys<DTYPE, QUERIES>(dv, p, m.at(m.DOUT, step));
    }
}

template <cm_dtype DTYPE, int WIDTH, int QUERIES>
CM_DEVICE void sum_dk(accumulators<WIDTH> &dk, memory<WIDTH, QUERIES> m, const arguments &a,
                      int first, int last)
{
    for (int step = first; step >= last; step--) {
        accumulators<QUERIES> dp;
        operands<QUERIES> ds;
        begin_step(m, a, step, last);
        if (step < first)
            add_to_queries<DTYPE>(m, a, step + 1);
        score<DTYPE, QUERIES>(dp, m.at(m.V), m.at(m.DOUT, step), m.offsets(step) + 4 * QUERIES);
        meet_other_warps();
        find_ds<DTYPE>(ds, dp, m);
        add_to_keys<DTYPE, QUERIES>(dk, ds, m.at(m.Q, step));
    }
}

/* Results pass through the warp's own rows of a tile, so that they leave 16 bytes at a time. */
template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void write_keys(uint16_t *to, int64_t stride, int keys, const accumulators<WIDTH> &sums,
                          float scale, shared_tile<WIDTH> staging)
{
    int lane = threadIdx.x % 32, top = 16 * first_band();
#pragma unroll
    for (int i = 0; i < 2 * BANDS * WIDTH / 8; i++) {
        int row = i / (WIDTH / 8), j = i % (WIDTH / 8);
        const float *pair = &sums[row / 2][j][row % 2 * 2];
        store_shared(staging.at(top + 8 * row + lane / 4, j) + lane % 4 * 4,
                     pack<DTYPE>(pair[0] * scale, pair[1] * scale));
    }
    __syncwarp();
#pragma unroll 4
    for (int i = lane; i < 16 * BANDS * staging.CHUNKS; i += 32) {
        int row = top + i / staging.CHUNKS, chunk = lane % staging.CHUNKS;
        if (row < keys)
            ((uint4 *)(to + row * stride))[chunk] = load_shared_chunk(staging.at(row, chunk));
    }
}

/*
 * The lanes of two rows trade an element, so that each instruction fills whole sectors. Keys past
 * the last add their zeros to it.
 */
template <int WIDTH>
CM_DEVICE void add_keys(float *to, int64_t stride, int keys, const accumulators<WIDTH> &sums,
                        float scale)
{
    int lane = threadIdx.x % 32, odd = lane / 4 % 2;
    to += lane % 4 * 2 + odd;
#pragma unroll
    for (int row = 0; row < 2 * BANDS; row++) {
        int key = 16 * first_band() + 8 * row + lane / 8 * 2;
        float *upper = to + min(key, keys - 1) * stride,
              *lower = to + min(key + 1, keys - 1) * stride;
#pragma unroll
        for (int j = 0; j < WIDTH / 8; j++) {
            const float *pair = &sums[row / 2][j][row % 2 * 2];
            float traded = __shfl_xor_sync(~0u, odd ? pair[0] : pair[1], 4);
            atomicAdd(upper + 8 * j, (odd ? traded : pair[0]) * scale);
            atomicAdd(lower + 8 * j, (odd ? pair[1] : traded) * scale);
        }
    }
}

/* The grid is keys by heads of a group by KV heads. Under a causal mask early keys take longest. */
template <cm_dtype DTYPE, int WIDTH, int QUERIES>
static __global__ void __launch_bounds__(THREADS, 1) attention_backward(const arguments a)
{
    extern __shared__ __align__(256) char shared[];
    memory<WIDTH, QUERIES> m = {(uint32_t)__cvta_generic_to_shared(shared)};
    int key = blockIdx.x * KEYS;
    int first = (a.queries - 1) / QUERIES, last = max(key - a.ahead, 0) / QUERIES;
    int64_t at = key * a.kv_stride + blockIdx.z * WIDTH;
    if (first >= last) {
        load_tile_async<KEYS, THREADS>(m.at(m.K), a.k + at, a.kv_stride, a.keys - key);
        load_tile_async<KEYS, THREADS>(m.at(m.V), a.v + at, a.kv_stride, a.keys - key);
        fetch(m, a, first);
    }

    accumulators<WIDTH> sums = {};
    /* The shuffle tells the compiler that a warp never divides here. */
    bool of_v = __shfl_sync(~0u, threadIdx.x / 32, 0) < THREADS / 64;
    if (of_v)
        sum_dv<DTYPE>(sums, m, a, first, last);
    else
        sum_dk<DTYPE>(sums, m, a, first, last);
    meet_other_warps();
    if (first >= last)
        add_to_queries<DTYPE>(m, a, last);
    meet_other_warps();

    uint16_t *result = of_v ? a.dv.result : a.dk.result;
    float scale = of_v ? 1 : a.scale;
    if (result)
        write_keys<DTYPE>(result + at, a.kv_stride, a.keys - key, sums, scale,
                          m.at(of_v ? m.V : m.K));
    else
        add_keys<WIDTH>((of_v ? a.dv.sum : a.dk.sum) + at, a.kv_stride, a.keys - key, sums, scale);
}

#endif
