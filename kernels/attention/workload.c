#include "kernels/attention/attention.h"

static const struct cm_param params[] = {CM_ATTENTION_PARAMS("1", "2", "2048", "8192"), {0}};

static void plan(struct cm_case *c)
{
    int64_t seq = cm_param(c, "seq");
    cm_attention_plan(c, c->state, (struct cm_positions){.count = seq, .early = seq}, 1);
    c->checksums = CM_SOME_CHECKSUMS;
}

static void setup(struct cm_case *c)
{
    cm_attention_setup(c, c->state);
}

static void enqueue(struct cm_case *c)
{
    const struct cm_attention_case *a = c->state;
    struct cm_attention_operands operands = {
        .q = cm_at(c, a->q, 0),
        .k = cm_at(c, a->k, 0),
        .v = cm_at(c, a->v, 0),
        .out = cm_at(c, a->out, 0),
        .lse = cm_at(c, a->lse, 0),
        .queries = a->problem.seq,
        .keys = a->problem.seq,
        .causal = a->problem.causal,
        .finished = a->problem.seq,
    };
    a->impl->launch(a->plan, c->stream, &a->problem, &operands, cm_at(c, a->workspace, 0));
}

static void verify(struct cm_case *c)
{
    cm_attention_verify(c, c->state);
}

const struct cm_workload cm_attention_workload = {
    .name = "attention",
    .summary = "attention's forward pass, tiled, with an online softmax",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = cm_attention_impls,
    .sampled = true,
    .state_bytes = sizeof(struct cm_attention_case),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
