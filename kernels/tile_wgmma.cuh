/* The asynchronous products of a warpgroup, on compute capability 9.0 alone. */
#ifndef CM_TILE_WGMMA_CUH
#define CM_TILE_WGMMA_CUH

#include "kernels/tile_hopper.cuh"

/* Where a product finds an operand in shared memory. */
struct operand {
    uint32_t word; /* the descriptor's low half: two counts of 16 bytes */

    __device__ __forceinline__ operand operator+(int bytes) const
    {
        return {word + bytes / 16};
    }

    /* Groups of eight rows are 1024 bytes apart, and the swizzle is that of 128 bytes. */
    __device__ __forceinline__ uint64_t descriptor() const
    {
        return 1ull << 62 | (uint64_t)(8 * PANEL_ROW_BYTES / 16) << 32 | word;
    }
};

/* A panel whose rows are summed along. The next 16 terms are 32 bytes on. */
CM_DEVICE operand along_rows(uint32_t address)
{
    return {(address & 0x3ffff) / 16 | 1 << 16};
}

/* Panels, so many bytes apart, whose columns are summed down. The next 16 terms are 16 rows on. */
CM_DEVICE operand down_columns(uint32_t address, uint32_t panel_bytes)
{
    return {(address & 0x3ffff) / 16 | panel_bytes / 16 << 16};
}

/* Before a warpgroup's first product, and before any whose registers other code has touched. */
CM_DEVICE void begin_products()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

CM_DEVICE void commit_products()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all but this warp's PENDING latest groups. */
template <int PENDING> CM_DEVICE void wait_for_products()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* The compiler does not know when a product uses registers. It moves no use of these past here. */
template <int N> CM_DEVICE void pin(float (&x)[N][4])
{
#pragma unroll
    for (int i = 0; i < 4 * N; i++)
        asm volatile("" : "+f"(x[i / 4][i % 4])::"memory");
}

template <int N> CM_DEVICE void pin(uint32_t (&x)[N][4])
{
#pragma unroll
    for (int i = 0; i < 4 * N; i++)
        asm volatile("" : "+r"(x[i / 4][i % 4])::"memory");
}

/* The sums `c` of a product with so many columns, as an instruction names them and as operands. */
#define CM_NAMES_64                                                                                \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, "   \
    "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define CM_NAMES_128                                                                               \
    CM_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, "    \
                "%47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, " \
                "%63"
#define CM_NAMES_256                                                                               \
    CM_NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, "   \
                 "%79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, "     \
                 "%94, %95, %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, "  \
                 "%108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, %119, %120, "  \
                 "%121, %122, %123, %124, %125, %126, %127"
#define CM_SUMS_8(j) "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
#define CM_SUMS_32(j) CM_SUMS_8(j), CM_SUMS_8((j) + 1), CM_SUMS_8((j) + 2), CM_SUMS_8((j) + 3)
#define CM_SUMS_64 CM_SUMS_32(0), CM_SUMS_32(4)
#define CM_SUMS_128 CM_SUMS_64, CM_SUMS_32(8), CM_SUMS_32(12)
#define CM_SUMS_256 CM_SUMS_128, CM_SUMS_32(16), CM_SUMS_32(20), CM_SUMS_32(24), CM_SUMS_32(28)

#define CM_TYPED_PRODUCT(TYPE, N, ADD, REST, ...)                                                  \
    asm volatile("{.reg .pred p; setp.ne.b32 p, " ADD ", 0; wgmma.mma_async.sync.aligned.m64n" #N  \
                 "k16.f32." TYPE "." TYPE " {" CM_NAMES_##N "}, " REST ";}"                        \
                 : CM_SUMS_##N                                                                     \
                 : __VA_ARGS__)
#define CM_PRODUCT(...)                                                                            \
    if constexpr (DTYPE == CM_BF16)                                                                \
        CM_TYPED_PRODUCT("bf16", __VA_ARGS__);                                                     \
    else                                                                                           \
        CM_TYPED_PRODUCT("f16", __VA_ARGS__)

/*
 * A warpgroup starts c (64 x N) = a (64 x 16) times b (N x 16) transposed, plus c if `add`. Both
 * are along_rows. Each warp has 16 rows of c, and c[j] is laid out as multiply_add's, 8 j across.
 */
template <cm_dtype DTYPE>
CM_DEVICE void start_product(float (&c)[32][4], operand a, operand b, bool add)
{
    CM_PRODUCT(256, "%130", "%128, %129, p, 1, 1, 0, 0", "l"(a.descriptor()), "l"(b.descriptor()),
               "r"((int)add));
}

template <cm_dtype DTYPE>
CM_DEVICE void start_product(float (&c)[16][4], operand a, operand b, bool add)
{
    CM_PRODUCT(128, "%66", "%64, %65, p, 1, 1, 0, 0", "l"(a.descriptor()), "l"(b.descriptor()),
               "r"((int)add));
}

/* c (64 x N) += a times b (16 x N, down_columns), where each warp holds a as for multiply_add. */
template <cm_dtype DTYPE>
CM_DEVICE void start_product(float (&c)[16][4], const uint32_t (&a)[4], operand b)
{
    CM_PRODUCT(128, "%69", "{%64, %65, %66, %67}, %68, p, 1, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]),
               "r"(a[3]), "l"(b.descriptor()), "r"(1));
}

template <cm_dtype DTYPE>
CM_DEVICE void start_product(float (&c)[8][4], const uint32_t (&a)[4], operand b)
{
    CM_PRODUCT(64, "%37", "{%32, %33, %34, %35}, %36, p, 1, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]),
               "r"(a[3]), "l"(b.descriptor()), "r"(1));
}

#endif
