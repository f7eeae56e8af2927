#include "kernels/gemm/cublaslt_product.h"

#include "kernels/gemm/scales.h"

#include <limits.h>
#include <stdlib.h>

#define HEADER_VERSION (CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100)
#define BLOCK_SCALES_VERSION 120800

static const struct type {
    cublasComputeType_t compute;
    int capability; /* the least */
} types[CM_DTYPE_COUNT] = {
    [CM_FP64] = {CUBLAS_COMPUTE_64F},           [CM_FP32] = {CUBLAS_COMPUTE_32F},
    [CM_TF32] = {CUBLAS_COMPUTE_32F_FAST_TF32}, [CM_FP16] = {CUBLAS_COMPUTE_32F},
    [CM_BF16] = {CUBLAS_COMPUTE_32F},           [CM_FP8_E4M3] = {CUBLAS_COMPUTE_32F, 89},
    [CM_FP8_E5M2] = {CUBLAS_COMPUTE_32F, 89},   [CM_MXFP8] = {CUBLAS_COMPUTE_32F, 100},
    [CM_NVFP4] = {CUBLAS_COMPUTE_32F, 100},     [CM_INT8] = {CUBLAS_COMPUTE_32I},
};

/* By the type of a buffer. */
static const cudaDataType_t elements[CM_ELEMENT_COUNT] = {
    [CM_FP64] = CUDA_R_64F,         [CM_FP32] = CUDA_R_32F,  [CM_TF32] = CUDA_R_32F,
    [CM_FP16] = CUDA_R_16F,         [CM_BF16] = CUDA_R_16BF, [CM_FP8_E4M3] = CUDA_R_8F_E4M3,
    [CM_FP8_E5M2] = CUDA_R_8F_E5M2, [CM_INT8] = CUDA_R_8I,   [CM_INT32] = CUDA_R_32I,
#if HEADER_VERSION >= BLOCK_SCALES_VERSION
    [CM_UINT8] = CUDA_R_4F_E2M1,
#endif
};

bool cm_cublaslt_check(struct cm_error *error, cublasStatus_t status, const char *call)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           cm_error_set(error, "%s: %s", call, cublasLtGetStatusName(status));
}

static bool has_type(const struct cm_gemm *p, int capability, struct cm_error *why)
{
    const char *name = cm_dtype_names[p->dtype];
    int least = types[p->dtype].capability;
    if (capability < least)
        return cm_error_set(why, "%s needs compute capability %d.%d, not %d.%d", name, least / 10,
                            least % 10, capability / 10, capability % 10);
    if (!cm_gemm_types(p).block)
        return true;
    if (HEADER_VERSION < BLOCK_SCALES_VERSION)
        return cm_error_set(why, "%s needs a build with CUDA 12.8 or later", name);
    return cublasLtGetVersion() >= BLOCK_SCALES_VERSION ||
           cm_error_set(why, "%s needs cuBLASLt 12.8 or later", name);
}

static bool has_form(const struct cm_gemm *p, int capability, struct cm_error *why)
{
    if (p->trans == CM_GEMM_TN)
        return true;
    if (p->dtype == CM_INT8 || p->dtype == CM_NVFP4)
        return cm_error_set(why, "cuBLASLt has %s only with trans=tn", cm_dtype_names[p->dtype]);
    return capability / 10 == 10 || capability / 10 == 11 ||
           cm_error_set(why, "cuBLASLt has %s only with trans=tn on this GPU",
                        cm_dtype_names[p->dtype]);
}

static bool is_multiple(const struct cm_gemm *p, const char *what, int64_t size, int multiple,
                        struct cm_error *why)
{
    return size % multiple == 0 || cm_error_set(why, "in %s, %s must be a multiple of %d",
                                                cm_dtype_names[p->dtype], what, multiple);
}

static bool rows_are_multiples(const struct cm_gemm *p, int multiple, struct cm_error *why)
{
    const char *what = cm_gemm_groups(p) > 1 ? "each group's share of m" : "m";
    for (int64_t group = 0; group < cm_gemm_groups(p); group++)
        if (!is_multiple(p, what, cm_gemm_rows(p, group), multiple, why))
            return false;
    return true;
}

/* Each stored row must be a multiple of 16 bytes, or in int8 of 4 elements. */
static bool has_shape(const struct cm_gemm *p, struct cm_error *why)
{
    struct cm_gemm_types t = cm_gemm_types(p);
    bool integer = p->dtype == CM_INT8;
    int n_multiple = integer ? 4 : cm_gemm_b_is_k_by_n(p) ? 16 : 16 / cm_dtype_size(t.c);
    return is_multiple(p, "k", p->k,
                       integer   ? 4
                       : t.block ? 32
                                 : 16,
                       why) &&
           is_multiple(p, "n", p->n, n_multiple, why) &&
           rows_are_multiples(p, cm_gemm_a_is_k_by_m(p) ? 16 : 1, why);
}

/* No manual says where the next matrix's scales start after a tile that is not full. */
static bool has_batch(const struct cm_gemm *p, struct cm_error *why)
{
    int k_multiple = CM_SCALE_TILE_BLOCKS * cm_gemm_types(p).block;
    if (!k_multiple || cm_gemm_batch(p) == 1)
        return true;
    bool full = p->n % CM_SCALE_TILE_ROWS == 0 && p->k % k_multiple == 0;
    for (int64_t group = 0; group < cm_gemm_groups(p); group++)
        full &= cm_gemm_rows(p, group) % CM_SCALE_TILE_ROWS == 0;
    return full ||
           cm_error_set(why, "in a batch of %s, rows and n must be multiples of %d, and k of %d",
                        cm_dtype_names[p->dtype], CM_SCALE_TILE_ROWS, k_multiple);
}

/* These outrank the compute type of a call, and its rate would go under the wrong type's name. */
static bool keeps_type(const struct cm_gemm *p, int capability, struct cm_error *why)
{
    const char *variable = p->dtype == CM_TF32   ? "NVIDIA_TF32_OVERRIDE"
                           : p->dtype == CM_FP64 ? "CUBLAS_EMULATE_DOUBLE_PRECISION"
                           : p->dtype == CM_FP32 && capability / 10 == 10
                               ? "CUBLAS_EMULATE_SINGLE_PRECISION"
                               : NULL;
    const char *value = variable ? getenv(variable) : NULL;
    if (!value || strcmp(value, p->dtype == CM_TF32 ? "0" : "1") != 0)
        return true;
    return cm_error_set(why, "%s=%s has cuBLASLt compute %s in another type; unset it", variable,
                        value, cm_dtype_names[p->dtype]);
}

bool cm_cublaslt_supports(const struct cm_gemm *p, const struct cm_device_info *info,
                          struct cm_error *why)
{
    if (p->m > INT_MAX || p->n > INT_MAX || p->k > INT_MAX || p->batch > INT_MAX)
        return cm_error_set(why, "cuBLASLt takes dimensions below 2^31");
    if (!cm_gemm_is_quantised(p->dtype))
        return keeps_type(p, info->capability, why);
    return has_type(p, info->capability, why) && has_form(p, info->capability, why) &&
           has_shape(p, why) && has_batch(p, why);
}

#define SET(error, product, attribute, value)                                                      \
    CM_CUBLASLT(error, cublasLtMatmulDescSetAttribute, (product)->operation, attribute, &(value),  \
                sizeof(value))

static bool describe_operation(struct cm_cublaslt_product *product, const struct cm_gemm *p,
                               struct cm_error *error)
{
    cudaDataType_t scalars = p->dtype == CM_FP64   ? CUDA_R_64F
                             : p->dtype == CM_INT8 ? CUDA_R_32I
                                                   : CUDA_R_32F;
    int32_t first = cm_gemm_b_is_k_by_n(p) ? CUBLAS_OP_N : CUBLAS_OP_T;
    int32_t second = cm_gemm_a_is_k_by_m(p) ? CUBLAS_OP_T : CUBLAS_OP_N;
    int8_t fast = 1;
    bool ok = CM_CUBLASLT(error, cublasLtMatmulDescCreate, &product->operation,
                          types[p->dtype].compute, scalars) &&
              SET(error, product, CUBLASLT_MATMUL_DESC_TRANSA, first) &&
              SET(error, product, CUBLASLT_MATMUL_DESC_TRANSB, second) &&
              (!p->fast_accum || SET(error, product, CUBLASLT_MATMUL_DESC_FAST_ACCUM, fast));
#if HEADER_VERSION >= BLOCK_SCALES_VERSION
    int32_t mode = p->dtype == CM_MXFP8 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0
                                        : CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3;
    if (ok && cm_gemm_types(p).block)
        ok = SET(error, product, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode) &&
             SET(error, product, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode);
#endif
    return ok;
}

/* As it is stored, in our row-major terms. Steps count inputs, so fp4's too. */
struct matrix {
    enum cm_dtype type;
    int64_t rows, columns, row_step, batch_step;
};

static bool describe_matrix(cublasLtMatrixLayout_t *layout, struct matrix x, int32_t batch,
                            struct cm_error *error)
{
    if (!CM_CUBLASLT(error, cublasLtMatrixLayoutCreate, layout, elements[x.type], x.columns, x.rows,
                     x.row_step))
        return false;
    return batch == 1 || (CM_CUBLASLT(error, cublasLtMatrixLayoutSetAttribute, *layout,
                                      CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch) &&
                          CM_CUBLASLT(error, cublasLtMatrixLayoutSetAttribute, *layout,
                                      CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &x.batch_step,
                                      sizeof x.batch_step));
}

bool cm_cublaslt_describe(struct cm_cublaslt_product *product, const struct cm_gemm *p,
                          int64_t rows, struct cm_error *error)
{
    struct cm_gemm_types t = cm_gemm_types(p);
    int64_t m = p->m, n = p->n, k = p->k;
    int32_t batch = (int32_t)cm_gemm_batch(p);
    struct matrix a = {t.a, rows, k, k, m * k}, b = {t.b, n, k, k, n * k};
    if (cm_gemm_a_is_k_by_m(p))
        a = (struct matrix){t.a, k, rows, m, m * k};
    if (cm_gemm_b_is_k_by_n(p))
        b = (struct matrix){t.b, k, n, n, n * k};
    return describe_operation(product, p, error) && describe_matrix(&product->a, a, batch, error) &&
           describe_matrix(&product->b, b, batch, error) &&
           describe_matrix(&product->c, (struct matrix){t.c, rows, n, n, m * n}, batch, error);
}

bool cm_cublaslt_set_scales(const struct cm_cublaslt_product *product, const void *a, const void *b,
                            struct cm_error *error)
{
    return SET(error, product, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b) &&
           SET(error, product, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, a);
}

void cm_cublaslt_destroy(struct cm_cublaslt_product *product)
{
    cublasLtMatrixLayout_t layouts[] = {product->a, product->b, product->c};
    for (int i = 0; i < 3; i++)
        if (layouts[i])
            cublasLtMatrixLayoutDestroy(layouts[i]);
    if (product->operation)
        cublasLtMatmulDescDestroy(product->operation);
}
