#include "kernels/layers/case.h"

double cm_inverse_rms(const struct cm_layer *layer, const double *x)
{
    double squares = 0;
    for (int64_t i = 0; i < layer->width; i++)
        squares += x[i] * x[i];
    return 1 / sqrt(squares / layer->width + layer->epsilon);
}

static void forward(struct reference *r, int64_t row)
{
    const double *weight = r->input(r, WEIGHT, 0);
    const double *x = r->input(r, X, row);
    struct exact *y = r->result(r, Y, row);
    double scale = cm_inverse_rms(r->layer, x);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i] = cm_exactly(weight[i] * x[i] * scale);
}

static void backward(struct reference *r, int64_t row)
{
    int64_t width = r->layer->width;
    const double *weight = r->input(r, WEIGHT, 0);
    struct exact *dweight = r->result(r, DWEIGHT, 0);
    const double *x = r->input(r, X, row), *dy = r->input(r, DY, row);
    struct exact *dx = r->result(r, DX, row), dot = {0};
    double scale = cm_inverse_rms(r->layer, x);
    for (int64_t i = 0; i < width; i++) {
        cm_add_term(&dot, dy[i] * weight[i] * x[i] * scale);
        cm_add_term(&dweight[i], dy[i] * x[i] * scale);
    }
    dot = cm_finish_sum(dot);
    for (int64_t i = 0; i < width; i++) {
        double direct = scale * dy[i] * weight[i], share = scale * scale * x[i] / width;
        dx[i] = (struct exact){direct - share * dot.value, fabs(direct) + fabs(share) * dot.terms};
    }
}

const struct form cm_rmsnorm_forms[] = {
    {CM_RMSNORM,
     {X, WEIGHT},
     {Y},
     forward,
     .flops = 4,
     .sums_along = true,
     .scale[X] = CM_NORM_INPUT_SCALE},
    {CM_RMSNORM_BACKWARD,
     {X, WEIGHT, DY},
     {DX, DWEIGHT},
     backward,
     .flops = 11,
     .sums_along = true,
     .sums_down = true,
     .scale[X] = CM_NORM_INPUT_SCALE},
};

static const struct cm_param params[] = {
    CM_LAYER_PASS_PARAM,
    CM_LAYER_DTYPE_PARAM,
    {"rows", CM_NUMBER, "8K", "32K", "tokens"},
    {"width", CM_NUMBER, "4K", NULL, "the model's hidden size", .namesake = true},
    {0},
};

static void plan(struct cm_case *c)
{
    struct cm_layer layer = {
        .rows = cm_param(c, "rows"), .width = cm_param(c, "width"), .epsilon = CM_LLAMA_EPSILON};
    cm_layer_plan(c, &cm_rmsnorm_forms[cm_param(c, "pass")], layer);
}

const struct cm_workload cm_rmsnorm_workload =
    CM_LAYER_WORKLOAD("rmsnorm", "each row over its root mean square, times a weight", params, plan,
                      cm_layer_enqueue);
