/* What cuBLAS's manual asks of products in int8, fp8 and fp4, and of their scales. */
#ifndef EMULATOR_CUBLASLT_NARROW_RULES_H
#define EMULATOR_CUBLASLT_NARROW_RULES_H

#include "problem.h"

static inline bool is_fp8(cudaDataType type)
{
    return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
}

/* Completes a problem whose shapes and types agree. */
cublasStatus_t narrow_rules_apply(struct problem *problem, const struct operation *operation);

/* Of A's or B's block scales, in all the batch. */
size_t block_scale_bytes(const struct problem *problem, enum operand operand);
/* Takes them out of their tiles, as struct matrix wants them. Free the result. */
float *block_scales_read(const struct problem *problem, enum operand operand, const uint8_t *codes);

#endif
