/* CuTe's copies between shared memory and registers or global memory. */
#ifndef EMULATOR_PROGRAMS_ORACLE_COPIES_CUH
#define EMULATOR_PROGRAMS_ORACLE_COPIES_CUH

#include "check.cuh"

#include <cute/tensor.hpp>
#include <cutlass/arch/barrier.h>

#include <vector>

using namespace cute;

/* Each 16-bit element holds its own place, as the operation's layouts number them. */
template <typename Operation, bool LOADS> __global__ void move_matrices(int *mistakes)
{
    using Traits = Copy_Traits<Operation>;
    conditional_t<LOADS, typename Traits::SrcLayout, typename Traits::DstLayout> in_memory;
    conditional_t<LOADS, typename Traits::DstLayout, typename Traits::SrcLayout> in_lanes;
    constexpr int count = size<1>(in_lanes) / 16;
    __shared__ alignas(16) uint16_t memory[32 * count];
    uint16_t *own = &memory[threadIdx.x * count];
    auto row = make_tensor(make_smem_ptr(&memory[in_memory(threadIdx.x, 0) / 16]), _8{});
    auto held = make_tensor<uint16_t>(Int<count>{});
    for (int i = 0; i < count; i++) {
        own[i] = LOADS ? threadIdx.x * count + i : 0;
        held(i) = LOADS ? 0 : in_lanes(threadIdx.x, 16 * i) / 16;
    }
    __syncwarp();
    if constexpr (LOADS)
        copy_unpack(Traits{}, row, held);
    else
        copy_unpack(Traits{}, held, row);
    __syncthreads();
    for (int i = 0; i < count; i++)
        if (own[i] != threadIdx.x * count + i || held(i) != in_lanes(threadIdx.x, 16 * i) / 16)
            atomicAdd(mistakes, 1);
}

inline void matrix_moves(bool)
{
    int mistakes = 0, *counter = to_device(&mistakes, 1);
    for (auto kernel :
         {move_matrices<SM75_U32x1_LDSM_N, true>, move_matrices<SM75_U32x2_LDSM_N, true>,
          move_matrices<SM75_U16x2_LDSM_T, true>, move_matrices<SM75_U16x4_LDSM_T, true>,
          move_matrices<SM90_U32x2_STSM_N, false>, move_matrices<SM90_U32x4_STSM_N, false>,
          move_matrices<SM90_U16x8_STSM_T, false>})
        kernel<<<1, 32>>>(counter);
    to_host(&mistakes, counter, 1);
    EXPECT(mistakes == 0);
}

/* A box comes in by TMA, a second warp shows it and inverts it, and TMA takes it out. */
template <typename Box, typename Load, typename Store, typename Coordinates>
__global__ void through_box(__grid_constant__ const Load load, __grid_constant__ const Store store,
                            Coordinates coordinates, uint16_t *shown)
{
    __shared__ alignas(1024) uint16_t memory[cosize(Box{})];
    __shared__ uint64_t words[2];
    auto &loaded = (cutlass::arch::ClusterTransactionBarrier &)words[0];
    auto &inverted = (cutlass::arch::ClusterBarrier &)words[1];
    cutlass::arch::NamedBarrier started(64, 1);
    auto box = make_tensor(make_smem_ptr(memory), Box{});
    auto place = local_tile(coordinates, product_each(shape(box)), blockIdx.x);
    auto part = load.get_slice(_0{});
    if (threadIdx.x >= 32) {
        started.sync();
        loaded.wait(0);
#pragma unroll 1
        for (int i = threadIdx.x % 32; i < size(box); i += 32) {
            shown[blockIdx.x * size(box) + i] = box(i);
            box(i) = ~box(i);
        }
        tma_store_fence();
        inverted.arrive();
        return;
    }
    if (elect_one_sync()) {
        prefetch_tma_descriptor(load.get_tma_descriptor());
        loaded.init(1);
        inverted.init(32);
        cutlass::arch::fence_barrier_init();
        loaded.arrive_and_expect_tx(sizeof memory);
        copy(load.with(words[0]), part.partition_S(place), part.partition_D(box));
    }
    started.arrive();
    inverted.wait(0);
    if (elect_one_sync()) {
        copy(store, part.partition_S(box), part.partition_D(place));
        tma_store_arrive();
        tma_store_wait<0>();
    }
}

/* The tensor has gaps between its rows, and the boxes overhang its edges. */
template <typename Box, typename Whole> void check_boxes(Box box, Whole whole)
{
    std::vector<uint16_t> before(cosize(whole) + 64), after(before.size());
    for (size_t i = 0; i < before.size(); i++)
        before[i] = uint16_t(i + 1);
    uint16_t *data = to_device(before.data(), before.size());
    auto tensor = make_tensor(make_gmem_ptr(data), whole);
    auto load = make_tma_copy(SM90_TMA_LOAD{}, tensor, box);
    auto store = make_tma_copy(SM90_TMA_STORE{}, tensor, box);
    auto places = zipped_divide(make_identity_tensor(shape(whole)), product_each(shape(box)));
    std::vector<uint16_t> shown(size(places)), expected = before;
    uint16_t *output = device_array<uint16_t>(shown.size());
    through_box<Box>
        <<<size<1>(places), 64>>>(load, store, load.get_tma_tensor(shape(whole)), output);
    to_host(shown.data(), output, shown.size());
    to_host(after.data(), data, after.size());
    for (int i = 0; i < size(places); i++) {
        bool inside = elem_less(places(i), shape(whole));
        EXPECT(shown[i] == (inside ? before[whole(places(i))] : 0));
        if (inside)
            expected[whole(places(i))] = ~shown[i];
    }
    EXPECT(after == expected);
}

inline void tensor_copies(bool)
{
    using namespace GMMA;
    auto flat = make_layout(make_shape(21, 75), make_stride(88, _1{}));
    check_boxes(tile_to_shape(Layout_K_SW64_Atom<uint16_t>{}, Shape<_16, _32>{}), flat);
    check_boxes(tile_to_shape(Layout_K_SW32_Atom<uint16_t>{}, Shape<_16, _16>{}), flat);
    check_boxes(tile_to_shape(Layout_K_SW128_Atom<uint16_t>{}, Shape<_16, _64, _2>{}),
                make_layout(make_shape(21, 75, 3), make_stride(88, _1{}, 2000)));
    check_boxes(Layout<Shape<_8, _4, _2, _2>>{},
                make_layout(make_shape(13, 6, 3, 3), make_stride(_1{}, 24, 160, 512)));
}

#endif
