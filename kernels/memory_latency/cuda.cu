extern "C" {
#include "kernels/memory_latency/chase.h"
}

struct clocks {
    int64_t nanoseconds, cycles;
};

static __device__ __forceinline__ clocks read_clocks()
{
    clocks now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now.nanoseconds)::"memory");
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(now.cycles)::"memory");
    return now;
}

/* Through L1, as a kernel's ordinary loads go. The loop's count runs while a load is in flight. */
static __device__ __forceinline__ const char *follow(const char *at, int loads)
{
#pragma unroll 16
    for (int i = 0; i < loads; i++)
        asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(at)::"memory");
    return at;
}

static __global__ void __launch_bounds__(1) chase_addresses(cm_chase x)
{
    const char *at = follow(x.start, x.lead_in);
    clocks began = read_clocks();
    at = follow(at, x.loads);
    clocks ended = read_clocks();
    *x.reading = {ended.nanoseconds - began.nanoseconds, ended.cycles - began.cycles, at - x.base};
    *x.end = (double)(at - x.base + 1);
}

static void launch(cm_stream *stream, const cm_chase *x)
{
    chase_addresses<<<1, 1, 0, (cudaStream_t)stream->native>>>(*x);
    cm_cuda_check(stream->device, cudaGetLastError(), "the chase kernel");
}

/* Every kernel starts with an empty L1, which holds at most 256 KiB. */
const cm_chase_impl cm_chase_cuda = {{"cuda", CM_CUDA, NULL, NULL, true}, 1 << 20, launch};
