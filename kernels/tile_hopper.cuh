/*
 * Tile operations of compute capability 9.0 alone: copies by the tensor memory accelerator (TMA),
 * rings of barriers, and the division of a block into warpgroups, which are four warps each.
 *
 * Shared memory holds panels: rows of 64 16-bit elements, swizzled as shared_tile<64> is, from an
 * address that is a multiple of 1024. A wider tile is several panels, one after the other.
 */
#ifndef CM_TILE_HOPPER_CUH
#define CM_TILE_HOPPER_CUH

#include "kernels/tile.cuh"

#include <cuda.h>

static const int WARPGROUP = 128, PANEL = 64, PANEL_ROW_BYTES = 2 * PANEL, PANEL_ALIGNMENT = 1024;
typedef shared_tile<PANEL> panel;

/* The first place for a panel in the block's dynamic shared memory. */
CM_DEVICE uint32_t first_panel()
{
    extern __shared__ char dynamic_memory[];
    return ((uint32_t)__cvta_generic_to_shared(dynamic_memory) + PANEL_ALIGNMENT - 1) &
           ~(PANEL_ALIGNMENT - 1u);
}

/* The shuffle tells the compiler that all lanes agree, so what follows uses uniform registers. */
CM_DEVICE int uniform(uint32_t value)
{
    return (int)__shfl_sync(~0u, value, 0);
}

CM_DEVICE int warp_index()
{
    return uniform(threadIdx.x / 32);
}

/* True in one lane of a whole warp, and in the same one every time. */
CM_DEVICE bool elected()
{
    uint32_t chosen;
    asm volatile("{.reg .pred p; .reg .b32 lane; elect.sync lane|p, 0xffffffff; "
                 "selp.b32 %0, 1, 0, p;}"
                 : "=r"(chosen));
    return chosen;
}

/* A whole warpgroup gives registers to the block's pool, or waits for some, to have COUNT each. */
template <int COUNT> CM_DEVICE void shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> CM_DEVICE void grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* Barriers 1 to 15, among so many threads of whole warps. */
template <int THREADS> CM_DEVICE void named_sync(int name)
{
    asm volatile("bar.sync %0, %1;" ::"r"(name), "n"(THREADS) : "memory");
}

template <int THREADS> CM_DEVICE void named_arrive(int name)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(name), "n"(THREADS) : "memory");
}

/* Every thread of a cluster of BLOCKS. */
template <int BLOCKS> CM_DEVICE void sync_cluster()
{
    if (BLOCKS > 1)
        asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
    else
        __syncthreads();
}

/* Orders this thread's own accesses to shared memory before later ones by TMA or by a product. */
CM_DEVICE void fence_async_proxy()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

CM_DEVICE bool phase_has_ended(uint32_t barrier, uint32_t parity)
{
    uint32_t ended;
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
                 "selp.b32 %0, 1, 0, p;}"
                 : "=r"(ended)
                 : "r"(barrier), "r"(parity)
                 : "memory");
    return ended;
}

/* Not the cycle counter: after a preemption a thread may go on with another multiprocessor's. */
CM_DEVICE int64_t nanoseconds()
{
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/*
 * The barriers of STAGES buffers that one thread, the producer, has TMA fill and others read. Both
 * sides count turns from 0, and a turn uses buffer `turn % STAGES`.
 *
 * Only the producer's waits trap, since ptxas keeps code that can trap within the registers that it
 * had before grow_registers. To bound the others, the producer must wait for the readers' end.
 */
template <int STAGES> struct ring {
    static_assert((STAGES & (STAGES - 1)) == 0, "the count of turns may wrap round");
    static const int BYTES = 16 * STAGES;
    uint32_t base; /* a shared-memory address, aligned to 8 */

    __device__ __forceinline__ uint32_t full(uint32_t turn) const
    {
        return base + turn % STAGES * 16;
    }

    __device__ __forceinline__ uint32_t empty(uint32_t turn) const
    {
        return full(turn) + 8;
    }

    /* By one thread, before sync_cluster. A buffer is free again after so many releases. */
    __device__ __forceinline__ void create(int releases) const
    {
#pragma unroll
        for (int i = 0; i < 2 * STAGES; i++)
            asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(base + 8 * i),
                         "r"(i % 2 ? releases : 1)
                         : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
        fence_async_proxy();
    }

    /*
     * A new barrier counts the phase before its first as ended, so the first lap does not wait.
     * Traps after 20 seconds. A count of tries would not do, as one may last for any time.
     */
    __device__ __forceinline__ void wait_until_free(uint32_t turn) const
    {
        if (phase_has_ended(empty(turn), ~(turn / STAGES) & 1))
            return;
        int64_t deadline = nanoseconds() + 20000000000;
        while (!phase_has_ended(empty(turn), ~(turn / STAGES) & 1))
            if (nanoseconds() > deadline)
                __trap();
    }

    /* After the last turn, which was the one before this. */
    __device__ __forceinline__ void wait_until_all_free(uint32_t turn) const
    {
#pragma unroll 1
        for (int i = 0; i < STAGES; i++)
            wait_until_free(turn + i);
    }

    /* Of a free buffer. Gives the barrier to which copies of `bytes` in all must report. */
    __device__ __forceinline__ uint32_t expect(uint32_t turn, int bytes) const
    {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full(turn)),
                     "r"(bytes)
                     : "memory");
        return full(turn);
    }

    __device__ __forceinline__ uint32_t acquire(uint32_t turn, int bytes) const
    {
        wait_until_free(turn);
        return expect(turn, bytes);
    }

    __device__ __forceinline__ void wait_until_full(uint32_t turn) const
    {
        while (!phase_has_ended(full(turn), turn / STAGES & 1))
            continue;
    }

    /* By a whole warp, which counts as one. */
    __device__ __forceinline__ void release(uint32_t turn) const
    {
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty(turn)) : "memory");
    }

    /* The same, to this ring in each block of a cluster of BLOCKS. They must still be running. */
    template <int BLOCKS> __device__ __forceinline__ void release_to_all(uint32_t turn) const
    {
        if (BLOCKS == 1)
            release(turn);
        else if (threadIdx.x % 32 < BLOCKS)
            asm volatile("{.reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1; "
                         "mbarrier.arrive.shared::cluster.b64 _, [remote];}" ::"r"(empty(turn)),
                         "r"(threadIdx.x % 32)
                         : "memory");
    }
};

CM_DEVICE void prefetch_map(const CUtensorMap &map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

static const uint64_t EVICT_NORMALLY = 0x1000000000000000;

/* One thread starts it. What lies outside the matrix arrives as zeros, and counts as bytes. */
CM_DEVICE void load_panel(uint32_t to, const CUtensorMap &map, int row, int column,
                          uint32_t barrier)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".L2::cache_hint [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
                 "l"(&map), "r"(barrier), "r"(column), "r"(row), "r"(0), "l"(EVICT_NORMALLY)
                 : "memory");
}

/* To the same place, and reporting to the same barrier, in each block of a cluster of BLOCKS. */
template <int BLOCKS>
CM_DEVICE void broadcast_panel(uint32_t to, const CUtensorMap &map, int row, int column,
                               uint32_t barrier)
{
    if (BLOCKS == 1)
        load_panel(to, map, row, column, barrier);
    else
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster.L2::cache_hint [%0], [%1, {%4, %5, %6}], [%2], %3, "
                     "%7;" ::"r"(to),
                     "l"(&map), "r"(barrier), "h"((uint16_t)((1 << BLOCKS) - 1)), "r"(column),
                     "r"(row), "r"(0), "l"(EVICT_NORMALLY)
                     : "memory");
}

/* One thread starts it, after each writer's fence_async_proxy. It stops at the matrix's edges. */
CM_DEVICE void store_panel(const CUtensorMap &map, int row, int column, uint32_t from)
{
    asm volatile(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];" ::"l"(
            &map),
        "r"(from), "r"(column), "r"(row), "r"(0)
        : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* Until all but this thread's PENDING latest stores have read their shared memory. */
template <int PENDING> CM_DEVICE void wait_for_stores()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

/* The reverse of load_matrices. */
CM_DEVICE void store_matrices(uint32_t address, const uint32_t (&from)[4])
{
    asm volatile("stmatrix.sync.aligned.x4.m8n8.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
                 : "memory");
}

/* The address that a lane gives for the 16 x 16 block at the left of these 16 rows of a panel. */
CM_DEVICE uint32_t lane_address(uint32_t rows)
{
    return panel{rows}.at(threadIdx.x % 16, threadIdx.x % 32 / 16);
}

/*
 * A warp rounds its 16 rows of sums and has TMA store them, through STAGING_BYTES of its own, which
 * hold two panels. It must wait_for_stores before it exits.
 */
static const int WARP_ROWS = 16, STAGING_BYTES = 2 * WARP_ROWS * PANEL_ROW_BYTES;

template <cm_dtype DTYPE, int N>
CM_DEVICE void store_sums(const CUtensorMap &map, int row, int column, const float (&sums)[N][4],
                          uint32_t staging)
{
#pragma unroll
    for (int p = 0; p < N / 8; p++) {
        uint32_t rows = staging + p % 2 * (STAGING_BYTES / 2);
        wait_for_stores<N / 8 % 2 ? 0 : 1>();
        __syncwarp();
#pragma unroll
        for (int j = 0; j < PANEL / 16; j++) {
            const float *left = sums[8 * p + 2 * j], *right = sums[8 * p + 2 * j + 1];
            store_matrices(panel::block(lane_address(rows), 0, j),
                           {pack<DTYPE>(left[0], left[1]), pack<DTYPE>(left[2], left[3]),
                            pack<DTYPE>(right[0], right[1]), pack<DTYPE>(right[2], right[3])});
        }
        fence_async_proxy();
        __syncwarp();
        if (elected())
            store_panel(map, row, column + p * PANEL, rows);
    }
}

#endif
