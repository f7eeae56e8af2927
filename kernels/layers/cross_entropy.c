#include "kernels/layers/case.h"

/* A share of the sum is a difference in its logarithm, so the terms are 1. */
static void forward(struct reference *r, int64_t row)
{
    const double *x = r->input(r, X, row);
    double lse = cm_softmax_row(x, r->layer->width, r->spare);
    *r->result(r, LSE, row) = (struct exact){lse, 1};
    int64_t token = (int64_t)*r->input(r, TOKENS, row);
    *r->result(r, LOSS, row) = (struct exact){token < 0 ? lse : lse - x[token], 1};
}

static void derive_lse(struct reference *r, int64_t row, double *lse)
{
    *lse = cm_softmax_row(r->input(r, X, row), r->layer->width, r->spare);
}

static void backward(struct reference *r, int64_t row)
{
    const double *x = r->input(r, X, row);
    double dloss = *r->input(r, DLOSS, row), lse = *r->input(r, LSE, row);
    int64_t token = (int64_t)*r->input(r, TOKENS, row);
    struct exact *dx = r->result(r, DX, row);
    for (int64_t i = 0; i < r->layer->width; i++)
        dx[i] = cm_exactly(exp(x[i] - lse) * dloss);
    if (token >= 0)
        dx[token] = (struct exact){dx[token].value - dloss, fabs(dloss)};
}

const struct form cm_cross_entropy_forms[] = {
    {CM_CROSS_ENTROPY,
     {X, TOKENS},
     {LOSS, LSE},
     forward,
     .flops = 4,
     .sums_along = true,
     .derive[TOKENS] = cm_derive_token,
     .scale[X] = CM_LOGIT_SCALE,
     .logits = X},
    {CM_CROSS_ENTROPY_BACKWARD,
     {X, TOKENS, LSE, DLOSS},
     {DX},
     backward,
     .flops = 3,
     .derive = {[TOKENS] = cm_derive_token, [LSE] = derive_lse},
     .scale = {[X] = CM_LOGIT_SCALE, [DLOSS] = CM_LOSS_SCALE},
     .logits = X},
};

static const struct cm_param params[] = {
    CM_LAYER_PASS_PARAM,
    CM_LAYER_DTYPE_PARAM,
    {"rows", CM_NUMBER, "1K", "2K", "tokens"},
    {"vocab", CM_NUMBER, "32K", "128K", "the vocabulary: logits in a row"},
    {0},
};

static void plan(struct cm_case *c)
{
    struct cm_layer layer = {.rows = cm_param(c, "rows"), .width = cm_param(c, "vocab")};
    cm_layer_plan(c, &cm_cross_entropy_forms[cm_param(c, "pass")], layer);
}

const struct cm_workload cm_cross_entropy_workload =
    CM_LAYER_WORKLOAD("cross_entropy", "each token's loss, from its logits over the vocabulary",
                      params, plan, cm_layer_enqueue);
