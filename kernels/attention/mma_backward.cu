/* The tensor-core backward pass: its launches, and the kernels before and after the main one. */
extern "C" {
#include "kernels/attention/backward.h"
}
#include "kernels/attention/mma_backward.cuh"
#include "kernels/planning.cuh"

static const int LONG_STEP = 64, SHORT_STEP = 16; /* queries */
static const int ROW_LANES = 8, ROWS = THREADS / ROW_LANES;
static const int QUADS = 4; /* of elements, that a thread rounds */

template <cm_dtype DTYPE> CM_DEVICE float add_products(float sum, uint32_t left, uint32_t right)
{
    float2 a = unpack<DTYPE>(left), b = unpack<DTYPE>(right);
    return fmaf(a.x, b.x, fmaf(a.y, b.y, sum));
}

/* The grid is queries by heads of a group by KV heads. A row of a tensor is `chunks` long. */
template <cm_dtype DTYPE>
static __global__ void __launch_bounds__(THREADS)
    attention_offsets(float *offsets, const uint4 *out, const uint4 *dout, const float *lse,
                      int queries, int chunks)
{
    int query = blockIdx.x * ROWS + threadIdx.x / ROW_LANES, lane = threadIdx.x % ROW_LANES;
    int64_t head = blockIdx.z * gridDim.y + blockIdx.y, padded = gridDim.x * ROWS;
    int64_t row = (int64_t)query * gridDim.y * gridDim.z + head;
    float delta = 0, top = query < queries && lane == 0 ? lse[row] * sqrtf(8.0f * chunks) : 0;
#pragma unroll 2
    for (int chunk = lane; query < queries && chunk < chunks; chunk += ROW_LANES) {
        uint4 a = out[row * chunks + chunk], b = dout[row * chunks + chunk];
        delta = add_products<DTYPE>(add_products<DTYPE>(delta, a.x, b.x), a.y, b.y);
        delta = add_products<DTYPE>(add_products<DTYPE>(delta, a.z, b.z), a.w, b.w);
    }
    delta = row_sum(delta);
    delta += __shfl_xor_sync(~0u, delta, 4);
    if (lane < 2)
        offsets[(2 * head + lane) * padded + query] = lane ? -delta : -top;
}

template <cm_dtype DTYPE>
static __global__ void __launch_bounds__(THREADS)
    attention_round(uint2 *to, const float4 *from, int64_t quads)
{
    int64_t first = (int64_t)blockIdx.x * (QUADS * THREADS) + threadIdx.x;
    float4 sums[QUADS] = {};
#pragma unroll
    for (int i = 0; i < QUADS; i++)
        if (first + i * THREADS < quads)
            sums[i] = from[first + i * THREADS];
#pragma unroll
    for (int i = 0; i < QUADS; i++)
        if (first + i * THREADS < quads)
            to[first + i * THREADS] = {pack<DTYPE>(sums[i].x, sums[i].y),
                                       pack<DTYPE>(sums[i].z, sums[i].w)};
}

static int64_t padded_length(int64_t queries)
{
    return (queries + LONG_STEP - 1) / LONG_STEP * LONG_STEP;
}

static int64_t workspace_bytes(const cm_attention *p, const cm_device_info *)
{
    return cm_product(cm_product(p->batch, p->heads), 8 * padded_length(p->seq));
}

static void find_offsets(cm_stream *stream, const cm_attention *p,
                         const cm_attention_backward_operands *x, float *offsets)
{
    dim3 grid((unsigned)(padded_length(x->queries) / ROWS), (unsigned)(p->heads / p->kv_heads),
              (unsigned)(p->batch * p->kv_heads));
    auto kernel = p->dtype == CM_BF16 ? attention_offsets<CM_BF16> : attention_offsets<CM_FP16>;
    kernel<<<grid, THREADS, 0, (cudaStream_t)stream->native>>>(
        offsets, (const uint4 *)x->out, (const uint4 *)x->dout, x->lse, (int)x->queries,
        (int)p->head_dim / 8);
    cm_cuda_check(stream->device, cudaGetLastError(), "the kernel for attention's row sums");
}

struct variant {
    void (*kernel)(arguments);
    int shared_bytes;
};

template <int WIDTH, int QUERIES> static variant variant_for(cm_dtype dtype)
{
    return {dtype == CM_BF16 ? attention_backward<CM_BF16, WIDTH, QUERIES>
                             : attention_backward<CM_FP16, WIDTH, QUERIES>,
            memory<WIDTH, QUERIES>::BYTES};
}

/* Short steps fit in 99 KiB. The GPUs that have no more have slower tensor cores to keep fed. */
static void *plan(cm_case *c, const cm_attention *p)
{
    variant *v = (variant *)cm_host_alloc(c, 1, sizeof *v);
    cm_device *device = c->stream->device;
    if (!v)
        return NULL;
    *v = p->head_dim == 64 ? variant_for<64, LONG_STEP>(p->dtype)
                           : variant_for<128, LONG_STEP>(p->dtype);
    if (p->head_dim == 128 &&
        v->shared_bytes > attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin))
        *v = variant_for<128, SHORT_STEP>(p->dtype);
    allow_shared_memory(device, v->kernel, v->shared_bytes);
    return v;
}

static void sum_gradients(const variant *v, cm_stream *stream, const cm_attention *p,
                          const cm_attention_backward_operands *x, const float *offsets)
{
    arguments a;
    a.q = (const uint16_t *)x->q;
    a.k = (const uint16_t *)x->k;
    a.v = (const uint16_t *)x->v;
    a.dout = (const uint16_t *)x->dout;
    a.offsets = offsets;
    a.dq = x->dq.partial;
    a.dk = {(uint16_t *)x->dk.result, x->dk.partial};
    a.dv = {(uint16_t *)x->dv.result, x->dv.partial};
    a.queries = (int)x->queries;
    a.keys = (int)x->keys;
    a.padded_queries = (int)padded_length(x->queries);
    a.heads = (int)(p->batch * p->heads);
    a.kv_stride = p->batch * p->kv_heads * p->head_dim;
    a.scale = (float)(1 / sqrt((double)p->head_dim));
    a.ahead = x->causal ? 0 : a.keys;
    dim3 grid((a.keys + KEYS - 1) / KEYS, (unsigned)(p->heads / p->kv_heads),
              (unsigned)(p->batch * p->kv_heads));
    v->kernel<<<grid, THREADS, v->shared_bytes, (cudaStream_t)stream->native>>>(a);
    cm_cuda_check(stream->device, cudaGetLastError(), "attention's backward kernel");
}

static void round_sum(cm_stream *stream, cm_dtype dtype, const cm_attention_gradient &gradient,
                      int64_t count)
{
    auto kernel = dtype == CM_BF16 ? attention_round<CM_BF16> : attention_round<CM_FP16>;
    kernel<<<(unsigned)((count / 4 - 1) / (QUADS * THREADS) + 1), THREADS, 0,
             (cudaStream_t)stream->native>>>((uint2 *)gradient.result,
                                             (const float4 *)gradient.partial, count / 4);
    cm_cuda_check(stream->device, cudaGetLastError(), "the kernel that rounds a gradient");
}

static void launch(void *planned, cm_stream *stream, const cm_attention *p,
                   const cm_attention_backward_operands *x, void *workspace)
{
    cm_attention_backward_operands inner = *x;
    const cm_attention_gradient *asked[] = {&x->dq, &x->dk, &x->dv};
    cm_attention_gradient *given[] = {&inner.dq, &inner.dk, &inner.dv};
    int64_t kv_count = x->keys * p->batch * p->kv_heads * p->head_dim;
    int64_t counts[] = {x->queries * p->batch * p->heads * p->head_dim, kv_count, kv_count};
    for (int i = 0; i < 3; i++) {
        /* Only a row that one block sums alone can go straight to its result. */
        if (i == 0 || p->heads > p->kv_heads || asked[i]->resume)
            given[i]->result = NULL;
        if (!given[i]->result && !asked[i]->resume)
            stream->device->ops->set(stream, asked[i]->partial, 0, 4 * counts[i]);
    }
    find_offsets(stream, p, x, (float *)workspace);
    sum_gradients((const variant *)planned, stream, p, &inner, (const float *)workspace);
    for (int i = 0; i < 3; i++)
        if (asked[i]->result && !given[i]->result)
            round_sum(stream, p->dtype, *asked[i], counts[i]);
}

const cm_attention_backward cm_attention_mma_backward = {false, workspace_bytes, plan, launch};
