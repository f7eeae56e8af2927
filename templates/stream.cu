/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

CLUSTERMARK_PLUGIN(stream, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

const char *clustermark_check(const clustermark_stream *p, clustermark_context *)
{
    return p->type == CLUSTERMARK_FP64 ? nullptr : "only fp64";
}

static __global__ void sweep(clustermark_stream p)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.count)
        return;
    auto a = (double *)p.a;
    auto b = (const double *)p.b, c = (const double *)p.c;
    if (p.op == CLUSTERMARK_COPY)
        a[i] = b[i];
    else if (p.op == CLUSTERMARK_SCALE)
        a[i] = p.scalar * b[i];
    else if (p.op == CLUSTERMARK_ADD)
        a[i] = b[i] + c[i];
    else
        a[i] = b[i] + p.scalar * c[i];
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_stream *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    sweep<<<blocks_for(p->count), THREADS, 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
