/* What a warp of wgmma.cu does to its 16 rows between the products: the running softmax. */
#ifndef CM_ATTENTION_WGMMA_ROWS_CUH
#define CM_ATTENTION_WGMMA_ROWS_CUH

#include "kernels/persistent.cuh"

#include <math.h>

static const int KEYS = 128; /* in a step */

struct arguments {
    CUtensorMap q, k, v, out; /* a row is a position, and `out` ends at `finished` */
    float *partial, *lse;
    unsigned *claims; /* zero between launches */
    tile_order tiles; /* a row is a head, of all in the batch */
    int queries, keys, finished;
    unsigned group; /* heads that share K and V */
    float scale;    /* from a dot product to a power of two */
    bool causal, resume;
};

/* What the producer passes on with a tile of Q. */
struct job {
    int head, first; /* query: the block's, which each consumer warp turns into its own */
    int steps;       /* tiles of keys, or 0 to stop */
};

/* A thread's share of its warp's results. It has two rows, eight apart. */
template <int WIDTH> struct running {
    float out[WIDTH / 8][4];
    float top[2];   /* the maximum score so far */
    float sum[2];   /* of 2^(score - top), over this thread's columns only */
    float decay[2]; /* what `out` has yet to be multiplied by, since `top` rose */
};

typedef float scores[KEYS / 8][4];
typedef uint32_t weights[KEYS / 16][4];

CM_DEVICE int query_of(job j, int half)
{
    return j.first + half * 8 + (int)(threadIdx.x % 32 / 4);
}

/* In `lse` and `partial`. */
CM_DEVICE int64_t row_of(const arguments &a, job j, int half)
{
    return (int64_t)query_of(j, half) * a.tiles.rows + j.head;
}

/* This thread has every fourth pair from here. */
template <int WIDTH> CM_DEVICE float2 *partial_of(const arguments &a, job j, int half)
{
    return (float2 *)(a.partial + row_of(a, j, half) * WIDTH) + threadIdx.x % 4;
}

template <int WIDTH> CM_DEVICE void start_softmax(running<WIDTH> &r, const arguments &a, job j)
{
#pragma unroll
    for (int half = 0; half < 2; half++) {
        bool resume = a.resume && query_of(j, half) < a.queries;
        r.top[half] = resume ? a.lse[row_of(a, j, half)] * (float)M_LOG2E : -INFINITY;
        r.sum[half] = resume ? 0.25f : 0;
    }
}

CM_DEVICE void mask(scores &x, const arguments &a, job j, int key)
{
    if (key + KEYS <= (a.causal ? min(a.keys, j.first + 1) : a.keys))
        return;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        int end = a.causal ? min(a.keys, query_of(j, half) + 1) : a.keys;
        int seen = end - key - (int)(threadIdx.x % 4) * 2;
#pragma unroll
        for (int i = 0; i < KEYS / 4; i++)
            if (i / 2 * 8 + i % 2 >= seen)
                x[i / 2][2 * half + i % 2] = -INFINITY;
    }
}

/* Turns scores into weights under a new maximum. Every row sees key 0, so that is never -inf. */
template <int WIDTH> CM_DEVICE void weigh(scores &x, running<WIDTH> &r, float scale)
{
#pragma unroll
    for (int half = 0; half < 2; half++) {
        float even = x[0][2 * half], odd = x[0][2 * half + 1];
#pragma unroll
        for (int i = 1; i < KEYS / 8; i++) {
            even = fmaxf(even, x[i][2 * half]);
            odd = fmaxf(odd, x[i][2 * half + 1]);
        }
        float top = fmaxf(r.top[half], row_maximum(fmaxf(even, odd)) * scale);
        r.decay[half] = fast_exp2(r.top[half] - top);
        r.top[half] = top;
        r.sum[half] *= r.decay[half];
    }
#pragma unroll
    for (int i = 0; i < KEYS / 2; i++) {
        float &weight = x[i / 4][i % 4];
        weight = fast_exp2(fmaf(weight, scale, -r.top[i / 2 % 2]));
        r.sum[i / 2 % 2] += weight;
    }
    pin(x);
}

template <int N> CM_DEVICE void scale_rows(float (&x)[N][4], const float (&factors)[2])
{
#pragma unroll
    for (int i = 0; i < 4 * N; i++)
        x[i / 4][i % 4] *= factors[i / 2 % 2];
}

/* Two neighbouring accumulators have the layout of one left operand. */
template <cm_dtype DTYPE> CM_DEVICE void round_weights(weights &w, const scores &x)
{
#pragma unroll
    for (int i = 0; i < KEYS / 4; i++)
        w[i / 4][i % 4] = pack<DTYPE>(x[i / 2][i % 2 * 2], x[i / 2][i % 2 * 2 + 1]);
    pin(w);
}

/* After the first step's round_weights. Any sooner, ptxas runs short of registers. */
template <int WIDTH> CM_DEVICE void start_out(running<WIDTH> &r, const arguments &a, job j)
{
#pragma unroll
    for (int i = 0; i < WIDTH / 2; i++)
        r.out[i / 4][i % 4] = 0;
    if (!a.resume)
        return;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const float2 *partial = partial_of<WIDTH>(a, j, half);
#pragma unroll
        for (int i = 0; i < WIDTH / 8; i++) {
            float2 pair = {0, 0};
            if (query_of(j, half) < a.queries)
                pair = partial[i * 4];
            r.out[i][2 * half] = pair.x;
            r.out[i][2 * half + 1] = pair.y;
        }
    }
    scale_rows(r.out, r.decay);
}

template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void finish(running<WIDTH> &r, const arguments &a, job j, uint32_t staging)
{
    float sums[] = {row_sum(r.sum[0]), row_sum(r.sum[1])};
    scale_rows(r.out, {__fdividef(1, sums[0]), __fdividef(1, sums[1])});
    if (j.first < a.finished)
        store_sums<DTYPE>(a.out, j.first, j.head * WIDTH, r.out, staging);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        int query = query_of(j, half);
        if (query < a.queries && threadIdx.x % 4 == 0)
            a.lse[row_of(a, j, half)] = (r.top[half] + __log2f(sums[half])) * (float)M_LN2;
        if (query >= a.finished && query < a.queries) {
#pragma unroll
            for (int i = 0; i < WIDTH / 8; i++)
                partial_of<WIDTH>(a, j, half)[i * 4] = {r.out[i][2 * half], r.out[i][2 * half + 1]};
        }
    }
}

#endif
