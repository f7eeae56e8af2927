/*
 * The program, with three variants of `attention pass=backward`. `differences` checks the
 * reference's gradients and the kernel's against finite differences of the forward reference.
 * `pieces` covers the queries and keys with several launches, as a ring would. `spoilt` has faults,
 * on the CPU.
 */
#include "config.h"

#include "kernels/attention/backward.h"
#include "kernels/attention/reference.h"
#include "src/cli/options.h"

#include <math.h>

enum { PROBES = 24 };
static const double NUDGE = 0x1p-14;

extern const struct cm_workload cm_attention_workload;

struct nudged {
    struct cm_attention_source source, plain;
    enum cm_attention_input input;
    int64_t index;
    double by;
};

static void read_nudged(const struct cm_attention_source *source, enum cm_attention_input input,
                        int64_t row, double *values)
{
    const struct nudged *n = (const struct nudged *)source;
    n->plain.read(&n->plain, input, row, values);
    if (input == n->input && row == n->index / source->problem.head_dim)
        values[n->index % source->problem.head_dim] += n->by;
}

struct probing {
    struct nudged nudged;
    struct cm_reference_row *rows; /* one head's */
    double *weights;
    struct cm_row_totals *totals, *nudged_totals;
};

/* Some heads' share of the sum of dOut x out, whose gradients are the ones wanted. */
static double loss(const struct probing *s, int64_t first, int64_t count,
                   struct cm_row_totals *totals)
{
    const struct cm_attention_source *source = &s->nudged.source;
    const struct cm_attention *p = &source->problem;
    double sum = 0;
    for (int64_t head = first; head < first + count; head++) {
        for (int64_t i = 0; i < p->seq; i++)
            s->rows[i] = (struct cm_reference_row){i};
        cm_reference_out(source, head, s->rows, (int)p->seq, s->weights);
        for (int64_t i = 0, row = head; i < p->seq; i++, row += p->batch * p->heads) {
            totals[row].lse = s->rows[i].lse;
            sum += totals[row].delta = cm_reference_delta(source, row, s->rows[i].values);
        }
    }
    return sum;
}

/* Keeps the largest errors of the reference and of the kernel, relative to the row's scale. */
static void probe(struct cm_case *c, struct probing *s, const struct cm_buffer *gradient,
                  double errors[2])
{
    struct nudged *n = &s->nudged;
    const struct cm_attention *p = &n->plain.problem;
    int64_t group = n->input == CM_Q ? 1 : p->heads / p->kv_heads;
    int64_t heads = p->batch * p->heads / group, head = n->index / p->head_dim % heads;
    n->by = NUDGE;
    double above = loss(s, head * group, group, s->nudged_totals);
    n->by = -NUDGE;
    double slope = (above - loss(s, head * group, group, s->nudged_totals)) / (2 * NUDGE);

    struct cm_reference_row row = {n->index / p->head_dim / heads};
    cm_reference_gradient(&n->plain, s->totals, n->input, head, &row, 1);
    double found[2] = {row.values[n->index % p->head_dim]};
    cm_read(c, gradient, n->index, 1, &found[1]);
    for (int i = 0; i < 2; i++) {
        double error = fabs(found[i] - slope) / sqrt(row.squares + row.dot_squares);
        errors[i] = isnan(error) ? INFINITY : fmax(errors[i], error);
    }
}

static void verify_by_differences(struct cm_case *c)
{
    struct cm_attention_backward_case *b = c->state;
    const struct cm_attention *p = &b->forward.problem;
    if (b->verifications++)
        return;
    struct cm_attention_source plain = cm_attention_source(&b->forward, b->dout);
    struct probing s = {
        {plain, plain},
        cm_host_alloc(c, p->seq, sizeof *s.rows),
        cm_host_alloc(c, p->seq * p->seq, sizeof *s.weights),
        cm_host_alloc(c, b->forward.lse->count, sizeof *s.totals),
        cm_host_alloc(c, b->forward.lse->count, sizeof *s.totals),
    };
    s.nudged.source.read = read_nudged;
    loss(&s, 0, p->batch * p->heads, s.totals);

    const struct cm_buffer *gradients[] = {b->dq.result, b->dk.result, b->dv.result};
    double errors[2] = {0};
    for (int i = 0; i < 3 * PROBES; i++) {
        int64_t count = gradients[i % 3]->count;
        s.nudged.input = i % 3;
        s.nudged.index = i < 3 ? 0 : i < 6 ? count - 1 : (int64_t)(cm_hash(1, i) % count);
        probe(c, &s, gradients[i % 3], errors);
    }
    cm_metric(c, "reference_error", errors[0]);
    cm_metric(c, "kernel_error", errors[1]);
}

static struct cm_attention_gradient share(const struct cm_case *c, const struct cm_buffer *result,
                                          const struct cm_buffer *partial, int64_t at, bool first,
                                          bool last)
{
    return (struct cm_attention_gradient){last ? cm_at(c, result, at) : NULL, cm_at(c, partial, at),
                                          !first};
}

/* Three runs of queries by three of keys; under a mask, those on and below the diagonal. */
static void enqueue_pieces(struct cm_case *c)
{
    const struct cm_attention_backward_case *b = c->state;
    const struct cm_attention_case *a = &b->forward;
    const struct cm_attention *p = &a->problem;
    int64_t cuts[] = {0, 1, p->seq / 4, p->seq};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < (p->causal ? i + 1 : 3); j++) {
            int64_t row = cuts[i] * p->batch * p->heads, at = row * p->head_dim;
            int64_t kv_at = cuts[j] * p->batch * p->kv_heads * p->head_dim;
            struct cm_attention_backward_operands x = {
                .q = cm_at(c, a->q, at),
                .k = cm_at(c, a->k, kv_at),
                .v = cm_at(c, a->v, kv_at),
                .out = cm_at(c, a->out, at),
                .dout = cm_at(c, b->dout, at),
                .lse = cm_at(c, a->lse, row),
                .queries = cuts[i + 1] - cuts[i],
                .keys = cuts[j + 1] - cuts[j],
                .causal = p->causal && i == j,
                .dq = share(c, b->dq.result, b->dq.partial, at, j == 0, j == (p->causal ? i : 2)),
                .dk = share(c, b->dk.result, b->dk.partial, kv_at, i == 0, i == 2),
                .dv = share(c, b->dv.result, b->dv.partial, kv_at, i == 0, i == 2),
            };
            /* The first query is shown all the keys, which starts the sums of those unseen. */
            if (p->causal && i == 0)
                x.keys = p->seq;
            a->impl->backward->launch(b->plan, c->stream, p, &x, cm_at(c, b->workspace, 0));
        }
    }
}

/* The seed is 10 x fault + gradient. The last two keep every mirror. */
enum fault { ZEROS, UNMIRRORED, SCALED, FORWARD };

static void setup_spoilt(struct cm_case *c)
{
    const struct cm_attention_backward_case *b = c->state;
    cm_attention_workload.setup(c);
    c->stream->device->ops->drain(c->stream);
    float *out = cm_at(c, b->forward.out, 0);
    for (int64_t i = 0; cm_param(c, "seed") / 10 == FORWARD && i < b->forward.out->count; i++)
        out[i] *= 1.001f;
}

static void enqueue_spoilt(struct cm_case *c)
{
    const struct cm_attention_backward_case *b = c->state;
    const struct cm_buffer *gradients[] = {b->dq.result, b->dk.result, b->dv.result};
    const struct cm_buffer *target = gradients[cm_param(c, "seed") % 10];
    int64_t width = b->forward.problem.head_dim, fault = cm_param(c, "seed") / 10;
    cm_attention_workload.enqueue(c);
    c->stream->device->ops->drain(c->stream);
    float *all = cm_at(c, target, 0), *row = all + target->count / width * 61 / 100 * width;
    if (fault == ZEROS)
        memset(row, 0, width * sizeof *row);
    if (fault == UNMIRRORED)
        row[width - 1] += 0.002f * fabsf(row[width - 1]) + 0.002f * fabsf(row[1]);
    for (int64_t i = 0; fault == SCALED && i < target->count; i++)
        all[i] *= 1.001f;
}

int main(int argc, char **argv)
{
    struct cm_workload differences = cm_attention_workload, pieces = cm_attention_workload;
    differences.name = "differences";
    differences.verify = verify_by_differences;
    pieces.name = "pieces";
    pieces.enqueue = enqueue_pieces;
    struct cm_workload spoilt = cm_attention_workload;
    spoilt.name = "spoilt";
    spoilt.setup = setup_spoilt;
    spoilt.enqueue = enqueue_spoilt;
    const struct cm_workload *workloads[] = {&differences, &pieces, &spoilt, NULL};
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
