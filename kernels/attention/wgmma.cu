/*
 * Attention's forward pass on Hopper, by FlashAttention-3's method. A block stays on its
 * multiprocessor and claims one tile of a head's queries after another. One thread of the producer
 * warpgroup has TMA keep rings of Q, K and V full, and each consumer warpgroup has 64 queries.
 *
 * Exponentials are hidden twice over. A consumer weighs one tile of scores while the tensor cores
 * add the last one's values. And the consumers take it in turn to start their products, so that
 * one's run while another weighs.
 */
extern "C" {
#include "kernels/attention/attention.h"
}
#include "kernels/attention/wgmma_rows.cuh"
#include "kernels/planning.cuh"

static const int KV_PANEL_BYTES = KEYS * PANEL_ROW_BYTES;

/* A narrow head has twice the exponentials for its products, and takes a third consumer. */
template <int WIDTH> struct shared {
    static const int CONSUMERS = WIDTH == 64 ? 3 : 2, THREADS = (1 + CONSUMERS) * WARPGROUP;
    static const int QUERIES = 64 * CONSUMERS, PANELS = WIDTH / PANEL, STAGES = 4 / PANELS;
    static const int Q_PANEL_BYTES = QUERIES * PANEL_ROW_BYTES;
    static const int Q_BYTES = PANELS * Q_PANEL_BYTES, KV_BYTES = PANELS * KV_PANEL_BYTES;

    static const int K = 2 * Q_BYTES, V = K + STAGES * KV_BYTES, STAGING = V + STAGES * KV_BYTES;
    static const int JOBS = STAGING + 4 * CONSUMERS * STAGING_BYTES, Q_RING = JOBS + 2 * 16;
    static const int K_RING = Q_RING + ring<2>::BYTES, V_RING = K_RING + ring<STAGES>::BYTES;
    static const int BYTES = PANEL_ALIGNMENT + V_RING + ring<STAGES>::BYTES;

    uint32_t base;
    ring<2> q;
    ring<STAGES> k, v;

    __device__ __forceinline__ uint32_t q_at(uint32_t turn) const
    {
        return base + turn % 2 * Q_BYTES;
    }

    __device__ __forceinline__ uint32_t job_at(uint32_t turn) const
    {
        return base + JOBS + turn % 2 * 16;
    }

    /* Of K or V. */
    __device__ __forceinline__ uint32_t at(int which, uint32_t turn) const
    {
        return base + which + turn % STAGES * KV_BYTES;
    }
};

/* Each block's last claim fails, so the count is back at zero when the launch ends. */
CM_DEVICE unsigned claim(const arguments &a, bool first)
{
    if (!a.claims)
        return first ? blockIdx.x : a.tiles.count();
    return atomicInc(a.claims, a.tiles.count() + gridDim.x - 1);
}

/* Late queries, which under a causal mask take longest, go first. */
template <int QUERIES> CM_DEVICE job job_of(const arguments &a, unsigned tile)
{
    if (tile >= a.tiles.count())
        return {0, 0, 0};
    int2 place = a.tiles.at(tile);
    int first = ((int)a.tiles.columns - 1 - place.x) * QUERIES;
    int end = a.causal ? min(a.keys, min(a.queries, first + QUERIES)) : a.keys;
    return {place.y, first, (end + KEYS - 1) / KEYS};
}

template <int WIDTH, int ROWS>
CM_DEVICE void load_head(uint32_t to, const CUtensorMap &map, int position, int head, uint32_t full)
{
#pragma unroll
    for (int p = 0; p < WIDTH / PANEL; p++)
        load_panel(to + p * ROWS * PANEL_ROW_BYTES, map, position, head * WIDTH + p * PANEL, full);
}

/* K runs a step ahead of V, as it does in the consumers. */
template <int WIDTH> CM_DEVICE void produce(const arguments &a, shared<WIDTH> s)
{
    unsigned tile = claim(a, true);
    for (uint32_t q_turn = 0, turn = 0;; q_turn++) {
        job j = job_of<s.QUERIES>(a, tile);
        s.q.wait_until_free(q_turn);
        store_shared(s.job_at(q_turn), j.head);
        store_shared(s.job_at(q_turn) + 4, j.first);
        store_shared(s.job_at(q_turn) + 8, j.steps);
        uint32_t full = s.q.expect(q_turn, j.steps ? s.Q_BYTES : 0);
        if (!j.steps) {
            /* The consumers release this job when they have no more to wait for. */
            s.q.wait_until_all_free(q_turn + 1);
            return;
        }
        load_head<WIDTH, s.QUERIES>(s.q_at(q_turn), a.q, j.first, j.head, full);

        int head = (int)(j.head / a.group);
        load_head<WIDTH, KEYS>(s.at(s.K, turn), a.k, 0, head, s.k.acquire(turn, s.KV_BYTES));
#pragma unroll 1
        for (int step = 0; step < j.steps; step++, turn++) {
            if (step + 1 < j.steps)
                load_head<WIDTH, KEYS>(s.at(s.K, turn + 1), a.k, (step + 1) * KEYS, head,
                                       s.k.acquire(turn + 1, s.KV_BYTES));
            else
                tile = claim(a, false);
            load_head<WIDTH, KEYS>(s.at(s.V, turn), a.v, step * KEYS, head,
                                   s.v.acquire(turn, s.KV_BYTES));
        }
    }
}

template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void start_scores(scores &x, operand q, shared<WIDTH> s, uint32_t turn)
{
    operand k = along_rows(s.at(s.K, turn));
    begin_products();
#pragma unroll
    for (int i = 0; i < WIDTH / 16; i++)
        start_product<DTYPE>(x, q + (i / 4 * s.Q_PANEL_BYTES + i % 4 * 32),
                             k + (i / 4 * KV_PANEL_BYTES + i % 4 * 32), i > 0);
    commit_products();
}

template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void start_values(running<WIDTH> &r, const weights &w, shared<WIDTH> s, uint32_t turn)
{
    operand v = down_columns(s.at(s.V, turn), KV_PANEL_BYTES);
    s.v.wait_until_full(turn);
    begin_products();
#pragma unroll
    for (int i = 0; i < KEYS / 16; i++)
        start_product<DTYPE>(r.out, w[i], v + i * 16 * PANEL_ROW_BYTES);
    commit_products();
}

/* The right to start products goes round the consumers. Each waits for it at its own barrier. */
CM_DEVICE void take_baton(int consumer)
{
    named_sync<2 * WARPGROUP>(1 + consumer);
}

template <int CONSUMERS> CM_DEVICE void pass_baton(int consumer)
{
    named_arrive<2 * WARPGROUP>(consumer + 1 < CONSUMERS ? 2 + consumer : 1);
}

/*
 * What needs only a step's scores. The wait for the next keys must stay last: ptxas would move the
 * caller's wait_for_products up above the exponentials, but not past a loop.
 */
template <int WIDTH>
CM_DEVICE void take_scores(scores &x, running<WIDTH> &r, const arguments &a, shared<WIDTH> s, job j,
                           int step, uint32_t turn)
{
    pin(x);
    s.k.release(turn);
    mask(x, a, j, step * KEYS);
    weigh(x, r, a.scale);
    if (step + 1 < j.steps)
        s.k.wait_until_full(turn + 1);
}

template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void attend(running<WIDTH> &r, const arguments &a, shared<WIDTH> s, job j, operand q,
                      uint32_t &turn, int consumer)
{
    scores x = {};
    weights w;
    start_softmax(r, a, j);
    s.k.wait_until_full(turn);
    pin(x);
    start_scores<DTYPE>(x, q, s, turn);
    wait_for_products<0>();
    take_scores(x, r, a, s, j, 0, turn);
    round_weights<DTYPE>(w, x);
    start_out(r, a, j);
    pin(r.out);
#pragma unroll 1
    for (int step = 1; step < j.steps; step++, turn++) {
        take_baton(consumer);
        start_scores<DTYPE>(x, q, s, turn + 1);
        start_values<DTYPE>(r, w, s, turn);
        pass_baton<s.CONSUMERS>(consumer);

        wait_for_products<1>();
        take_scores(x, r, a, s, j, step, turn + 1);
        wait_for_products<0>();
        pin(r.out);
        s.v.release(turn);
        round_weights<DTYPE>(w, x);
        scale_rows(r.out, r.decay);
        pin(r.out);
    }
    start_values<DTYPE>(r, w, s, turn);
    wait_for_products<0>();
    pin(r.out);
    s.v.release(turn++);
}

template <cm_dtype DTYPE, int WIDTH>
CM_DEVICE void consume(const arguments &a, shared<WIDTH> s, int warp)
{
    int consumer = warp / 4;
    if (consumer == s.CONSUMERS - 1)
        pass_baton<s.CONSUMERS>(consumer);
    uint32_t q_turn = 0;
    for (uint32_t turn = 0;; q_turn++) {
        s.q.wait_until_full(q_turn);
        uint4 words = load_shared_chunk(s.job_at(q_turn));
        job j = {uniform(words.x), uniform(words.y) + warp * WARP_ROWS, uniform(words.z)};
        if (!j.steps)
            break;
        running<WIDTH> r;
        attend<DTYPE>(r, a, s, j, along_rows(s.q_at(q_turn) + consumer * 64 * PANEL_ROW_BYTES),
                      turn, consumer);
        s.q.release(q_turn);
        finish<DTYPE>(r, a, j, s.base + s.STAGING + warp * STAGING_BYTES);
    }
    if (consumer == 0)
        take_baton(consumer);
    s.q.release(q_turn);
    wait_for_stores<0>();
}

template <cm_dtype DTYPE, int WIDTH>
static __global__ void __launch_bounds__(shared<WIDTH>::THREADS, 1)
    attention_wgmma(const __grid_constant__ arguments a)
{
    typedef shared<WIDTH> S;
    uint32_t base = first_panel();
    S s = {base, {base + S::Q_RING}, {base + S::K_RING}, {base + S::V_RING}};
    int warp = warp_index();
    if (warp == 0 && elected()) {
        prefetch_map(a.q);
        prefetch_map(a.k);
        prefetch_map(a.v);
        s.q.create(4 * S::CONSUMERS);
        s.k.create(4 * S::CONSUMERS);
        s.v.create(4 * S::CONSUMERS);
    }
    __syncthreads();
    if (warp < 4) {
        shrink_registers<S::CONSUMERS == 2 ? 40 : 32>();
        if (warp == 0 && elected())
            produce(a, s);
    } else {
        grow_registers<S::CONSUMERS == 2 ? 232 : 160>();
        consume<DTYPE>(a, s, warp - 4);
    }
}

struct plan {
    map_encoder encode;
    unsigned *claims; /* so a plan is not to be used by two streams at once */
    void (*kernel)(arguments);
    int threads, shared_bytes, queries; /* of a block */
};

static bool supports(const cm_attention *p, const cm_device_info *info, cm_error *why)
{
    if (!is_16_bit(p->dtype, "wgmma", why))
        return false;
    double heads = (double)p->batch * (double)p->heads;
    if (heads > 1 << 23 || heads * (double)p->seq > 1ll << 32)
        return cm_error_set(why, "wgmma takes batch x heads up to 2^23, and that x seq up to 2^32");
    return is_hopper(info, why);
}

template <int WIDTH> static void choose_kernel(plan *p, cm_dtype dtype)
{
    p->kernel =
        dtype == CM_BF16 ? attention_wgmma<CM_BF16, WIDTH> : attention_wgmma<CM_FP16, WIDTH>;
    p->threads = shared<WIDTH>::THREADS;
    p->shared_bytes = shared<WIDTH>::BYTES;
    p->queries = shared<WIDTH>::QUERIES;
}

static void *make_plan(cm_case *c, const cm_attention *problem)
{
    plan *p = (plan *)cm_host_alloc(c, 1, sizeof *p);
    if (!p)
        return NULL;
    cm_device *device = c->stream->device;
    p->encode = find_map_encoder(device);
    (problem->head_dim == 64 ? choose_kernel<64> : choose_kernel<128>)(p, problem->dtype);
    allow_shared_memory(device, p->kernel, p->shared_bytes);
    /* Beside transfers a block takes one tile and ends, or NCCL would wait for the whole launch. */
    p->claims = c->comm ? NULL : new_counters(c, 1);
    return p;
}

/* A band has the heads whose K and V fill a third of L2, since each half of it keeps a copy. */
static tile_order order_of(const plan *p, const cm_device_info *info, const cm_attention *problem,
                           const cm_attention_operands *x)
{
    int64_t heads = problem->batch * problem->heads;
    int64_t fitting = info->cache_bytes / 3 / (4 * x->keys * problem->head_dim);
    int64_t band = (fitting ? fitting : 1) * (problem->heads / problem->kv_heads);
    return {(unsigned)heads, (unsigned)cm_pieces(x->queries, p->queries),
            (unsigned)cm_smaller(band, heads)};
}

static void launch(void *opaque, cm_stream *stream, const cm_attention *problem,
                   const cm_attention_operands *x, void *)
{
    const plan *p = (const plan *)opaque;
    arguments a = {};
    a.partial = x->partial;
    a.lse = x->lse;
    a.claims = p->claims;
    a.tiles = order_of(p, &stream->device->info, problem, x);
    a.queries = (int)x->queries;
    a.keys = (int)x->keys;
    a.finished = (int)x->finished;
    a.group = (unsigned)(problem->heads / problem->kv_heads);
    a.scale = (float)(M_LOG2E / sqrt((double)problem->head_dim));
    a.causal = x->causal;
    a.resume = x->resume;
    int64_t width = a.tiles.rows * problem->head_dim;
    map_maker maps = {stream->device, p->encode, problem->dtype};
    if (!maps.make(&a.q, x->q, x->queries, width, p->queries) ||
        !maps.make(&a.k, x->k, x->keys, width / a.group, KEYS) ||
        !maps.make(&a.v, x->v, x->keys, width / a.group, KEYS) ||
        (x->finished && !maps.make(&a.out, x->out, x->finished, width, WARP_ROWS)))
        return;
    unsigned units = p->claims ? stream->device->info.units : a.tiles.count();
    p->kernel<<<a.tiles.count() < units ? a.tiles.count() : units, p->threads, p->shared_bytes,
                (cudaStream_t)stream->native>>>(a);
    cm_cuda_check(stream->device, cudaGetLastError(), "the wgmma attention kernel");
}

const cm_attention_impl cm_attention_wgmma = {
    {"wgmma", CM_CUDA, NULL, NULL, true}, supports, NULL, make_plan, launch, NULL, 0};
