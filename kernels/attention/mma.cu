/*
 * Attention on tensor cores, by FlashAttention-2's method. A block takes 128 queries of one head
 * and each of its four warps 32 of them, so that every fragment of K and V feeds two products.
 * The tiles of K and V are the two stages of a pipeline: V arrives while K is multiplied, and the
 * next K while V is. That keeps shared memory to 64 KiB, and two blocks on a multiprocessor.
 * At head size 128 it uses all 255 registers: after any change, run the test for spills.
 */
extern "C" {
#include "kernels/attention/backward.h"
}
#include "kernels/planning.cuh"
#include "kernels/tile.cuh"

#include <math.h>

static const int THREADS = 128, QUERIES = 128, KEYS = 64;
static const int BANDS = 2; /* of 16 queries, in a warp */

struct arguments {
    const uint16_t *q, *k, *v;
    uint16_t *out;
    float *partial, *lse;
    int queries, keys, finished;
    int heads; /* in the whole batch */
    int64_t kv_stride;
    float scale; /* from a dot product to a power of two */
    bool causal, resume;
};

/* A thread's share of its warp's results. It has two rows of each band, eight apart. */
template <int WIDTH> struct running {
    float out[BANDS][WIDTH / 8][4];
    float top[BANDS][2]; /* the maximum score so far */
    float sum[BANDS][2]; /* of 2^(score - top), over this thread's columns only */
};

typedef float scores[BANDS][KEYS / 8][4];

/* The row, within the block, of a thread's accumulators. */
CM_DEVICE int row_of(int band, int half)
{
    return threadIdx.x / 32 * (16 * BANDS) + band * 16 + half * 8 + threadIdx.x % 32 / 4;
}

template <int WIDTH>
CM_DEVICE void start(running<WIDTH> &r, const arguments &a, int first, int head)
{
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int query = first + row_of(band, half);
            int64_t row = (int64_t)query * a.heads + head;
            bool resume = a.resume && query < a.queries;
            r.top[band][half] = resume ? a.lse[row] * (float)M_LOG2E : -INFINITY;
            r.sum[band][half] = resume ? 0.25f : 0;
#pragma unroll
            for (int j = 0; j < WIDTH / 8; j++) {
                float2 pair = {0, 0};
                if (resume)
                    pair = ((const float2 *)(a.partial + row * WIDTH))[j * 4 + threadIdx.x % 4];
                r.out[band][j][2 * half] = pair.x;
                r.out[band][j][2 * half + 1] = pair.y;
            }
        }
    }
}

template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void score(scores &s, shared_tile<WIDTH> q, shared_tile<WIDTH> k)
{
    int lane = threadIdx.x % 32;
    uint32_t q_at = q.at(threadIdx.x / 32 * (16 * BANDS) + lane % 16, lane / 16);
    uint32_t k_at = k.at(lane % 8 + lane / 16 * 8, lane / 8 % 2);
#pragma unroll
    for (int i = 0; i < BANDS * KEYS / 2; i++)
        s[i / (KEYS / 2)][i / 4 % (KEYS / 8)][i % 4] = 0;
#pragma unroll
    for (int depth = 0; depth < WIDTH / 16; depth++) {
        uint32_t queries[BANDS][4];
#pragma unroll
        for (int band = 0; band < BANDS; band++)
            load_matrices(queries[band], q.block(q_at, band, depth));
#pragma unroll
        for (int j = 0; j < KEYS / 16; j++) {
            uint32_t keys[4];
            load_matrices(keys, k.block(k_at, j, depth));
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                multiply_add<DTYPE>(s[band][2 * j], queries[band], keys[0], keys[1]);
                multiply_add<DTYPE>(s[band][2 * j + 1], queries[band], keys[2], keys[3]);
            }
        }
    }
}

CM_DEVICE void mask(scores &s, const arguments &a, int first, int tile)
{
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int end = a.causal ? min(a.keys, first + row_of(band, half) + 1) : a.keys;
            int seen = end - tile - (int)(threadIdx.x % 4) * 2;
#pragma unroll
            for (int i = 0; i < KEYS / 4; i++)
                if (i / 2 * 8 + i % 2 >= seen)
                    s[band][i / 2][2 * half + i % 2] = -INFINITY;
        }
    }
}

/* Turns scores into weights under a new maximum. Every row sees key 0, so that is never -inf. */
template <int WIDTH> CM_DEVICE void weigh(scores &s, running<WIDTH> &r, float scale)
{
    float top[BANDS][2];
    bool risen = false;
#pragma unroll
    for (int row = 0; row < 2 * BANDS; row++) {
        int band = row / 2, half = row % 2;
        float largest = s[band][0][2 * half];
#pragma unroll
        for (int i = 1; i < KEYS / 4; i++)
            largest = fmaxf(largest, s[band][i / 2][2 * half + i % 2]);
        top[band][half] = fmaxf(r.top[band][half], row_maximum(largest) * scale);
        risen |= top[band][half] > r.top[band][half];
    }
    /* In a long row the maximum seldom rises, and rescaling is a seventh of a tile's instructions.
     */
    if (__any_sync(~0u, risen)) {
#pragma unroll
        for (int row = 0; row < 2 * BANDS; row++) {
            int band = row / 2, half = row % 2;
            float decay = fast_exp2(r.top[band][half] - top[band][half]);
            r.top[band][half] = top[band][half];
            r.sum[band][half] *= decay;
#pragma unroll
            for (int i = 0; i < WIDTH / 4; i++)
                r.out[band][i / 2][2 * half + i % 2] *= decay;
        }
    }
#pragma unroll
    for (int i = 0; i < BANDS * KEYS / 2; i++) {
        int band = i / (KEYS / 2), half = i / 2 % 2;
        float &weight = s[band][i / 4 % (KEYS / 8)][i % 4];
        weight = fast_exp2(fmaf(weight, scale, -r.top[band][half]));
        r.sum[band][half] += weight;
    }
}

/* Two neighbouring accumulators have the layout of one left operand, so weights stay in registers.
 */
template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void add_values(running<WIDTH> &r, const scores &s, shared_tile<WIDTH> v)
{
    uint32_t v_at = v.at(threadIdx.x % 16, threadIdx.x % 32 / 16);
#pragma unroll
    for (int depth = 0; depth < KEYS / 16; depth++) {
        uint32_t weights[BANDS][4];
#pragma unroll
        for (int band = 0; band < BANDS; band++) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                weights[band][i] = pack<DTYPE>(s[band][2 * depth + i / 2][i % 2 * 2],
                                               s[band][2 * depth + i / 2][i % 2 * 2 + 1]);
        }
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++) {
            uint32_t values[4];
            load_matrices_transposed(values, v.block(v_at, depth, j));
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                multiply_add<DTYPE>(r.out[band][2 * j], weights[band], values[0], values[1]);
                multiply_add<DTYPE>(r.out[band][2 * j + 1], weights[band], values[2], values[3]);
            }
        }
    }
}

/* Results pass through the warp's own rows of the Q tile, so that they leave 16 bytes at a time. */
template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void finish(running<WIDTH> &r, const arguments &a, int first, int head,
                      shared_tile<WIDTH> staging)
{
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int query = first + row_of(band, half);
            int64_t row = (int64_t)query * a.heads + head;
            float sum = row_sum(r.sum[band][half]), inverse = __fdividef(1, sum);
            if (query < a.queries && lane % 4 == 0)
                a.lse[row] = (r.top[band][half] + __log2f(sum)) * (float)M_LN2;
#pragma unroll
            for (int j = 0; j < WIDTH / 8; j++) {
                float2 pair = {r.out[band][j][2 * half] * inverse,
                               r.out[band][j][2 * half + 1] * inverse};
                store_shared(staging.at(row_of(band, half), j) + lane % 4 * 4,
                             pack<DTYPE>(pair.x, pair.y));
                if (query >= a.finished && query < a.queries)
                    ((float2 *)(a.partial + row * WIDTH))[j * 4 + lane % 4] = pair;
            }
        }
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 16 * BANDS * staging.CHUNKS; i += 32) {
        int row = threadIdx.x / 32 * (16 * BANDS) + (i + lane) / staging.CHUNKS;
        int chunk = lane % staging.CHUNKS;
        if (first + row < a.finished)
            ((uint4 *)(a.out + ((int64_t)(first + row) * a.heads + head) * WIDTH))[chunk] =
                load_shared_chunk(staging.at(row, chunk));
    }
}

/* What a block works on. */
template <int WIDTH> struct block {
    shared_tile<WIDTH> q, k, v;
    int head, first; /* query */
    int end;         /* of the keys that any of its queries sees */
};

/* One tile of keys, whose K is already on its way. */
template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void attend(running<WIDTH> &r, const arguments &a, const block<WIDTH> &b, int tile)
{
    int64_t offset = tile * a.kv_stride + blockIdx.z * WIDTH;
    scores s;
    wait_for_copies();
    __syncthreads();
    load_tile_async<KEYS, THREADS>(b.v, a.v + offset, a.kv_stride, a.keys - tile);
    score<DTYPE>(s, b.q, b.k);

    wait_for_copies();
    __syncthreads();
    if (tile + KEYS < b.end)
        load_tile_async<KEYS, THREADS>(b.k, a.k + offset + KEYS * a.kv_stride, a.kv_stride,
                                       a.keys - tile - KEYS);
    if (tile + KEYS > (a.causal ? min(a.keys, b.first + 1) : a.keys))
        mask(s, a, b.first, tile);
    weigh(s, r, a.scale);
    add_values<DTYPE>(r, s, b.v);
}

template <cm_dtype DTYPE, int WIDTH>
static __global__ void __launch_bounds__(THREADS, 2) attention_forward(const arguments a)
{
    extern __shared__ __align__(256) char memory[];
    block<WIDTH> b;
    b.q.base = (uint32_t)__cvta_generic_to_shared(memory);
    b.k.base = b.q.base + QUERIES * b.q.ROW_BYTES;
    b.v.base = b.k.base + KEYS * b.k.ROW_BYTES;
    /*
     * The grid is queries by heads of a group by KV heads, so blocks that share K and V run
     * together and meet in L2. Late queries, which under a causal mask take longest, go first.
     */
    b.head = blockIdx.z * gridDim.y + blockIdx.y;
    b.first = (gridDim.x - 1 - blockIdx.x) * QUERIES;
    b.end = a.causal ? min(a.keys, b.first + QUERIES) : a.keys;

    load_tile_async<QUERIES, THREADS>(b.q, a.q + ((int64_t)b.first * a.heads + b.head) * WIDTH,
                                      (int64_t)a.heads * WIDTH, a.queries - b.first);
    load_tile_async<KEYS, THREADS>(b.k, a.k + blockIdx.z * WIDTH, a.kv_stride, a.keys);
    running<WIDTH> r;
    start(r, a, b.first, b.head);

    for (int tile = 0; tile < b.end; tile += KEYS)
        attend<DTYPE>(r, a, b, tile);
    finish<DTYPE>(r, a, b.first, b.head, b.q);
}

typedef void (*kernel)(arguments);

static kernel kernel_for(const cm_attention *p)
{
    if (p->dtype == CM_BF16)
        return p->head_dim == 64 ? attention_forward<CM_BF16, 64> : attention_forward<CM_BF16, 128>;
    return p->head_dim == 64 ? attention_forward<CM_FP16, 64> : attention_forward<CM_FP16, 128>;
}

static int shared_bytes(const cm_attention *p)
{
    return (QUERIES + 2 * KEYS) * 2 * (int)p->head_dim;
}

static bool supports(const cm_attention *p, const cm_device_info *, cm_error *why)
{
    if (!is_16_bit(p->dtype, "the tensor-core kernel", why))
        return false;
    if ((double)p->batch * p->kv_heads > UINT16_MAX || p->heads / p->kv_heads > INT16_MAX)
        return cm_error_set(why, "the tensor-core kernel takes batch x kv_heads below 65,536, and "
                                 "heads / kv_heads below 32,768");
    return true;
}

static void *plan(cm_case *c, const cm_attention *p)
{
    allow_shared_memory(c->stream->device, kernel_for(p), shared_bytes(p));
    return NULL;
}

static void launch(void *, cm_stream *stream, const cm_attention *p, const cm_attention_operands *x,
                   void *)
{
    arguments a;
    a.q = (const uint16_t *)x->q;
    a.k = (const uint16_t *)x->k;
    a.v = (const uint16_t *)x->v;
    a.out = (uint16_t *)x->out;
    a.partial = x->partial;
    a.lse = x->lse;
    a.queries = (int)x->queries;
    a.keys = (int)x->keys;
    a.finished = (int)x->finished;
    a.heads = (int)(p->batch * p->heads);
    a.kv_stride = p->batch * p->kv_heads * p->head_dim;
    a.scale = (float)(M_LOG2E / sqrt((double)p->head_dim));
    a.causal = x->causal;
    a.resume = x->resume;
    dim3 grid((a.queries + QUERIES - 1) / QUERIES, (unsigned)(p->heads / p->kv_heads),
              (unsigned)(p->batch * p->kv_heads));
    kernel_for(p)<<<grid, THREADS, shared_bytes(p), (cudaStream_t)stream->native>>>(a);
    cm_cuda_check(stream->device, cudaGetLastError(), "the attention kernel");
}

const cm_attention_impl cm_attention_mma = {
    {"mma", CM_CUDA, NULL, NULL, true}, supports, NULL, plan, launch,
    &cm_attention_mma_backward,         0};
