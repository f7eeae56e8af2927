#include "descriptors.h"

#include "attributes.h"

#include <stdlib.h>
#include <string.h>

/* Every descriptor starts with its magic number. */
static const void *use(const struct attribute *table, const void *descriptor, const void *defaults)
{
    if (!descriptor || memcmp(descriptor, defaults, sizeof(uint32_t)))
        return REFUSE(NULL, "a descriptor is missing, not initialised or destroyed");
    attribute_require_modelled(table, descriptor, defaults);
    return descriptor;
}

static cublasStatus_t destroy(void *descriptor)
{
    if (descriptor)
        explicit_bzero(descriptor, sizeof(uint32_t));
    free(descriptor);
    return CUBLAS_STATUS_SUCCESS;
}

static const struct layout default_layout = {.magic = 0x4c41594f, .batches = 1};

#define LAYOUT(id, field, modelled) ATTRIBUTE(id, struct layout, field, modelled)

static const struct attribute layout_attributes[] = {
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_TYPE, type, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_ORDER, order, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_ROWS, rows, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_COLS, columns, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_LD, leading_dimension, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride, true),
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, plane_offset, false),
#if CUBLAS_VER_MAJOR >= 13
    LAYOUT(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, batch_mode, false),
#endif
    {0},
};

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t descriptor, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading_dimension)
{
    _Static_assert(sizeof(struct layout) <= sizeof *descriptor, "fits the caller's space");
    if (!descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size < sizeof *descriptor)
        return CUBLAS_STATUS_ALLOC_FAILED;
    struct layout *layout = (struct layout *)descriptor;
    *layout = default_layout;
    layout->type = type;
    layout->rows = rows;
    layout->columns = columns;
    layout->leading_dimension = leading_dimension;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *descriptor, cudaDataType type,
                                          uint64_t rows, uint64_t columns,
                                          int64_t leading_dimension)
{
    if (!descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    *descriptor = node_allocate(1, sizeof **descriptor);
    return cublasLtMatrixLayoutInit(*descriptor, type, rows, columns, leading_dimension);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t descriptor)
{
    return destroy(descriptor);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t descriptor,
                                                cublasLtMatrixLayoutAttribute_t id,
                                                const void *value, size_t size)
{
    return attribute_set(layout_attributes, descriptor, id, value, size);
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t descriptor,
                                                cublasLtMatrixLayoutAttribute_t id, void *value,
                                                size_t size, size_t *written)
{
    return attribute_get(layout_attributes, descriptor, id, value, size, written);
}

const struct layout *layout_of(cublasLtMatrixLayout_t descriptor)
{
    return use(layout_attributes, descriptor, &default_layout);
}

static const struct operation default_operation = {
    .magic = 0x4f504552,
    .fill_mode = CUBLAS_FILL_MODE_FULL,
    .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
    .bias.type = -1,
    .auxiliary.type = -1,
};

#define OPERATION(id, field, modelled) ATTRIBUTE(id, struct operation, field, modelled)

static const struct attribute operation_attributes[] = {
    OPERATION(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute_type, true),
    OPERATION(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale_type, true),
    OPERATION(CUBLASLT_MATMUL_DESC_POINTER_MODE, pointer_mode, true),
    OPERATION(CUBLASLT_MATMUL_DESC_TRANSA, transpose[OPERAND_A], true),
    OPERATION(CUBLASLT_MATMUL_DESC_TRANSB, transpose[OPERAND_B], true),
    OPERATION(CUBLASLT_MATMUL_DESC_TRANSC, transpose[OPERAND_C], true),
    OPERATION(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, sm_count_target, true),
    OPERATION(CUBLASLT_MATMUL_DESC_FILL_MODE, fill_mode, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue, false),
    OPERATION(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.pointer, false),
    OPERATION(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias.batch_stride, false),
    OPERATION(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, bias.type, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.pointer, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, auxiliary.leading_dimension, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, auxiliary.batch_stride, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, auxiliary.type, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, auxiliary.scale, false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, auxiliary.maximum, false),
    OPERATION(CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, alpha_batch_stride, false),
    OPERATION(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale[OPERAND_A], true),
    OPERATION(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale[OPERAND_B], true),
    OPERATION(CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, scale[OPERAND_C], false),
    OPERATION(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scale[OPERAND_D], false),
    OPERATION(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, output_maximum, false),
    OPERATION(CUBLASLT_MATMUL_DESC_FAST_ACCUM, fast_accumulation, true),
#if HAS_BLOCK_SCALES
    OPERATION(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, scale_mode[OPERAND_A], true),
    OPERATION(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, scale_mode[OPERAND_B], true),
    OPERATION(CUBLASLT_MATMUL_DESC_C_SCALE_MODE, scale_mode[OPERAND_C], false),
    OPERATION(CUBLASLT_MATMUL_DESC_D_SCALE_MODE, scale_mode[OPERAND_D], false),
    OPERATION(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE, auxiliary.scale_mode, false),
    OPERATION(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, output_scale, false),
    OPERATION(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE, output_scale_mode, false),
#endif
#if CUBLAS_VERSION >= 130100
    OPERATION(CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR, emulation, false),
#endif
    {0},
};

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t descriptor, size_t size,
                                               cublasComputeType_t compute_type,
                                               cudaDataType_t scale_type)
{
    _Static_assert(sizeof(struct operation) <= sizeof *descriptor, "fits the caller's space");
    if (!descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size < sizeof *descriptor)
        return CUBLAS_STATUS_ALLOC_FAILED;
    struct operation *operation = (struct operation *)descriptor;
    *operation = default_operation;
    operation->compute_type = compute_type;
    operation->scale_type = scale_type;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *descriptor,
                                        cublasComputeType_t compute_type, cudaDataType_t scale_type)
{
    if (!descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    *descriptor = node_allocate(1, sizeof **descriptor);
    return cublasLtMatmulDescInit(*descriptor, compute_type, scale_type);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t descriptor)
{
    return destroy(descriptor);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatmulDescAttributes_t id, const void *value,
                                              size_t size)
{
    return attribute_set(operation_attributes, descriptor, id, value, size);
}

cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatmulDescAttributes_t id, void *value,
                                              size_t size, size_t *written)
{
    return attribute_get(operation_attributes, descriptor, id, value, size, written);
}

const struct operation *operation_of(cublasLtMatmulDesc_t descriptor)
{
    return use(operation_attributes, descriptor, &default_operation);
}

static const struct preference default_preference = {
    .magic = 0x50524546,
    .reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK,
    .alignment = {256, 256, 256, 256},
    .implementation_mask = UINT64_MAX,
};

#define PREFERENCE(id, field, modelled) ATTRIBUTE(id, struct preference, field, modelled)

static const struct attribute preference_attributes[] = {
    PREFERENCE(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes, true),
    PREFERENCE(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reduction_mask, true),
    PREFERENCE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment[OPERAND_A], true),
    PREFERENCE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment[OPERAND_B], true),
    PREFERENCE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment[OPERAND_C], true),
    PREFERENCE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment[OPERAND_D], true),
    PREFERENCE(CUBLASLT_MATMUL_PREF_SEARCH_MODE, search_mode, false),
    PREFERENCE(CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT, most_waves, false),
    PREFERENCE(CUBLASLT_MATMUL_PREF_IMPL_MASK, implementation_mask, false),
    {0},
};

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t descriptor,
                                                     size_t size)
{
    _Static_assert(sizeof(struct preference) <= sizeof *descriptor, "fits the caller's space");
    if (!descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size < sizeof *descriptor)
        return CUBLAS_STATUS_ALLOC_FAILED;
    struct preference *preference = (struct preference *)descriptor;
    *preference = default_preference;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *descriptor)
{
    if (!descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    *descriptor = node_allocate(1, sizeof **descriptor);
    return cublasLtMatmulPreferenceInit(*descriptor);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t descriptor)
{
    return destroy(descriptor);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t descriptor,
                                                    cublasLtMatmulPreferenceAttributes_t id,
                                                    const void *value, size_t size)
{
    return attribute_set(preference_attributes, descriptor, id, value, size);
}

cublasStatus_t cublasLtMatmulPreferenceGetAttribute(cublasLtMatmulPreference_t descriptor,
                                                    cublasLtMatmulPreferenceAttributes_t id,
                                                    void *value, size_t size, size_t *written)
{
    return attribute_get(preference_attributes, descriptor, id, value, size, written);
}

const struct preference *preference_of(cublasLtMatmulPreference_t descriptor)
{
    return use(preference_attributes, descriptor, &default_preference);
}
