/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(TILE, 16, 32);
#ifndef TILE
#define TILE 16
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_gemm *p, clustermark_context *)
{
    if (p->type != CLUSTERMARK_BF16 || p->c_type != CLUSTERMARK_BF16)
        return "only bf16";
    if (p->a_transposed || p->b_transposed || p->batch > 1 || p->groups > 1)
        return "only one product, with trans=tn";
    return nullptr;
}

/* A block for each tile of c, and a thread for each element. */
static __global__ void multiply(clustermark_gemm p)
{
    __shared__ float a_tile[TILE][TILE + 1], b_tile[TILE][TILE + 1];
    auto a = (const element *)p.a;
    auto b = (const element *)p.b;
    auto c = (element *)p.c;
    int64_t across = (p.n + TILE - 1) / TILE, x = threadIdx.x, y = threadIdx.y;
    int64_t top = blockIdx.x / across * TILE, left = blockIdx.x % across * TILE;
    float sum = 0;
    for (int64_t first = 0; first < p.k; first += TILE) {
        int64_t l = first + x;
        a_tile[y][x] = top + y < p.m && l < p.k ? (float)a[(top + y) * p.k + l] : 0;
        b_tile[y][x] = left + y < p.n && l < p.k ? (float)b[(left + y) * p.k + l] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++)
            sum += a_tile[y][i] * b_tile[x][i];
        __syncthreads();
    }
    int64_t at = (top + y) * p.n + left + x;
    if (top + y < p.m && left + x < p.n)
        c[at] = p.accumulate ? (float)c[at] + sum : sum;
}

const char *clustermark_run(const clustermark_gemm *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    int64_t tiles = (p->m + TILE - 1) / TILE * ((p->n + TILE - 1) / TILE);
    multiply<<<(unsigned)tiles, dim3(TILE, TILE), 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
