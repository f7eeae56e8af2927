/*
 * Quantised weights on the CPU. Each lane of a vector is one feature, and a tile of a few tokens by
 * a few vectors stays in registers while a stretch of k with one scale is summed.
 *
 * Unpacking is a mask and a conversion. A field stays where it lies in its word, and keeps its
 * bias: the activations are scaled to undo the one, and each sum starts from what undoes the other.
 * Both are worked out once for all features.
 */
#include "kernels/simd.h"
#include "kernels/quant_gemm/cpu.h"

#include <omp.h>

enum { PANEL = CM_QUANT_PANEL, PANEL_VECTORS = PANEL / LANES, LINE_BYTES = 64 };
/* A tile's sums leave just enough registers for the operands. */
enum { TALLEST = CM_SIMD_BYTES == 64 ? 12 : 6, MOST_VECTORS = 8 };
enum { BLOCK = 144 }; /* tokens whose results for a panel stay in the second-level cache */
enum { PREFETCH_BYTES = 16384 }; /* ahead: the longest stretch */

typedef floats panel_row[PANEL_VECTORS];

/* Some tokens' work on a stretch of k with one scale. */
struct stretch {
    const words *codes;
    const floats *scales;
    const float *factors; /* the sums' starts, and then [depth][token] */
    panel_row *results;
    int depth;
};

/* Of the next tile, when so many tokens are left. */
static int tile_height(int64_t left)
{
    return left >= TALLEST ? TALLEST : left >= 8 ? 8 : left >= 4 ? 4 : left >= 2 ? 2 : 1;
}

static int stretch_depth(const struct cm_quant_gemm *p)
{
    return cm_smaller(p->group_size, CM_QUANT_DEPTH);
}

static float *factors_of(const struct cm_quant_call *call, int64_t token, int height,
                         int64_t stretch)
{
    return (float *)call->operands.workspace + token * cm_quant_cpu_factors(&call->problem) +
           stretch * (1 + stretch_depth(&call->problem)) * height;
}

/* All but the first two are constants, so each combination becomes a loop of its own. */
CM_SIMD_INLINE void multiply_tile(const struct stretch *s, int first, int bits, int height,
                                  int vectors)
{
    floats sums[TALLEST][MOST_VECTORS];
    CM_UNROLL
    for (int i = 0; i < height; i++) {
        CM_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[i][v] = broadcast(s->factors[i]);
    }
    const int fields = 32 / bits;
    const words *codes = s->codes + first;
    const float *factors = s->factors + height;
    /* Tiles go down strips, but between them they ask for later weights in memory's order. */
    const words *ahead = s->codes + PREFETCH_BYTES / CM_SIMD_BYTES + first * s->depth * bits / 32;
    for (int l = 0; l < s->depth; l += fields, codes += PANEL_VECTORS) {
        CM_UNROLL
        for (int byte = 0; byte < vectors * CM_SIMD_BYTES; byte += LINE_BYTES)
            __builtin_prefetch((const char *)ahead + byte);
        ahead += vectors;
        words mask = (words){0} + ((1u << bits) - 1);
        /* Unrolled, it would keep every mask in a register. */
#pragma GCC unroll 1
        for (int field = 0; field < fields; field++, mask <<= bits, factors += height) {
            /* With 16 registers, words that the compiler kept would push out sums. */
            if (CM_SIMD_BYTES < 64)
                __asm__ volatile("" : "+r"(codes));
            CM_UNROLL
            for (int v = 0; v < vectors; v += 2) {
                floats left = __builtin_convertvector((ints)(codes[v] & mask), floats);
                floats right = __builtin_convertvector((ints)(codes[v + 1] & mask), floats);
                CM_UNROLL
                for (int i = 0; i < height; i++) {
                    sums[i][v] += factors[i] * left;
                    sums[i][v + 1] += factors[i] * right;
                }
            }
        }
    }
    CM_UNROLL
    for (int i = 0; i < height; i++) {
        CM_UNROLL
        for (int v = 0; v < vectors; v++)
            s->results[i][first + v] += sums[i][v] * s->scales[first + v];
    }
}

/* Tiles are wide enough for eight independent sums, which hide an addition's latency. */
CM_SIMD_INLINE void multiply_tiles(const struct stretch *s, int bits, int height)
{
    int vectors = height >= 4 ? 2 : MOST_VECTORS / height;
    for (int first = 0; first < PANEL_VECTORS; first += vectors)
        multiply_tile(s, first, bits, height, vectors);
}

CM_SIMD_INLINE void multiply_any_height(const struct stretch *s, int bits, int height)
{
    if (height == TALLEST)
        multiply_tiles(s, bits, TALLEST);
    else if (height == 8 && TALLEST > 8)
        multiply_tiles(s, bits, 8);
    else if (height == 4)
        multiply_tiles(s, bits, 4);
    else if (height == 2)
        multiply_tiles(s, bits, 2);
    else
        multiply_tiles(s, bits, 1);
}

static void multiply_block(const struct cm_quant_call *call, int64_t panel, int64_t token,
                           int tokens)
{
    const struct cm_quant_gemm *p = &call->problem;
    const char *packed = (const char *)call->operands.panels + panel * cm_quant_panel_bytes(p);
    const panel_row *scales = (const panel_row *)(packed + cm_quant_code_bytes(p));
    panel_row results[BLOCK];
    memset(results, 0, tokens * sizeof *results);

    struct stretch s = {.depth = stretch_depth(p)};
    for (int64_t stretch = 0, depth = 0; depth < p->k; stretch++, depth += s.depth) {
        s.codes = (const words *)(packed + depth * PANEL * p->bits / 8);
        s.scales = scales[depth >> __builtin_ctzll(p->group_size)];
        for (int i = 0, height; i < tokens; i += height) {
            height = tile_height(tokens - i);
            s.factors = factors_of(call, token + i, height, stretch);
            s.results = results + i;
            if (p->bits == 4)
                multiply_any_height(&s, 4, height);
            else
                multiply_any_height(&s, 8, height);
        }
    }

    for (int i = 0; i < tokens; i++)
        memcpy((float *)call->operands.c + (token + i) * p->n + panel * PANEL, results[i],
               cm_smaller(PANEL, p->n - panel * PANEL) * sizeof(float));
}

static void make_factors(const struct cm_quant_call *call, int64_t token, int height,
                         int64_t stretch)
{
    const struct cm_quant_gemm *p = &call->problem;
    int depth = stretch_depth(p), present = cm_smaller(depth, p->k - stretch * depth);
    float *to = factors_of(call, token, height, stretch);
    for (int i = 0; i < height; i++) {
        const float *a = (const float *)call->operands.a + (token + i) * p->k + stretch * depth;
        to[i] = 0;
        for (int field = 0, fields = 32 / p->bits; field < fields; field++) {
            float unit = 1 / (float)(1u << field * p->bits), sum = 0;
            for (int l = field; l < depth; l += fields) {
                float value = l < present ? a[l] : 0;
                to[(1 + l) * height + i] = unit * value;
                sum += value;
            }
            to[i] -= (float)cm_quant_cpu_bias(p->bits, field) * sum;
        }
    }
}

/* Whole tiles: as many as the cache allows, but few enough to give every thread a block. */
static int64_t block_length(int64_t m, int64_t panels, int threads)
{
    int64_t blocks = cm_pieces(m, BLOCK);
    if (blocks * panels < threads)
        blocks = cm_pieces(threads, panels);
    return cm_pieces(cm_pieces(m, blocks), TALLEST) * TALLEST;
}

void CM_SIMD_NAME(cm_quant_cpu)(const void *arguments)
{
    const struct cm_quant_call *call = arguments;
    const struct cm_quant_gemm *p = &call->problem;
    int64_t panels = cm_pieces(p->n, PANEL);
    int64_t length = block_length(p->m, panels, omp_get_max_threads());
    int64_t tasks = panels * cm_pieces(p->m, length);
#pragma omp parallel
    {
#pragma omp for
        for (int64_t stretch = 0; stretch < cm_pieces(p->k, stretch_depth(p)); stretch++)
            for (int64_t token = 0; token < p->m; token += tile_height(p->m - token))
                make_factors(call, token, tile_height(p->m - token), stretch);
#pragma omp for schedule(dynamic) nowait
        for (int64_t task = 0; task < tasks; task++) {
            int64_t token = task / panels * length;
            multiply_block(call, task % panels, token, cm_smaller(length, p->m - token));
        }
    }
}
