#include "config.h"

#include "kernels/quant_gemm/quant_gemm.h"

#include "kernels/hard_values.h"

#include <clustermark/quoting.h>

#include <inttypes.h>

enum { LONGEST = 1 << 24 };

struct state {
    struct cm_quant_gemm problem;
    struct cm_buffer *a, *w, *c, *workspace;
    void *plan;
    struct cm_quant_check check;
};

static const struct cm_impl *const impls[] = {
    &cm_quant_simd.impl,
#ifdef HAVE_CUDA
    &cm_quant_mma.impl,
#endif
    NULL,
};

/* The GPU's shape is that of Llama 3 70B's up projection, and the CPU's of 8B's queries. */
static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "fp32", "bf16",
     "type of A, C and the scales: fp32 on CPUs, fp16 or bf16 on GPUs", cm_dtype_names,
     .excluded = 1u << CM_FP64 | 1u << CM_TF32 | CM_NARROW_DTYPES},
    {"bits", CM_NUMBER, "4,8", NULL, "bits in a weight: 4 or 8", .min = 4, .max = 8},
    {"group_size", CM_NUMBER, "128", NULL, "weights along k that share a scale: a power of two",
     .min = CM_QUANT_SMALLEST_GROUP, .max = LONGEST},
    {"m", CM_NUMBER, "1..128", NULL, "the batch: rows of A and C", .min = 1, .max = LONGEST},
    {"n", CM_NUMBER, "4096", "28672", "rows of W, and columns of C", .min = 1, .max = LONGEST},
    {"k", CM_NUMBER, "4096", "8192", "columns of A and W: the length of each sum", .min = 1,
     .max = LONGEST},
    {0},
};

static const struct cm_quant_impl *impl_of(const struct cm_case *c)
{
    return cm_is_plugged(c) ? &cm_quant_plugin : (const struct cm_quant_impl *)c->impl;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    const struct cm_quant_gemm *p = &s->problem;
    s->problem = (struct cm_quant_gemm){
        cm_param(c, "dtype"), (int)cm_param(c, "bits"), cm_param(c, "group_size"),
        cm_param(c, "m"),     cm_param(c, "n"),         cm_param(c, "k"),
    };
    struct cm_error why = {0};
    if (p->bits != 4 && p->bits != 8)
        cm_refuse(c, "bits is %d; weights have 4 or 8", p->bits);
    else if (p->group_size & (p->group_size - 1))
        cm_refuse(c, "group_size (%" PRId64 ") must be a power of two", p->group_size);
    else if (!impl_of(c)->supports(p, c->info, &why))
        cm_skip(c, "%s", why.text);

    struct cm_pattern a = cm_pattern(c, CM_UNIFORM, p->dtype, 0);
    a.scale = cm_hard_scale(c->values, p->dtype, p->k);
    s->a = cm_input(c, "A", p->dtype, p->m * p->k, a);
    s->w = cm_prepared(c, "W", CM_UINT8, cm_pieces(p->n, CM_QUANT_PANEL) * cm_quant_panel_bytes(p));
    s->c = cm_output(c, "C", p->dtype, p->m * p->n);
    s->workspace = cm_is_plugged(c) ? cm_quant_plugin_plan(c, p, s->w)
                                    : cm_scratch(c, "workspace", CM_FP32,
                                                 impl_of(c)->workspace_bytes(p, c->info) / 4);
    struct cm_quant_weights weights = {*p, cm_pattern(c, CM_UNIFORM, CM_FP32, 1).key};
    s->check = (struct cm_quant_check){weights, s->a->pattern, s->c};

    c->checksums = CM_SOME_CHECKSUMS;
    double m = p->m, n = p->n, k = p->k, scales = n * cm_pieces(p->k, p->group_size);
    double bytes = n * k * p->bits / 8 + (m * k + m * n + scales) * cm_dtype_size(p->dtype);
    c->work = (struct cm_work){2 * m * n * k, bytes, p->dtype};
    cm_quote_bytes(c);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    if (impl_of(c)->plan)
        s->plan = impl_of(c)->plan(c, &s->problem);
    cm_quant_fill(c, &s->check.weights, impl_of(c), s->w);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_quant_operands operands = {cm_at(c, s->a, 0), cm_at(c, s->w, 0), cm_at(c, s->c, 0),
                                         cm_at(c, s->workspace, 0)};
    impl_of(c)->launch(s->plan, c->stream, &s->problem, &operands);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    bool first = !s->check.projections && !c->on_trial;
    cm_quant_verify(c, &s->check);
    if (first)
        cm_metric(c, "relative_error", cm_quant_relative_error(c, &s->check));
}

static void follow(struct cm_case *c, uint64_t change)
{
    struct state *s = c->state;
    s->check.a = s->a->pattern;
    s->check.projections = NULL;
    s->check.weights.key ^= change;
    if (change)
        cm_quant_fill(c, &s->check.weights, impl_of(c), s->w);
}

const struct cm_workload cm_quant_gemm_workload = {
    .name = "quant_gemm",
    .summary = "C = A W^T with 4- or 8-bit weights in scaled groups, as in LLM inference",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .follow = follow,
};
