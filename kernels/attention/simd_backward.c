/*
 * Attention's backward pass on the CPU. A thread packs a block of one head's keys, and takes tiles
 * of queries past it. All five products of a tile take single numbers of one matrix times vectors
 * along the rows of another: of keys for P and dS, and of the head's width for the gradients.
 *
 * Where whole KV heads cannot be shared out evenly, each one's keys and queries are dealt into as
 * many hands as it takes. In a round, every hand of keys meets a different hand of queries, so no
 * two threads add to one row, and the order of the sums is the same every time.
 */
#include "kernels/attention/cpu.h"
#include "kernels/simd.h"

#include <math.h>
#include <omp.h>

/* ROWS x VECTORS accumulators leave just enough registers for the operands. */
enum { ROWS = 6, VECTORS = CM_SIMD_BYTES == 64 ? 4 : 2 };
#include "kernels/attention/simd_product.h"

enum { KEYS = 192, QUERIES = 96, SCORE_PITCH = KEYS + LINE };

struct workspace {
    /* Transposed, and scaled so that products give P's power of two and dS's other factor. */
    strip k_across[KEYS / PANEL][WIDEST], v_across[KEYS / PANEL][WIDEST];
    strip k[WIDEST / PANEL][KEYS], dk[WIDEST / PANEL][KEYS], dv[WIDEST / PANEL][KEYS];

    float q[QUERIES][HEAD_PITCH], dout[QUERIES][HEAD_PITCH];
    float p[QUERIES][SCORE_PITCH], ds[QUERIES][SCORE_PITCH];
    float lse[QUERIES], delta[QUERIES]; /* scaled likewise */
    struct coming coming;
};
_Static_assert(sizeof(struct workspace) <= CM_ATTENTION_THREAD_BYTES,
               "a thread's share is too small");

/* Some positions of one head: `row` is the first's, and the next is `step` rows on. */
struct run {
    int64_t first, row, step;
    int count;
};

/* A tile's query i sees the block's keys up to `diagonal` + i. */
struct tile {
    int queries, keys, width, diagonal;
};

/* The type is fp32, so a result can hold its own sum. */
static float *sum_of(const struct cm_attention_gradient *gradient)
{
    return gradient->result ? gradient->result : gradient->partial;
}

/* The first of the tile's queries to see a key. */
static int first_seeing(const struct tile *t, int key)
{
    return key > t->diagonal ? key - t->diagonal : 0;
}

/*
 * The products read whole groups of ROWS queries and of ROWS keys, which may straddle two panels,
 * so a panel's P and dS start that much before the first query to see it.
 */
static int first_group(const struct tile *t, int key)
{
    return first_seeing(t, key - (ROWS - 1)) / ROWS * ROWS;
}

/* One panel of Q K^T or dOut V^T. Inlined, it would lose registers to the constants of exp2. */
static __attribute__((noinline)) void score(float (*to)[SCORE_PITCH],
                                            const float (*rows)[HEAD_PITCH], const strip *across,
                                            const struct tile *t, int key, struct coming *coming)
{
    for (int query = first_group(t, key); query < t->queries; query += ROWS) {
        strip sums[ROWS];
        prefetch_row(coming, t->width);
        multiply(sums, rows + query, HEAD_PITCH, 1, across, PANEL, t->width);
        CM_UNROLL
        for (int i = 0; i < ROWS; i++) {
            CM_UNROLL
            for (int v = 0; v < VECTORS; v++)
                ((floats *)&to[query + i][key])[v] = sums[i][v];
        }
    }
}

/* Turns those into P and dS. */
static void weigh(struct workspace *w, const struct tile *t, int key)
{
    ints lane;
    for (int i = 0; i < LANES; i++)
        lane[i] = i;
    for (int i = first_group(t, key), end = round_up(t->queries, ROWS); i < end; i++) {
        floats *p = (floats *)&w->p[i][key], *ds = (floats *)&w->ds[i][key];
        float lse = w->lse[i], delta = w->delta[i];
        int seen = cm_smaller(t->keys, t->diagonal + i + 1) - key;
        CM_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            floats weight = exp2_negative(p[v] - lse);
            if (seen < PANEL)
                weight = select_where(lane < seen - v * LANES, weight, broadcast(0));
            p[v] = weight;
            ds[v] = weight * (ds[v] - delta);
        }
    }
}

/* dV += P^T dOut, or dK += dS^T Q. */
static void add_to_keys(strip (*gradient)[KEYS], const float (*weights)[SCORE_PITCH],
                        const float (*rows)[HEAD_PITCH], const struct tile *t)
{
    for (int d = 0; d < t->width; d += PANEL) {
        for (int key = 0; key < t->keys; key += ROWS) {
            int query = first_seeing(t, key);
            strip sums[ROWS], *to = &gradient[d / PANEL][key];
            multiply(sums, &weights[query][key], 1, SCORE_PITCH, &rows[query][d], HEAD_PITCH,
                     t->queries - query);
            CM_UNROLL
            for (int i = 0; i < ROWS; i++) {
                CM_UNROLL
                for (int v = 0; v < VECTORS; v++)
                    to[i][v] += sums[i][v];
            }
        }
    }
}

/* dQ += dS K, in the caller's memory. */
static void add_to_queries(float *dq, int64_t stride, const struct workspace *w,
                           const struct tile *t)
{
    for (int d = 0; d < t->width; d += PANEL) {
        for (int query = 0; query < t->queries; query += ROWS) {
            int rows = cm_smaller(ROWS, t->queries - query);
            for (int i = 0; i < rows; i++)
                for (int line = 0; line < PANEL; line += LINE)
                    __builtin_prefetch(dq + (query + i) * stride + d + line, 1);
            strip sums[ROWS];
            multiply(sums, w->ds + query, SCORE_PITCH, 1, w->k[d / PANEL], PANEL,
                     cm_smaller(t->keys, t->diagonal + query + ROWS));
            CM_UNROLL
            for (int i = 0; i < ROWS; i++) {
                CM_UNROLL
                for (int v = 0; v < VECTORS; v++)
                    if (i < rows)
                        ((loose_floats *)(dq + (query + i) * stride + d))[v] += sums[i][v];
            }
        }
    }
}

static void pack_keys(struct workspace *w, const struct cm_attention_backward_call *call,
                      struct run keys)
{
    int width = (int)call->problem.head_dim;
    float scale = (float)(1 / sqrt(width)), power = (float)(M_LOG2E / sqrt(width));
    /* Columns past the last key repeat it, and are masked. */
    for (int key = 0; key < round_up(keys.count, PANEL); key++) {
        int64_t at = (keys.row + cm_smaller(key, keys.count - 1) * keys.step) * width;
        const float *k = (const float *)call->operands.k + at;
        const float *v = (const float *)call->operands.v + at;
        for (int d = 0; d < width; d++) {
            ((float *)w->k_across[key / PANEL][d])[key % PANEL] = k[d] * power;
            ((float *)w->v_across[key / PANEL][d])[key % PANEL] = v[d] * scale;
        }
        for (int d = 0; d < width; d += PANEL) {
            memcpy(w->k[d / PANEL][key], k + d, sizeof(strip));
            memset(w->dk[d / PANEL][key], 0, sizeof(strip));
            memset(w->dv[d / PANEL][key], 0, sizeof(strip));
        }
    }
}

/* Rows past the last query repeat it; their results are never used. */
static void pack_queries(struct workspace *w, const struct cm_attention_backward_call *call,
                         struct run queries)
{
    const struct cm_attention_backward_operands *x = &call->operands;
    int width = (int)call->problem.head_dim;
    for (int i = 0; i < round_up(queries.count, ROWS); i++) {
        int64_t row = queries.row + cm_smaller(i, queries.count - 1) * queries.step;
        copy_row(w->q[i], (const float *)x->q + row * width, width);
        copy_row(w->dout[i], (const float *)x->dout + row * width, width);
        w->lse[i] = x->lse[row] * (float)M_LOG2E;
        w->delta[i] = call->delta[row];
    }
}

static void unpack_keys(float *to, const strip (*gradient)[KEYS], struct run keys, int width)
{
    for (int key = 0; key < keys.count; key++) {
        loose_floats *row = (loose_floats *)(to + (keys.row + key * keys.step) * width);
        for (int v = 0; v < width / LANES; v++)
            row[v] += gradient[v / VECTORS][key][v % VECTORS];
    }
}

static void meet(struct workspace *w, const struct cm_attention_backward_call *call,
                 struct run keys, struct run queries)
{
    const struct cm_attention_backward_operands *x = &call->operands;
    int diagonal = x->causal ? cm_smaller(queries.first - keys.first, KEYS) : KEYS;
    struct tile t = {queries.count, cm_smaller(keys.count, diagonal + queries.count),
                     (int)call->problem.head_dim, diagonal};
    pack_queries(w, call, queries);
    for (int key = 0; key < t.keys; key += PANEL) {
        score(w->p, w->q, w->k_across[key / PANEL], &t, key, &w->coming);
        score(w->ds, w->dout, w->v_across[key / PANEL], &t, key, &w->coming);
        weigh(w, &t, key);
    }
    /* The last group of keys may reach past the last panel. */
    for (int key = round_up(t.keys, PANEL); key < round_up(t.keys, ROWS); key++)
        for (int i = 0; i < t.queries; i++)
            w->p[i][key] = w->ds[i][key] = 0;
    add_to_keys(w->dv, w->p, w->dout, &t);
    add_to_keys(w->dk, w->ds, w->q, &t);
    add_to_queries(sum_of(&x->dq) + queries.row * t.width, queries.step * t.width, w, &t);
}

/* Dealt to and fro, so that under a causal mask each hand has as much early as late. */
static int64_t hand_of(int64_t piece, int64_t hands)
{
    return piece / hands % 2 ? hands - 1 - piece % hands : piece % hands;
}

/* The longest pieces, in whole `units`, that go to and fro a whole number of times. */
static int piece_length(int64_t positions, int64_t hands, int longest, int unit)
{
    int64_t lap = hands > 1 ? 2 * hands : 1;
    int64_t pieces = (positions + lap * longest - 1) / (lap * longest) * lap;
    return round_up(cm_pieces(positions, pieces), unit);
}

/* One hand of the queries of a KV head's group, as a block of keys goes through it. */
struct hand {
    int64_t kv_head, hands, index;
    int length;           /* of a tile */
    int64_t tile, lowest; /* the next to look at, counting through the group, and the first query */
};

/* It has no queries at the hand's end. */
static struct run next_tile(struct hand *h, const struct cm_attention_backward_call *call)
{
    const struct cm_attention *p = &call->problem;
    int64_t queries = call->operands.queries, tiles = cm_pieces(queries, h->length);
    int64_t group = p->heads / p->kv_heads, step = p->batch * p->heads;
    while (h->tile < group * tiles) {
        int64_t tile = h->tile++, first = tile % tiles * h->length;
        int end = cm_smaller(first + h->length, queries);
        first = first > h->lowest ? first : h->lowest;
        if (first < end && hand_of(tile, h->hands) == h->index)
            return (struct run){first, first * step + h->kv_head * group + tile / tiles, step,
                                (int)(end - first)};
    }
    return (struct run){0};
}

static void play(struct workspace *w, const struct cm_attention_backward_call *call,
                 int64_t kv_head, int64_t hands, int64_t key_hand, int64_t query_hand)
{
    const struct cm_attention *p = &call->problem;
    const struct cm_attention_backward_operands *x = &call->operands;
    int64_t kv_heads = p->batch * p->kv_heads, group = p->heads / p->kv_heads;
    int width = (int)p->head_dim, block = piece_length(x->keys, hands, KEYS, PANEL);
    int length = piece_length(x->queries, cm_pieces(hands, group), QUERIES, ROWS);
    for (int64_t key = 0; key < x->keys; key += block) {
        if (hand_of(key / block, hands) != key_hand)
            continue;
        struct run keys = {key, key * kv_heads + kv_head, kv_heads,
                           cm_smaller(block, x->keys - key)};
        struct hand hand = {kv_head, hands, query_hand, length, .lowest = x->causal ? key : 0};
        struct run queries = next_tile(&hand, call);
        if (queries.count == 0)
            continue;
        pack_keys(w, call, keys);
        for (struct run next; queries.count > 0; queries = next) {
            next = next_tile(&hand, call);
            w->coming =
                (struct coming){{x->q, x->dout}, next.row * width, next.step * width, next.count};
            meet(w, call, keys, queries);
        }
        unpack_keys(sum_of(&x->dk), w->dk, keys, width);
        unpack_keys(sum_of(&x->dv), w->dv, keys, width);
    }
}

/* The fewest hands that keep the threads busy for nine tenths of the time. */
static int64_t count_hands(int64_t kv_heads, int64_t threads)
{
    int64_t hands = 1;
    while (10 * kv_heads * hands < 9 * cm_pieces(kv_heads * hands, threads) * threads)
        hands++;
    return hands;
}

static void start_row(const struct cm_attention_gradient *gradient, int64_t row, int64_t width)
{
    float *sum = sum_of(gradient) + row * width;
    if (!gradient->resume)
        memset(sum, 0, width * sizeof *sum);
    else if (gradient->result)
        memcpy(sum, gradient->partial + row * width, width * sizeof *sum);
}

static float find_delta(const float *dout, const float *out, int64_t width)
{
    floats sums = broadcast(0);
    for (int64_t d = 0; d < width; d += LANES)
        sums += *(const loose_floats *)(dout + d) * *(const loose_floats *)(out + d);
    float sum = 0;
    for (int i = 0; i < LANES; i++)
        sum += sums[i];
    return sum / sqrtf((float)width);
}

void CM_SIMD_NAME(cm_attention_backward_cpu)(const void *arguments)
{
    const struct cm_attention_backward_call *call = arguments;
    const struct cm_attention *p = &call->problem;
    const struct cm_attention_backward_operands *x = &call->operands;
    int64_t kv_heads = p->batch * p->kv_heads, width = p->head_dim;
    int64_t hands = count_hands(kv_heads, omp_get_max_threads());
#pragma omp parallel
    {
        void *workspace =
            call->workspace + (size_t)omp_get_thread_num() * CM_ATTENTION_THREAD_BYTES;
#pragma omp for nowait
        for (int64_t row = 0; row < x->queries * p->batch * p->heads; row++) {
            call->delta[row] = find_delta((const float *)x->dout + row * width,
                                          (const float *)x->out + row * width, width);
            start_row(&x->dq, row, width);
        }
#pragma omp for
        for (int64_t row = 0; row < x->keys * kv_heads; row++) {
            start_row(&x->dk, row, width);
            start_row(&x->dv, row, width);
        }
        for (int64_t round = 0; round < hands; round++) {
#pragma omp for schedule(dynamic)
            for (int64_t task = 0; task < kv_heads * hands; task++)
                play(workspace, call, task / hands, hands, task % hands, (task + round) % hands);
        }
    }
}
