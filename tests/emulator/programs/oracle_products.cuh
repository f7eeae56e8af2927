/* One product by each of CuTe's atoms, whose layouts alone say where each element goes. */
#ifndef EMULATOR_PROGRAMS_ORACLE_PRODUCTS_CUH
#define EMULATOR_PROGRAMS_ORACLE_PRODUCTS_CUH

#include "check.cuh"

#include <cute/tensor.hpp>

#include <vector>

using namespace cute;

/* From -8 to 7, which every type holds exactly. */
__host__ __device__ inline int element(int matrix, int row, int column)
{
    unsigned bits = (matrix * 7919 + row * 521 + column + 1) * 0x9e3779b9U;
    return int((bits ^ bits >> 15) * 0x85ebca6bU >> 28) - 8;
}

inline int product_element(int row, int column, int depth)
{
    int sum = 0;
    for (int k = 0; k < depth; k++)
        sum += element(0, row, k) * element(1, column, k);
    return sum;
}

/* The output is column-major. */
inline void check_product(void (*kernel)(float *), int threads, int m, int n, int depth)
{
    std::vector<float> sums(m * n);
    float *output = device_array<float>(m * n);
    kernel<<<1, threads>>>(output);
    to_host(sums.data(), output, m * n);
    for (int i = 0; i < m * n; i++)
        EXPECT(sums[i] == product_element(i % m, i / m, depth));
}

/* A thread's part of step `step` along the depth of a matrix with so many rows. */
template <typename T, typename Places>
__device__ auto fragment(Places places, int matrix, int rows, int step)
{
    auto values = make_tensor<T>(size<1>(places));
    int depth = cosize(places) / rows;
    CUTE_UNROLL
    for (int i = 0; i < size(values); i++) {
        int place = places(threadIdx.x, i);
        values(i) = T(float(element(matrix, place % rows, step * depth + place / rows)));
    }
    return values;
}

template <typename Places, typename Sums>
__device__ void write_sums(float *output, Places places, const Sums &sums)
{
    CUTE_UNROLL
    for (int i = 0; i < size(sums); i++)
        output[places(threadIdx.x, i)] = float(sums(i));
}

constexpr int warp_steps = 2, warpgroup_steps = 4;

template <typename Traits> __global__ void warp_product(float *output)
{
    typename Traits::Shape_MNK shape;
    typename Traits::CLayout places;
    auto sums = make_tensor<typename Traits::ValTypeC>(size<1>(places));
    clear(sums);
    for (int step = 0; step < warp_steps; step++) {
        using T = typename Traits::ValTypeA;
        auto a = fragment<T>(typename Traits::ALayout{}, 0, size<0>(shape), step);
        auto b = fragment<T>(typename Traits::BLayout{}, 1, size<1>(shape), step);
        mma_unpack(Traits{}, sums, a, b, sums);
    }
    write_sums(output, places, sums);
}

template <typename Operation> void check_mma()
{
    typename MMA_Traits<Operation>::Shape_MNK shape;
    check_product(warp_product<MMA_Traits<Operation>>, 32, size<0>(shape), size<1>(shape),
                  warp_steps * size<2>(shape));
}

/* Fills a matrix in shared memory by ordinary stores, and gives a descriptor for each step. */
template <typename T, typename Atom, int ROWS, int DEPTH>
__device__ auto shared_factor(int matrix, char *memory)
{
    constexpr auto major = size<0>(Atom{}) == 8 && stride<0>(Atom{}.layout_b()) != 1
                               ? GMMA::Major::K
                               : GMMA::Major::MN;
    auto tile =
        make_tensor(make_smem_ptr((T *)memory),
                    tile_to_shape(Atom{}, Shape<Int<ROWS>, Int<warpgroup_steps * DEPTH>>{}));
#pragma unroll 1
    for (int i = threadIdx.x; i < size(tile); i += blockDim.x)
        tile(i) = T(float(element(matrix, i % ROWS, i / ROWS)));
    return [=](int step) {
        auto part = local_tile(tile, Shape<Int<ROWS>, Int<DEPTH>>{}, make_coord(0, step));
        return make_tensor(GMMA::DescriptorIterator{GMMA::make_gmma_desc<major>(part)},
                           Layout<_1, _0>{});
    };
}

struct in_registers {
};

/* The first step must ignore what the sums hold. */
template <typename Traits, typename AtomA, typename AtomB>
__global__ void warpgroup_product(float *output)
{
    using T = typename Traits::ValTypeA;
    constexpr int n = size<1>(typename Traits::Shape_MNK{});
    constexpr int depth = size<2>(typename Traits::Shape_MNK{});
    __shared__ alignas(1024) char memory[(64 + n) * warpgroup_steps * 32];
    auto b = shared_factor<T, AtomB, n, depth>(1, memory);
    auto a = [&] {
        if constexpr (is_same_v<AtomA, in_registers>)
            return [](int step) { return fragment<T>(typename Traits::ALayout{}, 0, 64, step); };
        else
            return shared_factor<T, AtomA, 64, depth>(0, memory + n * warpgroup_steps * 32);
    }();
    tma_store_fence();
    __syncthreads();

    typename Traits::CLayout places;
    auto sums = make_tensor<typename Traits::ValTypeC>(size<1>(places));
    fill(sums, 99);
#pragma unroll 1
    for (int step = 0; step < warpgroup_steps; step++) {
        auto factor = a(step);
        Traits traits{step ? GMMA::ScaleOut::One : GMMA::ScaleOut::Zero};
        warpgroup_arrive();
        mma_unpack(traits, sums, factor, b(step), sums);
        warpgroup_commit_batch();
        warpgroup_wait<0>();
    }
    write_sums(output, places, sums);
}

template <typename Operation, typename AtomA, typename AtomB> void check_wgmma()
{
    typename MMA_Traits<Operation>::Shape_MNK shape;
    check_product(warpgroup_product<MMA_Traits<Operation>, AtomA, AtomB>, 128, 64, size<1>(shape),
                  warpgroup_steps * size<2>(shape));
}

inline void mma(bool)
{
    check_mma<SM80_16x8x8_F32TF32TF32F32_TN>();
    check_mma<SM80_16x8x32_S32S8S8S32_TN>();
    check_mma<SM89_16x8x32_F32E4M3E4M3F32_TN>();
    check_mma<SM89_16x8x32_F32E5M2E5M2F32_TN>();
    check_mma<SM80_8x8x4_F64F64F64F64_TN>();
    check_mma<SM90_16x8x8_F64F64F64F64_TN>();
}

/* Every swizzle, along the depth and across it, for A and for B. A transposed B is wider than a
 * swizzle, so that both offsets of its descriptor count. */
inline void wgmma_from_shared(bool)
{
    using namespace GMMA;
    using H = half_t;
    using B = bfloat16_t;
    constexpr Major K = Major::K, MN = Major::MN;
    check_wgmma<SM90_64x256x16_F32F16F16_SS<K, K>, Layout_K_SW128_Atom<H>,
                Layout_K_SW128_Atom<H>>();
    check_wgmma<SM90_64x128x16_F32BF16BF16_SS<MN, MN>, Layout_MN_SW128_Atom<B>,
                Layout_MN_SW64_Atom<B>>();
    check_wgmma<SM90_64x32x16_F32F16F16_SS<K, MN>, Layout_K_SW64_Atom<H>, Layout_MN_SW32_Atom<H>>();
    check_wgmma<SM90_64x16x16_F32BF16BF16_SS<K, MN>, Layout_K_SW32_Atom<B>,
                Layout_MN_INTER_Atom<B>>();
    check_wgmma<SM90_64x16x16_F32F16F16_SS<MN, K>, Layout_MN_SW64_Atom<H>, Layout_K_SW64_Atom<H>>();
    check_wgmma<SM90_64x16x16_F32BF16BF16_SS<MN, K>, Layout_MN_SW32_Atom<B>,
                Layout_K_SW32_Atom<B>>();
    check_wgmma<SM90_64x16x16_F32F16F16_SS<MN, MN>, Layout_MN_INTER_Atom<H>,
                Layout_MN_INTER_Atom<H>>();
    check_wgmma<SM90_64x16x16_F32BF16BF16_SS<K, K>, Layout_K_INTER_Atom<B>,
                Layout_K_INTER_Atom<B>>();
}

template <typename Operation, GMMA::Major MAJOR = GMMA::Major::K> void check_from_registers()
{
    using T = typename MMA_Traits<Operation>::ValTypeB;
    check_wgmma<Operation, in_registers, GMMA::Layout_SW128_Atom<T, MAJOR>>();
}

inline void wgmma_from_registers(bool)
{
    constexpr GMMA::Major K = GMMA::Major::K, MN = GMMA::Major::MN;
    check_from_registers<SM90_64x128x16_F32F16F16_RS<K, MN>, MN>();
    check_from_registers<SM90_64x64x16_F32BF16BF16_RS<K, MN>, MN>();
    check_from_registers<SM90_64x16x16_F32F16F16_RS<K, K>>();
    check_from_registers<SM90_64x16x16_F32BF16BF16_RS<K, K>>();
    check_from_registers<SM90_64x16x8_F32TF32TF32_RS_TN<>>();
    check_from_registers<SM90_64x16x32_F32E4M3E4M3_RS_TN<>>();
    check_from_registers<SM90_64x16x32_F32E5M2E5M2_RS_TN<>>();
    check_from_registers<SM90_64x16x32_S32S8S8_RS_TN>();
}

#endif
