#include "kernels/layers/case.h"

static void update(struct reference *r, int64_t row)
{
    const struct cm_adamw *a = &r->layer->adamw;
    double first = 1 - pow(a->beta1, a->step), second = 1 - pow(a->beta2, a->step);
    const double *g = r->input(r, GRADIENT, row), *w = r->input(r, MASTER, row);
    const double *m = r->input(r, MEAN, row), *v = r->input(r, VARIANCE, row);
    struct exact *master = r->result(r, MASTER, row), *mean = r->result(r, MEAN, row);
    struct exact *variance = r->result(r, VARIANCE, row);
    struct exact *y = r->layer->dtype == CM_FP32 ? r->spare : r->result(r, Y, row);
    for (int64_t i = 0; i < r->layer->width; i++) {
        double kept = a->beta1 * m[i], added = (1 - a->beta1) * g[i];
        mean[i] = (struct exact){kept + added, fabs(kept) + fabs(added)};
        variance[i] = cm_exactly(a->beta2 * v[i] + (1 - a->beta2) * g[i] * g[i]);
        double rate = a->rate / first / (sqrt(variance[i].value / second) + a->epsilon);
        double decay = a->rate * a->decay * w[i];
        /* The terms are the step's, so that it is checked closely although it is small. */
        master[i] =
            (struct exact){w[i] - decay - rate * mean[i].value, fabs(decay) + rate * mean[i].terms};
        y[i] = (struct exact){master[i].value, master[i].terms + fabs(w[i])};
    }
}

/* Gradients as small as a real model's, so that leaving epsilon out would show. */
#define FORM(...)                                                                                  \
    {                                                                                              \
        CM_ADAMW, {GRADIENT, MASTER, MEAN, VARIANCE}, {__VA_ARGS__}, update,                       \
            .flops = 13,                                                                           \
            .scale = {                                                                             \
                [GRADIENT] = 0x1p-12, [MASTER] = 0x1p-6, [MEAN] = 0x1p-12, [VARIANCE] = 0x1p-48},  \
    }

const struct form cm_adamw_forms[] = {FORM(MASTER, MEAN, VARIANCE),
                                      FORM(MASTER, MEAN, VARIANCE, Y)};

static const struct cm_param params[] = {
    CM_LAYER_DTYPE_PARAM,
    {"rows", CM_NUMBER, "4K", "14K", "rows of the weight matrix"},
    {"width", CM_NUMBER, "4K", NULL, "weights in a row", .namesake = true},
    {0},
};

/* However often one gradient is applied, the decay keeps a weight within about 1 / decay. */
static void plan(struct cm_case *c)
{
    struct cm_layer layer = {
        .rows = cm_param(c, "rows"),
        .width = cm_param(c, "width"),
        .adamw =
            {.rate = 3e-4, .beta1 = 0.9, .beta2 = 0.95, .epsilon = 1e-8, .decay = 0.1, .step = 10},
    };
    cm_layer_plan(c, &cm_adamw_forms[cm_param(c, "dtype") != CM_FP32], layer);
}

const struct cm_workload cm_adamw_workload = CM_LAYER_WORKLOAD(
    "adamw", "an optimiser step on fp32 weights and moments", params, plan, cm_layer_enqueue);
