/*
 * Attention over a sequence that is divided among the ranks. They trade their positions of all
 * heads for all positions of some, attend, and trade back, a chunk of heads at a time. The backward
 * pass finds Q, K, V, `out` and `lse` abroad, where the forward pass left them.
 */
#include "collectives/context/deal.h"
#include "collectives/context/divided.h"

struct state {
    struct cm_divided divided;
    struct cm_deal deal;
    struct cm_dealt q, k, v, out, lse, dout, dq, dk, dv;
    struct cm_event *arrived[CM_MAX_CHUNKS];
};

static const struct cm_param params[] = {
    CM_DIVIDED_PARAMS,
    CM_OVERLAP_PARAM,
    {"chunks", CM_NUMBER, "2", NULL, "pieces in which a rank's heads travel, if it has so many",
     .min = 1, .max = CM_MAX_CHUNKS},
    CM_SCALE_PARAM("weak: seq counts for each rank"),
    CM_ATTENTION_PASS_PARAM,
    {0},
};

static void declare_forward(struct state *s, bool kept)
{
    const struct cm_attention_case *a = &s->divided.tensors.forward;
    struct cm_deal *d = &s->deal;
    s->q = cm_deal_tensor(d, &d->queries, a->q, "own heads' Q", kept, NULL);
    s->k = cm_deal_tensor(d, &d->keys, a->k, "own heads' K", kept, NULL);
    s->v = cm_deal_tensor(d, &d->keys, a->v, "own heads' V", kept, NULL);
    s->out = cm_deal_tensor(d, &d->queries, a->out, "own heads' out", kept, &s->q);
    s->lse = cm_deal_tensor(d, &d->queries, a->lse, "own heads' lse", kept, NULL);
}

static void declare_backward(struct cm_case *c, struct state *s, const struct cm_attention *chunk)
{
    struct cm_attention_backward_case *b = &s->divided.tensors;
    struct cm_deal *d = &s->deal;
    s->dout = cm_deal_tensor(d, &d->queries, b->dout, "own heads' dOut", false, &s->q);
    s->dq = cm_deal_tensor(d, &d->queries, b->dq.result, "own heads' dQ", false, &s->q);
    s->dk = cm_deal_tensor(d, &d->keys, b->dk.result, "own heads' dK", false, &s->k);
    s->dv = cm_deal_tensor(d, &d->keys, b->dv.result, "own heads' dV", false, &s->v);
    cm_attention_declare_partials(c, b, chunk);
    b->summed_rounded = d->replicas > 1;
}

static void add_metrics(struct cm_case *c, const struct state *s)
{
    const struct cm_attention *p = &s->divided.tensors.forward.problem;
    const struct cm_deal *d = &s->deal;
    /* Either pass moves two tensors of each shape, and the forward pass `lse` too. */
    double query_heads = (double)d->units * d->splits * d->split_heads;
    double position_bytes = 2 * (query_heads + d->units) * p->head_dim * cm_dtype_size(p->dtype) +
                            (s->dout.home ? 0 : sizeof(float) * query_heads);
    cm_metric(c, "sent_bytes", position_bytes * p->seq * (c->ranks - 1) / c->ranks);
    cm_metric(c, "head_chunks", d->chunks);
    cm_metric(c, "kv_replicas", (double)d->replicas);
    cm_metric(c, "padded_heads", query_heads * c->ranks - (double)p->batch * p->heads);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_attention_case *a = &s->divided.tensors.forward;
    if (!cm_divided_plan(c, &s->divided, cm_deal_positions) ||
        !cm_deal_plan(c, &s->deal, &a->problem, (int)cm_param(c, "chunks")))
        return;
    bool backward = s->divided.tensors.dout;
    struct cm_attention largest = cm_deal_problem(&s->deal, &a->problem, 0);
    if (!cm_attention_supported(c, a->impl, &largest))
        return;
    declare_forward(s, backward);
    if (backward)
        declare_backward(c, s, &largest);
    a->workspace =
        cm_attention_workspace(c, a->impl, backward ? a->impl->backward : NULL, &largest);
    add_metrics(c, s);
}

static void attend(struct cm_case *c, int chunk)
{
    const struct state *s = c->state;
    const struct cm_attention_case *a = &s->divided.tensors.forward;
    const struct cm_deal *d = &s->deal;
    struct cm_attention p = cm_deal_problem(d, &a->problem, chunk);
    struct cm_attention_operands operands = {
        .q = cm_deal_abroad(d, &s->q, chunk),
        .k = cm_deal_abroad(d, &s->k, chunk),
        .v = cm_deal_abroad(d, &s->v, chunk),
        .out = cm_deal_abroad(d, &s->out, chunk),
        .lse = cm_deal_abroad(d, &s->lse, chunk),
        .queries = p.seq,
        .keys = p.seq,
        .causal = p.causal,
        .finished = p.seq,
    };
    if (c->part != CM_TRANSFERS_ONLY)
        a->impl->launch(a->plan, c->stream, &p, &operands, cm_at(c, a->workspace, 0));
}

static void forward(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_deal *d = &s->deal;
    for (int chunk = 0; chunk < d->chunks; chunk++) {
        if (chunk % d->splits == 0) {
            cm_deal_send(d, &s->k, chunk, NULL);
            cm_deal_send(d, &s->v, chunk, NULL);
        }
        cm_deal_send(d, &s->q, chunk, s->arrived[chunk]);
    }
    for (int chunk = 0; chunk < d->chunks; chunk++) {
        cm_line_await(d->line, s->arrived[chunk]);
        attend(c, chunk);
        cm_deal_return(d, &s->out, chunk);
        cm_deal_return(d, &s->lse, chunk);
    }
    cm_line_drain(d->line);
    cm_deal_unpack(d, &s->out);
    cm_deal_unpack(d, &s->lse);
}

static bool ends_bundle(const struct cm_deal *d, int chunk)
{
    return (chunk + 1) % d->splits == 0;
}

/* The splits of a bundle add up its dK and dV between them. */
static void attend_backward(struct cm_case *c, int chunk)
{
    const struct state *s = c->state;
    const struct cm_attention_backward_case *b = &s->divided.tensors;
    const struct cm_attention_case *a = &b->forward;
    const struct cm_deal *d = &s->deal;
    struct cm_attention p = cm_deal_problem(d, &a->problem, chunk);
    bool resume = chunk % d->splits > 0, last = ends_bundle(d, chunk);
    struct cm_attention_backward_operands operands = {
        .q = cm_deal_abroad(d, &s->q, chunk),
        .k = cm_deal_abroad(d, &s->k, chunk),
        .v = cm_deal_abroad(d, &s->v, chunk),
        .out = cm_deal_abroad(d, &s->out, chunk),
        .dout = cm_deal_abroad(d, &s->dout, chunk),
        .lse = cm_deal_abroad(d, &s->lse, chunk),
        .queries = p.seq,
        .keys = p.seq,
        .causal = p.causal,
        .dq = {cm_deal_abroad(d, &s->dq, chunk), cm_at(c, b->dq.partial, 0)},
        .dk = {last ? cm_deal_abroad(d, &s->dk, chunk) : NULL, cm_at(c, b->dk.partial, 0), resume},
        .dv = {last ? cm_deal_abroad(d, &s->dv, chunk) : NULL, cm_at(c, b->dv.partial, 0), resume},
    };
    if (c->part != CM_TRANSFERS_ONLY)
        a->impl->backward->launch(b->plan, c->stream, &p, &operands, cm_at(c, a->workspace, 0));
}

static void backward(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_deal *d = &s->deal;
    for (int chunk = 0; chunk < d->chunks; chunk++)
        cm_deal_send(d, &s->dout, chunk, s->arrived[chunk]);
    for (int chunk = 0; chunk < d->chunks; chunk++) {
        cm_line_await(d->line, s->arrived[chunk]);
        attend_backward(c, chunk);
        cm_deal_return(d, &s->dq, chunk);
        if (ends_bundle(d, chunk)) {
            cm_deal_return(d, &s->dk, chunk);
            cm_deal_return(d, &s->dv, chunk);
        }
    }
    cm_line_drain(d->line);
    cm_deal_unpack(d, &s->dq);
    cm_deal_unpack(d, &s->dk);
    cm_deal_unpack(d, &s->dv);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_attention_backward_case *b = &s->divided.tensors;
    struct cm_attention_case *a = &b->forward;
    struct cm_attention largest = cm_deal_problem(&s->deal, &a->problem, 0);
    if (a->impl->plan)
        a->plan = a->impl->plan(c, &largest);
    if (b->dout && a->impl->backward->plan)
        b->plan = a->impl->backward->plan(c, &largest);
    cm_line_setup(&s->divided.line, c, cm_param(c, "overlap"));
    cm_deal_setup(&s->deal, &s->divided.line);
    for (int chunk = 0; chunk < s->deal.chunks && s->divided.line.side; chunk++)
        s->arrived[chunk] = cm_new_event(c);
    cm_divided_prepare(c, &s->divided, forward);
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    (s->divided.tensors.dout ? backward : forward)(c);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_divided_verify(c, &s->divided);
}

const struct cm_workload cm_ulysses_attention_workload = {
    .name = "ulysses_attention",
    .summary =
        "attention over a divided sequence, with an all-to-all to shares of the heads and back",
    .kind = CM_OVERLAPPED,
    .params = params,
    .weak_param = "seq",
    .impls = cm_piecewise_attention_impls,
    .sampled = true,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
