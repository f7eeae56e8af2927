/*
 * From packed integers to 16-bit weights, two at a time and with no conversion instruction. An
 * integer is stored with 2^(BITS - 1) added. Masked into the low significand bits of a power of two
 * it is added to that power, and one subtraction then takes both away, exactly.
 */
#ifndef CM_QUANT_UNPACK_CUH
#define CM_QUANT_UNPACK_CUH

#include "kernels/tile.cuh"

CM_DEVICE constexpr uint32_t twice(uint32_t half)
{
    return half << 16 | half;
}

/* (word & mask) ^ base in each half. The compiler would make two instructions of it. */
CM_DEVICE uint32_t mask_into(uint32_t word, uint32_t mask, uint32_t base)
{
    asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(twice(mask)), "r"(twice(base)));
    return word;
}

/* Before Hopper, bf16 has no other arithmetic. */
template <cm_dtype DTYPE> CM_DEVICE uint32_t fma_pairs(uint32_t a, uint32_t b, uint32_t c)
{
    if (DTYPE == CM_BF16)
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

template <cm_dtype DTYPE> CM_DEVICE uint32_t add_pairs(uint32_t a, uint32_t b)
{
    return fma_pairs<DTYPE>(a, twice(DTYPE == CM_BF16 ? 0x3f80 : 0x3c00), b);
}

/* The integers that lie `place` fields up in each half of the word. */
template <cm_dtype DTYPE, int BITS> CM_DEVICE uint32_t integer_pair(uint32_t word, int place)
{
    if (DTYPE == CM_FP16 && BITS == 4 && place % 2) /* 64 + u, where it lies, and -72 */
        return add_pairs<DTYPE>(mask_into(word >> (place - 1) * BITS, 0xf0, 0x5400), twice(0xd480));
    word >>= place * BITS;
    if (DTYPE == CM_FP16) /* 1024 + u, and -1032 or -1152 */
        return add_pairs<DTYPE>(mask_into(word, (1 << BITS) - 1, 0x6400),
                                twice(0xe400 + (1 << (BITS - 1))));
    if (BITS == 4) /* 128 + u, and -136 */
        return add_pairs<DTYPE>(mask_into(word, 0x0f, 0x4300), twice(0xc308));
    /* bf16 has room for seven bits. The eighth turns -256 into -128. */
    return add_pairs<DTYPE>(mask_into(word, 0x7f, 0x4300), mask_into(word, 0x80, 0xc380));
}

/* Two integers times one half of `scales`, rounded to the type. */
template <cm_dtype DTYPE> CM_DEVICE uint32_t scale_pair(uint32_t pair, uint32_t scales, bool upper)
{
    if (upper)
        asm("{.reg .b16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {h, h};}" : "+r"(scales));
    else
        asm("{.reg .b16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {l, l};}" : "+r"(scales));
    return fma_pairs<DTYPE>(pair, scales, twice(0x8000));
}

#endif
