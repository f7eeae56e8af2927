extern "C" {
#include "kernels/host_copy/host_copy.h"
}

static const int THREADS = 256, WARP = 32, WARPS = THREADS / WARP;
/* At most half of what any multiprocessor holds, so that the two directions can run at once. */
static const int RESIDENT_BLOCKS = 3;

static_assert(CM_ROW_BYTES == WARP * sizeof(uint4), "a warp moves a row with one access");

static __global__ void __launch_bounds__(THREADS) gather_rows(cm_row_gather x)
{
    int64_t stride = (int64_t)gridDim.x * WARPS;
    for (int64_t turn = blockIdx.x * WARPS + threadIdx.x / WARP; turn < x.rows; turn += stride) {
        int64_t at = turn * x.step % x.rows * CM_ROW_BYTES + threadIdx.x % WARP * sizeof(uint4);
        char *to = (char *)x.to;
        const char *from = (const char *)x.from;
        if (at + (int64_t)sizeof(uint4) <= x.bytes)
            *(uint4 *)(to + at) = *(const uint4 *)(from + at);
        else
            for (; at < x.bytes; at += sizeof(unsigned))
                *(unsigned *)(to + at) = *(const unsigned *)(from + at);
    }
}

static void gather(cm_stream *stream, const cm_row_gather *rows)
{
    int64_t needed = (rows->rows + WARPS - 1) / WARPS;
    int64_t resident = RESIDENT_BLOCKS * stream->device->info.units;
    gather_rows<<<(unsigned)(needed < resident ? needed : resident), THREADS, 0,
                  (cudaStream_t)stream->native>>>(*rows);
    cm_cuda_check(stream->device, cudaGetLastError(), "the gather kernel");
}

const cm_host_copy_impl cm_host_copy_cuda = {{"cuda", CM_CUDA, NULL, NULL, true}, gather};
