/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <cuda_bf16.h>

CLUSTERMARK_PLUGIN(attention, CLUSTERMARK_CUDA);

CLUSTERMARK_TUNE(THREADS, 256, 128);
#ifndef THREADS
#define THREADS 256
#endif

using element = __nv_bfloat16;

const char *clustermark_check(const clustermark_attention *p, clustermark_context *context)
{
    if (p->backward)
        context->workspace_bytes = p->seq * p->batch * p->heads * (int64_t)sizeof(float);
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

/* Rows count through the positions, the batch and the heads. */
static __device__ int64_t keys_seen(const clustermark_attention &p, int64_t row)
{
    return p.causal ? row / (p.batch * p.heads) + 1 : p.seq;
}

static __global__ void forward(clustermark_attention p)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, width = p.head_dim;
    if (row >= p.seq * p.batch * p.heads)
        return;
    int64_t kv_head = row % (p.batch * p.heads) / (p.heads / p.kv_heads);
    head q = load(p.q, row, width), out = {};
    float scale = 1 / sqrtf((float)width), largest = -INFINITY, sum = 0;
    for (int64_t j = 0, keys = keys_seen(p, row); j < keys; j++) {
        int64_t key = j * p.batch * p.kv_heads + kv_head;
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

/* Also leaves each row's sum of dout x out in `deltas`. */
static __global__ void backward_queries(clustermark_attention p, float *deltas)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, width = p.head_dim;
    if (row >= p.seq * p.batch * p.heads)
        return;
    int64_t kv_head = row % (p.batch * p.heads) / (p.heads / p.kv_heads);
    head q = load(p.q, row, width), dout = load(p.dout, row, width), dq = {};
    float scale = 1 / sqrtf((float)width), delta = dot(dout, load(p.out, row, width));
    for (int64_t j = 0, keys = keys_seen(p, row); j < keys; j++) {
        int64_t key = j * p.batch * p.kv_heads + kv_head;
        head k = load(p.k, key, width);
        float weight = expf(dot(q, k) * scale - p.lse[row]);
        dq = mix(1, dq, weight * (dot(dout, load(p.v, key, width)) - delta), k);
    }
    store(p.dq, row, width, dq, scale);
    if (threadIdx.x % 32 == 0)
        deltas[row] = delta;
}

static __global__ void backward_keys(clustermark_attention p, const float *deltas)
{
    int64_t row = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / 32, width = p.head_dim;
    if (row >= p.seq * p.batch * p.kv_heads)
        return;
    int64_t kv_heads = p.batch * p.kv_heads, group = p.heads / p.kv_heads;
    head k = load(p.k, row, width), v = load(p.v, row, width), dk = {}, dv = {};
    float scale = 1 / sqrtf((float)width);
    for (int64_t i = p.causal ? row / kv_heads : 0; i < p.seq; i++) {
        int64_t first = (i * kv_heads + row % kv_heads) * group;
        for (int64_t query = first; query < first + group; query++) {
            head q = load(p.q, query, width), dout = load(p.dout, query, width);
            float weight = expf(dot(q, k) * scale - p.lse[query]);
            dk = mix(1, dk, weight * (dot(dout, v) - deltas[query]), q);
            dv = mix(1, dv, weight, dout);
        }
    }
    store(p.dk, row, width, dk, scale);
    store(p.dv, row, width, dv, 1);
}

static unsigned blocks_for(int64_t threads)
{
    return (unsigned)((threads + THREADS - 1) / THREADS);
}

const char *clustermark_run(const clustermark_attention *p, const clustermark_context *context)
{
    auto stream = (cudaStream_t)context->stream;
    auto deltas = (float *)context->workspace;
    int64_t threads = 32 * p->seq * p->batch; /* for each head */
    if (p->backward) {
        backward_queries<<<blocks_for(threads * p->heads), THREADS, 0, stream>>>(*p, deltas);
        backward_keys<<<blocks_for(threads * p->kv_heads), THREADS, 0, stream>>>(*p, deltas);
    } else {
        forward<<<blocks_for(threads * p->heads), THREADS, 0, stream>>>(*p);
    }
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
