#ifndef CM_QUANT_MMA_H
#define CM_QUANT_MMA_H

#include "kernels/quant_gemm/quant_gemm.h"

/*
 * A slice is a panel's weights for CM_QUANT_DEPTH of k. A warp takes CM_QUANT_WARP_FEATURES of its
 * features, and CM_QUANT_WARP_DEPTH of its depth in steps of 16. Its integers are packed as
 * [step of the slice][warp's features][16-byte chunk][lane], in the order in which that lane gives
 * them to the tensor cores.
 */
enum { CM_QUANT_WARP_FEATURES = 64, CM_QUANT_WARP_DEPTH = 32 };

void cm_quant_mma_pack(const struct cm_quant_gemm *, const int8_t *codes, uint32_t *packed);

#endif
