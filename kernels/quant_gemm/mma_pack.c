/* Lays out weights so that one mask of a word gives a register of the tensor cores' left operand.
 */
#include "kernels/quant_gemm/mma.h"

/*
 * In a step a lane has four operands of four registers, each with two neighbours along k. Which
 * feature a row of an operand stands for is ours to choose: a lane's eight rows are eight features
 * in order, so its scales, and its results for one token, are 16 bytes in a row.
 */
static inline void pack_lane(const int8_t *codes, int64_t stride, int bits, uint32_t *chunks)
{
    const int per_word = 16 / bits, bias = 1 << (bits - 1);
#pragma GCC unroll 8
    for (int word = 0; word < bits; word++) {
        uint32_t packed = 0;
#pragma GCC unroll 4
        for (int place = 0; place < per_word; place++) {
            int pair = word * per_word + place, operand = pair / 4, reg = pair % 4;
            const int8_t *two = codes + (2 * operand + reg % 2) * stride + reg / 2 * 8;
            packed |= ((uint32_t)(two[0] + bias) | (uint32_t)(two[1] + bias) << 16) << place * bits;
        }
        chunks[word / 4 * 32 * 4 + word % 4] = packed;
    }
}

void cm_quant_mma_pack(const struct cm_quant_gemm *p, const int8_t *codes, uint32_t *packed)
{
    int64_t stride = cm_quant_padded_k(p);
    for (int64_t depth = 0; depth < stride; depth += 16) {
        for (int first = 0; first < CM_QUANT_PANEL; first += CM_QUANT_WARP_FEATURES) {
            for (int lane = 0; lane < 32; lane++) {
                const int8_t *own = codes + (first + lane / 4 * 8) * stride + depth + lane % 4 * 2;
                if (p->bits == 4)
                    pack_lane(own, stride, 4, packed + 4 * lane);
                else
                    pack_lane(own, stride, 8, packed + 4 * lane);
            }
            packed += 32 * p->bits;
        }
    }
}
