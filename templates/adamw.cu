/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(adamw, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_adamw *p, clustermark_context *)
{
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

/* The last two are 1 - beta^step, which undo the moments' start at zero. */
static __global__ void update(clustermark_adamw p, float first, float second)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= p.rows * p.width)
        return;
    float g = ((const element *)p.gradient)[i], master = p.master[i];
    float mean = (float)p.beta1 * p.mean[i] + (float)(1 - p.beta1) * g;
    float variance = (float)p.beta2 * p.variance[i] + (float)(1 - p.beta2) * g * g;
    float step = mean / first / (sqrtf(variance / second) + (float)p.epsilon);
    master -= (float)p.rate * ((float)p.decay * master + step);
    p.mean[i] = mean;
    p.variance[i] = variance;
    p.master[i] = master;
    ((element *)p.y)[i] = master;
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_adamw *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    auto first = (float)(1 - pow(p->beta1, (double)p->step));
    auto second = (float)(1 - pow(p->beta2, (double)p->step));
    update<<<blocks_for(p->rows * p->width), THREADS, 0, stream>>>(*p, first, second);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
