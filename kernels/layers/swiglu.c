#include "kernels/layers/case.h"

static void forward(struct reference *r, int64_t row)
{
    const double *x = r->input(r, X, row), *gate = r->input(r, GATE, row);
    struct exact *y = r->result(r, Y, row);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i] = cm_exactly(x[i] * gate[i] / (1 + exp(-gate[i])));
}

static void backward(struct reference *r, int64_t row)
{
    const double *x = r->input(r, X, row), *gate = r->input(r, GATE, row);
    const double *dy = r->input(r, DY, row);
    struct exact *dx = r->result(r, DX, row), *dgate = r->result(r, DGATE, row);
    for (int64_t i = 0; i < r->layer->width; i++) {
        double open = 1 / (1 + exp(-gate[i])), direct = dy[i] * x[i] * open;
        double opening = direct * gate[i] * (1 - open);
        dx[i] = cm_exactly(dy[i] * gate[i] * open);
        dgate[i] = (struct exact){direct + opening, fabs(direct) + fabs(opening)};
    }
}

const struct form cm_swiglu_forms[] = {
    {CM_SWIGLU, {X, GATE}, {Y}, forward, .flops = 5, .scale[GATE] = CM_LOGIT_SCALE, .logits = GATE},
    {CM_SWIGLU_BACKWARD,
     {X, GATE, DY},
     {DX, DGATE},
     backward,
     .flops = 10,
     .scale[GATE] = CM_LOGIT_SCALE,
     .logits = GATE},
};

static const struct cm_param params[] = {
    CM_LAYER_PASS_PARAM,
    CM_LAYER_DTYPE_PARAM,
    {"rows", CM_NUMBER, "2K", "8K", "tokens"},
    {"width", CM_NUMBER, "14K", NULL, "the model's intermediate size", .namesake = true},
    {0},
};

static void plan(struct cm_case *c)
{
    struct cm_layer layer = {.rows = cm_param(c, "rows"), .width = cm_param(c, "width")};
    cm_layer_plan(c, &cm_swiglu_forms[cm_param(c, "pass")], layer);
}

const struct cm_workload cm_swiglu_workload =
    CM_LAYER_WORKLOAD("swiglu", "the gate of a transformer's MLP: x times silu(gate)", params, plan,
                      cm_layer_enqueue);
