/*
 * Rows in registers. A team of blockDim.x threads takes a row, in tiles: of each, a thread holds
 * DEPTH packets, all loaded before the first is used. A block has several teams only if each lies
 * within a warp, and a team beyond the last row goes through the motions, with nothing to load.
 */
#ifndef CM_LAYERS_ROW_CUH
#define CM_LAYERS_ROW_CUH

extern "C" {
#include "kernels/layers/call.h"
}
#include "kernels/tile.cuh"

#include <type_traits>

#define CM_MEMBER __device__ __forceinline__
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`. */
#define CM_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

/* N neighbouring elements, as they lie in memory. */
template <cm_dtype DTYPE, int N> struct packet {
    static const int ELEMENT_BYTES = DTYPE == CM_FP32 ? 4 : 2, BYTES = N * ELEMENT_BYTES;
    using word = std::conditional_t<BYTES == 2, uint16_t, uint32_t>;
    static const int WORDS = BYTES / sizeof(word);
    alignas(BYTES < 16 ? BYTES : 16) word words[WORDS];

    CM_MEMBER float operator[](int i) const
    {
        if constexpr (DTYPE == CM_FP32)
            return __uint_as_float(words[i]);
        else
            return i % 2 ? unpack<DTYPE>(words[i / 2]).y : unpack<DTYPE>(words[i / 2]).x;
    }

    /* Rounds value(0) to value(N - 1). */
    template <typename Function> CM_DEVICE packet of(Function value)
    {
        packet result;
        CM_EACH (i, WORDS) {
            if constexpr (DTYPE == CM_FP32)
                result.words[i] = __float_as_uint(value(i));
            else
                result.words[i] = (word)pack<DTYPE>(value(2 * i), N > 1 ? value(2 * i + 1) : 0);
        }
        return result;
    }
};

/* A thread's part of one tile. */
template <cm_dtype DTYPE, int N, int DEPTH> struct held {
    packet<DTYPE, N> packets[DEPTH];

    CM_MEMBER float operator[](int i) const
    {
        return packets[i / N][i % N];
    }
};

/* Where that part is. N divides the width. */
template <int N, int DEPTH> struct place {
    static const int SIZE = N * DEPTH;
    int64_t row, stride;
    int width;
    bool present;
    int start; /* the tile's first column */

    /* Of the thread's i-th element. */
    CM_MEMBER int column(int i) const
    {
        return start + (i / N * blockDim.x + threadIdx.x) * N + i % N;
    }

    CM_MEMBER bool has(int i) const
    {
        return present && column(i) < width;
    }

    CM_MEMBER place in_row(int64_t other) const
    {
        return {other, stride, width, present, start};
    }

    CM_MEMBER bool is_whole_row() const
    {
        return width <= (int)blockDim.x * SIZE;
    }

    /* These two move by a tile unless the row ends there. A whole block gets the same answer. */
    CM_MEMBER bool advance()
    {
        bool more = start + (int)blockDim.x * SIZE < width;
        start += more ? blockDim.x * SIZE : 0;
        return more;
    }

    CM_MEMBER bool retreat()
    {
        bool more = start > 0;
        start -= more ? blockDim.x * SIZE : 0;
        return more;
    }
};

/* The start of the team's row, among the blockDim.y rows of `group`. */
template <int N, int DEPTH>
CM_DEVICE place<N, DEPTH> row_start(int64_t rows, int64_t width, unsigned group)
{
    int64_t row = (int64_t)group * blockDim.y + threadIdx.y;
    return {row < rows ? row : rows - 1, width, (int)width, row < rows, 0};
}

/* Where nothing is summed along a row, each tile has a block of its own. */
template <int N, int DEPTH> CM_DEVICE place<N, DEPTH> own_tile(int64_t rows, int64_t width)
{
    unsigned length = blockDim.x * N * DEPTH, tiles = ((unsigned)width + length - 1) / length;
    place<N, DEPTH> at = row_start<N, DEPTH>(rows, width, blockIdx.x / tiles);
    at.start = blockIdx.x % tiles * length;
    return at;
}

/* Of the thread's k-th packet. */
template <cm_dtype DTYPE, int N, int DEPTH>
CM_DEVICE packet<DTYPE, N> *address(const place<N, DEPTH> &at, const void *tensor, int k)
{
    const int BYTES = packet<DTYPE, N>::ELEMENT_BYTES;
    char *first = (char *)tensor + (at.row * at.stride + at.column(0)) * BYTES;
    return (packet<DTYPE, N> *)first + k * blockDim.x;
}

/* Elements past the row's end are `absent`. */
template <cm_dtype DTYPE, int N, int DEPTH>
CM_DEVICE held<DTYPE, N, DEPTH> load(const place<N, DEPTH> &at, const void *tensor,
                                     float absent = 0)
{
    held<DTYPE, N, DEPTH> part;
    CM_EACH (k, DEPTH) {
        part.packets[k] =
            absent ? packet<DTYPE, N>::of([=](int) { return absent; }) : packet<DTYPE, N>{};
        if (at.has(k * N))
            part.packets[k] = *address<DTYPE>(at, tensor, k);
    }
    return part;
}

/* value(i) is the thread's i-th element. */
template <cm_dtype DTYPE, int N, int DEPTH, typename Function>
CM_DEVICE void store(const place<N, DEPTH> &at, void *tensor, Function value)
{
    CM_EACH (k, DEPTH) {
        auto rounded = packet<DTYPE, N>::of([&](int i) { return value(k * N + i); });
        if (at.has(k * N))
            *address<DTYPE>(at, tensor, k) = rounded;
    }
}

/* For all the block's threads to call. A team's threads all get the same bits. */
template <typename Function> CM_DEVICE float over_team(float value, float none, Function combine)
{
    __shared__ float of_warp[32];
    CM_EACH (i, 5) {
        if (1 << i < blockDim.x)
            value = combine(value, __shfl_xor_sync(~0u, value, 1 << i));
    }
    if (blockDim.x <= 32)
        return value;
    unsigned lane = threadIdx.x % 32;
    /* Slower warps may still be reading the last result. */
    __syncthreads();
    if (lane == 0)
        of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = lane < blockDim.x / 32 ? of_warp[lane] : none;
    CM_EACH (i, 5)
        value = combine(value, __shfl_xor_sync(~0u, value, 1 << i));
    return value;
}

CM_DEVICE float team_sum(float value)
{
    return over_team(value, 0, [](float a, float b) { return a + b; });
}

CM_DEVICE float team_maximum(float value)
{
    return over_team(value, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
}

#endif
