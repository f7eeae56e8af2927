/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(rope, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_rope *p, clustermark_context *)
{
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

/* A thread for each pair. */
static __global__ void turn(clustermark_rope p)
{
    int64_t pair = (int64_t)blockIdx.x * THREADS + threadIdx.x, half = p.width / 2;
    int64_t row = pair / half, i = pair % half, j = i + half;
    if (row >= p.rows)
        return;
    auto x = (const element *)(p.backward ? p.dy : p.x) + row * p.width;
    auto y = (element *)(p.backward ? p.dx : p.y) + row * p.width;
    const float *angles = p.angles + (p.first_position + row / p.position_rows) * p.width;
    float a = x[i], b = x[j], cosine = angles[i], sine = p.backward ? -angles[j] : angles[j];
    y[i] = a * cosine - b * sine;
    y[j] = b * cosine + a * sine;
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_rope *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    turn<<<blocks_for(p->rows * p->width / 2), THREADS, 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
