/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(embedding, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_embedding *p, clustermark_context *context)
{
    context->workspace_bytes = p->backward ? p->vocab * p->width * (int64_t)sizeof(float) : 0;
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

static __global__ void forward(clustermark_embedding p)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.rows * p.width)
        return;
    int64_t entry = p.tokens[i / p.width] * p.width + i % p.width;
    ((element *)p.y)[i] = ((const element *)p.table)[entry];
}

/* The order of these additions varies, and so may the last bits of a sum. */
static __global__ void add_rows(clustermark_embedding p, float *sums)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.rows * p.width)
        return;
    int64_t entry = p.tokens[i / p.width] * p.width + i % p.width;
    atomicAdd(&sums[entry], (float)((const element *)p.dy)[i]);
}

static __global__ void round_sums(clustermark_embedding p, const float *sums)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.vocab * p.width)
        return;
    ((element *)p.dtable)[i] = sums[i];
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_embedding *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    auto sums = (float *)context->workspace;
    if (p->backward) {
        cudaMemsetAsync(sums, 0, context->workspace_bytes, stream);
        add_rows<<<blocks_for(p->rows * p->width), THREADS, 0, stream>>>(*p, sums);
        round_sums<<<blocks_for(p->vocab * p->width), THREADS, 0, stream>>>(*p, sums);
    } else {
        forward<<<blocks_for(p->rows * p->width), THREADS, 0, stream>>>(*p);
    }
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
