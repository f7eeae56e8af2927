/* A ring of tiles in shared memory, whose rows are gathered from anywhere by a block's warps. */
#ifndef CM_DECODE_RING_CUH
#define CM_DECODE_RING_CUH

#include "kernels/tile.cuh"

/* Each warp fetches 16 rows of a tile. */
static const int WARPS = 4, THREADS = 32 * WARPS, KEYS = 16 * WARPS;

CM_DEVICE int first_of_warp()
{
    return threadIdx.x / 32 * 16;
}

/*
 * Starts copying this warp's rows, of which lane l names the l-th. They count from `first` among
 * `rows` that exist, and those beyond become zeros.
 */
template <int WIDTH>
CM_DEVICE void gather_async(shared_tile<WIDTH> tile, const uint16_t *from, unsigned named,
                            int first, int rows)
{
    typedef uint16_t whole_row[WIDTH];
    const int AT_ONCE = 32 / tile.CHUNKS;
    int row = threadIdx.x % 32 / tile.CHUNKS, chunk = threadIdx.x % tile.CHUNKS;
    const whole_row *source = (const whole_row *)(from + chunk * 8);
    if (rows >= KEYS) {
#pragma unroll
        for (int done = 0; done < 16; done += AT_ONCE)
            copy_async(tile.at(first_of_warp() + row + done, chunk),
                       source[__shfl_sync(~0u, named, row + done)], true);
    } else {
#pragma unroll 1
        for (int done = 0; done < 16; done += AT_ONCE)
            copy_async(tile.at(first_of_warp() + row + done, chunk),
                       source[__shfl_sync(~0u, named, row + done)], first + row + done < rows);
    }
}

/* One slot is in use while the next AHEAD tiles of K, and as many of V, arrive in the others. */
template <int WIDTH> struct tile_ring {
    static const int AHEAD = 256 / WIDTH, SLOTS = 2 * AHEAD + 1, SLOT_BYTES = KEYS * 2 * WIDTH;
    uint32_t base;
    int in_use;

    __device__ __forceinline__ shared_tile<WIDTH> slot(int index) const
    {
        return {base + index * SLOT_BYTES};
    }

    /* With no keys left the group of copies is empty, so that waits still count alike. */
    __device__ __forceinline__ void fill(int index, const uint16_t *from, unsigned row, int left)
    {
        if (left > 0)
            gather_async(slot(index), from, row, first_of_warp(), left);
        commit_copies();
    }

    /* Waits for the next slot and refills the last. Unless SHARED, a warp reads only its rows. */
    template <bool SHARED>
    __device__ __forceinline__ shared_tile<WIDTH> advance(const uint16_t *from, unsigned row,
                                                          int left)
    {
        wait_for_copies<SLOTS - 2>();
        if (SHARED)
            __syncthreads();
        else
            __syncwarp();
        fill(in_use, from, row, left);
        in_use = in_use == SLOTS - 1 ? 0 : in_use + 1;
        return slot(in_use);
    }
};

#endif
