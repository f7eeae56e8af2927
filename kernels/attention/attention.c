#include "config.h"

#include "kernels/attention/backward.h"
#include "kernels/hard_values.h"

#include <clustermark/quoting.h>

#include <inttypes.h>

const struct cm_impl *const cm_attention_impls[] = {
    &cm_attention_simd.impl,
#ifdef HAVE_CUDA
    &cm_attention_mma.impl,
    &cm_attention_wgmma.impl,
    &cm_attention_cudnn.impl,
#endif
    NULL,
};

const struct cm_impl *const cm_piecewise_attention_impls[] = {
    &cm_attention_simd.impl,
#ifdef HAVE_CUDA
    &cm_attention_mma.impl,
    &cm_attention_wgmma.impl,
#endif
    NULL,
};

/* A window on the whole sequence's tensor, whose positions have `width` elements. */
static struct cm_buffer *input(struct cm_case *c, const struct cm_attention_case *a,
                               const char *name, struct cm_pattern pattern, int64_t width)
{
    const struct cm_positions *held = &a->positions;
    pattern.offset = cm_product(held->start, width);
    if (held->early < held->count) {
        pattern.run = cm_product(held->early, width);
        pattern.stride = cm_product(held->late - held->start, width);
    }
    return cm_input(c, name, a->problem.dtype, cm_product(held->count, width), pattern);
}

static struct cm_buffer *result(struct cm_case *c, const struct cm_attention_case *a,
                                const char *name, enum cm_dtype dtype, int64_t count)
{
    return a->prepares ? cm_prepared(c, name, dtype, count) : cm_output(c, name, dtype, count);
}

/* Scores beyond 88 overflow fp32's exponential unless the largest is taken off first. */
double cm_attention_harden(enum cm_values_kind values, enum cm_dtype dtype, struct cm_pattern *q,
                           struct cm_pattern *k, struct cm_pattern *v)
{
    enum { LARGEST_SCORE = 200, ROUNDINGS = 32 };
    if (values == CM_TINY_VALUES)
        v->scale = cm_hard_scale(values, dtype, 1);
    if (values == CM_LARGE_VALUES) {
        q->scale = 128;
    } else if (values == CM_CANCELLING_VALUES) {
        /* All scores lie within a few of -136, or of -192 in heads of 128. */
        q->kind = k->kind = CM_CLUSTERED;
        k->scale = -4;
    } else {
        return 0;
    }
    return 0x1p-24 * LARGEST_SCORE * ROUNDINGS;
}

static void declare_tensors(struct cm_case *c, struct cm_attention_case *a)
{
    const struct cm_attention *p = &a->problem;
    int64_t rows = cm_product(p->batch, p->heads);
    int64_t kv_width = cm_product(cm_product(p->batch, p->kv_heads), p->head_dim);
    struct cm_pattern q = cm_pattern(c, CM_UNIFORM, p->dtype, 0);
    struct cm_pattern k = cm_pattern(c, CM_UNIFORM, p->dtype, 1);
    struct cm_pattern v = cm_pattern(c, CM_MIRRORED, p->dtype, 2);
    /* Scores then spread by 1.3, so that weights differ and the running maximum keeps moving. */
    q.scale = 4;
    v.period = (int)p->head_dim;
    if (!a->prepares)
        a->hardship = cm_attention_harden(c->values, p->dtype, &q, &k, &v);

    a->q = input(c, a, "Q", q, cm_product(rows, p->head_dim));
    a->k = input(c, a, "K", k, kv_width);
    a->v = input(c, a, "V", v, kv_width);
    a->out = result(c, a, "out", p->dtype, a->q->count);
    a->lse = result(c, a, "lse", CM_FP32, cm_product(a->positions.count, rows));
}

bool cm_attention_declare(struct cm_case *c, struct cm_attention_case *a, struct cm_positions held,
                          int sharers)
{
    const struct cm_attention *p = &a->problem;
    a->impl = cm_is_plugged(c) ? &cm_attention_plugin : (const struct cm_attention_impl *)c->impl;
    a->positions = held;
    a->problem = (struct cm_attention){
        cm_param(c, "dtype"),    cm_param(c, "batch"),    cm_param(c, "heads"),
        cm_param(c, "kv_heads"), cm_param(c, "head_dim"), cm_param(c, "seq"),
        cm_param(c, "causal"),
    };
    if (p->heads % p->kv_heads) {
        cm_refuse(c, "kv_heads (%" PRId64 ") must divide heads (%" PRId64 ")", p->kv_heads,
                  p->heads);
        return false;
    }
    declare_tensors(c, a);

    /* FlashAttention's convention: two products, and half of each when causal. */
    double rows = (double)p->batch * p->seq, size = cm_dtype_size(p->dtype);
    double flops = 4 * rows * p->heads * p->seq * p->head_dim * (p->causal ? 0.5 : 1);
    double bytes =
        rows * (2 * ((double)p->heads + p->kv_heads) * p->head_dim * size + 4.0 * p->heads);
    c->work = (struct cm_work){flops / sharers, bytes / sharers, p->dtype};
    cm_note_variants(c, (const char *[]){"impl", "model", "pass", NULL});
    return true;
}

bool cm_attention_supported(struct cm_case *c, const struct cm_attention_impl *impl,
                            const struct cm_attention *p)
{
    struct cm_error why = {0};
    if (p->head_dim != 64 && p->head_dim != 128)
        cm_error_set(&why, "head_dim is %" PRId64 "; the kernels have 64 and 128", p->head_dim);
    else if (p->seq > 1 << 30)
        cm_error_set(&why, "the kernels take at most 2^30 positions");
    else if (impl->supports(p, c->info, &why))
        return true;
    cm_skip(c, "%s", why.text);
    return false;
}

struct cm_buffer *cm_attention_workspace(struct cm_case *c, const struct cm_attention_impl *impl,
                                         const struct cm_attention_backward *backward,
                                         const struct cm_attention *p)
{
    if (impl == &cm_attention_plugin)
        return cm_attention_plugin_plan(c, p);
    int64_t forth = impl->workspace_bytes ? impl->workspace_bytes(p, c->info) : 0;
    int64_t back = backward ? backward->workspace_bytes(p, c->info) : 0;
    return cm_scratch(c, "attention's workspace", CM_FP32, (forth > back ? forth : back) / 4);
}

bool cm_attention_plan(struct cm_case *c, struct cm_attention_case *a)
{
    int64_t seq = cm_param(c, "seq");
    if (!cm_attention_declare(c, a, (struct cm_positions){.count = seq, .early = seq}, 1) ||
        !cm_attention_supported(c, a->impl, &a->problem))
        return false;
    a->workspace = cm_attention_workspace(c, a->impl, NULL, &a->problem);
    return true;
}

void cm_attention_setup(struct cm_case *c, struct cm_attention_case *a)
{
    if (a->impl->plan)
        a->plan = a->impl->plan(c, &a->problem);
}

void cm_attention_enqueue(struct cm_case *c, const struct cm_attention_case *a)
{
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
