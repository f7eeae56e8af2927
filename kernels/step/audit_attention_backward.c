/* The audit of attention's backward pass: a few rows of dQ in one head, and a few of dK and dV. */
#include "kernels/step/weighted_sum.h"

#include <inttypes.h>

enum { SLAB_ROWS = 1024 };

struct launch {
    struct cm_audit *audit;
    const struct cm_attention *p;
    const struct cm_attention_backward_operands *x;
    int64_t heads, group; /* query heads: in the whole batch, and to a KV head */
};

struct query {
    int64_t position;
    struct cm_head_row q, dout;
    double lse;
    struct cm_expected delta;
};

struct key {
    int64_t position;
    struct cm_head_row k, v;
};

/* Room for so many rows of each tensor that a query or a key has. */
struct slab {
    double *tensors[3], *lse;
};

static struct slab new_slab(const struct launch *l, int tensors, int64_t rows)
{
    struct slab slab = {.lse = cm_audit_room(l->audit, rows, sizeof(double))};
    for (int i = 0; i < tensors; i++)
        slab.tensors[i] = cm_audit_room(l->audit, rows * l->p->head_dim, sizeof(double));
    return slab;
}

static void read_queries(const struct launch *l, struct cm_extent positions, struct cm_extent heads,
                         const struct slab *slab, struct query *queries)
{
    const void *tensors[] = {l->x->q, l->x->dout, l->x->out};
    int64_t width = l->p->head_dim;
    struct cm_view lse = cm_heads_view(l->x->lse, CM_FP32, l->heads, 1, positions, heads);
    cm_view_read(l->audit->c->stream, &lse, slab->lse);
    for (int i = 0; i < 3; i++) {
        struct cm_view view =
            cm_heads_view(tensors[i], l->p->dtype, l->heads, width, positions, heads);
        cm_view_read(l->audit->c->stream, &view, slab->tensors[i]);
    }
    for (int64_t i = 0; i < positions.count * heads.count; i++) {
        struct cm_head_row dout = cm_head_row(slab->tensors[1] + i * width, width);
        struct cm_head_row out = cm_head_row(slab->tensors[2] + i * width, width);
        queries[i] = (struct query){positions.first + i / heads.count,
                                    cm_head_row(slab->tensors[0] + i * width, width), dout,
                                    slab->lse[i], cm_row_dot(&dout, &out)};
    }
}

static void read_keys(const struct launch *l, struct cm_extent positions, struct cm_extent head,
                      const struct slab *slab, struct key *keys)
{
    const void *tensors[] = {l->x->k, l->x->v};
    int64_t width = l->p->head_dim;
    for (int i = 0; i < 2; i++) {
        struct cm_view view =
            cm_heads_view(tensors[i], l->p->dtype, l->heads / l->group, width, positions, head);
        cm_view_read(l->audit->c->stream, &view, slab->tensors[i]);
    }
    for (int64_t i = 0; i < positions.count; i++)
        keys[i] =
            (struct key){positions.first + i, cm_head_row(slab->tensors[0] + i * width, width),
                         cm_head_row(slab->tensors[1] + i * width, width)};
}

static bool sees(const struct launch *l, const struct query *query, const struct key *key)
{
    return !l->x->causal || key->position <= query->position;
}

static struct cm_row_weight p_of(const struct launch *l, const struct query *query,
                                 const struct key *key)
{
    return cm_probability(l->p->dtype, cm_row_score(&query->q, &key->k), query->lse);
}

/*
 * The two dot products cancel, wholly for a query that sees one key, and their errors do not. dS
 * is rounded to the type before it is scaled.
 */
static struct cm_row_weight ds_of(const struct launch *l, const struct query *query,
                                  const struct key *key, struct cm_row_weight p)
{
    struct cm_expected dp = cm_row_dot(&query->dout, &key->v);
    double excess = dp.value - query->delta.value, scale = 1 / sqrt((double)l->p->head_dim);
    double doubt = (p.value + p.slack) * (dp.slack + query->delta.slack) + p.slack * fabs(excess);
    double size = p.value * fabs(excess) + doubt, least = cm_least_error(l->p->dtype);
    return (struct cm_row_weight){p.value * excess * scale, p.drift,
                                  (doubt + (size < least ? size : least)) * scale};
}

/* `view` is on the gradient, whichever tensor that is. Blocks add to `partial` one by one. */
static void expect(const struct launch *l, const char *name,
                   const struct cm_attention_gradient *gradient, struct cm_view view,
                   const struct cm_weighted_sum *sums, int roundings)
{
    view = cm_view_of(view, name, gradient->partial, CM_FP32);
    const double *before = gradient->resume ? cm_audit_read(l->audit, view) : NULL;
    if (gradient->result)
        view = cm_view_of(view, name, gradient->result, l->p->dtype);
    struct cm_expected *bounds = cm_audit_expect(l->audit, view);
    for (int64_t row = 0; row < view.rows; row++) {
        cm_weighted_bounds(&sums[row], l->p, roundings, bounds + row * view.width);
        double additions = 4 + (double)l->group + (double)sums[row].terms / 64;
        for (int64_t i = row * view.width; before && i < (row + 1) * view.width; i++) {
            bounds[i].value += before[i];
            bounds[i].slack += CM_FP32_UNIT * additions * fabs(before[i]);
        }
    }
}

static void expect_dq(const struct launch *l, struct cm_audit_turn turn)
{
    const struct cm_attention_backward_operands *x = l->x;
    struct cm_extent span = cm_choose_queries(&turn, x->queries, x->keys, x->causal);
    if (!span.count)
        return;
    struct cm_extent head = cm_choose_extent(&turn, l->heads, 1),
                     kv_head = {head.first / l->group, 1};
    int64_t seen = x->causal ? cm_smaller(x->keys, span.first + span.count) : x->keys;
    int64_t step = cm_smaller(SLAB_ROWS, seen);
    struct slab own = new_slab(l, 3, span.count), others = new_slab(l, 2, step);
    struct key *keys = cm_audit_room(l->audit, step, sizeof *keys);
    struct query queries[CM_AUDITED_ROWS];
    struct cm_weighted_sum dq[CM_AUDITED_ROWS] = {0};
    read_queries(l, span, head, &own, queries);

    for (int64_t from = 0; from < seen; from += step) {
        int64_t count = cm_smaller(step, seen - from);
        read_keys(l, (struct cm_extent){from, count}, kv_head, &others, keys);
        for (const struct key *key = keys; key < keys + count; key++)
            for (int64_t i = 0; i < span.count; i++)
                if (sees(l, &queries[i], key))
                    cm_weighted_add(&dq[i], ds_of(l, &queries[i], key, p_of(l, &queries[i], key)),
                                    &key->k);
    }
    expect(l, "dQ", &x->dq, cm_heads_view(NULL, CM_FP32, l->heads, l->p->head_dim, span, head), dq,
           2);
}

/*
 * A key meets every query of a whole group of heads, which makes it the dearest thing to check.
 * Where that is too many, most turns get late keys under a mask, and without one get none.
 */
static struct cm_extent choose_keys(const struct launch *l, struct cm_audit_turn *turn)
{
    const struct cm_attention_backward_operands *x = l->x;
    int64_t wanted = CM_AUDITED_ROWS / 2, earliest = x->queries - CM_AFFORDABLE_ROWS / l->group;
    if (cm_turn_affords(turn, x->queries * l->group, CM_AFFORDABLE_ROWS))
        return cm_choose_extent(turn, x->keys, wanted);
    if (!x->causal || earliest >= x->keys)
        return (struct cm_extent){0};
    struct cm_extent late = cm_choose_extent(turn, x->keys - earliest, wanted);
    return (struct cm_extent){earliest + late.first, late.count};
}

static void expect_dk_and_dv(const struct launch *l, struct cm_audit_turn turn)
{
    const struct cm_attention_backward_operands *x = l->x;
    struct cm_extent span = choose_keys(l, &turn);
    if (!span.count)
        return;
    struct cm_extent head = cm_choose_extent(&turn, l->heads / l->group, 1);
    struct cm_extent group = {head.first * l->group, l->group};
    int64_t step = cm_smaller(cm_pieces(SLAB_ROWS, l->group), x->queries);
    struct slab own = new_slab(l, 2, span.count), others = new_slab(l, 3, step * l->group);
    struct query *queries = cm_audit_room(l->audit, step * l->group, sizeof *queries);
    struct key keys[CM_AUDITED_ROWS];
    struct cm_weighted_sum dk[CM_AUDITED_ROWS] = {0}, dv[CM_AUDITED_ROWS] = {0};
    read_keys(l, span, head, &own, keys);

    for (int64_t from = x->causal ? span.first : 0; from < x->queries; from += step) {
        int64_t count = cm_smaller(step, x->queries - from);
        read_queries(l, (struct cm_extent){from, count}, group, &others, queries);
        for (const struct query *query = queries; query < queries + count * l->group; query++) {
            for (int64_t i = 0; i < span.count && sees(l, query, &keys[i]); i++) {
                struct cm_row_weight p = p_of(l, query, &keys[i]);
                cm_weighted_add(&dv[i], p, &query->dout);
                cm_weighted_add(&dk[i], ds_of(l, query, &keys[i], p), &query->q);
            }
        }
    }
    struct cm_view view =
        cm_heads_view(NULL, CM_FP32, l->heads / l->group, l->p->head_dim, span, head);
    expect(l, "dK", &x->dk, view, dk, 2);
    expect(l, "dV", &x->dv, view, dv, 1);
}

void cm_audit_attention_backward(struct cm_audit *audit, const struct cm_attention *p,
                                 const struct cm_attention_backward_operands *x)
{
    if (!cm_audit_begin(audit, (int64_t[CM_SHAPE_NUMBERS]){-4, x->queries, x->keys, x->causal},
                        "attention's backward pass of %" PRId64 " queries and %" PRId64 " keys",
                        x->queries, x->keys))
        return;
    struct launch l = {audit, p, x, p->batch * p->heads, p->heads / p->kv_heads};
    expect_dq(&l, audit->turn);
    expect_dk_and_dv(&l, (struct cm_audit_turn){audit->turn.number, ~audit->turn.key});
}
