/*
 * The ordinary arithmetic units. A warp has a tile, and a thread a part of one row. With one factor
 * common to its sums, the compiler can keep each instruction free of conflicts in register banks.
 */
extern "C" {
#include "kernels/peak/peak.h"
}

static const int THREADS = 512, SUMS = 16, ROW_LANES = 8;
static const int ROWS = 32 / ROW_LANES, COLUMNS = ROW_LANES * SUMS;
/* Counting the loop takes issue slots from the arithmetic, so the loop is long. */
static const int PAIRS = 16;

template <typename T>
static __device__ __forceinline__ void add_products(T (&c)[SUMS], T a, const T (&b)[SUMS])
{
#pragma unroll
    for (int j = 0; j < SUMS; j++) {
        if constexpr (sizeof(T) == 8)
            asm("fma.rn.f64 %0, %1, %2, %0;" : "+d"(c[j]) : "d"(a), "d"(b[j]));
        else
            asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c[j]) : "f"(a), "f"(b[j]));
    }
}

template <typename T> static __global__ void __launch_bounds__(THREADS) peak_fma(cm_peak_problem p)
{
    int row = (blockIdx.x * THREADS + threadIdx.x) / ROW_LANES, column = threadIdx.x % ROW_LANES;
    T a = ((const T *)p.a)[row % ROWS], z = ((const T *)p.a)[ROWS + row % ROWS];
    T b[SUMS], c[SUMS] = {};
#pragma unroll
    for (int j = 0; j < SUMS; j++)
        b[j] = ((const T *)p.b)[column + j * ROW_LANES];

    add_products(c, a, b);
#pragma unroll 1
    for (int left = p.loops; left > 0; left--) {
#pragma unroll
        for (int pair = 0; pair < PAIRS; pair++) {
            add_products(c, a, b);
            add_products(c, z, b);
        }
    }
#pragma unroll
    for (int j = 0; j < SUMS; j++)
        ((T *)p.c)[row * COLUMNS + column + j * ROW_LANES] = c[j];
}

static bool supports(const cm_device_info *info, cm_dtype dtype, cm_peak_tile *tile, cm_error *why)
{
    /* A B200's tensor cores are no faster in fp64. */
    bool outdone = dtype == CM_FP64 && cm_has_fp64_tensor_cores(info) && info->capability < 100;
    *tile = {ROWS, COLUMNS, 1, PAIRS, THREADS / 32, !outdone};
    return dtype == CM_FP64 || dtype == CM_FP32 ||
           cm_error_set(why, "fma takes fp64 and fp32; %s is for tensor cores",
                        cm_dtype_names[dtype]);
}

static void launch(cm_stream *stream, const cm_peak_problem *p)
{
    auto kernel = p->dtype == CM_FP64 ? peak_fma<double> : peak_fma<float>;
    kernel<<<p->units, THREADS, 0, (cudaStream_t)stream->native>>>(*p);
    cm_cuda_check(stream->device, cudaGetLastError(), "the peak kernel");
}

const cm_peak_impl cm_peak_fma = {{"fma", CM_CUDA, NULL, NULL, true}, supports, launch};
