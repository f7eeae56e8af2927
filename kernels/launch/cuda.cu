extern "C" {
#include "kernels/launch/launch.h"
}

static __global__ void __launch_bounds__(1) count_launch(cm_tick tick)
{
    atomicAdd(tick.count, 1ull);
    *tick.last = tick.number;
}

static void launch(cm_stream *stream, const cm_tick *tick)
{
    count_launch<<<1, 1, 0, (cudaStream_t)stream->native>>>(*tick);
    cm_cuda_check(stream->device, cudaGetLastError(), "the counting kernel");
}

const cm_launch_impl cm_launch_cuda = {{"cuda", CM_CUDA, NULL, NULL, true}, launch};
