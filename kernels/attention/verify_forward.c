/* The forward pass's verifier. */
#include "kernels/attention/verify.h"

/* Relative to the larger of a row's scale and the element. Weights and results are rounded. */
static double out_tolerance(const struct cm_attention_case *a, int64_t held)
{
    return a->hardship +
           cm_sum_tolerance(a->problem.dtype,
                            cm_keys_seen(&a->problem, cm_position_of(&a->positions, held)), 5);
}

static bool compare_row(struct cm_case *c, const struct cm_attention_case *a, int64_t head,
                        int64_t held, const struct cm_reference_row *row)
{
    const struct cm_attention *p = &a->problem;
    int64_t index = held * p->batch * p->heads + head;
    double lse;
    if (!cm_compare_row(c, a->out, index, p->head_dim, row->values,
                        sqrt(row->squares) * a->v->pattern.scale, out_tolerance(a, held)))
        return false;
    cm_read(c, a->lse, index, 1, &lse);
    double limit = cm_sum_tolerance(CM_FP32, cm_keys_seen(p, row->position), 0) +
                   cm_lse_leeway(c, p->dtype, 3 * row->squares) + a->impl->exponential_error;
    if (fabs(lse - row->lse) <= limit + a->hardship + 4 * c->slack)
        return true;
    cm_wrong(c, a->lse, index, row->lse, lse);
    return false;
}

static bool check_rows(struct cm_case *c, const struct cm_attention_case *a, int64_t head,
                       const int64_t *held, double *weights)
{
    struct cm_attention_source source = cm_attention_source(a, NULL);
    struct cm_reference_row rows[CM_SAMPLED_ROWS];
    for (int i = 0; i < CM_SAMPLED_ROWS; i++)
        rows[i] = (struct cm_reference_row){cm_position_of(&a->positions, held[i])};
    cm_reference_out(&source, head, rows, CM_SAMPLED_ROWS, weights);
    for (int i = 0; i < CM_SAMPLED_ROWS; i++)
        if (!compare_row(c, a, head, held[i], &rows[i]))
            return false;
    return true;
}

static bool check_all_rows(struct cm_case *c, const struct cm_attention_case *a, double *weights)
{
    int64_t held[CM_SAMPLED_ROWS], count = a->positions.count;
    for (int64_t head = 0; head < a->problem.batch * a->problem.heads; head++) {
        for (int64_t first = 0; first < count; first += CM_SAMPLED_ROWS) {
            for (int i = 0; i < CM_SAMPLED_ROWS; i++)
                held[i] = (first + i) % count;
            if (!check_rows(c, a, head, held, weights))
                return false;
        }
    }
    return true;
}

/* Checks rows of one head: `chosen`, those at the ends of the rank's positions, and random ones. */
static bool check_head(struct cm_case *c, const struct cm_attention_case *a, int64_t head,
                       int64_t chosen, double *weights)
{
    const struct cm_positions *p = &a->positions;
    int64_t held[CM_SAMPLED_ROWS] = {chosen, 0, p->count - 1, p->early - 1, p->early % p->count};
    for (int i = 5; i < CM_SAMPLED_ROWS; i++)
        held[i] = cm_hash(cm_hash(a->q->pattern.key + a->verifications, head), i) % p->count;
    return check_rows(c, a, head, held, weights);
}

static bool check_every_row(struct cm_case *c, const struct cm_attention_case *a, double *weights)
{
    int64_t heads = a->problem.batch * a->problem.heads, width = a->problem.head_dim;
    struct cm_row_reader outs = cm_row_reader(c, a->out, width), lses = cm_row_reader(c, a->lse, 1);
    if (!outs.slab || !lses.slab)
        return false;
    for (int64_t row = 0; row < a->lse->count; row++) {
        const double *out = cm_read_row(&outs, row);
        int64_t d = cm_unmirrored(out, width, width, 2 * out_tolerance(a, row / heads), 0);
        if (d < 0 && isfinite(*cm_read_row(&lses, row)))
            continue;
        /* The reference tells which of a pair is the wrong one. */
        if (check_head(c, a, row % heads, row / heads, weights))
            cm_wrong(c, a->out, row * width + d, -out[width - 1 - d], out[d]);
        return false;
    }
    return true;
}

bool cm_attention_verify(struct cm_case *c, struct cm_attention_case *a)
{
    int64_t heads = a->problem.batch * a->problem.heads;
    double *weights = cm_host_alloc(c, CM_SAMPLED_ROWS * a->problem.seq, sizeof *weights);
    if (weights && cm_compares_all(c, &a->problem))
        return check_all_rows(c, a, weights);
    bool ok = weights && check_every_row(c, a, weights);
    for (int i = 0; ok && i < heads && i < CM_SAMPLED_HEADS; i++) {
        int64_t head =
            cm_sampled_head(a->k->pattern.key + a->verifications, i, CM_SAMPLED_HEADS, heads);
        ok = check_head(c, a, head, a->positions.count / 2, weights);
    }
    a->verifications++;
    return ok;
}
