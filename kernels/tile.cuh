/* Tile operations for tensor-core kernels on 16-bit types, from compute capability 8.0 on. */
#ifndef CM_TILE_CUH
#define CM_TILE_CUH

#include <clustermark/dtype.h>

#define CM_DEVICE static __device__ __forceinline__

/*
 * Rows of COLUMNS 16-bit elements in shared memory, addressed in 16-byte chunks. A chunk's place
 * in its row is XORed with the row's low bits, so that eight rows of one column use all 32 banks.
 */
template <int COLUMNS> struct shared_tile {
    static const int ROW_BYTES = 2 * COLUMNS, CHUNKS = COLUMNS / 8;
    uint32_t base; /* a shared-memory address, aligned to ROW_BYTES */

    __device__ __forceinline__ uint32_t at(int row, int chunk) const
    {
        return base + row * ROW_BYTES + ((chunk ^ (row & 7)) << 4);
    }

    /* From an address in chunk 0 or 1 to the one so many 16 x 16 blocks down and across. */
    CM_DEVICE uint32_t block(uint32_t address, int down, int across)
    {
        return (address ^ (across << 5)) + down * 16 * ROW_BYTES;
    }
};

/* Starts copying 16 bytes, or writing 16 zeros without reading. */
CM_DEVICE void copy_async(uint32_t to, const void *from, bool present)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(present ? 16 : 0)
                 : "memory");
}

CM_DEVICE void commit_copies()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all but this thread's PENDING latest groups. Others read them only after a barrier. */
template <int PENDING = 0> CM_DEVICE void wait_for_copies()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

/* The whole block starts copying ROWS rows, `stride` elements apart. Those past `rows` are zero. */
template <int ROWS, int THREADS, int COLUMNS>
CM_DEVICE void load_tile_async(shared_tile<COLUMNS> tile, const uint16_t *from, int64_t stride,
                               int rows)
{
    const int CHUNKS = COLUMNS / 8, ROWS_AT_ONCE = THREADS / CHUNKS;
    static_assert(ROWS_AT_ONCE % 8 == 0, "each pass must see the same swizzle");
    int row = threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    uint32_t to = tile.at(row, chunk);
    const uint16_t *source = from + row * stride + chunk * 8;
    if (rows >= ROWS) {
#pragma unroll
        for (int done = 0; done < ROWS; done += ROWS_AT_ONCE, source += ROWS_AT_ONCE * stride)
            copy_async(to + done * tile.ROW_BYTES, source, true);
    } else {
        /* Unrolled, this rare path would hold registers that the caller's loop needs. */
#pragma unroll 1
        for (int done = 0; done < ROWS; done += ROWS_AT_ONCE, source += ROWS_AT_ONCE * stride)
            copy_async(to + done * tile.ROW_BYTES, row + done < rows ? source : from,
                       row + done < rows);
    }
    commit_copies();
}

/* Four 8 x 8 matrices. Lanes 8i to 8i + 7 give the addresses of the i-th one's rows. */
CM_DEVICE void load_matrices(uint32_t (&to)[4], uint32_t address)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
}

CM_DEVICE void load_matrices_transposed(uint32_t (&to)[4], uint32_t address)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
}

/*
 * c (16 x 8) += a (16 x 16) times b (16 x 8). Lane l holds c's columns 2 (l % 4) and the next:
 * c[0] and c[1] in row l / 4, and c[2] and c[3] eight rows down.
 */
template <cm_dtype DTYPE>
CM_DEVICE void multiply_add(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    if (DTYPE == CM_BF16)
        asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    else
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/* Rounds two numbers into one word, the first in its low half. */
template <cm_dtype DTYPE> CM_DEVICE uint32_t pack(float low, float high)
{
    uint32_t word;
    if (DTYPE == CM_BF16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}

template <cm_dtype DTYPE> CM_DEVICE float2 unpack(uint32_t word)
{
    float2 pair = {cm_float_from_bits(word << 16), cm_float_from_bits(word & 0xffff0000u)};
    if (DTYPE == CM_FP16)
        asm("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
            : "=f"(pair.x), "=f"(pair.y)
            : "r"(word));
    return pair;
}

CM_DEVICE void store_shared(uint32_t address, uint32_t word)
{
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(word) : "memory");
}

CM_DEVICE uint4 load_shared_chunk(uint32_t address)
{
    uint4 chunk;
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
                 : "r"(address)
                 : "memory");
    return chunk;
}

/* Over the four lanes that hold one row of an accumulator. */
CM_DEVICE float row_maximum(float value)
{
    value = fmaxf(value, __shfl_xor_sync(~0u, value, 1));
    return fmaxf(value, __shfl_xor_sync(~0u, value, 2));
}

CM_DEVICE float row_sum(float value)
{
    value += __shfl_xor_sync(~0u, value, 1);
    return value + __shfl_xor_sync(~0u, value, 2);
}

/* One instruction, within two units in the last place. */
CM_DEVICE float fast_exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

#endif
