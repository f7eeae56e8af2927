/* The tensor-core backward pass: what comes before and after its main kernel. */
extern "C" {
#include "kernels/attention/mma_backward.h"
}
#include "kernels/tile.cuh"

#include <math.h>

static const int THREADS = 256;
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

static int64_t workspace_bytes(const cm_attention *p, const cm_device_info *)
{
    return cm_product(cm_product(p->batch, p->heads), 8 * cm_mma_backward_padded(p->seq));
}

static void find_offsets(cm_stream *stream, const cm_attention *p,
                         const cm_attention_backward_operands *x, float *offsets)
{
    dim3 grid((unsigned)(cm_mma_backward_padded(x->queries) / ROWS),
              (unsigned)(p->heads / p->kv_heads), (unsigned)(p->batch * p->kv_heads));
    auto kernel = p->dtype == CM_BF16 ? attention_offsets<CM_BF16> : attention_offsets<CM_FP16>;
    kernel<<<grid, THREADS, 0, (cudaStream_t)stream->native>>>(
        offsets, (const uint4 *)x->out, (const uint4 *)x->dout, x->lse, (int)x->queries,
        (int)p->head_dim / 8);
    cm_cuda_check(stream->device, cudaGetLastError(), "the kernel for attention's row sums");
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

static void launch(void *plan, cm_stream *stream, const cm_attention *p,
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
    cm_mma_backward_launch(plan, stream, p, &inner, (const float *)workspace);
    for (int i = 0; i < 3; i++)
        if (asked[i]->result && !given[i]->result)
            round_sum(stream, p->dtype, *asked[i], counts[i]);
}

const cm_attention_backward cm_attention_mma_backward = {false, workspace_bytes,
                                                         cm_mma_backward_plan, launch};
