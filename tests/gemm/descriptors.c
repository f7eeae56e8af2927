/* Prints what cuBLASLt has kept of the descriptors of each kind of product. It needs no GPU. */
#include "kernels/gemm/cublaslt_product.h"

#include <stdio.h>
#include <stdlib.h>

static void require(bool ok, const struct cm_error *error)
{
    if (!ok) {
        puts(error->text);
        exit(1);
    }
}

/* Of the operation, or of a layout. Each is asked for its size first. */
static void print_attributes(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t layout,
                             const int *ids, int count)
{
    struct cm_error error = {0};
    printf(", [");
    for (int i = 0; i < count; i++) {
        long long value = 0;
        size_t size = 0;
        for (int pass = 0; pass < 2; pass++)
            require(layout ? CM_CUBLASLT(&error, cublasLtMatrixLayoutGetAttribute, layout, ids[i],
                                         &value, size, &size)
                           : CM_CUBLASLT(&error, cublasLtMatmulDescGetAttribute, operation, ids[i],
                                         &value, size, &size),
                    &error);
        printf("%s%lld", i ? ", " : "", value);
    }
    printf("]");
}

static void print_product(const struct cm_gemm *p)
{
    enum { A_SCALE_MODE = 31, B_SCALE_MODE };
    static const int of_operation[] = {
        CUBLASLT_MATMUL_DESC_COMPUTE_TYPE,
        CUBLASLT_MATMUL_DESC_SCALE_TYPE,
        CUBLASLT_MATMUL_DESC_TRANSA,
        CUBLASLT_MATMUL_DESC_TRANSB,
        CUBLASLT_MATMUL_DESC_FAST_ACCUM,
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
        A_SCALE_MODE,
        B_SCALE_MODE,
    };
    static const int of_layout[] = {
        CUBLASLT_MATRIX_LAYOUT_TYPE,        CUBLASLT_MATRIX_LAYOUT_ROWS,
        CUBLASLT_MATRIX_LAYOUT_COLS,        CUBLASLT_MATRIX_LAYOUT_LD,
        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
    };
    struct cm_error error = {0};
    struct cm_cublaslt_product product = {0};
    if (!cm_cublaslt_supports(p, &(struct cm_device_info){.capability = 100}, &error))
        return;
    bool blocks = cm_gemm_types(p).block;
    require(cm_cublaslt_describe(&product, p, p->m, &error) &&
                (!blocks || cm_cublaslt_set_scales(&product, (void *)16, (void *)32, &error)),
            &error);
    printf("[\"%s %s\"", cm_dtype_names[p->dtype], cm_gemm_trans_names[p->trans]);
    print_attributes(product.operation, NULL, of_operation, blocks ? 9 : 7);
    cublasLtMatrixLayout_t layouts[] = {product.b, product.a, product.c};
    for (int i = 0; i < 3; i++)
        print_attributes(NULL, layouts[i], of_layout, 6);
    puts("]");
    cm_cublaslt_destroy(&product);
}

int main(void)
{
    for (int dtype = 0; dtype < CM_DTYPE_COUNT; dtype++)
        for (int trans = 0; cm_gemm_trans_names[trans]; trans++)
            print_product(&(struct cm_gemm){dtype, 128, 256, 384, trans,
                                            .fast_accum = dtype == CM_FP8_E5M2, .batch = 3});
    return 0;
}
