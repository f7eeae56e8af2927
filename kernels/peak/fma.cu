/* The ordinary arithmetic units. A warp has a tile, and a thread 4 x 4 sums of it. */
extern "C" {
#include "kernels/peak/peak.h"
}

static const int THREADS = 512, SIDE = 4, ROWS = 4 * SIDE, COLUMNS = 8 * SIDE;
/* Counting the loop takes issue slots from the arithmetic, so the loop is long. */
static const int PAIRS = 16;

template <typename T>
static __device__ __forceinline__ void add_products(T (&c)[SIDE][SIDE], const T (&a)[SIDE],
                                                    const T (&b)[SIDE])
{
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++) {
        T &sum = c[i / SIDE][i % SIDE];
        if constexpr (sizeof(T) == 8)
            asm("fma.rn.f64 %0, %1, %2, %0;" : "+d"(sum) : "d"(a[i / SIDE]), "d"(b[i % SIDE]));
        else
            asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(sum) : "f"(a[i / SIDE]), "f"(b[i % SIDE]));
    }
}

template <typename T> static __global__ void __launch_bounds__(THREADS) peak_fma(cm_peak_problem p)
{
    int row = threadIdx.x % 32 / 8 * SIDE, column = threadIdx.x % 8;
    T a[SIDE], z[SIDE], b[SIDE], c[SIDE][SIDE] = {};
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        a[i] = ((const T *)p.a)[row + i];
        z[i] = ((const T *)p.a)[ROWS + row + i];
        b[i] = ((const T *)p.b)[column + 8 * i];
    }
    add_products(c, a, b);
#pragma unroll 1
    for (int left = p.loops; left > 0; left--) {
#pragma unroll
        for (int pair = 0; pair < PAIRS; pair++) {
            add_products(c, a, b);
            add_products(c, z, b);
        }
    }
    T *tile = (T *)p.c + (blockIdx.x * THREADS + threadIdx.x) / 32 * ROWS * COLUMNS;
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++)
        tile[(row + i / SIDE) * COLUMNS + column + 8 * (i % SIDE)] = c[i / SIDE][i % SIDE];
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
