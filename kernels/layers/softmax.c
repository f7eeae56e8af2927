#include "kernels/layers/case.h"

double cm_softmax_row(const double *x, int64_t width, struct exact *y)
{
    double largest = x[0], sum = 0;
    for (int64_t i = 0; i < width; i++)
        largest = x[i] > largest ? x[i] : largest;
    for (int64_t i = 0; i < width; i++)
        sum += y[i].value = exp(x[i] - largest);
    for (int64_t i = 0; i < width; i++)
        y[i] = cm_exactly(y[i].value * (1 / sum));
    return largest + log(sum);
}

static void forward(struct reference *r, int64_t row)
{
    cm_softmax_row(r->input(r, X, row), r->layer->width, r->result(r, Y, row));
}

static void derive_y(struct reference *r, int64_t row, double *y)
{
    cm_softmax_row(r->input(r, X, row), r->layer->width, r->spare);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i] = r->spare[i].value;
}

static void backward(struct reference *r, int64_t row)
{
    const double *y = r->input(r, Y, row), *dy = r->input(r, DY, row);
    struct exact *dx = r->result(r, DX, row), dot = {0};
    for (int64_t i = 0; i < r->layer->width; i++)
        cm_add_term(&dot, y[i] * dy[i]);
    dot = cm_finish_sum(dot);
    for (int64_t i = 0; i < r->layer->width; i++)
        dx[i] = (struct exact){y[i] * (dy[i] - dot.value), y[i] * (fabs(dy[i]) + dot.terms)};
}

const struct form cm_softmax_forms[] = {
    {CM_SOFTMAX,
     {X},
     {Y},
     forward,
     .flops = 5,
     .sums_along = true,
     .scale[X] = CM_LOGIT_SCALE,
     .logits = X},
    {CM_SOFTMAX_BACKWARD,
     {Y, DY},
     {DX},
     backward,
     .flops = 4,
     .sums_along = true,
     .derive[Y] = derive_y,
     .scale = {[X] = CM_LOGIT_SCALE, [DY] = CM_LOSS_SCALE},
     .logits = X},
};

static const struct cm_param params[] = {
    CM_LAYER_PASS_PARAM,
    CM_LAYER_DTYPE_PARAM,
    {"rows", CM_NUMBER, "8K", "32K", "rows"},
    {"width", CM_NUMBER, "4K", NULL, "elements in a row", .namesake = true},
    {0},
};

static void plan(struct cm_case *c)
{
    struct cm_layer layer = {.rows = cm_param(c, "rows"), .width = cm_param(c, "width")};
    cm_layer_plan(c, &cm_softmax_forms[cm_param(c, "pass")], layer);
}

const struct cm_workload cm_softmax_workload = CM_LAYER_WORKLOAD(
    "softmax", "each row's exponentials over their sum", params, plan, cm_layer_enqueue);
