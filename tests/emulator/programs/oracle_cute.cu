/* Kernels put together from CuTe's and CUTLASS's own parts, against the host. They compile many
 * times faster than CUTLASS's whole Hopper kernels. It is one program because of the headers' size.
 */
#include "oracle_copies.cuh"
#include "oracle_products.cuh"

#include <cuda_fp8.h>
#include <cutlass/arch/reg_reconfig.h>
#include <cutlass/numeric_conversion.h>
#include <cutlass/pipeline/sm90_pipeline.hpp>
#include <mma.h>

/* A cluster of two blocks, each with 64 rows of A, shares B by multicast. */
constexpr int stages = 2, tile = 64, steps = 5;
using Pipeline = cutlass::PipelineTmaAsync<stages>;
using Pair = Shape<_2, _1, _1>;
using Panel = decltype(tile_to_shape(GMMA::Layout_K_SW128_Atom<bfloat16_t>{}, Shape<_64, _64>{}));

struct Buffers {
    alignas(1024) bfloat16_t a[stages][tile * tile], b[stages][tile * tile];
    Pipeline::SharedStorage barriers;
};

template <typename Load>
__device__ void load_step(const Load &load, int part, int row, int step, bfloat16_t *to,
                          uint64_t *barrier)
{
    auto whole = load.get_tma_tensor(make_shape(2 * tile, steps * tile, 2))(_, _, 1);
    auto slice = load.get_slice(part);
    copy(load.with(*barrier, 0b11),
         slice.partition_S(local_tile(whole, Shape<_64, _64>{}, make_coord(row, step))),
         slice.partition_D(make_tensor(make_smem_ptr(to), Panel{})));
}

/* Each step's products are still running while the buffer of the one before is released. */
__device__ void consume(Pipeline &pipeline, Buffers &buffers, float *output)
{
    auto mma = make_tiled_mma(SM90_64x64x16_F32BF16BF16_SS<GMMA::Major::K, GMMA::Major::K>{});
    auto own = mma.get_slice(threadIdx.x);
    auto result = own.partition_C(
        make_tensor(output + blockIdx.x * tile, Layout<Shape<_64, _64>, Stride<_1, _128>>{}));
    auto sums = own.make_fragment_C(result);
    clear(sums);
    Pipeline::PipelineState next, used;
#pragma unroll 1
    for (int step = 0; step < steps; step++, ++next) {
        auto a = make_tensor(make_smem_ptr(buffers.a[next.index()]), Panel{});
        auto b = make_tensor(make_smem_ptr(buffers.b[next.index()]), Panel{});
        pipeline.consumer_wait(next, pipeline.consumer_try_wait(next));
        warpgroup_fence_operand(sums);
        warpgroup_arrive();
        gemm(mma, own.partition_fragment_A(a), own.partition_fragment_B(b), sums);
        warpgroup_commit_batch();
        warpgroup_wait<1>();
        if (step) {
            pipeline.consumer_release(used);
            ++used;
        }
    }
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
    pipeline.consumer_release(used);
    copy(sums, result);
}

template <typename LoadA, typename LoadB>
__global__ void __launch_bounds__(256, 2) __cluster_dims__(2, 1, 1)
    pipelined(__grid_constant__ const LoadA a, __grid_constant__ const LoadB b, float *output)
{
    __shared__ alignas(Buffers) char memory[sizeof(Buffers)];
    Buffers &buffers = *(Buffers *)memory;
    bool consumes = threadIdx.x < 128;
    Pipeline::Params parameters;
    parameters.transaction_bytes = sizeof buffers.a[0] + sizeof buffers.b[0];
    parameters.role =
        consumes ? Pipeline::ThreadCategory::Consumer : Pipeline::ThreadCategory::Producer;
    parameters.is_leader = threadIdx.x == 128;
    parameters.num_consumers = 128;
    Pipeline pipeline(buffers.barriers, parameters, Pair{});
    cluster_arrive_relaxed();
    cluster_wait();
    if (consumes) {
        cutlass::arch::warpgroup_reg_alloc<216>();
        consume(pipeline, buffers, output);
        return;
    }
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (!parameters.is_leader)
        return;
    auto next = cutlass::make_producer_start_state<Pipeline>();
#pragma unroll 1
    for (int step = 0; step < steps; step++, ++next) {
        pipeline.producer_acquire(next);
        uint64_t *barrier = pipeline.producer_get_barrier(next);
        load_step(a, 0, blockIdx.x, step, buffers.a[next.index()], barrier);
        load_step(b, block_rank_in_cluster(), 0, step, buffers.b[next.index()], barrier);
    }
    pipeline.producer_tail(next);
}

/* The second of a batch of two. */
static auto batch(int matrix)
{
    auto layout = make_layout(make_shape(2 * tile, steps * tile, 2),
                              make_stride(steps * tile, _1{}, 2 * tile * steps * tile));
    std::vector<bfloat16_t> values(size(layout));
    for (int row = 0; row < 2 * tile; row++)
        for (int k = 0; k < steps * tile; k++)
            values[layout(row, k, 1)] = bfloat16_t(element(matrix, row, k));
    return make_tensor(make_gmem_ptr(to_device(values.data(), values.size())), layout);
}

static void pipeline(bool)
{
    std::vector<float> sums(2 * tile * tile);
    float *output = device_array<float>(sums.size());
    pipelined<<<2, 256>>>(make_tma_copy(SM90_TMA_LOAD{}, batch(0), Panel{}),
                          make_tma_copy(SM90_TMA_LOAD_MULTICAST{}, batch(1), Panel{}, _2{}),
                          output);
    to_host(sums.data(), output, sums.size());
    for (int i = 0; i < 2 * tile * tile; i++)
        EXPECT(sums[i] == product_element(i % (2 * tile), i / (2 * tile), steps * tile));
}

constexpr int conversions_each = 4;

__host__ __device__ uint32_t tf32_with_ties_away(float value)
{
#ifdef __CUDA_ARCH__
    return __float_as_uint(nvcuda::wmma::__float_to_tf32(value));
#else
    return tfloat32_t::round_half_ulp_truncate(value).storage;
#endif
}

/* On the host these are NVIDIA's software versions. The values have every exponent of an f16, and
 * ties for each format. */
__host__ __device__ void convert(unsigned index, uint32_t *results)
{
    float value = __half2float(__ushort_as_half(index << 4));
    float2 pair = {value, -value * (1 + 0x1p-11F)};
    for (__nv_fp8_interpretation_t type : {__NV_E4M3, __NV_E5M2}) {
        __half2 back = __nv_cvt_fp8x2_to_halfraw2(index * 17, type);
        results[type] = (isnan(value) ? 0 : __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, type));
        for (float wide : {__low2float(back), __high2float(back)})
            results[type] =
                results[type] * 31 + (isnan(wide) ? 1 : __half_as_ushort(__float2half(wide)));
    }
    results[2] =
        isnan(value) ? 0 : cutlass::NumericConverter<tfloat32_t, float>()(pair.y).storage >> 13;
    results[3] = isnan(value) ? 0 : tf32_with_ties_away(pair.y) >> 13;
}

__global__ void convert_all(uint32_t *results)
{
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    convert(index, &results[index * conversions_each]);
}

static void conversions(bool)
{
    constexpr int count = 4096;
    std::vector<uint32_t> results(count * conversions_each), expected(results.size());
    uint32_t *output = device_array<uint32_t>(results.size());
    convert_all<<<count / 256, 256>>>(output);
    to_host(results.data(), output, results.size());
    for (int index = 0; index < count; index++)
        convert(index, &expected[index * conversions_each]);
    EXPECT(results == expected);
}

int main(int argc, char **argv)
{
    const test_case cases[] = {
        {"mma", mma},
        {"wgmma-from-shared", wgmma_from_shared},
        {"wgmma-from-registers", wgmma_from_registers},
        {"matrix-moves", matrix_moves},
        {"tensor-copies", tensor_copies},
        {"pipeline", pipeline},
        {"conversions", conversions},
    };
    return run_case(cases, argc, argv);
}
