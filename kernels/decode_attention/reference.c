/* The verifier: a plain softmax in float64, from the patterns, the lengths and the page table. */
#include "kernels/attention/verify.h"
#include "kernels/counts.h"
#include "kernels/decode_attention/case.h"

enum { ROWS_AT_ONCE = 8 };
/* Samples are drawn until they hold so many keys, counted once for each ROWS_AT_ONCE queries. */
enum { SAMPLED_KEYS = 1 << 17 };

struct row {
    double q[CM_WIDEST_HEAD], out[CM_WIDEST_HEAD];
    double sum, squares; /* of the weights */
};

struct check {
    struct cm_case *c;
    const struct cm_decode_case *s;
    int64_t group, longest;          /* the latter is a request */
    double lse_limit, element_limit; /* absolute, and relative to the row's scale or the element */
    int64_t keys_done;
};

static void generate(const struct cm_pattern *pattern, int64_t row, int64_t width, double *values)
{
    for (int64_t d = 0; d < width; d++)
        values[d] = cm_pattern_value(pattern, row * width + d);
}

/* No score is beyond a few hundred, so float64 needs no running maximum. */
static void attend(const struct cm_decode_case *s, int64_t request, int64_t kv_head,
                   struct row *rows, int64_t count)
{
    const struct cm_decode *p = &s->layout.problem;
    double key[CM_WIDEST_HEAD], value[CM_WIDEST_HEAD];
    for (int64_t j = 0; j < s->lengths[request]; j++) {
        int64_t page = s->pages[request * p->table_width + j / p->page_size];
        int64_t slot = (page * p->kv_heads + kv_head) * p->page_size + j % p->page_size;
        generate(&s->k_pattern, slot, p->head_dim, key);
        generate(&s->v_pattern, slot, p->head_dim, value);
        for (struct row *row = rows; row < rows + count; row++) {
            double dot = 0;
#pragma omp simd reduction(+ : dot)
            for (int64_t d = 0; d < p->head_dim; d++)
                dot += row->q[d] * key[d];
            double weight = exp(dot / sqrt((double)p->head_dim));
            row->sum += weight;
            row->squares += weight * weight;
#pragma omp simd
            for (int64_t d = 0; d < p->head_dim; d++)
                row->out[d] += weight * value[d];
        }
    }
}

static bool compare(const struct check *check, int64_t query, struct row *row)
{
    const struct cm_decode_case *s = check->s;
    int64_t width = s->layout.problem.head_dim;
    /* The root mean square that these weights give an element. */
    double scale = sqrt(row->squares / 3) / row->sum * s->v_pattern.scale, lse;
    for (int64_t d = 0; d < width; d++)
        row->out[d] /= row->sum;
    if (!cm_compare_row(check->c, s->out, query, width, row->out, scale, check->element_limit))
        return false;
    cm_read(check->c, s->lse, query, 1, &lse);
    double leeway =
        cm_lse_leeway(check->c, s->layout.problem.dtype, row->squares / row->sum / row->sum);
    if (fabs(lse - log(row->sum)) <= check->lse_limit + leeway)
        return true;
    cm_wrong(check->c, s->lse, query, log(row->sum), lse);
    return false;
}

/* All the queries of one request that share a KV head. Groups are numbered through the batch. */
static bool check_group(struct check *check, int64_t index)
{
    const struct cm_decode_case *s = check->s;
    const struct cm_decode *p = &s->layout.problem;
    int64_t request = index / p->kv_heads, end = (index + 1) * check->group;
    for (int64_t first = index * check->group; first < end; first += ROWS_AT_ONCE) {
        int64_t count = cm_smaller(end - first, ROWS_AT_ONCE);
        struct row rows[ROWS_AT_ONCE] = {0};
        for (int64_t i = 0; i < count; i++)
            generate(&s->q->pattern, first + i, p->head_dim, rows[i].q);
        attend(s, request, index % p->kv_heads, rows, count);
        check->keys_done += s->lengths[request];
        for (int64_t i = 0; i < count; i++)
            if (!compare(check, first + i, &rows[i]))
                return false;
    }
    return true;
}

static bool check_every_row(struct check *check)
{
    const struct cm_decode_case *s = check->s;
    int64_t width = s->layout.problem.head_dim;
    struct cm_row_reader out = cm_row_reader(check->c, s->out, width);
    struct cm_row_reader lse = cm_row_reader(check->c, s->lse, 1);
    for (int64_t query = 0; out.slab && lse.slab && query < s->lse->count; query++) {
        const double *row = cm_read_row(&out, query);
        int64_t d = cm_unmirrored(row, width, width, 2 * check->element_limit, 0);
        if (d < 0 && isfinite(*cm_read_row(&lse, query)))
            continue;
        /* The reference tells which of a pair is the wrong one. */
        if (check_group(check, query / check->group) && d >= 0)
            cm_wrong(check->c, s->out, query * width + d, -row[width - 1 - d], row[d]);
        return false;
    }
    return out.slab && lse.slab;
}

static void set_limits(struct check *check)
{
    const struct cm_decode_case *s = check->s;
    for (int64_t request = 0; request < s->layout.problem.batch; request++)
        if (s->lengths[request] > s->lengths[check->longest])
            check->longest = request;
    int64_t keys = s->lengths[check->longest];
    check->element_limit = cm_sum_tolerance(s->layout.problem.dtype, keys, 5) + s->hardship;
    /* Tighter than for an element, so that losing one key of thousands shows. */
    check->lse_limit = 0x1p-24 * (256 + 8 * sqrt((double)keys)) + s->hardship + 4 * check->c->slack;
}

void cm_decode_verify(struct cm_case *c, struct cm_decode_case *s)
{
    const struct cm_decode *p = &s->layout.problem;
    struct check check = {c, s, p->heads / p->kv_heads};
    int64_t groups = p->batch * p->kv_heads;
    uint64_t key = s->q->pattern.key + ++s->verifications;
    set_limits(&check);
    bool ok = check_every_row(&check) && check_group(&check, groups - 1);
    int64_t of_longest = check.longest * p->kv_heads;
    if (ok && of_longest != groups - 1)
        ok = check_group(&check, of_longest);
    /* A prime step, beyond any count of groups, reaches each once. */
    uint64_t start = cm_hash(key, 0) % groups, step = 2654435761;
    for (int64_t i = 0; ok && i < groups && (i == 0 || check.keys_done < SAMPLED_KEYS); i++) {
        int64_t index = (int64_t)((start + i * step) % groups);
        if (index != groups - 1 && index != of_longest)
            ok = check_group(&check, index);
    }
}
