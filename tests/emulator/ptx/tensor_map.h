/* What a CUtensorMap holds here. The real one's contents are not documented. */
#ifndef EMULATOR_PTX_TENSOR_MAP_H
#define EMULATOR_PTX_TENSOR_MAP_H

#include <stdint.h>

enum { TENSOR_MAP_MARK = 0x7e4502, TENSOR_MAP_ALIGNMENT = 64, MAX_RANK = 5 };

/* A swizzle permutes the 16-byte chunks within spans of 16 << swizzle bytes. */
enum swizzle { SWIZZLE_NONE, SWIZZLE_32, SWIZZLE_64, SWIZZLE_128, SWIZZLES };

struct tensor_map {
    uint64_t address;
    uint64_t sizes[MAX_RANK], strides[MAX_RANK]; /* in elements, and in bytes */
    uint16_t box[MAX_RANK];
    uint8_t rank, swizzle;
    uint32_t mark;
};

static inline uint32_t swizzled(uint32_t address, enum swizzle swizzle)
{
    return address ^ (address >> 7 & ((1U << swizzle) - 1)) << 4;
}

#endif
