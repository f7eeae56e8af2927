/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(rmsnorm, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_rmsnorm *p, clustermark_context *context)
{
    context->workspace_bytes = p->backward ? p->rows * (int64_t)sizeof(float) : 0;
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

static __device__ float warp_sum(float x)
{
    for (int step = 16; step; step /= 2)
        x += __shfl_xor_sync(~0u, x, step);
    return x;
}

static __device__ float inverse_rms(const clustermark_rmsnorm &p, const element *x, int64_t lane)
{
    float squares = 0;
    for (int64_t i = lane; i < p.width; i += 32)
        squares += (float)x[i] * (float)x[i];
    return 1 / sqrtf(warp_sum(squares) / (float)p.width + p.epsilon);
}

/* A warp for each row. */
static __global__ void forward(clustermark_rmsnorm p)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= p.rows)
        return;
    auto x = (const element *)p.x + row * p.width;
    auto weight = (const element *)p.weight;
    auto y = (element *)p.y + row * p.width;
    float r = inverse_rms(p, x, lane);
    for (int64_t i = lane; i < p.width; i += 32)
        y[i] = (float)weight[i] * ((float)x[i] * r);
}

/* The same. It leaves each row's factor in `rs`. */
static __global__ void backward(clustermark_rmsnorm p, float *rs)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= p.rows)
        return;
    auto x = (const element *)p.x + row * p.width;
    auto dy = (const element *)p.dy + row * p.width;
    auto weight = (const element *)p.weight;
    auto dx = (element *)p.dx + row * p.width;
    float r = inverse_rms(p, x, lane), sum = 0;
    for (int64_t i = lane; i < p.width; i += 32)
        sum += (float)dy[i] * (float)weight[i] * ((float)x[i] * r);
    float mean = warp_sum(sum) / (float)p.width;
    for (int64_t i = lane; i < p.width; i += 32)
        dx[i] = r * ((float)dy[i] * (float)weight[i] - (float)x[i] * r * mean);
    if (lane == 0)
        rs[row] = r;
}

static __global__ void sum_columns(clustermark_rmsnorm p, const float *rs)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.width)
        return;
    auto x = (const element *)p.x + i;
    auto dy = (const element *)p.dy + i;
    float sum = 0;
    for (int64_t row = 0; row < p.rows; row++)
        sum += (float)dy[row * p.width] * ((float)x[row * p.width] * rs[row]);
    ((element *)p.dweight)[i] = sum;
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_rmsnorm *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    auto rs = (float *)context->workspace;
    if (p->backward) {
        backward<<<blocks_for(32 * p->rows), THREADS, 0, stream>>>(*p, rs);
        sum_columns<<<blocks_for(p->width), THREADS, 0, stream>>>(*p, rs);
    } else {
        forward<<<blocks_for(32 * p->rows), THREADS, 0, stream>>>(*p);
    }
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
