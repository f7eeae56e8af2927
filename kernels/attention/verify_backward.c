/*
 * The backward pass's verifier. A row of dK or dV needs every query's lse and delta, which in
 * float64 would cost a whole forward pass. So the reference takes `out` and `lse` from the device,
 * as the kernels do, once the forward pass's verifier has passed them.
 */
#include "kernels/attention/backward.h"
#include "kernels/attention/verify.h"

struct gradient {
    enum cm_attention_input of;
    const struct cm_buffer *buffer;
    int64_t heads;  /* in the whole batch */
    int64_t group;  /* query heads that each is summed over */
    int64_t period; /* of its mirror */
    struct cm_attention_source source;
    const struct cm_row_totals *totals;
    const struct cm_positions *positions;
    int more_roundings;
};

struct cm_row_totals *cm_attention_read_totals(struct cm_case *c,
                                               const struct cm_attention_backward_case *b)
{
    const struct cm_attention_case *a = &b->forward;
    struct cm_attention_source source = cm_attention_source(a, b->dout);
    int64_t heads = a->problem.batch * a->problem.heads;
    struct cm_row_totals *totals = cm_host_alloc(c, a->lse->count, sizeof *totals);
    struct cm_row_reader outs = cm_row_reader(c, a->out, a->problem.head_dim);
    struct cm_row_reader lses = cm_row_reader(c, a->lse, 1);
    if (!totals || !outs.slab || !lses.slab)
        return NULL;
    for (int64_t row = 0; row < a->lse->count; row++) {
        int64_t in_whole = cm_position_of(&a->positions, row / heads) * heads + row % heads;
        totals[row].lse = *cm_read_row(&lses, row);
        totals[row].delta = cm_reference_delta(&source, in_whole, cm_read_row(&outs, row));
    }
    return totals;
}

static double tolerance(const struct gradient *g, int64_t position, int roundings)
{
    const struct cm_attention *p = &g->source.problem;
    int64_t queries = p->causal ? p->seq - position : p->seq;
    return cm_sum_tolerance(p->dtype,
                            g->of == CM_Q ? cm_keys_seen(p, position) : queries * g->group,
                            roundings + g->more_roundings);
}

/* The spacing of the type's smallest numbers, where gradients come near them. */
static double quantum(const struct gradient *g)
{
    return g->source.problem.dtype == CM_FP16 ? 0x1p-24 : 0;
}

static bool compare_row(struct cm_case *c, const struct gradient *g, int64_t head, int64_t held,
                        const struct cm_reference_row *row)
{
    /* P, dS and the result are each rounded to the type. */
    double limit = tolerance(g, row->position, 6);
    /* These errors do not shrink with the row, which is zero for a query that sees one key. */
    double dot_error = g->source.problem.dtype == CM_FP32 ? 0x1p-15 : 0x1p-12;
    dot_error *= g->source.patterns[CM_DOUT].scale;
    double fixed =
        dot_error * sqrt(row->dot_squares) + quantum(g) * (1 + 2 * sqrt(row->underflow_squares));
    return cm_compare_row(c, g->buffer, held * g->heads + head, g->source.problem.head_dim,
                          row->values, sqrt(row->squares) + fixed / limit, limit);
}

static bool check_rows(struct cm_case *c, const struct gradient *g, int64_t head,
                       const int64_t *held)
{
    struct cm_reference_row rows[CM_SAMPLED_ROWS];
    for (int i = 0; i < CM_SAMPLED_ROWS; i++)
        rows[i] = (struct cm_reference_row){cm_position_of(g->positions, held[i])};
    cm_reference_gradient(&g->source, g->totals, g->of, head, rows, CM_SAMPLED_ROWS);
    for (int i = 0; i < CM_SAMPLED_ROWS; i++)
        if (!compare_row(c, g, head, held[i], &rows[i]))
            return false;
    return true;
}

static bool check_all_rows(struct cm_case *c, const struct gradient *g)
{
    int64_t held[CM_SAMPLED_ROWS], count = g->positions->count;
    for (int64_t head = 0; head < g->heads; head++) {
        for (int64_t first = 0; first < count; first += CM_SAMPLED_ROWS) {
            for (int i = 0; i < CM_SAMPLED_ROWS; i++)
                held[i] = (first + i) % count;
            if (!check_rows(c, g, head, held))
                return false;
        }
    }
    return true;
}

/* A head's rows at the ends of the rank's runs of positions, and random ones. */
static bool check_head(struct cm_case *c, const struct gradient *g, int64_t head, uint64_t key)
{
    const struct cm_positions *p = g->positions;
    int64_t held[CM_SAMPLED_ROWS] = {0, p->count - 1, p->early - 1, p->early};
    for (int i = p->early < p->count ? 4 : 2; i < CM_SAMPLED_ROWS; i++)
        held[i] = (int64_t)(cm_hash(cm_hash(key, head), i) % p->count);
    return check_rows(c, g, head, held);
}

static bool all_zero(const double *values, int64_t width)
{
    for (int64_t d = 0; d < width; d++)
        if (values[d] != 0)
            return false;
    return true;
}

static bool check_every_row(struct cm_case *c, const struct gradient *g)
{
    int64_t width = g->source.problem.head_dim;
    struct cm_row_reader reader = cm_row_reader(c, g->buffer, width);
    if (!reader.slab)
        return false;
    for (int64_t index = 0; index < g->buffer->count / width; index++) {
        const double *values = cm_read_row(&reader, index);
        int64_t held = index / g->heads, position = cm_position_of(g->positions, held);
        /* A pair has the same weights: only the order of the sum and its last rounding differ. */
        bool zero = all_zero(values, width);
        int64_t d =
            zero ? -1
                 : cm_unmirrored(values, width, g->period, tolerance(g, position, 3), quantum(g));
        if (!zero && d < 0)
            continue;
        /* The reference tells whether zeros are right, and which of a pair is the wrong one. */
        struct cm_reference_row row = {position};
        cm_reference_gradient(&g->source, g->totals, g->of, index % g->heads, &row, 1);
        if (!compare_row(c, g, index % g->heads, held, &row))
            return false;
        if (zero)
            continue;
        int64_t image = d ^ (g->period - 1);
        if (fabs(values[image] - row.values[image]) > fabs(values[d] - row.values[d]))
            d = image;
        cm_wrong(c, g->buffer, index * width + d, row.values[d], values[d]);
        return false;
    }
    return true;
}

static bool check_gradient(struct cm_case *c, const struct gradient *g, int verifications)
{
    if (cm_compares_all(c, &g->source.problem))
        return check_all_rows(c, g);
    uint64_t key = g->source.patterns[g->of].key + verifications;
    /* A head of K or V costs as much as its whole group of query heads. */
    int64_t samples = CM_SAMPLED_HEADS / g->group < 2 ? 2 : CM_SAMPLED_HEADS / g->group;
    bool ok = check_every_row(c, g);
    for (int i = 0; ok && i < g->heads && i < samples; i++)
        ok = check_head(c, g, cm_sampled_head(key, i, samples, g->heads), key);
    return ok;
}

void cm_attention_backward_verify(struct cm_case *c, struct cm_attention_backward_case *b)
{
    struct cm_attention_case *a = &b->forward;
    const struct cm_attention *p = &a->problem;
    struct cm_attention_source source = cm_attention_source(a, b->dout);
    if (b->verifications == 0 && !cm_attention_verify(c, a))
        return;
    if (!b->totals && a->positions.count == p->seq)
        b->totals = cm_attention_read_totals(c, b);

    const struct cm_buffer *results[] = {b->dq.result, b->dk.result, b->dv.result};
    const struct cm_buffer *mirrored_as[] = {a->k, a->q, b->dout};
    bool ok = b->totals;
    for (enum cm_attention_input of = CM_Q; ok && of <= CM_V; of++) {
        int64_t group = of == CM_Q ? 1 : p->heads / p->kv_heads;
        struct gradient g = {
            .of = of,
            .buffer = results[of],
            .heads = p->batch * p->heads / group,
            .group = group,
            .period = mirrored_as[of]->pattern.period,
            .source = source,
            .totals = b->totals,
            .positions = &a->positions,
            /* A part's last bit counts in full, though parts of several times the scale cancel. */
            .more_roundings = of != CM_Q && b->summed_rounded ? 6 : 0,
        };
        ok = check_gradient(c, &g, b->verifications);
    }
    b->verifications++;
}
