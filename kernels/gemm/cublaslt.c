/*
 * GEMM through cuBLASLt. It is column-major, so it is asked for C^T = B A^T: its first operand is
 * our B, stored k x n and transposed, and its second is our A, stored k x m. That is the "TN" form,
 * which every tensor-core type has.
 */
#include "kernels/gemm/gemm.h"

#include <cublasLt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum { MOST_CANDIDATES = 8, WORKSPACE_BYTES = 32 << 20 };

#define CHECK(device, function, ...) succeeded(device, function(__VA_ARGS__), #function)

struct plan {
    struct cm_tunable tunable; /* first, so that `describe` finds the rest */
    enum cm_dtype dtype;
    void *workspace;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulAlgo_t candidates[MOST_CANDIDATES];
};

static bool succeeded(struct cm_device *device, cublasStatus_t status, const char *call)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           cm_error_set(&device->error, "%s: %s", call, cublasLtGetStatusName(status));
}

static bool supports(const struct cm_gemm *problem, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    if (problem->m > INT_MAX || problem->n > INT_MAX || problem->k > INT_MAX)
        return cm_error_set(why, "cuBLASLt takes dimensions below 2^31");
    return true;
}

static void release(void *object)
{
    struct plan *plan = object;
    if (plan->preference)
        cublasLtMatmulPreferenceDestroy(plan->preference);
    cublasLtMatrixLayout_t layouts[] = {plan->a, plan->b, plan->c};
    for (int i = 0; i < 3; i++)
        if (layouts[i])
            cublasLtMatrixLayoutDestroy(layouts[i]);
    if (plan->product)
        cublasLtMatmulDescDestroy(plan->product);
    if (plan->handle)
        cublasLtDestroy(plan->handle);
}

static bool describe_product(struct cm_device *device, struct plan *plan, const struct cm_gemm *p)
{
    static const struct {
        cudaDataType_t data, scale;
        cublasComputeType_t compute;
    } types[CM_DTYPE_COUNT] = {
        [CM_FP64] = {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
        [CM_FP32] = {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
        [CM_TF32] = {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
        [CM_FP16] = {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
        [CM_BF16] = {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    };
    cudaDataType_t data = types[p->dtype].data;
    int32_t transposed = CUBLAS_OP_T;
    return CHECK(device, cublasLtMatmulDescCreate, &plan->product, types[p->dtype].compute,
                 types[p->dtype].scale) &&
           CHECK(device, cublasLtMatmulDescSetAttribute, plan->product, CUBLASLT_MATMUL_DESC_TRANSA,
                 &transposed, sizeof transposed) &&
           CHECK(device, cublasLtMatrixLayoutCreate, &plan->b, data, p->k, p->n, p->k) &&
           CHECK(device, cublasLtMatrixLayoutCreate, &plan->a, data, p->k, p->m, p->k) &&
           CHECK(device, cublasLtMatrixLayoutCreate, &plan->c, data, p->n, p->m, p->n);
}

static bool describe_preference(struct cm_device *device, struct plan *plan,
                                const struct cm_gemm_layout *layout)
{
    const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        uint32_t value;
    } settings[] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, layout->b_alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, layout->a_alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, layout->c_alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, layout->c_alignment},
        /* The other schemes would round the parts of a split sum to the output's type. */
        {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
    };
    uint64_t workspace_bytes = WORKSPACE_BYTES;
    bool ok =
        CHECK(device, cublasLtMatmulPreferenceCreate, &plan->preference) &&
        CHECK(device, cublasLtMatmulPreferenceSetAttribute, plan->preference,
              CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, sizeof workspace_bytes);
    for (size_t i = 0; ok && i < sizeof settings / sizeof *settings; i++)
        ok = CHECK(device, cublasLtMatmulPreferenceSetAttribute, plan->preference,
                   settings[i].attribute, &settings[i].value, sizeof settings[i].value);
    return ok;
}

/* "No algorithm" comes as NOT_SUPPORTED, as no results, or as results in a bad state. */
static bool find_candidates(struct cm_device *device, struct plan *plan)
{
    cublasLtMatmulHeuristicResult_t results[MOST_CANDIDATES];
    int found = 0;
    cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(plan->handle, plan->product, plan->b, plan->a, plan->c,
                                       plan->c, plan->preference, MOST_CANDIDATES, results, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
        return true;
    for (int i = 0; status == CUBLAS_STATUS_SUCCESS && i < found; i++)
        if (results[i].state == CUBLAS_STATUS_SUCCESS)
            plan->candidates[plan->tunable.candidates++] = results[i].algo;
    return succeeded(device, status, "cublasLtMatmulAlgoGetHeuristic");
}

static void describe(const struct cm_tunable *tunable, int candidate, char *text, size_t size)
{
    const cublasLtMatmulAlgo_t *algo = &((const struct plan *)tunable)->candidates[candidate];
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

static void *make_plan(struct cm_case *c, const struct cm_gemm *problem,
                       const struct cm_gemm_layout *layout)
{
    struct cm_device *device = c->stream->device;
    struct plan *plan = cm_host_alloc(c, 1, sizeof *plan);
    if (!plan)
        return NULL;
    cm_defer(c, release, plan);
    plan->dtype = problem->dtype;
    plan->workspace = layout->workspace;
    if (!CHECK(device, cublasLtCreate, &plan->handle) || !describe_product(device, plan, problem) ||
        !describe_preference(device, plan, layout) || !find_candidates(device, plan))
        return NULL;
    if (plan->tunable.candidates == 0) {
        cm_skip(c, "cuBLASLt has no algorithm for this %s product", cm_dtype_names[problem->dtype]);
        return NULL;
    }
    snprintf(plan->tunable.name, sizeof plan->tunable.name,
             "cublaslt %" PRId64 "x%" PRId64 "x%" PRId64, problem->m, problem->n, problem->k);
    plan->tunable.describe = describe;
    cm_tune(c, &plan->tunable);
    return plan;
}

static void launch(void *object, struct cm_stream *stream, const struct cm_gemm_operands *operands)
{
    static const double wide[] = {0, 1};
    static const float narrow[] = {0, 1};
    struct plan *plan = object;
    bool fp64 = plan->dtype == CM_FP64;
    const void *alpha = fp64 ? (const void *)&wide[1] : (const void *)&narrow[1];
    const void *beta = fp64 ? (const void *)&wide[operands->accumulate]
                            : (const void *)&narrow[operands->accumulate];
    CHECK(stream->device, cublasLtMatmul, plan->handle, plan->product, alpha, operands->b, plan->b,
          operands->a, plan->a, beta, operands->c, plan->c, operands->c, plan->c,
          &plan->candidates[plan->tunable.choice], plan->workspace, WORKSPACE_BYTES,
          stream->native);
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
    .supports = supports,
    .workspace_bytes = WORKSPACE_BYTES,
    .plan = make_plan,
    .launch = launch,
};
