/*
 * A warp's products by mma.sync. In every type a row of an operand is eight words, and lane l holds
 * words l % 4 and l % 4 + 4 of row l / 4, and of A's also those eight rows down.
 */
#ifndef CM_PEAK_MMA_CUH
#define CM_PEAK_MMA_CUH

extern "C" {
#include "kernels/peak/peak.h"
}
#include "kernels/tile.cuh"

#include <type_traits>

static const int ROW_WORDS = 8, MMA_THREADS = 512, MMA_ROWS = 16, MMA_PAIRS = 4;

template <cm_dtype DTYPE> using word = std::conditional_t<DTYPE == CM_FP64, double, uint32_t>;
template <cm_dtype DTYPE> using result = std::conditional_t<DTYPE == CM_FP64, double, float>;
template <cm_dtype DTYPE> using sum = std::conditional_t<DTYPE == CM_INT8, uint32_t, result<DTYPE>>;

static inline int depth_of(cm_dtype dtype)
{
    return dtype == CM_FP64 ? ROW_WORDS : ROW_WORDS * 4 / cm_dtype_size(dtype);
}

static constexpr __host__ __device__ int mma_columns(cm_dtype dtype)
{
    return dtype == CM_FP64 ? 32 : 64;
}

template <typename Word> CM_DEVICE void load_rows(Word (&to)[4], const void *from, int first_row)
{
    const Word *own = (const Word *)from + (first_row + threadIdx.x % 32 / 4) * ROW_WORDS;
#pragma unroll
    for (int i = 0; i < 4; i++)
        to[i] = own[i % 2 * 8 * ROW_WORDS + i / 2 * 4 + threadIdx.x % 4];
}

/* Each warp's 16 rows follow those of the warp before. */
template <cm_dtype DTYPE, int BLOCKS>
CM_DEVICE void store_sums(void *to, const sum<DTYPE> (&c)[BLOCKS][4])
{
    using pair = std::conditional_t<DTYPE == CM_FP64, double2, float2>;
    using value = std::conditional_t<DTYPE == CM_INT8, int, result<DTYPE>>;
    int thread = blockIdx.x * blockDim.x + threadIdx.x, row = thread / 32 * 16 + thread % 32 / 4;
#pragma unroll
    for (int i = 0; i < 2 * BLOCKS; i++) {
        pair two = {(result<DTYPE>)(value)c[i / 2][i % 2 * 2],
                    (result<DTYPE>)(value)c[i / 2][i % 2 * 2 + 1]};
        ((pair *)to)[((row + i % 2 * 8) * BLOCKS + i / 2) * 4 + thread % 4] = two;
    }
}

#define CM_MMA(FORM, SUM, WORD)                                                                    \
    asm volatile("mma.sync.aligned." FORM " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "        \
                 "{%0, %1, %2, %3};"                                                               \
                 : SUM(c[0]), SUM(c[1]), SUM(c[2]), SUM(c[3])                                      \
                 : WORD(a[0]), WORD(a[1]), WORD(a[2]), WORD(a[3]), WORD(b0), WORD(b1))

CM_DEVICE void multiply_add_8x8(double &c0, double &c1, double a, double b)
{
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(c0), "+d"(c1)
                 : "d"(a), "d"(b));
}

/* Hopper reaches its rate in fp64 only with a shape of 16 rows, which Ampere lacks. */
template <cm_dtype DTYPE, bool HOPPER>
CM_DEVICE void add_product(sum<DTYPE> (&c)[4], const word<DTYPE> (&a)[4], word<DTYPE> b0,
                           word<DTYPE> b1)
{
    if constexpr (DTYPE == CM_FP64 && HOPPER) {
        CM_MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
    } else if constexpr (DTYPE == CM_FP64) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            multiply_add_8x8(c[i % 2 * 2], c[i % 2 * 2 + 1], a[i], i < 2 ? b0 : b1);
    } else if constexpr (DTYPE == CM_TF32) {
        CM_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", "r");
    } else if constexpr (DTYPE == CM_FP8_E4M3) {
        CM_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f", "r");
    } else if constexpr (DTYPE == CM_FP8_E5M2) {
        CM_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f", "r");
    } else if constexpr (DTYPE == CM_INT8) {
        CM_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
    } else {
        multiply_add<DTYPE>(c, a, b0, b1);
    }
}

template <cm_dtype DTYPE, bool HOPPER = false>
static __global__ void __launch_bounds__(MMA_THREADS) peak_mma(cm_peak_problem p)
{
    const int BLOCKS = mma_columns(DTYPE) / 8;
    word<DTYPE> a[4], z[4], b[BLOCKS / 2][4];
    sum<DTYPE> c[BLOCKS][4] = {};
    auto add_products = [&](const word<DTYPE>(&left)[4]) {
#pragma unroll
        for (int j = 0; j < BLOCKS; j++)
            add_product<DTYPE, HOPPER>(c[j], left, b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
    };
    load_rows(a, p.a, 0);
    load_rows(z, p.a, MMA_ROWS);
#pragma unroll
    for (int j = 0; j < BLOCKS / 2; j++)
        load_rows(b[j], p.b, 16 * j);

    add_products(a);
#pragma unroll 1
    for (int left = p.loops; left > 0; left--) {
#pragma unroll
        for (int pair = 0; pair < MMA_PAIRS; pair++) {
            add_products(a);
            add_products(z);
        }
    }
    store_sums<DTYPE>(p.c, c);
}

/* Those that are built for one architecture only. */
typedef void (*peak_kernel)(cm_peak_problem);
peak_kernel cm_peak_mma_fp8(cm_dtype);
peak_kernel cm_peak_mma_hopper_fp64();

#endif
