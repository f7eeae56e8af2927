/*
 * Decoding on a CPU. Four queries at a time go over a block of keys, which stays in the first-level
 * cache for the next four. One page at a time is too short a run to keep memory busy, so a piece is
 * cut into strands, and a block takes one key of each. Each load also asks for the same place in a
 * later block.
 */
#include "kernels/simd.h"

#include "kernels/decode_attention/cpu.h"

#include <math.h>

enum { ROWS = CM_DECODE_CPU_ROWS, KEYS = 8, WIDEST = 128, LINE_FLOATS = 16 };
enum { AHEAD = 3, RING = AHEAD + 1 }; /* blocks */
/* A vector of scores has ROWS for each of so many keys. */
enum { VECTOR_KEYS = LANES / ROWS, SCORE_VECTORS = KEYS / VECTOR_KEYS };
enum { COLUMN_VECTORS = LANES == 16 ? 4 : 2 };

/* ROWS queries, and their results so far. Lane l of `top` and `sum` belongs to row l % ROWS. */
struct band {
    floats q[WIDEST / LANES][ROWS]; /* scaled, so that scores are powers of two */
    floats out[WIDEST / LANES][ROWS];
    floats top, sum;
};

union scores {
    floats vectors[SCORE_VECTORS];
    float of[KEYS][ROWS];
};

/* Where its keys are in K or V. Those past `count` repeat the piece's last. */
struct block {
    int64_t at[KEYS];
    int count;
};

/* The sums of neighbouring lanes: a's, and then b's. */
CM_SIMD_INLINE floats add_pairs(floats a, floats b)
{
#if CM_SIMD_BYTES == 64
    const ints even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(a, (__m512i)even, b) +
           _mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
#elif CM_SIMD_BYTES == 32
    return (floats)_mm256_permute4x64_pd((__m256d)_mm256_hadd_ps(a, b), 0xd8);
#else
    return (floats){a[0], a[2], b[0], b[2]} + (floats){a[1], a[3], b[1], b[3]};
#endif
}

/* Lane l is the sum of the l-th vector's lanes. */
CM_SIMD_INLINE floats sum_each(floats vectors[LANES])
{
    CM_UNROLL
    for (int i = 0; i < LANES - 1; i++)
        vectors[i] = add_pairs(vectors[2 * i % LANES], vectors[(2 * i + 1) % LANES]);
    return vectors[LANES - 2];
}

/* Gives each lane the largest of its row's. */
CM_SIMD_INLINE floats row_maximum(floats x)
{
#if CM_SIMD_BYTES == 64
    x = maximum(x, _mm512_shuffle_f32x4(x, x, 0x4e));
    return maximum(x, _mm512_shuffle_f32x4(x, x, 0xb1));
#elif CM_SIMD_BYTES == 32
    return maximum(x, _mm256_permute2f128_ps(x, x, 1));
#else
    return x;
#endif
}

/* `next` is the block to ask for, or NULL if another band has done that. */
CM_SIMD_INLINE void score(union scores *s, const struct band *band, const float *k,
                          const struct block *block, const struct block *next, int width)
{
    for (int first = 0; first < KEYS; first += VECTOR_KEYS) {
        floats dots[LANES] = {0};
        CM_UNROLL
        for (int d = 0; d < width; d += LANES) {
            CM_UNROLL
            for (int j = 0; j < VECTOR_KEYS; j++) {
                floats key = *(const loose_floats *)(k + block->at[first + j] + d);
                if (next && d % LINE_FLOATS == 0)
                    __builtin_prefetch(k + next->at[first + j] + d, 0, 2);
                CM_UNROLL
                for (int row = 0; row < ROWS; row++)
                    dots[j * ROWS + row] += key * band->q[d / LANES][row];
            }
        }
        s->vectors[first / VECTOR_KEYS] = sum_each(dots);
    }
    for (int j = block->count; j < KEYS; j++)
        for (int row = 0; row < ROWS; row++)
            s->of[j][row] = -INFINITY;
}

/* Turns scores into weights under a new maximum, and returns what that does to earlier ones. */
CM_SIMD_INLINE floats weigh(union scores *s, struct band *band)
{
    floats top = band->top;
    CM_UNROLL
    for (int i = 0; i < SCORE_VECTORS; i++)
        top = maximum(top, s->vectors[i]);
    top = row_maximum(top);
    /* The polynomial's 2^0 is not quite 1, and would compound over a long row. */
    floats decay = select_where(top > band->top, exp2_negative(band->top - top), broadcast(1));
    floats sum = {0};
    CM_UNROLL
    for (int i = 0; i < SCORE_VECTORS; i++)
        sum += s->vectors[i] = exp2_negative(s->vectors[i] - top);
    band->top = top;
    band->sum = band->sum * decay + sum;
    return decay;
}

CM_SIMD_INLINE void add_values(struct band *band, const union scores *s, floats decay,
                               const float *v, const struct block *block, const struct block *next,
                               int width)
{
    for (int first = 0; first < width / LANES; first += COLUMN_VECTORS) {
        floats sums[COLUMN_VECTORS][ROWS] = {0};
        for (int j = 0; j < block->count; j++) {
            CM_UNROLL
            for (int i = 0; i < COLUMN_VECTORS; i++) {
                int d = (first + i) * LANES;
                floats value = *(const loose_floats *)(v + block->at[j] + d);
                if (next && i * LANES % LINE_FLOATS == 0)
                    __builtin_prefetch(v + next->at[j] + d, 0, 2);
                CM_UNROLL
                for (int row = 0; row < ROWS; row++)
                    sums[i][row] += value * s->of[j][row];
            }
        }
        CM_UNROLL
        for (int i = 0; i < COLUMN_VECTORS * ROWS; i++) {
            floats *out = &band->out[first + i / ROWS][i % ROWS];
            *out = *out * decay[i % ROWS] + sums[i / ROWS][i % ROWS];
        }
    }
}

static int query_of(const struct cm_decode *p, const struct cm_decode_piece *piece, int row)
{
    return cm_decode_query((int)p->heads, (int)(p->heads / p->kv_heads), piece->kv_head,
                           piece->first_row + row);
}

static int blocks_in(const struct cm_decode_piece *piece)
{
    return (piece->end_key - piece->first_key + KEYS - 1) / KEYS;
}

static void locate(struct block *block, const struct cm_decode *p, const int32_t *pages,
                   const struct cm_decode_piece *piece, int index)
{
    unsigned size = p->page_size, strand = blocks_in(piece), last = piece->end_key - 1;
    block->count = 0;
    for (unsigned j = 0, wanted = piece->first_key + index; j < KEYS; j++, wanted += strand) {
        unsigned key = wanted < last ? wanted : last;
        int64_t page = pages[key / size];
        block->at[j] = ((page * p->kv_heads + piece->kv_head) * size + key % size) * p->head_dim;
        block->count += wanted <= last;
    }
}

/* Rows that fill up the last band are zero. */
static void start(struct band *bands, const struct cm_decode_call *call,
                  const struct cm_decode_piece *piece)
{
    const struct cm_decode *p = &call->layout.problem;
    float scale = (float)(M_LOG2E / sqrt((double)p->head_dim));
    for (int row = 0; row < piece->rows; row++) {
        const float *q = (const float *)call->operands.q + query_of(p, piece, row) * p->head_dim;
        if (row % ROWS == 0)
            bands[row / ROWS] = (struct band){.top = broadcast(-INFINITY)};
        for (int d = 0; d < p->head_dim; d += LANES)
            bands[row / ROWS].q[d / LANES][row % ROWS] = *(const loose_floats *)(q + d) * scale;
    }
}

static float *partial_lse(const struct cm_decode_call *call)
{
    return call->operands.workspace + call->layout.partial_rows * call->layout.problem.head_dim;
}

static void finish(const struct band *bands, const struct cm_decode_call *call,
                   const struct cm_decode_piece *piece)
{
    const struct cm_decode *p = &call->layout.problem;
    bool whole = piece->partial < 0;
    for (int row = 0; row < piece->rows; row++) {
        const struct band *band = &bands[row / ROWS];
        float sum = 0;
        for (int lane = row % ROWS; lane < LANES; lane += ROWS)
            sum += band->sum[lane];
        float lse = band->top[row % ROWS] + log2f(sum);
        int64_t index = whole ? query_of(p, piece, row) : piece->partial + row;
        float *out = whole ? call->operands.out : call->operands.workspace;
        for (int d = 0; d < p->head_dim; d += LANES)
            *(loose_floats *)(out + index * p->head_dim + d) =
                band->out[d / LANES][row % ROWS] * (1 / sum);
        if (whole)
            call->operands.lse[index] = lse * (float)M_LN2;
        else
            partial_lse(call)[index] = lse;
    }
}

CM_SIMD_INLINE void attend_block(struct band *band, const struct cm_decode_operands *x,
                                 const struct block *block, const struct block *next, int width)
{
    union scores s;
    score(&s, band, x->k, block, next, width);
    floats decay = weigh(&s, band);
    add_values(band, &s, decay, x->v, block, next, width);
}

CM_SIMD_INLINE void attend(const struct cm_decode_call *call, const struct cm_decode_piece *piece,
                           int width)
{
    const struct cm_decode *p = &call->layout.problem;
    const int32_t *pages =
        call->operands.table + piece->first_row / (p->heads / p->kv_heads) * p->table_width;
    struct band bands[CM_DECODE_MOST_ROWS / ROWS];
    struct block blocks[RING];
    start(bands, call, piece);
    for (int i = 0; i < AHEAD; i++)
        locate(&blocks[i], p, pages, piece, i);
    for (int i = 0; i < blocks_in(piece); i++) {
        struct block *block = &blocks[i % RING], *next = &blocks[(i + AHEAD) % RING];
        locate(next, p, pages, piece, i + AHEAD);
        attend_block(&bands[0], &call->operands, block, next, width);
        for (int row = ROWS; row < piece->rows; row += ROWS)
            attend_block(&bands[row / ROWS], &call->operands, block, NULL, width);
    }
    finish(bands, call, piece);
}

static void merge_row(const struct cm_decode_call *call, const struct cm_decode_merge *merge)
{
    int64_t width = call->layout.problem.head_dim;
    int count = merge->prefix.count + merge->own.count;
    const float *lse = partial_lse(call);
    float top = -INFINITY, sum = 0;
    floats sums[WIDEST / LANES] = {0};
    for (int i = 0; i < count; i++)
        top = fmaxf(top, lse[cm_decode_partial(merge, i)]);
    for (int i = 0; i < count; i++) {
        int row = cm_decode_partial(merge, i);
        const loose_floats *part = (const loose_floats *)(call->operands.workspace + row * width);
        float weight = exp2f(lse[row] - top);
        sum += weight;
        for (int d = 0; d < width / LANES; d++)
            sums[d] += part[d] * weight;
    }
    loose_floats *out = (loose_floats *)((float *)call->operands.out + merge->query * width);
    for (int d = 0; d < width / LANES; d++)
        out[d] = sums[d] * (1 / sum);
    call->operands.lse[merge->query] = (top + log2f(sum)) * (float)M_LN2;
}

void CM_SIMD_NAME(cm_decode_cpu)(const void *arguments)
{
    const struct cm_decode_call *call = arguments;
    const struct cm_decode_layout *layout = &call->layout;
    const int32_t *schedule = call->operands.schedule, *starts = schedule + CM_DECODE_STARTS;
    const struct cm_decode_piece *pieces =
        (const struct cm_decode_piece *)(schedule + cm_decode_pieces_at(layout->workers));
    const struct cm_decode_merge *merges =
        (const struct cm_decode_merge *)(schedule + layout->merges_at);
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int worker = 0; worker < layout->workers; worker++) {
            for (int i = starts[worker]; i < starts[worker + 1]; i++) {
                if (layout->problem.head_dim == 64)
                    attend(call, &pieces[i], 64);
                else
                    attend(call, &pieces[i], 128);
            }
        }
#pragma omp for schedule(static) nowait
        for (int i = 0; i < schedule[CM_DECODE_MERGE_COUNT]; i++)
            merge_row(call, &merges[i]);
    }
}
