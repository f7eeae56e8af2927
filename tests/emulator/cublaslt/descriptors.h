/* What lies behind the opaque descriptors. A caller may supply the space, so each must fit it. */
#ifndef EMULATOR_CUBLASLT_DESCRIPTORS_H
#define EMULATOR_CUBLASLT_DESCRIPTORS_H

#include "api.h"

enum operand { OPERAND_A, OPERAND_B, OPERAND_C, OPERAND_D, OPERAND_COUNT };

struct layout {
    uint32_t magic;
    uint32_t type;
    int32_t order;
    int32_t batches;
    uint64_t rows, columns;
    int64_t leading_dimension, batch_stride, plane_offset;
    uint32_t batch_mode;
};

struct operation {
    uint32_t magic;
    int32_t compute_type, scale_type, pointer_mode;
    int32_t transpose[OPERAND_COUNT];
    int32_t fill_mode, sm_count_target;
    uint32_t epilogue;
    int8_t fast_accumulation;
    int64_t alpha_batch_stride;
    struct {
        void *pointer;
        int64_t batch_stride;
        int32_t type;
    } bias;
    struct {
        void *pointer, *scale, *maximum;
        int64_t leading_dimension, batch_stride;
        int32_t type, scale_mode;
    } auxiliary;
    void *scale[OPERAND_COUNT], *output_maximum;
    int32_t scale_mode[OPERAND_COUNT];
#if HAS_BLOCK_SCALES
    void *output_scale, *emulation;
    int32_t output_scale_mode;
#endif
};

struct preference {
    uint32_t magic;
    uint32_t search_mode, reduction_mask;
    uint32_t alignment[OPERAND_COUNT]; /* bytes */
    float most_waves;
    uint64_t workspace_bytes, implementation_mask;
};

/* These return NULL for a descriptor that is not initialised, and abort on one that asks for
 * something that is not modelled. */
const struct layout *layout_of(cublasLtMatrixLayout_t descriptor);
const struct operation *operation_of(cublasLtMatmulDesc_t descriptor);
const struct preference *preference_of(cublasLtMatmulPreference_t descriptor);

#endif
