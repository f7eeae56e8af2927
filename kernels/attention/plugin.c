/* A plug-in, as an implementation of attention.h and backward.h that takes only whole launches. */
#include "kernels/attention/backward.h"

static struct clustermark_attention arguments_of(const struct cm_attention *p, bool backward)
{
    return (struct clustermark_attention){
        .type = cm_plugged_type(p->dtype),
        .backward = backward,
        .batch = p->batch,
        .heads = p->heads,
        .kv_heads = p->kv_heads,
        .seq = p->seq,
        .head_dim = p->head_dim,
        .causal = p->causal,
    };
}

/* The plug-in itself is asked by the last two functions. */
static bool supports(const struct cm_attention *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)p, (void)info, (void)why;
    return true;
}

static void *plan_forward(struct cm_case *c, const struct cm_attention *p)
{
    struct clustermark_attention arguments = arguments_of(p, false);
    return cm_plugged_prepare(c, &arguments, sizeof arguments);
}

static void *plan_backward(struct cm_case *c, const struct cm_attention *p)
{
    struct clustermark_attention arguments = arguments_of(p, true);
    return cm_plugged_prepare(c, &arguments, sizeof arguments);
}

static void launch_forward(void *plan, struct cm_stream *stream, const struct cm_attention *p,
                           const struct cm_attention_operands *x, void *workspace)
{
    (void)workspace;
    struct clustermark_attention arguments = arguments_of(p, false);
    arguments.q = x->q;
    arguments.k = x->k;
    arguments.v = x->v;
    arguments.out = x->out;
    arguments.lse = x->lse;
    /* The backward pass's set-up comes here even if the plan failed. */
    if (plan)
        cm_plugged_run(plan, stream, &arguments);
}

static void launch_backward(void *plan, struct cm_stream *stream, const struct cm_attention *p,
                            const struct cm_attention_backward_operands *x, void *workspace)
{
    (void)workspace;
    struct clustermark_attention arguments = arguments_of(p, true);
    arguments.q = x->q;
    arguments.k = x->k;
    arguments.v = x->v;
    arguments.out = (void *)x->out;
    arguments.lse = (float *)x->lse;
    arguments.dout = x->dout;
    arguments.dq = x->dq.result;
    arguments.dk = x->dk.result;
    arguments.dv = x->dv.result;
    cm_plugged_run(plan, stream, &arguments);
}

static const struct cm_attention_backward backward = {.plan = plan_backward,
                                                      .launch = launch_backward};

const struct cm_attention_impl cm_attention_plugin = {
    .supports = supports, .plan = plan_forward, .launch = launch_forward, .backward = &backward};

struct cm_buffer *cm_attention_plugin_plan(struct cm_case *c, const struct cm_attention *p)
{
    struct clustermark_attention arguments = arguments_of(p, false);
    return cm_plugged_plan(c, &arguments);
}

/* The default implementation, if it takes the problem. */
static const struct cm_attention_impl *own_forward(const struct cm_case *c,
                                                   const struct cm_attention *p)
{
    const struct cm_impl *const *impl = cm_attention_impls;
    while (*impl && (*impl)->backend != c->info->backend)
        impl++;
    const struct cm_attention_impl *own = (const struct cm_attention_impl *)*impl;
    return own && own->supports(p, c->info, &(struct cm_error){0}) ? own : NULL;
}

/* Where we can give `out` and `lse` ourselves, a plug-in need not have the forward pass. */
void cm_attention_plugin_plan_backward(struct cm_case *c, struct cm_attention_backward_case *b)
{
    struct cm_attention_case *a = &b->forward;
    struct clustermark_attention arguments = arguments_of(&a->problem, true);
    b->workspace = cm_plugged_plan(c, &arguments);
    b->dq.partial = b->dk.partial = b->dv.partial = b->workspace; /* never used */

    const struct cm_attention_impl *own = own_forward(c, &a->problem);
    struct cm_attention_impl *mixed = own ? cm_host_alloc(c, 1, sizeof *mixed) : NULL;
    if (mixed) {
        *mixed = *own;
        mixed->backward = &backward;
        a->impl = mixed;
    }
    a->workspace = cm_attention_workspace(c, a->impl, NULL, &a->problem);
}
