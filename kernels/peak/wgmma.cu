/* A warpgroup has a tile. A is in registers; B can only come from shared memory. */
#include "kernels/peak/mma.cuh"
#include "kernels/persistent.cuh"

static const int THREADS = 2 * WARPGROUP, ROWS = 64, COLUMNS = 256, PAIRS = 4;
static const int SHARED_BYTES = COLUMNS * PANEL_ROW_BYTES + PANEL_ALIGNMENT;

#define SUMS_8(KIND, j) KIND(c[j][0]), KIND(c[j][1]), KIND(c[j][2]), KIND(c[j][3])
#define SUMS_16(KIND, j) SUMS_8(KIND, j), SUMS_8(KIND, (j) + 1)
#define SUMS_64(KIND, j)                                                                           \
    SUMS_16(KIND, j), SUMS_16(KIND, (j) + 2), SUMS_16(KIND, (j) + 4), SUMS_16(KIND, (j) + 6)
#define WGMMA(FORM, KIND, SCALES)                                                                  \
    asm volatile(                                                                                  \
        "{.reg .pred p; setp.ne.b32 p, %133, 0; wgmma.mma_async.sync.aligned.m64n256" FORM         \
        " {" CM_NAMES_256 "}, {%128, %129, %130, %131}, %132, p" SCALES ";}"                       \
        : SUMS_64(KIND, 0), SUMS_64(KIND, 8), SUMS_64(KIND, 16), SUMS_64(KIND, 24)                 \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor()), "r"(1))

template <cm_dtype DTYPE>
CM_DEVICE void start_adding(sum<DTYPE> (&c)[COLUMNS / 8][4], const uint32_t (&a)[4], operand b)
{
    if constexpr (DTYPE == CM_TF32)
        WGMMA("k8.f32.tf32.tf32", "+f", ", 1, 1");
    else if constexpr (DTYPE == CM_FP16)
        WGMMA("k16.f32.f16.f16", "+f", ", 1, 1, 0");
    else if constexpr (DTYPE == CM_BF16)
        WGMMA("k16.f32.bf16.bf16", "+f", ", 1, 1, 0");
    else if constexpr (DTYPE == CM_FP8_E4M3)
        WGMMA("k32.f32.e4m3.e4m3", "+f", ", 1, 1");
    else if constexpr (DTYPE == CM_FP8_E5M2)
        WGMMA("k32.f32.e5m2.e5m2", "+f", ", 1, 1");
    else
        WGMMA("k32.s32.s8.s8", "+r", "");
}

/* A row fills the first two chunks of the panel's. */
CM_DEVICE operand share_rows(const void *rows)
{
    static_assert(THREADS == COLUMNS, "a thread moves a row");
    panel b = {first_panel()};
#pragma unroll
    for (int chunk = 0; chunk < 2; chunk++) {
        uint4 x = ((const uint4 *)rows)[2 * threadIdx.x + chunk];
        asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(b.at(threadIdx.x, chunk)),
                     "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w)
                     : "memory");
    }
    fence_async_proxy();
    __syncthreads();
    return along_rows(b.base);
}

template <cm_dtype DTYPE>
static __global__ void __launch_bounds__(THREADS) peak_wgmma(cm_peak_problem p)
{
    uint32_t a[2][4];
    sum<DTYPE> c[COLUMNS / 8][4] = {};
    int first_row = threadIdx.x % WARPGROUP / 32 * 16;
    load_rows(a[0], p.a, first_row);
    load_rows(a[1], p.a, ROWS + first_row);
    operand b = share_rows(p.b);

    pin(a);
    pin(c);
    begin_products();
    start_adding<DTYPE>(c, a[0], b);
    commit_products();
#pragma unroll 1
    for (int left = p.loops; left > 0; left--) {
        begin_products();
#pragma unroll
        for (int i = 0; i < 2 * PAIRS; i++)
            start_adding<DTYPE>(c, a[i % 2], b);
        commit_products();
        wait_for_products<1>();
    }
    wait_for_products<0>();
    pin(a);
    pin(c);
    store_sums<DTYPE>(p.c, c);
}

static bool supports(const cm_device_info *info, cm_dtype dtype, cm_peak_tile *tile, cm_error *why)
{
    *tile = {ROWS, COLUMNS, depth_of(dtype), PAIRS, THREADS / WARPGROUP, true};
    return is_hopper(info, why) &&
           (dtype > CM_FP32 ||
            cm_error_set(why, "wgmma has no %s; impl=%s has", cm_dtype_names[dtype],
                         dtype == CM_FP64 ? "mma" : "fma"));
}

static void launch(cm_stream *stream, const cm_peak_problem *p)
{
    peak_kernel kernel = p->dtype == CM_TF32       ? peak_wgmma<CM_TF32>
                         : p->dtype == CM_FP16     ? peak_wgmma<CM_FP16>
                         : p->dtype == CM_BF16     ? peak_wgmma<CM_BF16>
                         : p->dtype == CM_FP8_E4M3 ? peak_wgmma<CM_FP8_E4M3>
                         : p->dtype == CM_FP8_E5M2 ? peak_wgmma<CM_FP8_E5M2>
                                                   : peak_wgmma<CM_INT8>;
    kernel<<<p->units, THREADS, SHARED_BYTES, (cudaStream_t)stream->native>>>(*p);
    cm_cuda_check(stream->device, cudaGetLastError(), "the peak kernel");
}

const cm_peak_impl cm_peak_wgmma = {{"wgmma", CM_CUDA, NULL, NULL, true}, supports, launch};

peak_kernel cm_peak_mma_hopper_fp64()
{
    return peak_mma<CM_FP64, true>;
}
