#ifndef CM_QUANT_CPU_H
#define CM_QUANT_CPU_H

#include "kernels/isa.h"
#include "kernels/quant_gemm/quant_gemm.h"

/*
 * A packed panel is [word along k][feature]. A word has 32 / bits fields, the first lowest. Its top
 * field is signed, and the others have this added.
 */
static inline int cm_quant_cpu_bias(int bits, int field)
{
    return field == 32 / bits - 1 ? 0 : 1 << (bits - 1);
}

/* The floats that the workspace holds for each token. */
static inline int64_t cm_quant_cpu_factors(const struct cm_quant_gemm *p)
{
    return cm_quant_padded_k(p) + cm_quant_padded_k(p) / CM_QUANT_SMALLEST_GROUP;
}

struct cm_quant_call {
    struct cm_quant_gemm problem;
    struct cm_quant_operands operands;
};

/* Takes a struct cm_quant_call. */
typedef void cm_quant_kernel(const void *call);
CM_ISA_DECLARE(cm_quant_kernel, cm_quant_cpu);

#endif
