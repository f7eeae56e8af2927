/*
 * One group's products, as cuBLASLt wants them described. It is column-major, so it is asked for
 * C^T = B A^T: its first operand is our B, and its second our A.
 */
#ifndef CM_GEMM_CUBLASLT_PRODUCT_H
#define CM_GEMM_CUBLASLT_PRODUCT_H

#include "kernels/gemm/gemm.h"

#include <cublasLt.h>

#define CM_CUBLASLT(error, function, ...) cm_cublaslt_check(error, function(__VA_ARGS__), #function)
bool cm_cublaslt_check(struct cm_error *, cublasStatus_t, const char *call);

/* By the rules in cuBLAS's manual. Its heuristic has the last word. */
bool cm_cublaslt_supports(const struct cm_gemm *, const struct cm_device_info *,
                          struct cm_error *why);

struct cm_cublaslt_product {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c; /* by our names */
};

/* Start it zeroed, and destroy it even after a failure. None of these needs a GPU. */
bool cm_cublaslt_describe(struct cm_cublaslt_product *, const struct cm_gemm *, int64_t rows,
                          struct cm_error *);
bool cm_cublaslt_set_scales(const struct cm_cublaslt_product *, const void *a, const void *b,
                            struct cm_error *);
void cm_cublaslt_destroy(struct cm_cublaslt_product *);

#endif
