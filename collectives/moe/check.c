/*
 * Float64 for every token would take hours. So tokens repeat, in other tiles and messages, and each
 * must agree with its repeats; a few, and any that disagree, are worked out in full.
 */
#include "collectives/moe/check.h"

#include "kernels/counts.h"

#include <math.h>

enum { DEPTH = 256, SLAB_ELEMENTS = 1 << 18 };
/* Products for the sampled tokens, which take a second or two. */
#define BUDGET 1.5e9

struct sample {
    int64_t token;
    struct cm_token_route route;
    double *y;
    double variance; /* of an element of y, over all the weights that it might have met */
};

struct cm_mixture_samples {
    struct cm_case *c;
    const struct cm_mixture_check *check;
    const struct cm_mixture *m;
    int64_t tokens, period;
    int count;
    struct sample all[CM_FEW_TOKENS + 1]; /* the one past `count` is for a token in doubt */
    double *x, *gate, *up;                /* a row for each sample */
    double *slabs[2];
    int64_t slab_rows;
    double limit, largest;
};

/* Ten units: five roundings give a deviation of about one. Tensor cores truncate their sums too. */
static double tolerance(const struct cm_mixture *m)
{
    double hidden = (double)m->hidden, ffn = (double)m->ffn;
    double truncations = m->dtype == CM_FP32 ? 0 : (2 * hidden + ffn) / 8;
    return 10 * ldexp(1, -cm_dtype_bits(m->dtype)) +
           8 * 0x1p-24 * (32 + 2 * sqrt(hidden) + sqrt(ffn) + truncations);
}

/* out[i] = W in[i] for `count` vectors, with W an expert's matrix of rows x depth. */
static void apply(struct cm_pattern w, int64_t expert, int64_t rows, int64_t depth, int count,
                  const double *in, double *out)
{
#pragma omp parallel for if (rows * depth > SLAB_ELEMENTS)
    for (int64_t row = 0; row < rows; row++) {
        double weights[DEPTH];
        for (int i = 0; i < count; i++)
            out[i * rows + row] = 0;
        for (int64_t from = 0; from < depth; from += DEPTH) {
            int64_t length = cm_smaller(DEPTH, depth - from);
            for (int64_t l = 0; l < length; l++)
                weights[l] = cm_pattern_value(&w, (expert * rows + row) * depth + from + l);
            for (int i = 0; i < count; i++) {
                double sum = 0;
#pragma omp simd reduction(+ : sum)
                for (int64_t l = 0; l < length; l++)
                    sum += weights[l] * in[i * depth + from + l];
                out[i * rows + row] += sum;
            }
        }
    }
}

/*
 * Leaves the result in `up`. Gives its sum of squares, and a little for each factor, whose own
 * error remains where the other happens to cancel, and for what fp16 makes subnormal.
 */
static double activate(const double *gate, double *up, int64_t count)
{
    double squares = 0;
    for (int64_t j = 0; j < count; j++) {
        squares += 0.02 * (gate[j] * gate[j] + up[j] * up[j]) + 0x1p-24;
        up[j] *= gate[j] / (1 + exp(-gate[j]));
        squares += up[j] * up[j];
    }
    return squares;
}

static void add_expert(struct cm_mixture_samples *s, int64_t expert, int64_t seat,
                       struct sample *samples, int count)
{
    const struct cm_mixture_check *check = s->check;
    const struct cm_pattern *w = check->matrices;
    int64_t hidden = s->m->hidden, ffn = s->m->ffn;
    int64_t first = cm_member_tokens(check->routing, check->member).first;
    struct sample *takers[CM_FEW_TOKENS];
    double gates[CM_FEW_TOKENS];
    int n = 0;
    for (struct sample *one = samples; one < samples + count; one++)
        for (int j = 0; j < s->m->top_k; j++)
            if (one->route.seats[j] == seat) {
                gates[n] = one->route.gates[j];
                takers[n++] = one;
            }
    if (n == 0)
        return;

    for (int i = 0; i < n; i++)
        for (int64_t l = 0; l < hidden; l++)
            s->x[i * hidden + l] =
                cm_pattern_value(&check->x, (first + takers[i]->token) * hidden + l);
    apply(w[CM_GATE_MATRIX], expert, ffn, hidden, n, s->x, s->gate);
    apply(w[CM_UP_MATRIX], expert, ffn, hidden, n, s->x, s->up);
    for (int i = 0; i < n; i++)
        takers[i]->variance += pow(gates[i] * w[CM_DOWN_MATRIX].scale, 2) / 3 *
                               activate(s->gate + i * ffn, s->up + i * ffn, ffn);
    apply(w[CM_DOWN_MATRIX], expert, hidden, ffn, n, s->up, s->x);
    for (int i = 0; i < n; i++)
        for (int64_t l = 0; l < hidden; l++)
            takers[i]->y[l] += gates[i] * s->x[i * hidden + l];
}

/* Expert by expert, so that each one's weights are generated once. */
static void work_out(struct cm_mixture_samples *s, struct sample *samples, int count)
{
    const struct cm_routing *routing = s->check->routing;
    for (struct sample *one = samples; one < samples + count; one++) {
        cm_route_token(routing, s->check->member, one->token, &one->route);
        memset(one->y, 0, s->m->hidden * sizeof *one->y);
        one->variance = 0;
    }
    for (int64_t owner = 0, seat = 0; owner < routing->members; owner++)
        for (int64_t expert = owner; expert < s->m->experts; expert += routing->members)
            add_expert(s, expert, seat++, samples, count);
}

static struct cm_mixture_samples *take_samples(struct cm_case *c,
                                               const struct cm_mixture_check *check)
{
    const struct cm_mixture *m = check->routing->mixture;
    int64_t tokens = check->y->count / m->hidden, period = cm_token_period(tokens);
    double affordable = BUDGET / (3.0 * (double)m->hidden * (double)m->ffn * m->top_k);
    int64_t count = tokens <= CM_FEW_TOKENS
                        ? tokens
                        : cm_smaller((int64_t)affordable + 1, cm_smaller(period, CM_FEW_TOKENS));
    int64_t slab_rows = cm_smaller(cm_pieces(SLAB_ELEMENTS, m->hidden), period);
    struct cm_mixture_samples *s = cm_host_alloc(c, 1, sizeof *s);
    double *room = cm_host_alloc(
        c, (2 * count + 1 + 2 * slab_rows) * m->hidden + 2 * count * m->ffn, sizeof *room);
    if (!s || !room)
        return NULL;
    *s = (struct cm_mixture_samples){c,
                                     check,
                                     m,
                                     tokens,
                                     period,
                                     (int)count,
                                     .x = room,
                                     .slab_rows = slab_rows,
                                     .limit = tolerance(m)};
    s->gate = s->x + count * m->hidden;
    s->up = s->gate + count * m->ffn;
    s->slabs[0] = s->up + count * m->ffn;
    s->slabs[1] = s->slabs[0] + slab_rows * m->hidden;
    for (int i = 0; i <= count; i++) {
        /* In runs of neighbours, whose experts differ the most. */
        s->all[i].token = i < count / 2 ? i : period - count + i;
        s->all[i].y = s->slabs[1] + (slab_rows + i) * m->hidden;
    }
    work_out(s, s->all, s->count);
    return s;
}

/* A token and its repeats. */
static bool matches(struct cm_mixture_samples *s, const struct sample *sample)
{
    int64_t hidden = s->m->hidden;
    double *actual = s->x, scale = sqrt(sample->variance);
    for (int64_t token = sample->token; token < s->tokens; token += s->period) {
        cm_read(s->c, s->check->y, token * hidden, hidden, actual);
        for (int64_t i = 0; i < hidden; i++) {
            double error = fabs(actual[i] - sample->y[i]) / fmax(scale, fabs(sample->y[i]));
            if (!(error <= s->limit)) {
                cm_wrong(s->c, s->check->y, token * hidden + i, sample->y[i], actual[i]);
                s->largest = error;
                return false;
            }
            s->largest = fmax(s->largest, error);
        }
    }
    return true;
}

/* The smaller row sets the scale, so that a wild element cannot widen it. */
static bool agree(const double *a, const double *b, int64_t count, double limit)
{
    double of_a = 0, of_b = 0;
    for (int64_t i = 0; i < count; i++) {
        of_a += a[i] * a[i];
        of_b += b[i] * b[i];
    }
    double scale = sqrt(fmin(of_a, of_b) / (double)count);
    for (int64_t i = 0; i < count; i++) {
        double gap = fabs(a[i] - b[i]);
        if (!(gap < limit * scale) && !(gap < limit * fmin(fabs(a[i]), fabs(b[i]))))
            return false;
    }
    return true;
}

static bool slab_repeats(struct cm_mixture_samples *s, int64_t first)
{
    int64_t hidden = s->m->hidden, rows = cm_smaller(s->slab_rows, s->period - first);
    struct sample *doubted = &s->all[s->count];
    cm_read(s->c, s->check->y, first * hidden, rows * hidden, s->slabs[0]);
    for (int64_t again = first + s->period; again < s->tokens; again += s->period) {
        rows = cm_smaller(rows, s->tokens - again);
        cm_read(s->c, s->check->y, again * hidden, rows * hidden, s->slabs[1]);
        for (int64_t row = 0; row < rows; row++) {
            if (agree(s->slabs[0] + row * hidden, s->slabs[1] + row * hidden, hidden, s->limit))
                continue;
            doubted->token = first + row;
            work_out(s, doubted, 1);
            if (!matches(s, doubted))
                return false;
        }
    }
    return true;
}

static void check_results(struct cm_mixture_samples *s)
{
    bool right = true;
    for (int i = 0; right && i < s->count; i++)
        right = matches(s, &s->all[i]);
    for (int64_t first = 0; right && first < s->period; first += s->slab_rows)
        right = slab_repeats(s, first);
    cm_error_norms(s->c, s->largest, s->limit);
}

/* Of one chunk and member, from the `row` on. Gives the row after them. */
static int64_t check_message(struct cm_case *c, const struct cm_mixture_check *check, int chunk,
                             int member, int64_t row)
{
    const struct cm_routing *routing = check->routing;
    struct cm_span all = cm_member_tokens(routing, member);
    struct cm_span tokens = cm_span_of(cm_span_length(all), check->chunks, chunk);
    struct cm_span seats = cm_member_seats(routing, check->member);
    int64_t hidden = routing->mixture->hidden, period = cm_token_period(cm_span_length(all));
    struct cm_expectation x = {1, {check->x}};
    for (int64_t seat = seats.first; seat < seats.end; seat++)
        for (int64_t token = tokens.first; token < tokens.end; token++) {
            if (!cm_token_takes(routing, member, token, seat))
                continue;
            x.term[0].offset = (all.first + token % period) * hidden;
            if (++row * hidden <= check->arrived->count)
                cm_expect_part(c, check->arrived, (row - 1) * hidden, hidden, &x);
        }
    return row;
}

static void check_arrivals(struct cm_case *c, const struct cm_mixture_check *check)
{
    int64_t rows = 0;
    for (int chunk = 0; chunk < check->chunks; chunk++)
        for (int member = 0; member < check->routing->members; member++)
            rows = check_message(c, check, chunk, member, rows);
    if (rows * check->routing->mixture->hidden != check->arrived->count)
        cm_fail(c, "the rows that were counted are not those that the routing sends here");
}

void cm_mixture_verify(struct cm_case *c, struct cm_mixture_check *check)
{
    if (check->arrived)
        check_arrivals(c, check);
    if (check->y->count > 0 && !check->samples)
        check->samples = take_samples(c, check);
    if (check->samples)
        check_results(check->samples);
}
