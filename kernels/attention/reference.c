#include "kernels/attention/reference.h"

#include <math.h>

static void generate(const struct cm_attention_source *s, enum cm_attention_input input,
                     int64_t row, double *values)
{
    struct cm_pattern pattern = s->patterns[input];
    pattern.offset = row * s->problem.head_dim;
    pattern.run = 0;
    for (int64_t d = 0; d < s->problem.head_dim; d++)
        values[d] = cm_pattern_value(&pattern, d);
}

struct cm_attention_source cm_attention_source(const struct cm_attention_case *a,
                                               const struct cm_buffer *dout)
{
    struct cm_attention_source s = {
        a->problem, {a->q->pattern, a->k->pattern, a->v->pattern}, generate};
    if (dout)
        s.patterns[CM_DOUT] = dout->pattern;
    return s;
}

static int64_t query_row(const struct cm_attention *p, int64_t position, int64_t head)
{
    return position * p->batch * p->heads + head;
}

/* The row of K and V that a query head meets there. */
static int64_t key_row(const struct cm_attention *p, int64_t position, int64_t head)
{
    return query_row(p, position, head) / (p->heads / p->kv_heads);
}

static double dot(const double *a, const double *b, int64_t width)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t d = 0; d < width; d++)
        sum += a[d] * b[d];
    return sum;
}

static void add(double *sum, double weight, const double *values, int64_t width)
{
#pragma omp simd
    for (int64_t d = 0; d < width; d++)
        sum[d] += weight * values[d];
}

/* Gives the log-sum-exp. */
static double softmax(double *weights, int64_t keys)
{
    double largest = -INFINITY, sum = 0;
    for (int64_t j = 0; j < keys; j++)
        largest = fmax(largest, weights[j]);
    for (int64_t j = 0; j < keys; j++)
        sum += weights[j] = exp(weights[j] - largest);
    for (int64_t j = 0; j < keys; j++)
        weights[j] /= sum;
    return largest + log(sum);
}

void cm_reference_out(const struct cm_attention_source *s, int64_t head,
                      struct cm_reference_row *rows, int count, double *weights)
{
    const struct cm_attention *p = &s->problem;
    int64_t width = p->head_dim;
    double values[CM_WIDEST_HEAD];
    /* Until the weights are known, a row holds its query. */
    for (int i = 0; i < count; i++)
        s->read(s, CM_Q, query_row(p, rows[i].position, head), rows[i].values);
    for (int64_t j = 0; j < p->seq; j++) {
        s->read(s, CM_K, key_row(p, j, head), values);
        for (int i = 0; i < count; i++)
            weights[i * p->seq + j] = dot(rows[i].values, values, width) / sqrt((double)width);
    }
    for (int i = 0; i < count; i++) {
        rows[i].lse = softmax(weights + i * p->seq, cm_keys_seen(p, rows[i].position));
        memset(rows[i].values, 0, sizeof rows[i].values);
    }
    for (int64_t j = 0; j < p->seq; j++) {
        s->read(s, CM_V, key_row(p, j, head), values);
        for (int i = 0; i < count; i++) {
            double weight = j < cm_keys_seen(p, rows[i].position) ? weights[i * p->seq + j] : 0;
            add(rows[i].values, weight, values, width);
            rows[i].squares += weight * weight / 3;
        }
    }
}

double cm_reference_delta(const struct cm_attention_source *s, int64_t row, const double *out)
{
    double dout[CM_WIDEST_HEAD];
    s->read(s, CM_DOUT, row, dout);
    return dot(dout, out, s->problem.head_dim);
}

/* A query's Q and dOut, or a key's K and V. */
struct side {
    double scored[CM_WIDEST_HEAD], carried[CM_WIDEST_HEAD];
    double scored_square, carried_square; /* means */
    int64_t position, row;
};

static void read_side(const struct cm_attention_source *s, bool query, int64_t position,
                      int64_t head, struct side *side)
{
    int64_t width = s->problem.head_dim;
    side->position = position;
    side->row = (query ? query_row : key_row)(&s->problem, position, head);
    s->read(s, query ? CM_Q : CM_K, side->row, side->scored);
    s->read(s, query ? CM_DOUT : CM_V, side->row, side->carried);
    side->scored_square = dot(side->scored, side->scored, width) / width;
    side->carried_square = dot(side->carried, side->carried, width) / width;
}

/* Adds what one query and one key give to a row of the gradient of `input`. */
static void add_pair(const struct cm_attention *p, const struct cm_row_totals *totals,
                     enum cm_attention_input input, const struct side *query,
                     const struct side *key, struct cm_reference_row *row)
{
    if (key->position >= cm_keys_seen(p, query->position))
        return;
    int64_t width = p->head_dim;
    double scale = 1 / sqrt((double)width);
    double weight = exp(dot(query->scored, key->scored, width) * scale - totals[query->row].lse);
    if (input == CM_V) {
        add(row->values, weight, query->carried, width);
        row->squares += weight * weight * query->carried_square;
        row->underflow_squares += query->carried_square;
        return;
    }
    const struct side *other = input == CM_Q ? key : query;
    double excess = dot(query->carried, key->carried, width) - totals[query->row].delta;
    double square = other->scored_square * scale * scale;
    add(row->values, weight * excess * scale, other->scored, width);
    row->squares += weight * weight * excess * excess * square;
    row->dot_squares += weight * weight * square;
    row->underflow_squares += (1 + excess * excess) * square;
}

void cm_reference_gradient(const struct cm_attention_source *s, const struct cm_row_totals *totals,
                           enum cm_attention_input input, int64_t head,
                           struct cm_reference_row *rows, int count)
{
    const struct cm_attention *p = &s->problem;
    bool of_q = input == CM_Q;
    int64_t group = of_q ? 1 : p->heads / p->kv_heads, lowest = p->seq, highest = 0;
    struct side own[CM_MOST_GRADIENT_ROWS], other;
    for (int i = 0; i < count; i++) {
        read_side(s, of_q, rows[i].position, head * group, &own[i]);
        lowest = rows[i].position < lowest ? rows[i].position : lowest;
        highest = rows[i].position > highest ? rows[i].position : highest;
    }
    int64_t first = p->causal && !of_q ? lowest : 0, end = of_q ? cm_keys_seen(p, highest) : p->seq;
    for (int64_t query_head = head * group; query_head < (head + 1) * group; query_head++) {
        for (int64_t position = first; position < end; position++) {
            read_side(s, !of_q, position, query_head, &other);
            for (int i = 0; i < count; i++)
                add_pair(p, totals, input, of_q ? &own[i] : &other, of_q ? &other : &own[i],
                         &rows[i]);
        }
    }
}
