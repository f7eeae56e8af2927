extern "C" {
#include "kernels/generation/generation.h"
}
#include "kernels/counts.h"
#include "kernels/layers/row.cuh"

static const int THREADS = 256, PACKET = 8;

/* A team of blockDim.x threads copies one head of K and of V, a packet each. */
static __global__ void __launch_bounds__(THREADS) append_to_cache(const cm_append a)
{
    unsigned heads = a.cache.kv_heads, requests = a.requests, size = a.cache.page_size;
    unsigned team = blockIdx.x * blockDim.y + threadIdx.y, row = team / heads;
    if (row >= a.positions * requests)
        return;
    int64_t from = (int64_t)team * blockDim.x + threadIdx.x;
    uint4 k = ((const uint4 *)a.k)[from], v = ((const uint4 *)a.v)[from];
    unsigned position = (a.first_position ? *a.first_position : 0) + row / requests;
    int64_t page = a.table[row % requests * a.cache.table_width + position / size];
    int64_t to =
        ((page * heads + team % heads) * size + position % size) * blockDim.x + threadIdx.x;
    ((uint4 *)a.cached_k)[to] = k;
    ((uint4 *)a.cached_v)[to] = v;
}

CM_DEVICE uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

CM_DEVICE uint64_t largest_in_warp(uint64_t candidate)
{
    CM_EACH (i, 5)
        candidate = larger(candidate, __shfl_xor_sync(~0u, candidate, 1 << i));
    return candidate;
}

/* A block takes a part of a row, so that even one request's logits are read by many. */
template <int N>
static __global__ void __launch_bounds__(THREADS) nominate_tokens(const cm_choice x)
{
    __shared__ uint64_t of_warp[THREADS / 32];
    auto at = own_tile<N, CM_CHOICE_PART / THREADS / N>(x.requests, x.width);
    auto logits = load<CM_BF16>(at, x.logits);
    uint32_t first = x.share * (uint32_t)x.width;
    uint64_t best = 0;
    CM_EACH (i, at.SIZE)
        best = larger(best, at.has(i) ? cm_candidate(logits[i], first + at.column(i)) : 0);
    best = largest_in_warp(best);
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = best;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    best = largest_in_warp(of_warp[threadIdx.x % (THREADS / 32)]);
    if (threadIdx.x == 0)
        x.candidates[(int64_t)x.share * gridDim.x + blockIdx.x] = best;
}

/* A block is one warp, and takes a request. */
static __global__ void __launch_bounds__(32) choose_tokens(const cm_choice x)
{
    unsigned parts = cm_choice_parts(x.width);
    uint64_t best = 0;
    for (unsigned i = threadIdx.x; i < x.shares * parts; i += 32)
        best =
            larger(best, x.candidates[(i / parts * x.requests + blockIdx.x) * parts + i % parts]);
    best = largest_in_warp(best);
    if (threadIdx.x == 0)
        cm_elect(&x, blockIdx.x, best);
}

static void append(cm_stream *stream, const cm_append *a)
{
    unsigned team = a->cache.head_dim / PACKET, teams = THREADS / team;
    unsigned blocks = cm_pieces(a->positions * a->requests * a->cache.kv_heads, teams);
    append_to_cache<<<blocks, dim3(team, teams), 0, (cudaStream_t)stream->native>>>(*a);
    cm_cuda_check(stream->device, cudaGetLastError(), "the kernel that appends to the cache");
}

static void nominate(cm_stream *stream, const cm_choice *x)
{
    auto kernel = x->width % PACKET ? nominate_tokens<1> : nominate_tokens<PACKET>;
    unsigned blocks = x->requests * cm_choice_parts(x->width);
    kernel<<<blocks, THREADS, 0, (cudaStream_t)stream->native>>>(*x);
    cm_cuda_check(stream->device, cudaGetLastError(), "the kernel that nominates tokens");
}

static void choose(cm_stream *stream, const cm_choice *x)
{
    choose_tokens<<<(unsigned)x->requests, 32, 0, (cudaStream_t)stream->native>>>(*x);
    cm_cuda_check(stream->device, cudaGetLastError(), "the kernel that chooses tokens");
}

const cm_generation_impl cm_generation_cuda = {
    {"cuda", CM_CUDA, NULL, NULL, true}, &cm_decode_mma, append, nominate, choose};
