#include "kernels/gemm/gemm.h"

#include <math.h>

static const struct cm_param params[] = {
    CM_GEMM_DTYPE_PARAM,
    {"m", CM_NUMBER, "2048", "8192", "rows of A and C"},
    {"n", CM_NUMBER, "2048", "8192", "rows of B, and columns of C"},
    {"k", CM_NUMBER, "2048", "8192", "columns of A and B: the length of each sum"},
    {0},
};

/* A product must be short beside the load's time, since the load can end only between two. */
static const struct cm_param step_params[] = {
    {"period", CM_REAL, "1", "4", "seconds from one rise to the next", .min = 0, .max = 3600},
    {"duty", CM_REAL, "0.5", .help = "the share of each period under load", .min = 0, .max = 1},
    CM_GEMM_DTYPE_PARAM,
    {"m", CM_NUMBER, "512", "8192", "rows of A and C in the load's product"},
    {"n", CM_NUMBER, "512", "8192", "rows of B, and columns of C"},
    {"k", CM_NUMBER, "512", "8192", "columns of A and B: the length of each sum"},
    {0},
};
#define SHORTEST_PHASE_S 1e-3

void cm_gemm_case_plan(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    enum cm_dtype dtype = cm_param(c, "dtype");
    int64_t m = cm_param(c, "m"), n = cm_param(c, "n"), k = cm_param(c, "k");
    s->problem = (struct cm_gemm){dtype, m, n, k};
    s->a = cm_input(c, "A", dtype, cm_product(m, k), cm_pattern(c, CM_UNIFORM, dtype, 0));
    s->b = cm_input(c, "B", dtype, cm_product(n, k), cm_pattern(c, CM_UNIFORM, dtype, 1));
    s->c = cm_output(c, "C", dtype, cm_product(m, n));
    s->workspace = cm_gemm_prepare(c, &s->problem);
    s->check = (struct cm_gemm_check){s->problem, s->a->pattern, s->b->pattern, s->c, 1};

    c->checksums = CM_SOME_CHECKSUMS;
    double elements = (double)s->a->count + (double)s->b->count + (double)s->c->count;
    c->work = (struct cm_work){2.0 * m * n * k, elements * cm_dtype_size(dtype), dtype};
}

static void plan_steps(struct cm_case *c)
{
    c->period_s = cm_param_real(c, "period");
    c->duty = cm_param_real(c, "duty");
    if (c->period_s * fmin(c->duty, 1 - c->duty) < 0.999 * SHORTEST_PHASE_S)
        cm_refuse(c, "period and duty must leave at least 1 ms each for the load and the rest");
    cm_gemm_case_plan(c);
}

void cm_gemm_case_setup(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    struct cm_gemm_layout layout = {s->a->alignment, s->b->alignment, s->c->alignment,
                                    cm_at(c, s->workspace, 0)};
    s->plan = cm_gemm_impl_of(c)->plan(c, &s->problem, &layout);
}

void cm_gemm_case_enqueue(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    struct cm_gemm_operands operands = {cm_at(c, s->a, 0), cm_at(c, s->b, 0), cm_at(c, s->c, 0)};
    cm_gemm_impl_of(c)->launch(s->plan, c->stream, &operands);
}

void cm_gemm_case_verify(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    cm_gemm_verify(c, &s->check);
}

const struct cm_workload cm_gemm_workload = {
    .name = "gemm",
    .summary = "dense matrix product C = A B^T",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct cm_gemm_case),
    .plan = cm_gemm_case_plan,
    .setup = cm_gemm_case_setup,
    .enqueue = cm_gemm_case_enqueue,
    .verify = cm_gemm_case_verify,
};

const struct cm_workload cm_power_step_workload = {
    .name = "power_step",
    .summary = "all ranks swing between rest and gemm in step: the power's swing and ramp",
    .kind = CM_SINGLE_DEVICE,
    .params = step_params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct cm_gemm_case),
    .plan = plan_steps,
    .setup = cm_gemm_case_setup,
    .enqueue = cm_gemm_case_enqueue,
    .verify = cm_gemm_case_verify,
};
