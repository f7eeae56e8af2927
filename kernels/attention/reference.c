/* The attention verifier: the plain three-step softmax in float64, from the inputs' patterns. */
#include "kernels/attention/attention.h"

#include <math.h>

enum { SAMPLED_HEADS = 8, SAMPLED_ROWS = 16, WIDEST = 128, SLAB_ELEMENTS = 1 << 20 };

struct row {
    int64_t held, keys; /* its place among this rank's positions, and how many keys it sees */
    double q[WIDEST], out[WIDEST], lse;
    double scale; /* the root mean square that its weights give an element of `out` */
    double *weights;
};

static int64_t keys_seen(const struct cm_attention_case *a, int64_t held)
{
    const struct cm_positions *p = &a->positions;
    int64_t position = held < p->early ? p->start + held : p->late + held - p->early;
    return a->problem.causal ? position + 1 : a->problem.seq;
}

/* What fp32 arithmetic over so many keys may leave in a log-sum-exp. */
static double lse_tolerance(int64_t keys)
{
    return 0x1p-24 * (256 + 32 * sqrt((double)keys));
}

/* Relative to the larger of a row's scale and the element. */
static double out_tolerance(enum cm_dtype dtype, int64_t keys)
{
    if (dtype == CM_FP32)
        return lse_tolerance(keys);
    /* Weights and results are rounded to the type, and tensor cores truncate their sums. */
    return lse_tolerance(keys) + ldexp(5, -cm_dtype_bits(dtype)) + 0x1p-24 * (double)keys / 2;
}

/* One position of one head of the whole sequence's K or V. */
static void generate(const struct cm_attention *p, struct cm_pattern pattern, int64_t position,
                     int64_t kv_head, double *values)
{
    pattern.offset = (position * p->batch * p->kv_heads + kv_head) * p->head_dim;
    pattern.run = 0;
    for (int64_t d = 0; d < p->head_dim; d++)
        values[d] = cm_pattern_value(&pattern, d);
}

static void softmax(struct row *row)
{
    double largest = -INFINITY, sum = 0, squares = 0;
    for (int64_t j = 0; j < row->keys; j++)
        largest = fmax(largest, row->weights[j]);
    for (int64_t j = 0; j < row->keys; j++)
        sum += row->weights[j] = exp(row->weights[j] - largest);
    for (int64_t j = 0; j < row->keys; j++) {
        row->weights[j] /= sum;
        squares += row->weights[j] * row->weights[j];
    }
    row->lse = largest + log(sum);
    row->scale = sqrt(squares / 3);
}

/* `head` counts through the batch. */
static void attend(const struct cm_attention_case *a, int64_t head, struct row *rows)
{
    const struct cm_attention *p = &a->problem;
    int64_t kv_head = head / (p->heads / p->kv_heads);
    double values[WIDEST];
    for (int64_t j = 0; j < p->seq; j++) {
        generate(p, a->k->pattern, j, kv_head, values);
        for (struct row *row = rows; row < rows + SAMPLED_ROWS; row++) {
            double dot = 0;
#pragma omp simd reduction(+ : dot)
            for (int64_t d = 0; d < p->head_dim; d++)
                dot += row->q[d] * values[d];
            row->weights[j] = dot / sqrt((double)p->head_dim);
        }
    }
    for (struct row *row = rows; row < rows + SAMPLED_ROWS; row++)
        softmax(row);
    for (int64_t j = 0; j < p->seq; j++) {
        generate(p, a->v->pattern, j, kv_head, values);
        for (struct row *row = rows; row < rows + SAMPLED_ROWS; row++) {
            double weight = j < row->keys ? row->weights[j] : 0;
#pragma omp simd
            for (int64_t d = 0; d < p->head_dim; d++)
                row->out[d] += weight * values[d];
        }
    }
}

static bool compare_row(struct cm_case *c, const struct cm_attention_case *a, int64_t head,
                        const struct row *row)
{
    const struct cm_attention *p = &a->problem;
    int64_t index = row->held * p->batch * p->heads + head;
    double out[WIDEST], lse, limit = out_tolerance(p->dtype, row->keys);
    cm_read(c, a->out, index * p->head_dim, p->head_dim, out);
    for (int64_t d = 0; d < p->head_dim; d++) {
        double error = fabs(out[d] - row->out[d]) / fmax(row->scale, fabs(row->out[d]));
        cm_error_norms(c, error, limit);
        if (!(error <= limit)) {
            cm_wrong(c, a->out, index * p->head_dim + d, row->out[d], out[d]);
            return false;
        }
    }
    cm_read(c, a->lse, index, 1, &lse);
    if (fabs(lse - row->lse) <= lse_tolerance(row->keys))
        return true;
    cm_wrong(c, a->lse, index, row->lse, lse);
    return false;
}

/* Checks rows of one head: `chosen`, those at the ends of the rank's positions, and random ones. */
static bool check_head(struct cm_case *c, const struct cm_attention_case *a, int64_t head,
                       int64_t chosen, double *weights)
{
    const struct cm_attention *p = &a->problem;
    const struct cm_positions *held = &a->positions;
    int64_t fixed[] = {chosen, 0, held->count - 1, held->early - 1, held->early % held->count};
    struct row rows[SAMPLED_ROWS];
    for (int i = 0; i < SAMPLED_ROWS; i++) {
        uint64_t random = cm_hash(cm_hash(a->q->pattern.key + a->verifications, head), i);
        struct row *row = &rows[i];
        *row = (struct row){i < 5 ? fixed[i] : (int64_t)(random % held->count)};
        row->keys = keys_seen(a, row->held);
        row->weights = weights + i * p->seq;
        int64_t first = (row->held * p->batch * p->heads + head) * p->head_dim;
        for (int64_t d = 0; d < p->head_dim; d++)
            row->q[d] = cm_pattern_value(&a->q->pattern, first + d);
    }
    attend(a, head, rows);
    for (int i = 0; i < SAMPLED_ROWS; i++)
        if (!compare_row(c, a, head, &rows[i]))
            return false;
    return true;
}

/* The first element of a row that is not finite or not its mirror image's negative, or -1. */
static int64_t unmirrored(const double *out, int64_t width, double tolerance)
{
    double squares = 0;
    for (int64_t d = 0; d < width; d++) {
        if (!isfinite(out[d]))
            return d;
        squares += out[d] * out[d];
    }
    double scale = sqrt(squares / width);
    for (int64_t d = 0; d < width / 2; d++) {
        double size = fabs(out[d]) > scale ? fabs(out[d]) : scale;
        if (!(fabs(out[d] + out[width - 1 - d]) < 2 * tolerance * size))
            return d;
    }
    return -1;
}

static bool check_every_row(struct cm_case *c, const struct cm_attention_case *a, double *weights)
{
    const struct cm_attention *p = &a->problem;
    int64_t heads = p->batch * p->heads, width = p->head_dim, step = SLAB_ELEMENTS / width;
    step = step < a->lse->count ? step : a->lse->count;
    double *out = cm_host_alloc(c, step * width, sizeof *out);
    double *lse = cm_host_alloc(c, step, sizeof *lse);
    for (int64_t first = 0; out && lse && first < a->lse->count; first += step) {
        int64_t count = step < a->lse->count - first ? step : a->lse->count - first;
        cm_read(c, a->out, first * width, count * width, out);
        cm_read(c, a->lse, first, count, lse);
        for (int64_t i = 0; i < count; i++) {
            int64_t row = first + i;
            int64_t d = unmirrored(out + i * width, width,
                                   out_tolerance(p->dtype, keys_seen(a, row / heads)));
            if (d < 0 && isfinite(lse[i]))
                continue;
            /* The reference tells which of a pair is the wrong one. */
            if (check_head(c, a, row % heads, row / heads, weights))
                cm_wrong(c, a->out, row * width + d, -out[(i + 1) * width - 1 - d],
                         out[i * width + d]);
            return false;
        }
    }
    return out && lse;
}

void cm_attention_verify(struct cm_case *c, struct cm_attention_case *a)
{
    int64_t heads = a->problem.batch * a->problem.heads;
    double *weights = cm_host_alloc(c, SAMPLED_ROWS * a->problem.seq, sizeof *weights);
    bool ok = weights && check_every_row(c, a, weights);
    for (int64_t i = 0; ok && i < heads && i < SAMPLED_HEADS; i++) {
        uint64_t random = cm_hash(a->k->pattern.key + a->verifications, i);
        int64_t head = heads <= SAMPLED_HEADS || i == 0 ? i
                       : i == 1                         ? heads - 1
                                                        : (int64_t)(random % heads);
        ok = check_head(c, a, head, a->positions.count / 2, weights);
    }
    a->verifications++;
}
