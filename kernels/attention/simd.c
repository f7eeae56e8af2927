/*
 * Attention on the CPU. Each lane of a vector is one query, so the softmax needs no reduction
 * across lanes, and both products take single numbers of K or V times vectors of queries.
 *
 * A thread takes a block of one head's queries, in panels of a few vectors. Each tile of keys is
 * packed once and used by all the panels: the block stays in the second-level cache, and a panel's
 * scores in the first.
 */
#include "kernels/simd.h"
#include "kernels/attention/cpu.h"

#include <math.h>
#include <omp.h>

/* ROWS x VECTORS accumulators leave just enough registers for the operands. */
enum { VECTORS = 3, ROWS = CM_SIMD_BYTES == 64 ? 8 : 4 };
#include "kernels/attention/simd_product.h"

enum { BLOCK = 528, TILE = 128 };

/* A strip has one number for each query of a panel. */
struct panel {
    strip q[WIDEST], out[WIDEST];
    strip top, sum; /* the running maximum score, and the sum of 2^(score - top) */
};

struct workspace {
    struct panel panels[BLOCK / PANEL];
    strip scores[TILE];
    float k[TILE][HEAD_PITCH], v[TILE][HEAD_PITCH];
    struct coming coming;
};
_Static_assert(sizeof(struct workspace) <= CM_ATTENTION_THREAD_BYTES,
               "a thread's share is too small");

/* One head's rows. */
struct head {
    const float *q, *k, *v;
    float *out, *partial, *lse;
    int64_t stride, kv_stride, lse_stride;
    int width;
};

static void score(struct workspace *w, const struct panel *panel, int keys, int width)
{
    for (int first = 0; first < keys; first += ROWS) {
        strip sums[ROWS];
        prefetch_row(&w->coming, width);
        multiply(sums, w->k + first, HEAD_PITCH, 1, panel->q, PANEL, width);
        CM_UNROLL
        for (int i = 0; i < ROWS; i++) {
            CM_UNROLL
            for (int v = 0; v < VECTORS; v++)
                w->scores[first + i][v] = sums[i][v];
        }
    }
}

/* The panel's first query sees the tile's keys up to `diagonal`, and each later one a key more. */
static void mask(strip *scores, int keys, int diagonal)
{
    ints lane;
    for (int i = 0; i < LANES; i++)
        lane[i] = i;
    for (int key = diagonal < 0 ? 0 : diagonal + 1; key < keys; key++)
        for (int v = 0; v < VECTORS; v++)
            scores[key][v] = select_where(lane < key - diagonal - v * LANES, broadcast(-INFINITY),
                                          scores[key][v]);
}

/* Turns scores into weights under a new maximum, and gives the factor for what came before. */
static void weigh(strip *scores, struct panel *panel, int keys, strip decay)
{
    strip top, sum;
    CM_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        top[v] = panel->top[v];
        sum[v] = broadcast(0);
    }
    for (int key = 0; key < keys; key++) {
        CM_UNROLL
        for (int v = 0; v < VECTORS; v++)
            top[v] = maximum(top[v], scores[key][v]);
    }
    for (int key = 0; key < keys; key++) {
        CM_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sum[v] += scores[key][v] = exp2_negative(scores[key][v] - top[v]);
    }
    CM_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        decay[v] = exp2_negative(panel->top[v] - top[v]);
        panel->top[v] = top[v];
        panel->sum[v] = panel->sum[v] * decay[v] + sum[v];
    }
}

static void add_values(const struct workspace *w, struct panel *panel, int keys, int width,
                       const strip decay)
{
    for (int first = 0; first < width; first += ROWS) {
        strip sums[ROWS];
        multiply(sums, &w->v[0][first], 1, HEAD_PITCH, w->scores, PANEL, keys);
        CM_UNROLL
        for (int i = 0; i < ROWS; i++) {
            CM_UNROLL
            for (int v = 0; v < VECTORS; v++)
                panel->out[first + i][v] = panel->out[first + i][v] * decay[v] + sums[i][v];
        }
    }
}

/* Rows past the last key repeat it; their scores are never used. */
static void pack_tile(struct workspace *w, const struct head *h, int64_t first, int keys)
{
    for (int key = 0; key < round_up(keys, ROWS); key++) {
        int64_t row = (first + cm_smaller(key, keys - 1)) * h->kv_stride;
        copy_row(w->k[key], h->k + row, h->width);
        copy_row(w->v[key], h->v + row, h->width);
    }
}

static float *lane_of(strip s, int query)
{
    return (float *)s + query;
}

/* Scores are kept in powers of two. Lanes past the last query hold zeros. */
static void start_panel(struct panel *panel, const struct head *h, int64_t first, int queries,
                        bool resume)
{
    float scale = (float)(M_LOG2E / sqrt(h->width));
    if (queries < PANEL)
        memset(panel->q, 0, h->width * sizeof(strip));
    memset(panel->out, 0, h->width * sizeof(strip));
    for (int v = 0; v < VECTORS; v++) {
        panel->top[v] = broadcast(-INFINITY);
        panel->sum[v] = broadcast(0);
    }
    for (int i = 0; i < queries; i++) {
        int64_t row = (first + i) * h->stride;
        for (int d = 0; d < h->width; d++)
            *lane_of(panel->q[d], i) = scale * h->q[row + d];
        if (!resume)
            continue;
        for (int d = 0; d < h->width; d++)
            *lane_of(panel->out[d], i) = h->partial[row + d];
        *lane_of(panel->top, i) = (float)M_LOG2E * h->lse[(first + i) * h->lse_stride];
        *lane_of(panel->sum, i) = 1;
    }
}

static void finish_panel(struct panel *panel, const struct head *h, int64_t first, int queries,
                         int64_t finished)
{
    for (int i = 0; i < queries; i++) {
        float *to = (first + i < finished ? h->out : h->partial) + (first + i) * h->stride;
        float sum = *lane_of(panel->sum, i), inverse = 1 / sum;
        for (int d = 0; d < h->width; d++)
            to[d] = *lane_of(panel->out[d], i) * inverse;
        h->lse[(first + i) * h->lse_stride] = (float)M_LN2 * *lane_of(panel->top, i) + logf(sum);
    }
}

static void attend_block(struct workspace *w, const struct head *h,
                         const struct cm_attention_operands *x, int64_t first, int queries)
{
    for (int i = 0; i < queries; i += PANEL)
        start_panel(&w->panels[i / PANEL], h, first + i, cm_smaller(PANEL, queries - i), x->resume);

    int64_t end = x->causal ? cm_smaller(x->keys, first + queries) : x->keys;
    for (int64_t tile = 0; tile < end; tile += TILE) {
        int packed = cm_smaller(TILE, end - tile);
        pack_tile(w, h, tile, packed);
        w->coming = (struct coming){{h->k, h->v},
                                    (tile + TILE) * h->kv_stride,
                                    h->kv_stride,
                                    cm_smaller(TILE, end - tile - TILE)};
        for (int i = 0; i < queries; i += PANEL) {
            int diagonal = x->causal ? cm_smaller(first + i - tile, TILE) : TILE;
            int keys = cm_smaller(packed, diagonal + PANEL);
            if (keys <= 0)
                continue;
            struct panel *panel = &w->panels[i / PANEL];
            strip decay;
            score(w, panel, keys, h->width);
            mask(w->scores, keys, diagonal);
            weigh(w->scores, panel, keys, decay);
            add_values(w, panel, keys, h->width, decay);
        }
    }

    for (int i = 0; i < queries; i += PANEL)
        finish_panel(&w->panels[i / PANEL], h, first + i, cm_smaller(PANEL, queries - i),
                     x->finished);
}

/* `index` counts through the batch. */
static struct head find_head(const struct cm_attention_call *call, int64_t index)
{
    const struct cm_attention *p = &call->problem;
    const struct cm_attention_operands *x = &call->operands;
    int64_t offset = index * p->head_dim,
            kv_offset = index / (p->heads / p->kv_heads) * p->head_dim;
    return (struct head){
        .q = (const float *)x->q + offset,
        .k = (const float *)x->k + kv_offset,
        .v = (const float *)x->v + kv_offset,
        .out = (float *)x->out + offset,
        .partial = (x->partial ? x->partial : (float *)x->out) + offset,
        .lse = x->lse + index,
        .stride = p->batch * p->heads * p->head_dim,
        .kv_stride = p->batch * p->kv_heads * p->head_dim,
        .lse_stride = p->batch * p->heads,
        .width = (int)p->head_dim,
    };
}

/* As large as the cache allows, but small enough to give each of several threads a few blocks. */
static int64_t block_length(int64_t queries, int64_t heads, int threads)
{
    int64_t blocks = cm_pieces(queries, BLOCK);
    if (threads > 1 && blocks * heads < 4 * threads)
        blocks = cm_pieces(4 * threads, heads);
    return round_up(cm_pieces(queries, blocks), PANEL);
}

void CM_SIMD_NAME(cm_attention_cpu)(const void *arguments)
{
    const struct cm_attention_call *call = arguments;
    const struct cm_attention_operands *x = &call->operands;
    int64_t heads = call->problem.batch * call->problem.heads;
    int64_t length = block_length(x->queries, heads, omp_get_max_threads());
    int64_t blocks = cm_pieces(x->queries, length);
#pragma omp parallel for schedule(dynamic)
    for (int64_t task = 0; task < heads * blocks; task++) {
        /* Late blocks go first: under a causal mask they are the long ones. */
        int64_t first = (blocks - 1 - task % blocks) * length;
        struct head head = find_head(call, task / blocks);
        void *workspace =
            call->workspace + (size_t)omp_get_thread_num() * CM_ATTENTION_THREAD_BYTES;
        attend_block(workspace, &head, x, first, cm_smaller(length, x->queries - first));
    }
}
