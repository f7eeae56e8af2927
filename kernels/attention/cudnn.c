/* Attention's forward pass through cuDNN. A launch covers the whole problem. */
#include "kernels/attention/cudnn_graph.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Each may take seconds to compile. */
enum { MOST_CANDIDATES = 4 };

struct plan {
    struct cm_tunable tunable; /* first, so that `describe` finds the rest */
    struct cm_cudnn_scope scope;
    cudnnHandle_t handle;
    struct cm_cudnn_candidate candidates[MOST_CANDIDATES];
};

static bool supports(const struct cm_attention *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    if (p->dtype != CM_FP16 && p->dtype != CM_BF16)
        return cm_error_set(why, "cuDNN's attention has fp16 and bf16, not %s",
                            cm_dtype_names[p->dtype]);
    if ((double)p->batch * p->heads * p->seq * p->seq >= 0x1p62)
        return cm_error_set(why, "cuDNN cannot describe 2^62 scores");
    return cm_cudnn_load(why) != NULL;
}

static int64_t workspace_bytes(const struct cm_attention *p, const struct cm_device_info *info)
{
    (void)p, (void)info;
    return CM_CUDNN_WORKSPACE_BYTES;
}

static void release(void *object)
{
    struct plan *plan = object;
    cm_cudnn_release(&plan->scope, 0);
    if (plan->handle)
        plan->scope.api->cudnnDestroy(plan->handle);
}

static void describe(const struct cm_tunable *tunable, int candidate, char *text, size_t size)
{
    snprintf(text, size, "%s", ((const struct plan *)tunable)->candidates[candidate].description);
}

static void *make_plan(struct cm_case *c, const struct cm_attention *p)
{
    struct plan *plan = cm_host_alloc(c, 1, sizeof *plan);
    if (!plan)
        return NULL;
    struct cm_cudnn_scope *scope = &plan->scope;
    struct cm_error why_none = {0};
    cm_defer(c, release, plan);
    scope->api = cm_cudnn_load(&scope->error);
    if (scope->api)
        cm_cudnn_check(scope, scope->api->cudnnCreate(&plan->handle), "cudnnCreate");
    cudnnBackendDescriptor_t graph = cm_cudnn_attention_graph(scope, p, plan->handle);
    plan->tunable.candidates =
        cm_cudnn_candidates(scope, (struct cm_cudnn_target){plan->handle}, graph, plan->candidates,
                            MOST_CANDIDATES, &why_none);
    if (cm_error_is_set(&scope->error)) {
        cm_fail(c, "%s", scope->error.text);
    } else if (plan->tunable.candidates == 0) {
        cm_skip(c, "cuDNN has no engine for this attention: %s", why_none.text);
    } else {
        snprintf(plan->tunable.name, sizeof plan->tunable.name,
                 "cudnn %" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64, p->batch, p->heads, p->seq,
                 p->head_dim);
        plan->tunable.describe = describe;
        cm_tune(c, &plan->tunable);
    }
    return plan;
}

/* The addresses change from one launch to the next, so each has a variant pack of its own. */
static void execute(struct plan *plan, const struct cm_attention *p,
                    const struct cm_attention_operands *x, void *workspace)
{
    static const int64_t uids[] = {CM_CUDNN_Q,   CM_CUDNN_K,     CM_CUDNN_V,     CM_CUDNN_OUT,
                                   CM_CUDNN_LSE, CM_CUDNN_SCALE, CM_CUDNN_MASKED};
    _Alignas(16) float scale = (float)(1 / sqrt((double)p->head_dim));
    _Alignas(16) float masked = -INFINITY;
    const void *addresses[] = {x->q, x->k, x->v, x->out, x->lse, &scale, &masked};
    struct cm_cudnn_scope *scope = &plan->scope;
    int count = cm_cudnn_masks(p) ? CM_CUDNN_MASKED : CM_CUDNN_SCALE, kept = scope->count;
    cudnnBackendDescriptor_t pack = CM_CUDNN_MAKE(
        scope, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, uids},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, addresses},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace});
    cudnnBackendDescriptor_t chosen = plan->candidates[plan->tunable.choice].plan;
    if (pack)
        cm_cudnn_check(scope, scope->api->cudnnBackendExecute(plan->handle, chosen, pack),
                       "cudnnBackendExecute");
    cm_cudnn_release(scope, kept);
}

static void launch(void *object, struct cm_stream *stream, const struct cm_attention *p,
                   const struct cm_attention_operands *x, void *workspace)
{
    struct plan *plan = object;
    struct cm_cudnn_scope *scope = &plan->scope;
    if (x->resume || x->finished != p->seq || x->keys != p->seq || x->causal != p->causal)
        cm_error_set(&scope->error, "cuDNN was given only a part of the problem that it planned");
    if (cm_cudnn_check(scope, scope->api->cudnnSetStream(plan->handle, stream->native),
                       "cudnnSetStream"))
        execute(plan, p, x, workspace);
    if (cm_error_is_set(&scope->error))
        cm_error_set(&stream->device->error, "%s", scope->error.text);
}

const struct cm_attention_impl cm_attention_cudnn = {
    .impl = {"cudnn", CM_CUDA, "cudnn", cm_cudnn_version, .repeatable = true},
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .plan = make_plan,
    .launch = launch,
    /* On Blackwell it takes some from a cubic, which is within 9e-5. */
    .exponential_error = 0x1p-13,
};
