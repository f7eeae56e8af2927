/*
 * Kernels that sum along a row. They go out along its tiles to sum, and come back to write, so a
 * row of one tile is read once, and a longer one is read again from where the cache is freshest.
 */
#ifndef CM_LAYERS_REDUCTIONS_CUH
#define CM_LAYERS_REDUCTIONS_CUH

#include "kernels/layers/row.cuh"

#include <float.h>

/* A multiprocessor has 64 registers for each of the first, and 128 for each of the second. */
static const int MOST_THREADS = 1024, ROOMY_THREADS = 512;

CM_DEVICE float inverse_rms(const cm_layer &layer, float own_squares)
{
    return rsqrtf(__fdividef(team_sum(own_squares), (float)(int)layer.width) + layer.epsilon);
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(MOST_THREADS) rmsnorm_forward(cm_layer_call call)
{
    auto at = row_start<N, DEPTH>(call.layer.rows, call.layer.width, blockIdx.x);
    held<DTYPE, N, DEPTH> x;
    float squares = 0;
    do {
        x = load<DTYPE>(at, call.t.x);
        CM_EACH (i, at.SIZE)
            squares += x[i] * x[i];
    } while (at.advance());
    float scale = inverse_rms(call.layer, squares);
    for (;; x = load<DTYPE>(at, call.t.x)) {
        auto weight = load<DTYPE>(at.in_row(0), call.t.weight);
        store<DTYPE>(at, call.t.y, [&](int i) { return x[i] * scale * weight[i]; });
        if (!at.retreat())
            break;
    }
}

/*
 * The grid is resident, and each team leaves its rows' part of dweight in a row of the workspace.
 * Meanwhile that part stays in registers, unless it is several tiles.
 */
template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(ROOMY_THREADS) rmsnorm_backward(cm_layer_call call)
{
    const cm_layer &layer = call.layer;
    auto own = row_start<N, DEPTH>(gridDim.x * blockDim.y, layer.width, blockIdx.x);
    float dweight[N * DEPTH] = {};
    for (unsigned group = blockIdx.x; group * blockDim.y < layer.rows; group += gridDim.x) {
        auto at = row_start<N, DEPTH>(layer.rows, layer.width, group);
        held<DTYPE, N, DEPTH> x, dy, weight;
        auto load_tile = [&] {
            x = load<DTYPE>(at, call.t.x);
            dy = load<DTYPE>(at, call.t.dy);
            weight = load<DTYPE>(at.in_row(0), call.t.weight);
        };
        float squares = 0, along = 0;
        do {
            load_tile();
            CM_EACH (i, at.SIZE) {
                squares += x[i] * x[i];
                along += x[i] * dy[i] * weight[i];
            }
        } while (at.advance());
        float scale = inverse_rms(layer, squares);
        float shared = __fdividef(team_sum(along) * scale * scale * scale, (float)at.width);
        for (;; load_tile()) {
            store<DTYPE>(at, call.t.dx, [&](int i) {
                dweight[i] += dy[i] * scale * x[i];
                return dy[i] * scale * weight[i] - x[i] * shared;
            });
            if (!at.is_whole_row() || (group + gridDim.x) * blockDim.y >= layer.rows) {
                own.start = at.start;
                own.present = !at.is_whole_row() && group != blockIdx.x;
                auto earlier = load<CM_FP32>(own, call.t.workspace);
                own.present = true;
                store<CM_FP32>(own, call.t.workspace,
                               [&](int i) { return earlier[i] + dweight[i]; });
                CM_EACH (i, at.SIZE)
                    dweight[i] = 0;
            }
            if (!at.retreat())
                break;
        }
    }
}

/* Blocks of 32 x 32 threads, each for 32 columns. */
template <cm_dtype DTYPE>
static __global__ void __launch_bounds__(MOST_THREADS)
    sum_dweight(void *dweight, const float *parts, int rows, int width, bool accumulate)
{
    __shared__ float sums[32][32];
    int column = blockIdx.x * 32 + threadIdx.x;
    float sum = 0;
#pragma unroll 8
    for (int row = threadIdx.y; row < rows; row += 32)
        sum += column < width ? parts[(int64_t)row * width + column] : 0;
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || column >= width)
        return;
    CM_EACH (i, 31)
        sum += sums[i + 1][threadIdx.x];
    if (DTYPE == CM_FP32 && accumulate)
        sum += ((float *)dweight)[column];
    ((packet<DTYPE, 1> *)dweight)[column] = packet<DTYPE, 1>::of([&](int) { return sum; });
}

/* The sum of 2^(x log2(e) - shift) over the values so far, with the shift at their largest. */
struct online_softmax {
    float shift = -FLT_MAX, sum = 0;

    CM_MEMBER float exponential(float x) const
    {
        return fast_exp2(fmaf(x, CM_LOG2_E, -shift));
    }

    CM_MEMBER float logarithm() const
    {
        return (shift + __log2f(sum)) * CM_LN_2;
    }

    CM_MEMBER void raise_to(float higher)
    {
        sum *= fast_exp2(shift - higher);
        shift = higher;
    }

    template <cm_dtype DTYPE, int N, int DEPTH>
    CM_MEMBER void add(const held<DTYPE, N, DEPTH> &x, float (&exponentials)[N * DEPTH])
    {
        float top = x[0];
        CM_EACH (i, N * DEPTH)
            top = fmaxf(top, x[i]);
        raise_to(fmaxf(shift, top * CM_LOG2_E));
        CM_EACH (i, N * DEPTH)
            sum += exponentials[i] = exponential(x[i]);
    }

    CM_MEMBER online_softmax of_team() const
    {
        online_softmax team = *this;
        team.raise_to(team_maximum(shift));
        team.sum = team_sum(team.sum);
        return team;
    }
};

/* A thread keeps its last tile's exponentials, so a row of one tile needs one for each element. */
template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(MOST_THREADS) softmax_forward(cm_layer_call call)
{
    auto at = row_start<N, DEPTH>(call.layer.rows, call.layer.width, blockIdx.x);
    online_softmax own;
    float exponentials[N * DEPTH];
    do
        own.add(load<DTYPE>(at, call.t.x, -INFINITY), exponentials);
    while (at.advance());
    online_softmax team = own.of_team();
    float scale = __fdividef(fast_exp2(own.shift - team.shift), team.sum);
    for (;;) {
        store<DTYPE>(at, call.t.y, [&](int i) { return exponentials[i] * scale; });
        if (!at.retreat())
            break;
        auto x = load<DTYPE>(at, call.t.x);
        CM_EACH (i, at.SIZE)
            exponentials[i] = own.exponential(x[i]);
    }
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(MOST_THREADS) softmax_backward(cm_layer_call call)
{
    auto at = row_start<N, DEPTH>(call.layer.rows, call.layer.width, blockIdx.x);
    held<DTYPE, N, DEPTH> y, dy;
    auto load_tile = [&] {
        y = load<DTYPE>(at, call.t.y);
        dy = load<DTYPE>(at, call.t.dy);
    };
    float along = 0;
    do {
        load_tile();
        CM_EACH (i, at.SIZE)
            along += y[i] * dy[i];
    } while (at.advance());
    along = team_sum(along);
    for (;; load_tile()) {
        store<DTYPE>(at, call.t.dx, [&](int i) { return y[i] * (dy[i] - along); });
        if (!at.retreat())
            break;
    }
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(ROOMY_THREADS, 2) cross_entropy_forward(cm_layer_call call)
{
    auto at = row_start<N, DEPTH>(call.layer.rows, call.layer.width, blockIdx.x);
    int token = call.t.tokens[at.row];
    float target =
        token < 0 ? 0 : ((const packet<DTYPE, 1> *)call.t.x)[at.row * at.stride + token][0];
    online_softmax own;
    float unused[N * DEPTH];
    do
        own.add(load<DTYPE>(at, call.t.x, -INFINITY), unused);
    while (at.advance());
    online_softmax team = own.of_team();
    if (at.present && threadIdx.x == 0) {
        float lse = team.logarithm();
        call.t.lse[at.row] = lse;
        call.t.loss[at.row] = lse - target;
    }
}

/* A thread for each row. */
static __global__ void merge_losses(cm_layer_call call)
{
    int64_t rows = call.layer.rows, row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    const float *share = (const float *)call.t.x + row;
    online_softmax whole;
    float target = 0;
#pragma unroll 4
    for (int i = 0; i < (int)call.layer.width; i++, share += 2 * rows) {
        whole.raise_to(fmaxf(whole.shift, *share * CM_LOG2_E));
        whole.sum += whole.exponential(*share);
        target += *share - share[rows];
    }
    call.t.lse[row] = whole.logarithm();
    call.t.loss[row] = whole.logarithm() - target;
}

#endif
