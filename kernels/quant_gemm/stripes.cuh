/*
 * How quant_gemm's work is divided along k, and how its sums are put together again. A tile of C is
 * one panel's features for up to 64 tokens. The slices of all tiles are laid end to end and dealt
 * out in equal stripes, so every multiprocessor has the same work at any shape. Where blocks share
 * a tile, the last to finish adds up their parts, always in the same order: none waits for another.
 */
#ifndef CM_QUANT_STRIPES_CUH
#define CM_QUANT_STRIPES_CUH

extern "C" {
#include "kernels/quant_gemm/mma.h"
}
#include "kernels/tile.cuh"

static const int PANEL = CM_QUANT_PANEL, DEPTH = CM_QUANT_DEPTH;
static const int ACROSS = PANEL / CM_QUANT_WARP_FEATURES, LAYERS = DEPTH / CM_QUANT_WARP_DEPTH;
static const int LAYER_THREADS = 32 * ACROSS, THREADS = LAYERS * LAYER_THREADS;
static const int BANDS = CM_QUANT_WARP_FEATURES / 16;
static const int FEWEST_TOKENS = 16, MOST_TOKENS = 64;

struct arguments {
    const uint16_t *a;
    const char *panels;
    uint16_t *c;
    float4 *parts;      /* two for each block: of the tile that it starts in, and of a later one */
    unsigned *arrivals; /* at the shared tile that starts in each block; zero between launches */
    int64_t panel_bytes, code_bytes;
    int m, n, k;
    int group_shift;
    unsigned panel_count;
    unsigned slices, stripe, total; /* of a tile, of a block, and of a row of the grid */
};

/* The slices of one tile that fall to this block. */
struct piece {
    unsigned tile;
    int first, end;
    int panel, token, tokens; /* the tile's first token, and those from there to m */
};

template <int TOKENS> CM_DEVICE piece piece_at(const arguments &x, unsigned next, unsigned end)
{
    piece p;
    p.tile = next / x.slices;
    p.first = next % x.slices;
    p.end = min(x.slices, end - p.tile * x.slices);
    p.panel = p.tile % x.panel_count;
    p.token = (p.tile / x.panel_count * gridDim.y + blockIdx.y) * TOKENS;
    p.tokens = x.m - p.token;
    return p;
}

/* For each 16 tokens, a thread ends with eight features of one. */
template <int TOKENS> struct results {
    float4 at[TOKENS / 16][2];
};

/* Backwards, so that a block's two parts must both last even where blocks run one by one. */
CM_DEVICE unsigned stripe_of_block()
{
    return gridDim.x - 1 - blockIdx.x;
}

CM_DEVICE int layer_of_thread()
{
    return threadIdx.x / LAYER_THREADS;
}

CM_DEVICE uint32_t word_of(uint4 chunk, int index)
{
    return index == 0 ? chunk.x : index == 1 ? chunk.y : index == 2 ? chunk.z : chunk.w;
}

CM_DEVICE void add(float4 &sum, float4 term)
{
    sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
}

/* Of each 16 tokens a lane has four, and there are four layers: each takes one, from all. */
template <int TOKENS>
CM_DEVICE void add_layers(results<TOKENS> &r, const float (&sums)[BANDS][TOKENS / 8][4],
                          char *memory)
{
    static_assert(LAYERS == 4 && BANDS == 4, "a lane's tokens and features are counted on");
    float4(*exchange)[LAYERS][2][LAYER_THREADS] = (float4(*)[LAYERS][2][LAYER_THREADS])memory;
    int layer = layer_of_thread(), place = threadIdx.x % LAYER_THREADS;
#pragma unroll
    for (int round = 0; round < TOKENS / 16; round++) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 2 * LAYERS; i++) {
            int taker = i / 2, half = i % 2, j = 2 * round + taker / 2, column = taker % 2;
            const float *low = sums[2 * half][j], *high = sums[2 * half + 1][j];
            exchange[layer][taker][half][place] = {low[column], low[column + 2], high[column],
                                                   high[column + 2]};
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 2 * LAYERS; i++)
            add(r.at[round][i % 2], exchange[i / 2][layer][i % 2][place]);
    }
    __syncthreads();
}

/* What `results` holds: its token within each 16, and which eight features of the panel. */
CM_DEVICE int token_of_thread()
{
    return layer_of_thread() / 2 * 8 + threadIdx.x % 4 * 2 + layer_of_thread() % 2;
}

CM_DEVICE int octet_of_thread()
{
    return threadIdx.x % LAYER_THREADS / 4;
}

/* Calls `visit` with each of a thread's results that C has a token for, and its place in a part. */
template <int TOKENS, typename Visit>
CM_DEVICE void for_part(results<TOKENS> &r, const arguments &x, const piece &p, unsigned block,
                        Visit visit)
{
    bool later = block * x.stripe < p.tile * x.slices;
    float4 *part = x.parts + (2 * (blockIdx.y * gridDim.x + block) + later) * (TOKENS * PANEL / 4) +
                   token_of_thread() * (PANEL / 4) + octet_of_thread();
#pragma unroll
    for (int i = 0; i < TOKENS / 8; i++)
        if (i / 2 * 16 + token_of_thread() < p.tokens)
            visit(r.at[i / 2][i % 2], part + i / 2 * 16 * (PANEL / 4) + i % 2 * (PANEL / 8));
}

/* Leaves the block's part of a shared tile. The last to do so gets true, and the sum of all. */
template <int TOKENS>
CM_DEVICE bool add_blocks(results<TOKENS> &r, const arguments &x, const piece &p, char *memory)
{
    unsigned first = p.tile * x.slices / x.stripe, last = ((p.tile + 1) * x.slices - 1) / x.stripe;
    unsigned *arrivals = x.arrivals + blockIdx.y * gridDim.x + first;
    for_part(r, x, p, stripe_of_block(), [](float4 &result, float4 *place) { *place = result; });
    __syncthreads();
    if (threadIdx.x == 0) {
        /* Fences cover what the barriers order: the whole block's stores, and then its loads. */
        __threadfence();
        *(unsigned *)memory = atomicInc(arrivals, last - first); /* the last leaves zero */
        __threadfence();
    }
    __syncthreads();
    bool is_last = *(unsigned *)memory == last - first;
    __syncthreads();
    if (!is_last)
        return false;

    r = {};
#pragma unroll MOST_TOKENS / TOKENS
    for (unsigned block = first; block <= last; block++)
        for_part(r, x, p, block, [](float4 &sum, float4 *place) { add(sum, __ldcg(place)); });
    return true;
}

template <cm_dtype DTYPE, int TOKENS>
CM_DEVICE void store_results(const results<TOKENS> &r, const arguments &x, const piece &p)
{
    int feature = p.panel * PANEL + octet_of_thread() * 8;
#pragma unroll
    for (int round = 0; round < TOKENS / 16; round++) {
        int token = round * 16 + token_of_thread();
        if (token >= p.tokens || feature >= x.n)
            return;
        float4 low = r.at[round][0], high = r.at[round][1];
        uint4 chunk = {pack<DTYPE>(low.x, low.y), pack<DTYPE>(low.z, low.w),
                       pack<DTYPE>(high.x, high.y), pack<DTYPE>(high.z, high.w)};
        uint16_t *to = x.c + (int64_t)(p.token + token) * x.n + feature;
        if (x.n % 8 == 0) {
            *(uint4 *)to = chunk;
            continue;
        }
#pragma unroll 1
        for (int i = 0; i < min(8, x.n - feature); i++)
            to[i] = (uint16_t)(word_of(chunk, i / 2) >> i % 2 * 16);
    }
}

#endif
