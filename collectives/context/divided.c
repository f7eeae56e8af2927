#include "collectives/context/divided.h"

#include "kernels/attention/reference.h"

enum { TOTAL_NUMBERS = sizeof(struct cm_row_totals) / sizeof(double) };

bool cm_divided_plan(struct cm_case *c, struct cm_divided *d,
                     struct cm_positions (*positions_of)(int64_t seq, int ranks, int rank))
{
    struct cm_attention_case *a = &d->tensors.forward;
    int64_t seq = cm_param(c, "seq");
    struct cm_positions held = positions_of(seq, c->ranks, c->rank);
    d->positions_of = positions_of;
    if (!cm_param(c, "pass"))
        return cm_attention_declare(c, a, held, c->ranks);
    if (!cm_attention_backward_declare(c, &d->tensors, held, c->ranks))
        return false;
    int64_t heads = cm_product(a->problem.batch, a->problem.heads);
    int64_t most_rows = c->ranks > 1 ? cm_product(positions_of(seq, c->ranks, 0).count, heads) : 0;
    d->post = cm_scratch(c, "totals", CM_FP64, cm_product(2 * TOTAL_NUMBERS, most_rows));
    return true;
}

struct cm_context_tensors cm_divided_tensors(const struct cm_case *c, const struct cm_divided *d)
{
    const struct cm_attention_backward_case *b = &d->tensors;
    const struct cm_attention_case *a = &b->forward;
    struct cm_context_tensors t = {cm_at(c, a->q, 0), cm_at(c, a->k, 0), cm_at(c, a->v, 0),
                                   cm_at(c, a->out, 0), cm_at(c, a->lse, 0)};
    if (b->dout) {
        t.dout = cm_at(c, b->dout, 0);
        t.dq = cm_at(c, b->dq.result, 0);
        t.dk = cm_at(c, b->dk.result, 0);
        t.dv = cm_at(c, b->dv.result, 0);
    }
    return t;
}

/* Puts a rank's totals, which lie in the post from `first` on, in their places in the sequence. */
static void file_totals(struct cm_case *c, struct cm_divided *d, struct cm_positions held,
                        int64_t first)
{
    const struct cm_attention *p = &d->tensors.forward.problem;
    struct cm_row_totals *totals = d->tensors.totals;
    int64_t heads = p->batch * p->heads, width = TOTAL_NUMBERS * heads;
    cm_read(c, d->post, first, held.early * width, (double *)(totals + held.start * heads));
    if (held.early < held.count)
        cm_read(c, d->post, first + held.early * width, (held.count - held.early) * width,
                (double *)(totals + held.late * heads));
}

/* A row of dK or dV depends on every query. A rank that has failed still passes the others' on. */
static void gather_totals(struct cm_case *c, struct cm_divided *d)
{
    const struct cm_attention_case *a = &d->tensors.forward;
    const struct cm_attention *p = &a->problem;
    int64_t half = d->post->count / 2;
    const struct cm_row_totals *own = cm_attention_read_totals(c, &d->tensors);
    if (own) {
        cm_write(c, d->post, 0, TOTAL_NUMBERS * a->lse->count, own);
        d->tensors.totals = cm_host_alloc(c, p->seq * p->batch * p->heads, sizeof *own);
    }
    struct cm_line in_turn;
    struct cm_ring ring;
    cm_line_setup(&in_turn, c, false);
    cm_ring_setup(&ring, &in_turn, c->comm, 1);
    for (int step = 0; step < c->ranks; step++) {
        int64_t here = step % 2 * half;
        struct cm_ring_load load = {cm_at(c, d->post, half - here), half * sizeof(double),
                                    cm_at(c, d->post, here), half * sizeof(double)};
        if (step > 0)
            cm_ring_pass(&ring, 0, &load, 1);
        if (d->tensors.totals)
            file_totals(c, d, d->positions_of(p->seq, c->ranks, cm_ring_behind(&ring, step)), here);
    }
}

void cm_divided_prepare(struct cm_case *c, struct cm_divided *d, void (*forward)(struct cm_case *))
{
    if (!d->tensors.dout)
        return;
    if (c->ranks == 1) {
        forward(c);
        return;
    }
    /* A kernel's first launch loads it, which can wait for ever behind a transfer in flight. */
    c->part = CM_COMPUTE_ONLY;
    forward(c);
    c->part = CM_WHOLE;
    forward(c);
    gather_totals(c, d);
}

void cm_divided_verify(struct cm_case *c, struct cm_divided *d)
{
    if (d->tensors.dout)
        cm_attention_backward_verify(c, &d->tensors);
    else
        cm_attention_verify(c, &d->tensors.forward);
}
