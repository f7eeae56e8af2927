/*
 * GEMM through cuBLASLt. Up to CUDA 13.0 it has no grouped product, so each group that has rows is
 * a launch. They take turns on a few streams, so that one's last wave does not leave the GPU idle.
 */
#include "kernels/gemm/cublaslt_product.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_CANDIDATES = 8, WORKSPACE_BYTES = 32 << 20 };

struct part {
    struct cm_gemm_group group;
    struct cm_cublaslt_product product;
    cublasLtMatmulAlgo_t candidates[MOST_CANDIDATES];
    int candidate_count;
};

struct plan {
    struct cm_tunable tunable; /* first, so that `describe` finds the rest */
    struct cm_gemm problem;
    char *workspace;
    cublasLtHandle_t handle;
    cublasLtMatmulPreference_t preference;
    struct part *parts; /* the largest first */
    int part_count, stream_count;
    /* Of the streams, the first is the caller's. Its event is the fork, and the others' the joins.
     */
    struct cm_stream *streams[CM_GEMM_MOST_STREAMS];
    struct cm_event *events[CM_GEMM_MOST_STREAMS];
};

static void release(void *object)
{
    struct plan *plan = object;
    if (plan->preference)
        cublasLtMatmulPreferenceDestroy(plan->preference);
    for (int i = 0; i < plan->part_count; i++)
        cm_cublaslt_destroy(&plan->parts[i].product);
    if (plan->handle)
        cublasLtDestroy(plan->handle);
}

static uint32_t alignment_at(int alignment, int64_t offset)
{
    int64_t both = alignment | offset;
    return (uint32_t)(both & -both);
}

static bool set_preference(struct plan *plan, const struct cm_gemm_group *group,
                           const struct cm_gemm_layout *layout, struct cm_error *error)
{
    const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        uint32_t value;
    } settings[] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_at(layout->b_alignment, group->b)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_at(layout->a_alignment, group->a)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_at(layout->c_alignment, group->c)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_at(layout->c_alignment, group->c)},
        /* The other schemes would round the parts of a split sum to the output's type. */
        {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
    };
    uint64_t workspace_bytes = WORKSPACE_BYTES;
    bool ok = CM_CUBLASLT(error, cublasLtMatmulPreferenceSetAttribute, plan->preference,
                          CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                          sizeof workspace_bytes);
    for (size_t i = 0; ok && i < sizeof settings / sizeof *settings; i++)
        ok = CM_CUBLASLT(error, cublasLtMatmulPreferenceSetAttribute, plan->preference,
                         settings[i].attribute, &settings[i].value, sizeof settings[i].value);
    return ok;
}

/* "No algorithm" comes as NOT_SUPPORTED, as no results, or as results in a bad state. */
static bool find_candidates(const struct plan *plan, struct part *part, struct cm_error *error)
{
    const struct cm_cublaslt_product *x = &part->product;
    cublasLtMatmulHeuristicResult_t results[MOST_CANDIDATES];
    int found = 0;
    cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(plan->handle, x->operation, x->b, x->a, x->c, x->c,
                                       plan->preference, MOST_CANDIDATES, results, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
        return true;
    for (int i = 0; status == CUBLAS_STATUS_SUCCESS && i < found; i++)
        if (results[i].state == CUBLAS_STATUS_SUCCESS)
            part->candidates[part->candidate_count++] = results[i].algo;
    return cm_cublaslt_check(error, status, "cublasLtMatmulAlgoGetHeuristic");
}

static bool plan_part(struct cm_case *c, struct plan *plan, struct part *part,
                      const struct cm_gemm_layout *layout)
{
    struct cm_error *error = &c->stream->device->error;
    const struct cm_gemm *p = &plan->problem;
    /* The heuristic wants block scales to have addresses, though it does not read them. */
    if (!cm_cublaslt_describe(&part->product, p, part->group.rows, error) ||
        (cm_gemm_types(p).block &&
         !cm_cublaslt_set_scales(&part->product, plan->workspace, plan->workspace, error)) ||
        !set_preference(plan, &part->group, layout, error) || !find_candidates(plan, part, error))
        return false;
    if (part->candidate_count == 0)
        cm_skip(c, "cuBLASLt has no algorithm for this %s product", cm_dtype_names[p->dtype]);
    return part->candidate_count > 0;
}

static int larger_first(const void *first, const void *second)
{
    const struct part *x = first, *y = second;
    if (x->group.rows != y->group.rows)
        return x->group.rows > y->group.rows ? -1 : 1;
    return x->group.first_row < y->group.first_row ? -1 : 1;
}

static bool plan_parts(struct cm_case *c, struct plan *plan, const struct cm_gemm_layout *layout)
{
    for (struct cm_gemm_group group = {0}; cm_gemm_next_group(&plan->problem, &group);)
        plan->parts[plan->part_count++].group = group;
    qsort(plan->parts, plan->part_count, sizeof *plan->parts, larger_first);
    for (int i = 0; i < plan->part_count; i++)
        if (!plan_part(c, plan, &plan->parts[i], layout))
            return false;
    int most = cm_gemm_streams(&plan->problem);
    plan->stream_count = plan->part_count < most ? plan->part_count : most;
    for (int i = 0; plan->stream_count > 1 && i < plan->stream_count; i++) {
        plan->streams[i] = i ? cm_new_stream(c, false) : NULL;
        plan->events[i] = cm_new_event(c);
    }
    return true;
}

/* The largest group's. Each of the others takes the same place in its own list, or its first. */
static void describe(const struct cm_tunable *tunable, int candidate, char *text, size_t size)
{
    const cublasLtMatmulAlgo_t *algo =
        &((const struct plan *)tunable)->parts->candidates[candidate];
    static const cublasLtMatmulAlgoConfigAttributes_t attributes[] = {
        CUBLASLT_ALGO_CONFIG_ID,
        CUBLASLT_ALGO_CONFIG_TILE_ID,
        CUBLASLT_ALGO_CONFIG_STAGES_ID,
        CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
        CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING,
        CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION,
    };
    int32_t values[] = {-1, -1, -1, -1, -1, -1};
    uint16_t cluster = 0;
    size_t written;
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        cublasLtMatmulAlgoConfigGetAttribute(algo, attributes[i], &values[i], sizeof values[i],
                                             &written);
    cublasLtMatmulAlgoConfigGetAttribute(algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &cluster,
                                         sizeof cluster, &written);
    snprintf(text, size, "algo=%d tile=%d stages=%d split_k=%d swizzle=%d custom=%d cluster=%d",
             values[0], values[1], values[2], values[3], values[4], values[5], cluster);
}

static void offer_candidates(struct cm_case *c, struct plan *plan)
{
    const struct cm_gemm *p = &plan->problem;
    bool turned = p->trans != CM_GEMM_TN;
    snprintf(plan->tunable.name, sizeof plan->tunable.name,
             "cublaslt %" PRId64 "x%" PRId64 "x%" PRId64 "%s%s%s", p->m, p->n, p->k,
             turned ? " " : "", turned ? cm_gemm_trans_names[p->trans] : "",
             p->wide_output ? " to fp32" : "");
    plan->tunable.candidates = plan->parts->candidate_count;
    plan->tunable.describe = describe;
    cm_tune(c, &plan->tunable);
}

static void *make_plan(struct cm_case *c, const struct cm_gemm *problem,
                       const struct cm_gemm_layout *layout)
{
    struct cm_error *error = &c->stream->device->error;
    struct part *parts = cm_host_alloc(c, cm_gemm_groups(problem), sizeof *parts);
    struct plan *plan = parts ? cm_host_alloc(c, 1, sizeof *plan) : NULL;
    if (!plan)
        return NULL;
    *plan = (struct plan){.problem = *problem, .workspace = layout->workspace, .parts = parts};
    cm_defer(c, release, plan);
    if (!CM_CUBLASLT(error, cublasLtCreate, &plan->handle) ||
        !CM_CUBLASLT(error, cublasLtMatmulPreferenceCreate, &plan->preference) ||
        !plan_parts(c, plan, layout))
        return NULL;
    if (plan->part_count > 0 && !layout->untried)
        offer_candidates(c, plan);
    return plan;
}

union scalar {
    double fp64;
    float fp32;
    int32_t int32;
};

static union scalar scalar_of(enum cm_dtype dtype, float value)
{
    return dtype == CM_FP64   ? (union scalar){.fp64 = value}
           : dtype == CM_INT8 ? (union scalar){.int32 = (int32_t)value}
                              : (union scalar){.fp32 = value};
}

static void launch_part(const struct plan *plan, int index, const struct cm_gemm_operands *x)
{
    const struct part *part = &plan->parts[index];
    const struct cm_cublaslt_product *product = &part->product;
    const struct cm_gemm_group *at = &part->group;
    size_t turn = index % plan->stream_count;
    struct cm_stream *stream = plan->streams[turn];
    struct cm_error *error = &stream->device->error;
    if (cm_gemm_types(&plan->problem).block &&
        !cm_cublaslt_set_scales(product, (const char *)x->a_scales + at->a_scales,
                                (const char *)x->b_scales + at->b_scales, error))
        return;

    enum cm_dtype dtype = plan->problem.dtype;
    bool scaled = cm_gemm_is_quantised(dtype) && dtype != CM_INT8;
    union scalar alpha = scalar_of(dtype, scaled ? x->scale : 1);
    union scalar beta = scalar_of(dtype, x->accumulate);
    int choice = plan->tunable.choice < part->candidate_count ? plan->tunable.choice : 0;
    char *c = (char *)x->c + at->c;
    CM_CUBLASLT(error, cublasLtMatmul, plan->handle, product->operation, &alpha,
                (const char *)x->b + at->b, product->b, (const char *)x->a + at->a, product->a,
                &beta, c, product->c, c, product->c, &part->candidates[choice],
                plan->workspace + turn * WORKSPACE_BYTES, WORKSPACE_BYTES, stream->native);
}

static void launch(void *object, struct cm_stream *stream, const struct cm_gemm_operands *operands)
{
    struct plan *plan = object;
    plan->streams[0] = stream;
    if (plan->stream_count > 1)
        cm_record(stream, plan->events[0]);
    for (int i = 1; i < plan->stream_count; i++)
        cm_stream_wait(plan->streams[i], plan->events[0]);
    for (int i = 0; i < plan->part_count; i++)
        launch_part(plan, i, operands);
    for (int i = 1; i < plan->stream_count; i++) {
        cm_record(plan->streams[i], plan->events[i]);
        cm_stream_wait(stream, plan->events[i]);
    }
}

static void version(char *text, size_t size)
{
    size_t number = cublasLtGetVersion();
    snprintf(text, size, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
}

/*
 * cuBLAS promises the same bits on GPUs of one architecture and SM count, and beside other streams
 * too where the workspace is the caller's. The one reduction scheme that we allow has no atomics.
 */
const struct cm_gemm_impl cm_gemm_cublaslt = {
    .impl = {"cublaslt", CM_CUDA, "cublaslt", version, .repeatable = true},
    .supports = cm_cublaslt_supports,
    .workspace_bytes = WORKSPACE_BYTES,
    .plan = make_plan,
    .launch = launch,
};
