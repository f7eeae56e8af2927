/*
 * Compares kernels/narrow.h with the toolkit's host code.
 *   boundaries  every float at, just above or just below a multiple of 2^12 in its bits, which
 *               takes in each tie and each exact value of each type; and every narrow code, widened
 *   all         all 2^32 floats
 *   device      the header's results on a GPU, at the ties and exact values of the 8-bit types
 */
#include "kernels/narrow.h"
#include "tests/emulator/programs/check.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <math.h>
#define HAS_BLOCK_SCALES (CUDART_VERSION >= 12080)
#if HAS_BLOCK_SCALES
#include <cuda_fp4.h>
#endif

enum { FP16, BF16, E4M3, E5M2, UE4M3, E2M1, UE8M0, TYPES };
static const char *const names[] = {"fp16", "bf16", "e4m3", "e5m2", "ue4m3", "e2m1", "ue8m0"};

struct codes {
    uint16_t of[TYPES];
};

static __host__ __device__ codes ours(uint32_t bits)
{
    float x = cm_float_from_bits(bits);
    return {{cm_fp16_from_float(x), cm_bf16_from_float(x), cm_e4m3_from_float(x),
             cm_e5m2_from_float(x), cm_ue4m3_from_float(x), cm_e2m1_from_float(x),
             cm_ue8m0_from_float(x)}};
}

/* The toolkit has no type for ue4m3: cuBLASLt takes it as an E4M3 that is not negative. */
static void compare(uint32_t bits, const codes &found)
{
    float x = cm_float_from_bits(bits);
    const uint16_t wanted[] = {
        __half_raw(__float2half_rn(x)).x,
        __nv_bfloat16_raw(__float2bfloat16_rn(x)).x,
        __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E4M3),
        __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E5M2),
        __nv_cvt_float_to_fp8(fabsf(x), __NV_SATFINITE, __NV_E4M3),
#if HAS_BLOCK_SCALES
        __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest),
        __nv_cvt_float_to_e8m0(x, __NV_SATFINITE, cudaRoundPosInf),
#endif
    };
    for (size_t type = 0; type < sizeof wanted / sizeof *wanted; type++)
        if (found.of[type] != wanted[type]) {
            printf("%s of %08x is %x, not %x\n", names[type], bits, found.of[type], wanted[type]);
            exit(1);
        }
}

static bool same(float x, float y)
{
    return cm_float_bits(x) == cm_float_bits(y) || (isnan(x) && isnan(y));
}

static void compare_widening(uint8_t code)
{
    EXPECT(same(cm_float_from_e4m3(code), __half(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3))));
    EXPECT(same(cm_load(CM_FP8_E5M2, &code, 0), __half(__nv_cvt_fp8_to_halfraw(code, __NV_E5M2))));
#if HAS_BLOCK_SCALES
    EXPECT(same(cm_float_from_e2m1(code), __half(__nv_cvt_fp4_to_halfraw(code & 15, __NV_E2M1))));
    EXPECT(same(cm_float_from_ue8m0(code), __nv_bfloat16(__nv_cvt_e8m0_to_bf16raw(code))));
#endif
}

static __host__ __device__ uint32_t near_multiple(uint32_t index, int shift)
{
    return (index / 3 << shift) + index % 3 - 1;
}

static void boundaries(bool broken)
{
    for (uint32_t i = 0; i < 3u << 20; i++)
        compare(near_multiple(i, 12), ours(near_multiple(i, 12) + broken));
    for (int code = 0; code < 256; code++)
        compare_widening(code);
}

static void every_float(bool broken)
{
    for (uint64_t bits = 0; bits >> 32 == 0; bits++)
        compare(bits, ours(bits + broken));
}

static __global__ void convert(codes *found, bool broken)
{
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    found[i] = ours(near_multiple(i, 19) + broken);
}

static void device(bool broken)
{
    enum { COUNT = 3 << 13 };
    static codes found[COUNT];
    codes *there = device_array<codes>(COUNT);
    convert<<<COUNT / 256, 256>>>(there, broken);
    to_host(found, there, COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        compare(near_multiple(i, 19), found[i]);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        {"boundaries", boundaries}, {"all", every_float}, {"device", device}};
    return run_case(cases, argc, argv);
}
