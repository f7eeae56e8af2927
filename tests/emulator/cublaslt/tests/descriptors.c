/* Prints how the descriptors answer for every attribute. The real library does that without a GPU.
 */
#include <cublasLt.h>
#include <stdio.h>

enum kind { LAYOUT, OPERATION, PREFERENCE, ALGORITHM, KIND_COUNT };

static cublasLtMatrixLayout_t layout;
static cublasLtMatmulDesc_t operation;
static cublasLtMatmulPreferenceOpaque_t preference;
static cublasLtMatmulAlgo_t algorithm;

static int get(enum kind kind, int id, void *value, size_t size, size_t *written)
{
    switch (kind) {
    case LAYOUT:
        return cublasLtMatrixLayoutGetAttribute(layout, id, value, size, written);
    case OPERATION:
        return cublasLtMatmulDescGetAttribute(operation, id, value, size, written);
    case PREFERENCE:
        return cublasLtMatmulPreferenceGetAttribute(&preference, id, value, size, written);
    default:
        return cublasLtMatmulAlgoConfigGetAttribute(&algorithm, id, value, size, written);
    }
}

static int set(enum kind kind, int id, const void *value, size_t size)
{
    switch (kind) {
    case LAYOUT:
        return cublasLtMatrixLayoutSetAttribute(layout, id, value, size);
    case OPERATION:
        return cublasLtMatmulDescSetAttribute(operation, id, value, size);
    default:
        return cublasLtMatmulPreferenceSetAttribute(&preference, id, value, size);
    }
}

static void print_attribute(enum kind kind, int id)
{
    size_t size = 0;
    unsigned long long value[2] = {0};
    printf("%d %d: status %d", kind, id, get(kind, id, NULL, 0, &size));
    get(kind, id, value, size, NULL);
    printf(" size %zu default %llx", size, value[0]);
    for (size_t bytes = 0; bytes <= sizeof value; bytes++) {
        printf(" %d", get(kind, id, value, bytes, NULL));
        value[0] = 40 + id;
        if (kind != ALGORITHM)
            printf("/%d", set(kind, id, value, bytes));
    }
    value[0] = 0;
    printf(" null %d", get(kind, id, NULL, size, &size));
    get(kind, id, value, size, NULL);
    printf(" kept %llu\n", value[0]);
}

int main(void)
{
    if (cublasLtMatrixLayoutCreate(&layout, CUDA_R_16BF, 3, 5, 7) ||
        cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_64F, CUDA_R_64F) ||
        cublasLtMatmulPreferenceInit(&preference))
        return 1;
    printf("version %zu\n", cublasLtGetVersion());
    for (int status = 0; status <= CUBLAS_STATUS_LICENSE_ERROR; status++)
        if (cublasLtGetStatusName(status)[0] == 'C')
            printf("status %d %s\n", status, cublasLtGetStatusName(status));

    /* Those of CUDA 13.0's header. The real library also answers for 16, which is not in it. */
    static const int last_id[KIND_COUNT] = {8, 38, 12, 8};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        for (int id = 0; id <= last_id[kind]; id++)
            if (id != 16)
                print_attribute(kind, id);
    return cublasLtMatrixLayoutDestroy(layout) || cublasLtMatmulDescDestroy(operation);
}
