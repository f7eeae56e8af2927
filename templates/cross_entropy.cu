/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(cross_entropy, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_cross_entropy *p, clustermark_context *)
{
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

static __device__ float warp_sum(float x)
{
    for (int step = 16; step; step /= 2)
        x += __shfl_xor_sync(~0u, x, step);
    return x;
}

static __device__ float warp_max(float x)
{
    for (int step = 16; step; step /= 2)
        x = fmaxf(x, __shfl_xor_sync(~0u, x, step));
    return x;
}

/* A warp for each row. */
static __global__ void forward(clustermark_cross_entropy p)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= p.rows)
        return;
    auto x = (const element *)p.x + row * p.vocab;
    float largest = -INFINITY, sum = 0;
    for (int64_t i = lane; i < p.vocab; i += 32)
        largest = fmaxf(largest, (float)x[i]);
    largest = warp_max(largest);
    for (int64_t i = lane; i < p.vocab; i += 32)
        sum += expf((float)x[i] - largest);
    sum = warp_sum(sum);
    if (lane == 0) {
        p.lse[row] = largest + logf(sum);
        p.loss[row] = p.lse[row] - (float)x[p.tokens[row]];
    }
}

static __global__ void backward(clustermark_cross_entropy p)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= p.rows)
        return;
    auto x = (const element *)p.x + row * p.vocab;
    auto dx = (element *)p.dx + row * p.vocab;
    for (int64_t i = lane; i < p.vocab; i += 32)
        dx[i] = p.dloss[row] * (expf((float)x[i] - p.lse[row]) - (float)(i == p.tokens[row]));
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_cross_entropy *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    if (p->backward)
        backward<<<blocks_for(32 * p->rows), THREADS, 0, stream>>>(*p);
    else
        forward<<<blocks_for(32 * p->rows), THREADS, 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
