/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(decode_attention, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_decode_attention *p, clustermark_context *)
{
    if (p->head_dim > 128)
        return "only heads of up to 128";
    return p->type == CLUSTERMARK_BF16 ? nullptr : "only bf16";
}

/* A warp holds a head, and each of its lanes every 32nd element. */
enum { MOST_HELD = 4 };
struct head {
    float held[MOST_HELD];
};

static __device__ head load(const void *tensor, int64_t row, int64_t width)
{
    head x = {};
    for (int i = 0, d = threadIdx.x % 32; i < MOST_HELD && d < width; i++, d += 32)
        x.held[i] = ((const element *)tensor)[row * width + d];
    return x;
}

static __device__ void store(void *tensor, int64_t row, int64_t width, head x, float factor)
{
    for (int i = 0, d = threadIdx.x % 32; i < MOST_HELD && d < width; i++, d += 32)
        ((element *)tensor)[row * width + d] = factor * x.held[i];
}

static __device__ float dot(head x, head y)
{
    float sum = 0;
    for (int i = 0; i < MOST_HELD; i++)
        sum += x.held[i] * y.held[i];
    for (int step = 16; step; step /= 2)
        sum += __shfl_xor_sync(~0u, sum, step);
    return sum;
}

/* a x + b y */
static __device__ head mix(float a, head x, float b, head y)
{
    for (int i = 0; i < MOST_HELD; i++)
        x.held[i] = a * x.held[i] + b * y.held[i];
    return x;
}

/* Rows count through the batch and the heads. */
static __global__ void attend(clustermark_decode_attention p)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, width = p.head_dim;
    if (row >= p.batch * p.heads)
        return;
    int64_t request = row / p.heads, kv_head = row % p.heads / (p.heads / p.kv_heads);
    head q = load(p.q, row, width), out = {};
    float scale = 1 / sqrtf((float)width), largest = -INFINITY, sum = 0;
    for (int64_t j = 0; j < p.lengths[request]; j++) {
        int64_t page = p.table[request * p.table_width + j / p.page_size];
        int64_t key = (page * p.kv_heads + kv_head) * p.page_size + j % p.page_size;
        float score = dot(q, load(p.k, key, width)) * scale, next = fmaxf(largest, score);
        float kept = expf(largest - next), weight = expf(score - next);
        out = mix(kept, out, weight, load(p.v, key, width));
        sum = sum * kept + weight;
        largest = next;
    }
    store(p.out, row, width, out, 1 / sum);
    if (threadIdx.x % 32 == 0)
        p.lse[row] = largest + logf(sum);
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_decode_attention *p,
                            const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    attend<<<blocks_for(32 * p->batch * p->heads), THREADS, 0, stream>>>(*p);
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
