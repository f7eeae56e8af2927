/* The audits of attention's forward pass and of decode: a few queries that share their keys. */
#include "kernels/step/weighted_sum.h"

#include <inttypes.h>

enum { SLAB_KEYS = 1024 };

/* One KV head's, at even steps or in pages. */
struct keys {
    const void *k, *v;
    int64_t count;
    int64_t first, stride; /* elements: to the head's first key, and from a key to the next */
    const double *pages;
    int64_t page_size, page_stride;
};

struct query {
    struct cm_head_row row;
    int64_t seen;
    struct cm_expected *scores, lse;
    struct cm_weighted_sum out;
    /* What earlier launches left, or NULL. */
    const double *partial, *earlier_lse;
};

struct rows {
    struct cm_audit *audit;
    const struct cm_attention *problem;
    struct keys keys;
    int64_t count;
    struct query queries[CM_AUDITED_ROWS];
};

/* Reads as many keys from `from` on as one download can bring, and gives their number. */
static int64_t read_keys(const struct rows *r, const void *tensor, int64_t from, double *slab)
{
    const struct keys *keys = &r->keys;
    struct cm_view view = {
        .tensor = tensor,
        .dtype = r->problem->dtype,
        .first = keys->first + from * keys->stride,
        .rows = cm_smaller(SLAB_KEYS, keys->count - from),
        .width = r->problem->head_dim,
        .stride = keys->stride,
    };
    if (keys->pages) {
        int64_t page = (int64_t)keys->pages[from / keys->page_size], slot = from % keys->page_size;
        view.first = page * keys->page_stride + keys->first + slot * keys->stride;
        view.rows = cm_smaller(view.rows, keys->page_size - slot);
    }
    cm_view_read(r->audit->c->stream, &view, slab);
    return view.rows;
}

typedef void meeting(const struct rows *, struct query *, int64_t key, const struct cm_head_row *);

static void meet_keys(struct rows *r, const void *tensor, meeting *meet)
{
    int64_t width = r->problem->head_dim;
    double *slab =
        cm_audit_room(r->audit, cm_smaller(SLAB_KEYS, r->keys.count) * width, sizeof *slab);
    for (int64_t from = 0, count; from < r->keys.count; from += count) {
        count = read_keys(r, tensor, from, slab);
        for (int64_t key = from; key < from + count; key++) {
            struct cm_head_row row = cm_head_row(slab + (key - from) * width, width);
            for (struct query *query = r->queries; query < r->queries + r->count; query++)
                if (key < query->seen)
                    meet(r, query, key, &row);
        }
    }
}

static void score(const struct rows *r, struct query *query, int64_t key,
                  const struct cm_head_row *k)
{
    (void)r;
    query->scores[key] = cm_row_score(&query->row, k);
}

/* An error in the sum of exponentials is one in every weight. */
static void weigh(const struct rows *r, struct query *query, int64_t key,
                  const struct cm_head_row *v)
{
    struct cm_row_weight p =
        cm_probability(r->problem->dtype, query->scores[key], query->lse.value);
    p.drift += query->lse.slack;
    cm_weighted_add(&query->out, p, v);
}

/* Beside a peak, every small term of a thread's sum can be lost. */
static struct cm_expected log_sum_exp(const struct cm_expected *scores, int64_t count)
{
    double top = -INFINITY, sum = 0, slack = 0;
    for (int64_t i = 0; i < count; i++)
        top = scores[i].value > top ? scores[i].value : top;
    for (int64_t i = 0; i < count; i++) {
        double weight = exp(scores[i].value - top);
        sum += weight;
        slack += weight * scores[i].slack;
    }
    double lse = top + log(sum), terms = (double)count;
    double units = 64 + 8 * (fabs(top) + fabs(lse)) + 4 * sqrt(terms) + terms / 8;
    return (struct cm_expected){lse, slack / sum + CM_FP32_UNIT * units};
}

/* What earlier launches left counts as one more key, with their lse as its score. */
static void attend(struct rows *r)
{
    struct query *end = r->queries + r->count;
    for (struct query *query = r->queries; query < end; query++)
        query->scores = cm_audit_room(r->audit, query->seen + 1, sizeof *query->scores);
    meet_keys(r, r->keys.k, score);
    for (struct query *query = r->queries; query < end; query++) {
        if (query->partial)
            query->scores[query->seen].value = *query->earlier_lse;
        query->lse = log_sum_exp(query->scores, query->seen + (query->partial != NULL));
        if (query->partial) {
            struct cm_head_row partial = cm_head_row(query->partial, r->problem->head_dim);
            weigh(r, query, query->seen, &partial);
        }
    }
    meet_keys(r, r->keys.v, weigh);
}

static void read_queries(struct rows *r, struct cm_view q)
{
    const double *values = cm_audit_read(r->audit, q);
    r->count = q.rows;
    for (int64_t i = 0; i < r->count; i++)
        r->queries[i] = (struct query){cm_head_row(values + i * q.width, q.width), r->keys.count};
}

/* The view has a row for each query; those from `first` to before `end` are meant. */
static void expect_rows(const struct rows *r, struct cm_view all, int64_t first, int64_t end)
{
    if (first >= end)
        return;
    struct cm_expected *bounds =
        cm_audit_expect(r->audit, cm_view_rows(all, (struct cm_extent){first, end - first}));
    for (int64_t i = first; i < end; i++)
        cm_weighted_bounds(&r->queries[i].out, r->problem, 1, bounds + (i - first) * all.width);
}

static void expect_lse(const struct rows *r, struct cm_view lse)
{
    lse.name = "lse";
    struct cm_expected *bounds = cm_audit_expect(r->audit, lse);
    for (int64_t i = 0; i < r->count; i++)
        bounds[i] = r->queries[i].lse;
}

void cm_audit_attention(struct cm_audit *audit, const struct cm_attention *p,
                        const struct cm_attention_operands *x)
{
    if (!cm_audit_begin(audit, (int64_t[CM_SHAPE_NUMBERS]){-2, x->queries, x->keys, x->causal},
                        "attention of %" PRId64 " queries and %" PRId64 " keys", x->queries,
                        x->keys))
        return;
    struct cm_extent span = cm_choose_queries(&audit->turn, x->queries, x->keys, x->causal);
    if (!span.count)
        return;
    int64_t heads = p->batch * p->heads, group = p->heads / p->kv_heads, width = p->head_dim;
    struct cm_extent head = cm_choose_extent(&audit->turn, heads, 1);
    struct cm_view q = cm_heads_view(x->q, p->dtype, heads, width, span, head);
    struct cm_view lse = cm_heads_view(x->lse, CM_FP32, heads, 1, span, head);
    struct cm_view partial = cm_view_of(q, "partial", x->partial, CM_FP32);

    int64_t keys = x->causal ? cm_smaller(x->keys, span.first + span.count) : x->keys;
    struct rows r = {
        audit, p, {x->k, x->v, keys, head.first / group * width, heads / group * width}};
    read_queries(&r, q);
    for (int64_t i = 0; x->causal && i < r.count; i++)
        r.queries[i].seen = cm_smaller(keys, span.first + i + 1);
    if (x->resume) {
        const double *rows = cm_audit_read(audit, partial), *totals = cm_audit_read(audit, lse);
        for (int64_t i = 0; i < r.count; i++) {
            r.queries[i].partial = rows + i * width;
            r.queries[i].earlier_lse = totals + i;
        }
    }
    attend(&r);

    int64_t finished = x->finished < span.first ? 0 : cm_smaller(x->finished - span.first, r.count);
    expect_rows(&r, cm_view_of(q, "out", x->out, p->dtype), 0, finished);
    expect_rows(&r, partial, finished, r.count);
    expect_lse(&r, lse);
}

/* NULL if the table leads outside the cache. */
static const double *read_pages(struct cm_audit *audit, const struct cm_decode *p,
                                const int32_t *table, int64_t request, int64_t length)
{
    int64_t count = cm_pieces(length, p->page_size);
    const double *pages = cm_audit_read(
        audit, (struct cm_view){NULL, table, CM_INT32, request * p->table_width, 1, count});
    for (int64_t i = 0; i < count; i++) {
        if (pages[i] < 0 || pages[i] >= (double)p->pages) {
            cm_audit_give_up(audit, "the table names a page that the cache does not have");
            return NULL;
        }
    }
    return pages;
}

void cm_audit_decode(struct cm_audit *audit, const struct cm_decode *p,
                     const struct cm_decode_operands *x, const int32_t *lengths)
{
    if (!cm_audit_begin(audit, (int64_t[CM_SHAPE_NUMBERS]){-3, p->batch},
                        "decode attention of %" PRId64 " requests", p->batch))
        return;
    int64_t request = cm_choose_extent(&audit->turn, p->batch, 1).first, length = lengths[request];
    if (!cm_turn_affords(&audit->turn, length, CM_AFFORDABLE_ROWS))
        return;
    int64_t group = p->heads / p->kv_heads, width = p->head_dim;
    int64_t kv_head = cm_choose_extent(&audit->turn, p->kv_heads, 1).first;
    struct cm_extent heads = cm_choose_extent(&audit->turn, group, CM_AUDITED_ROWS);
    int64_t row = request * p->heads + kv_head * group + heads.first;
    int64_t page_elements = p->page_size * width;
    struct rows r = {
        audit,
        &(struct cm_attention){.dtype = p->dtype, .head_dim = width},
        {x->k, x->v, length, kv_head * page_elements, width,
         read_pages(audit, p, x->table, request, length), p->page_size,
         p->kv_heads * page_elements},
    };
    if (!r.keys.pages)
        return;
    struct cm_view q = {NULL, x->q, p->dtype, row * width, heads.count, width, width};
    read_queries(&r, q);
    attend(&r);
    expect_rows(&r, cm_view_of(q, "out", x->out, p->dtype), 0, r.count);
    expect_lse(&r, (struct cm_view){NULL, x->lse, CM_FP32, row, r.count, 1, 1});
}
