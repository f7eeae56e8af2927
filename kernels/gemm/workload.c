#include "kernels/gemm/inputs.h"
#include "kernels/gemm/scales.h"
#include "kernels/hard_values.h"

#include <clustermark/model.h>
#include <clustermark/quoting.h>

#include <math.h>

static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "fp32", "bf16", "type of A and B; beside fp8_e5m2, B is fp8_e4m3",
     cm_dtype_names},
    CM_SHAPES_PARAM("takes n and k from a model's projections; m is then the tokens"),
    CM_PROJECTION_PARAM("qkv,out,gate_up,down,head", 0),
    {"m", CM_NUMBER, "2048", "8192", "rows of A and C"},
    {"n", CM_NUMBER, "2048", "8192", "rows of B, and columns of C", .of_model = "outputs"},
    {"k", CM_NUMBER, "2048", "8192", "columns of A and B: the length of each sum",
     .of_model = "inputs"},
    {"trans", CM_CHOICE, "tn", .help = "as in cuBLAS: n first stores B k x n; t second, A k x m",
     .choices = cm_gemm_trans_names},
    {"batch", CM_NUMBER, "1", .help = "products, each with its own A, B and C", .namesake = true},
    {"groups", CM_NUMBER, "1", .help = "uneven shares of the m rows, each with its own B", .min = 1,
     .max = 4096},
    {"fast_accum", CM_BOOLEAN, "false", .help = "fp8 sums stay in the short accumulators"},
    {"gap", CM_REAL, "0", .help = "seconds of rest before each product", .min = 0, .max = 60},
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

static struct cm_buffer *declare_input(struct cm_case *c, const char *name, enum cm_dtype element,
                                       const struct cm_gemm_input *input, int packed)
{
    int64_t count = cm_product(cm_product(input->matrices, input->rows), input->k / packed);
    return cm_gemm_is_quantised(input->dtype) ? cm_prepared(c, name, element, count)
                                              : cm_input(c, name, element, count, input->pattern);
}

/* cm_scale_bytes, for sizes that may overflow. */
static int64_t scale_bytes(int64_t rows, int64_t blocks)
{
    return rows > INT32_MAX || blocks > INT32_MAX ? INT64_MAX : cm_scale_bytes(rows, blocks);
}

static void declare_scales(struct cm_case *c, struct cm_gemm_case *s, int64_t blocks)
{
    const struct cm_gemm *p = &s->problem;
    int64_t batch = cm_gemm_batch(p), groups = cm_gemm_groups(p), a_bytes = 0;
    for (int64_t group = 0; group < groups; group++)
        if (__builtin_add_overflow(a_bytes, scale_bytes(cm_gemm_rows(p, group), blocks), &a_bytes))
            a_bytes = INT64_MAX;
    int64_t b_bytes = cm_product(groups, scale_bytes(p->n, blocks));
    s->a_scales = cm_prepared(c, "A's scales", CM_UINT8, cm_product(batch, a_bytes));
    s->b_scales = cm_prepared(c, "B's scales", CM_UINT8, cm_product(batch, b_bytes));
}

/* An empty group's B is not read. */
static struct cm_work work_of(const struct cm_gemm *p)
{
    struct cm_gemm_types types = cm_gemm_types(p);
    double m = p->m, n = p->n, k = p->k, batch = cm_gemm_batch(p), input_rows = m;
    for (int64_t group = 0; group < cm_gemm_groups(p); group++)
        input_rows += cm_gemm_rows(p, group) ? n : 0;
    double input_bytes = (double)cm_dtype_size(types.a) / types.packed;
    input_bytes += types.block ? 1.0 / types.block : 0;
    double bytes = input_rows * k * input_bytes + m * n * cm_dtype_size(types.c);
    return (struct cm_work){2 * batch * m * n * k, batch * bytes, p->dtype};
}

/* The rows of A add up for half of k and then cancel, so the partial sums dwarf the results. */
static void make_cancelling(struct cm_gemm_input *a, struct cm_gemm_input *b)
{
    a->pattern.kind = b->pattern.kind = CM_CLUSTERED;
    a->pattern.swing = a->transposed ? cm_product(a->k, a->rows) : a->k;
}

/* The quantised types have their range in their scales, and so keep their values. */
static void harden(enum cm_values_kind values, struct cm_gemm_input *a, struct cm_gemm_input *b)
{
    if (cm_gemm_is_quantised(a->dtype))
        return;
    if (values == CM_CANCELLING_VALUES)
        make_cancelling(a, b);
    if (values == CM_LARGE_VALUES || values == CM_TINY_VALUES) {
        a->pattern.scale = cm_hard_scale(values, a->dtype, a->k);
        b->pattern.scale = a->dtype == CM_FP16 ? 1 : a->pattern.scale;
    }
}

static void declare(struct cm_case *c, struct cm_gemm problem)
{
    struct cm_gemm_case *s = c->state;
    const struct cm_gemm *p = &s->problem;
    problem.accumulates = c->values == CM_ADDED_VALUES;
    s->problem = problem;
    struct cm_gemm_types types = cm_gemm_types(p);
    struct cm_gemm_input a = cm_gemm_input_a(p, cm_pattern(c, CM_UNIFORM, p->dtype, 0));
    struct cm_gemm_input b = cm_gemm_input_b(p, cm_pattern(c, CM_UNIFORM, p->dtype, 1));
    harden(c->values, &a, &b);
    s->a = declare_input(c, "A", types.a, &a, types.packed);
    s->b = declare_input(c, "B", types.b, &b, types.packed);
    s->c = cm_output(c, "C", types.c, cm_product(a.matrices, cm_product(p->m, p->n)));
    if (types.block)
        declare_scales(c, s, p->k / types.block);
    s->scale = (float)(cm_gemm_input_scale(&a) * cm_gemm_input_scale(&b));
    s->workspace = cm_gemm_prepare(c, p);
    s->check = (struct cm_gemm_check){problem, a.pattern, b.pattern, s->c, 1 + p->accumulates};
    c->checksums = CM_SOME_CHECKSUMS;
    c->work = work_of(p);
    cm_note_variants(c, (const char *[]){"impl", "model", "trans", "batch", "groups", "gap",
                                         "fast_accum", NULL});
}

static struct cm_gemm plain_problem(const struct cm_case *c)
{
    return (struct cm_gemm){cm_param(c, "dtype"), cm_param(c, "m"), cm_param(c, "n"),
                            cm_param(c, "k")};
}

void cm_gemm_case_plan(struct cm_case *c)
{
    declare(c, plain_problem(c));
}

/*
 * Shares that rise evenly, to nearly twice the mean. Large ones start at multiples of 16 rows, to
 * which trainers pad theirs.
 */
static const int64_t *uneven_rows(struct cm_case *c, int64_t m, int64_t groups)
{
    int64_t *rows = cm_host_alloc(c, groups, sizeof *rows);
    int64_t multiple = m / groups >= 128 ? 16 : 1, shares = groups * (groups + 1), start = 0;
    for (int64_t group = 0; rows && group < groups; start += rows[group++]) {
        int64_t so_far = (group + 1) * (group + 2);
        int64_t end = m / shares * so_far + m % shares * so_far / shares;
        rows[group] = (end == m ? m : end - end % multiple) - start;
    }
    return rows;
}

static void plan(struct cm_case *c)
{
    struct cm_gemm p = plain_problem(c);
    p.trans = cm_param(c, "trans");
    p.fast_accum = cm_param(c, "fast_accum");
    p.batch = cm_param(c, "batch");
    p.groups = cm_param(c, "groups");
    p.group_rows = p.groups > 1 ? uneven_rows(c, p.m, p.groups) : NULL;
    c->gap_s = cm_param_real(c, "gap");
    declare(c, p);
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
    if (s->plan && s->a->prepared)
        cm_gemm_write_inputs(c, s);
}

void cm_gemm_case_enqueue(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    struct cm_gemm_operands operands = {
        .a = cm_at(c, s->a, 0),
        .b = cm_at(c, s->b, 0),
        .c = cm_at(c, s->c, 0),
        .scale = s->scale,
        .a_scales = s->a_scales ? cm_at(c, s->a_scales, 0) : NULL,
        .b_scales = s->b_scales ? cm_at(c, s->b_scales, 0) : NULL,
    };
    cm_gemm_impl_of(c)->launch(s->plan, c->stream, &operands);
    if ((operands.accumulate = s->problem.accumulates))
        cm_gemm_impl_of(c)->launch(s->plan, c->stream, &operands);
}

void cm_gemm_case_verify(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    cm_gemm_verify(c, &s->check);
}

static void follow(struct cm_case *c, uint64_t change)
{
    struct cm_gemm_case *s = c->state;
    s->check.projections = NULL;
    s->check.a.key = s->a->prepared ? s->check.a.key ^ change : s->a->pattern.key;
    s->check.b.key = s->b->prepared ? s->check.b.key ^ change : s->b->pattern.key;
    if (change && s->a->prepared)
        cm_gemm_write_inputs(c, s);
}

static void verify_and_grade(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    bool first = !s->check.projections && !c->on_trial;
    cm_gemm_case_verify(c);
    if (first)
        cm_metric(c, "relative_error", cm_gemm_relative_error(c, &s->check));
}

const struct cm_workload cm_gemm_workload = {
    .name = "gemm",
    .summary = "dense matrix product C = A B^T",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct cm_gemm_case),
    .plan = plan,
    .setup = cm_gemm_case_setup,
    .enqueue = cm_gemm_case_enqueue,
    .verify = verify_and_grade,
    .follow = follow,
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
