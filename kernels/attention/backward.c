#include "kernels/attention/backward.h"

#include "kernels/hard_values.h"

const char *const cm_attention_passes[] = {"forward", "backward", NULL};

bool cm_attention_backward_supported(struct cm_case *c, const struct cm_attention_backward *pass,
                                     const struct cm_attention *p)
{
    const struct cm_impl *const *owner = cm_attention_impls;
    while (((const struct cm_attention_impl *)*owner)->backward != pass)
        owner++;
    return cm_attention_supported(c, (const struct cm_attention_impl *)*owner, p);
}

static void declare_tensors(struct cm_case *c, struct cm_attention_backward_case *b)
{
    const struct cm_attention_case *a = &b->forward;
    const struct cm_attention *p = &a->problem;
    /*
     * A gradient's rows are mirrored as those that it sums are: dQ's as K's, dK's as Q's, and dV's
     * as dOut's. The two sides of a dot product have different periods, so that no term repeats.
     */
    struct cm_pattern dout = cm_pattern(c, CM_MIRRORED, p->dtype, 3);
    a->q->pattern.kind = a->k->pattern.kind = CM_MIRRORED;
    a->q->pattern.period = (int)p->head_dim;
    a->k->pattern.period = dout.period = (int)p->head_dim / 2;
    /* In fp16 the gradients are close to both ends of the range already. */
    dout.scale = p->dtype == CM_FP16 ? 1 : cm_hard_scale(c->values, p->dtype, p->seq);
    a->q->feeds = a->k->feeds = a->v->feeds = true;
    dout.offset = a->q->pattern.offset;
    dout.run = a->q->pattern.run;
    dout.stride = a->q->pattern.stride;

    b->dout = cm_input(c, "dOut", p->dtype, a->q->count, dout);
    b->dq.result = cm_output(c, "dQ", p->dtype, a->q->count);
    b->dk.result = cm_output(c, "dK", p->dtype, a->k->count);
    b->dv.result = cm_output(c, "dV", p->dtype, a->v->count);
}

bool cm_attention_backward_declare(struct cm_case *c, struct cm_attention_backward_case *b,
                                   struct cm_positions held, int sharers)
{
    struct cm_attention_case *a = &b->forward;
    const struct cm_attention *p = &a->problem;
    a->prepares = true;
    if (!cm_attention_declare(c, a, held, sharers))
        return false;
    declare_tensors(c, b);

    /* Five products for the forward pass's two, and a gradient beside each tensor but lse. */
    c->work.flops *= 2.5;
    c->work.bytes = 2 * c->work.bytes - 4.0 * p->batch * p->seq * p->heads / sharers;

    if (!a->impl->backward) {
        cm_skip(c, "impl=%s has no backward pass", c->impl->name);
        return false;
    }
    c->unrepeatable = !a->impl->backward->repeatable;
    return true;
}

void cm_attention_declare_partials(struct cm_case *c, struct cm_attention_backward_case *b,
                                   const struct cm_attention *p)
{
    int64_t head = cm_product(cm_product(p->seq, p->batch), p->head_dim);
    b->dq.partial = cm_scratch(c, "partial dQ", CM_FP32, cm_product(head, p->heads));
    b->dk.partial = cm_scratch(c, "partial dK", CM_FP32, cm_product(head, p->kv_heads));
    b->dv.partial = cm_scratch(c, "partial dV", CM_FP32, b->dk.partial->count);
}

bool cm_attention_backward_plan(struct cm_case *c, struct cm_attention_backward_case *b)
{
    struct cm_attention_case *a = &b->forward;
    int64_t seq = cm_param(c, "seq");
    if (!cm_attention_backward_declare(c, b, (struct cm_positions){.count = seq, .early = seq},
                                       1) ||
        !cm_attention_supported(c, a->impl, &a->problem))
        return false;
    if (cm_is_plugged(c)) {
        cm_attention_plugin_plan_backward(c, b);
        return true;
    }
    cm_attention_declare_partials(c, b, &a->problem);
    b->workspace = a->workspace =
        cm_attention_workspace(c, a->impl, a->impl->backward, &a->problem);
    return true;
}

void cm_attention_backward_setup(struct cm_case *c, struct cm_attention_backward_case *b)
{
    struct cm_attention_case *a = &b->forward;
    cm_attention_setup(c, a);
    if (a->impl->backward->plan)
        b->plan = a->impl->backward->plan(c, &a->problem);
    cm_attention_enqueue(c, a);
}

struct cm_attention_backward_operands
cm_attention_backward_whole(const struct cm_case *c, const struct cm_attention_backward_case *b)
{
    const struct cm_attention_case *a = &b->forward;
    return (struct cm_attention_backward_operands){
        .q = cm_at(c, a->q, 0),
        .k = cm_at(c, a->k, 0),
        .v = cm_at(c, a->v, 0),
        .out = cm_at(c, a->out, 0),
        .dout = cm_at(c, b->dout, 0),
        .lse = cm_at(c, a->lse, 0),
        .queries = a->problem.seq,
        .keys = a->problem.seq,
        .causal = a->problem.causal,
        .dq = {cm_at(c, b->dq.result, 0), cm_at(c, b->dq.partial, 0)},
        .dk = {cm_at(c, b->dk.result, 0), cm_at(c, b->dk.partial, 0)},
        .dv = {cm_at(c, b->dv.result, 0), cm_at(c, b->dv.partial, 0)},
    };
}
