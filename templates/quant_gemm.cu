/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(quant_gemm, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_quant_gemm *p, clustermark_context *)
{
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

static __device__ float warp_sum(float x)
{
    for (int step = 16; step; step /= 2)
        x += __shfl_xor_sync(~0u, x, step);
    return x;
}

/* A warp for each element of c. */
static __global__ void multiply(clustermark_quant_gemm p)
{
    int64_t at = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    int64_t i = at % p.m, j = at / p.m;
    if (j >= p.n)
        return;
    auto a = (const element *)p.a + i * p.k;
    auto scales = (const element *)p.scales + j * ((p.k + p.group_size - 1) / p.group_size);
    const uint8_t *row = p.weights + j * ((p.k * p.bits + 7) / 8);
    float sum = 0;
    for (int64_t l = lane; l < p.k; l += 32) {
        int weight = p.bits == 8 ? (int8_t)row[l] : ((row[l / 2] >> l % 2 * 4 & 15) ^ 8) - 8;
        sum += (float)a[l] * (float)weight * (float)scales[l / p.group_size];
    }
    sum = warp_sum(sum);
    if (lane == 0)
        ((element *)p.c)[i * p.n + j] = sum;
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_quant_gemm *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    multiply<<<blocks_for(32 * p->m * p->n), THREADS, 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
