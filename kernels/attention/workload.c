#include "kernels/attention/backward.h"

static const struct cm_param params[] = {
    CM_ATTENTION_PARAMS("1", "2", "2048", "8192"),
    CM_ATTENTION_PASS_PARAM,
    {0},
};

static void plan(struct cm_case *c)
{
    struct cm_attention_backward_case *b = c->state;
    if (cm_param(c, "pass"))
        cm_attention_backward_plan(c, b);
    else
        cm_attention_plan(c, &b->forward);
    c->checksums = CM_SOME_CHECKSUMS;
}

static void setup(struct cm_case *c)
{
    struct cm_attention_backward_case *b = c->state;
    if (b->dout)
        cm_attention_backward_setup(c, b);
    else
        cm_attention_setup(c, &b->forward);
}

static void enqueue(struct cm_case *c)
{
    const struct cm_attention_backward_case *b = c->state;
    const struct cm_attention_case *a = &b->forward;
    if (b->dout) {
        struct cm_attention_backward_operands operands = cm_attention_backward_whole(c, b);
        a->impl->backward->launch(b->plan, c->stream, &a->problem, &operands,
                                  cm_at(c, b->workspace, 0));
    } else {
        cm_attention_enqueue(c, a);
    }
}

static void verify(struct cm_case *c)
{
    struct cm_attention_backward_case *b = c->state;
    if (b->dout)
        cm_attention_backward_verify(c, b);
    else
        cm_attention_verify(c, &b->forward);
}

static void follow(struct cm_case *c, uint64_t change)
{
    struct cm_attention_backward_case *b = c->state;
    b->totals = NULL;
    if (b->dout && change) {
        b->verifications = 0;
        cm_attention_enqueue(c, &b->forward);
    }
}

const struct cm_workload cm_attention_workload = {
    .name = "attention",
    .summary = "attention's forward or backward pass, tiled, in memory linear in seq",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = cm_attention_impls,
    .sampled = true,
    .state_bytes = sizeof(struct cm_attention_backward_case),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .follow = follow,
};
