/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(swiglu, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_swiglu *p, clustermark_context *)
{
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

static __global__ void apply(clustermark_swiglu p)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.rows * p.width)
        return;
    float x = ((const element *)p.x)[i], gate = ((const element *)p.gate)[i];
    float s = 1 / (1 + expf(-gate));
    if (p.backward) {
        float dy = ((const element *)p.dy)[i];
        ((element *)p.dx)[i] = dy * gate * s;
        ((element *)p.dgate)[i] = dy * x * s * (1 + gate * (1 - s));
    } else {
        ((element *)p.y)[i] = x * gate * s;
    }
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_swiglu *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    apply<<<blocks_for(p->rows * p->width), THREADS, 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
