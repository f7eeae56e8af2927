/*
 * Quantised weights on tensor cores, by Marlin's method. Weights are the left operand and tokens
 * the right. A block takes one slice at a time through a ring of stages, and its warps are two
 * across the features and four layers deep along k.
 */
#include "kernels/planning.cuh"
#include "kernels/quant_gemm/stripes.cuh"
#include "kernels/quant_gemm/unpack.cuh"

#include <algorithm>
#include <inttypes.h>
#include <numeric>

static const int SHORTEST_STRIPE = 4; /* below this, adding up the parts costs more than it saves */

/* With few tokens a slice is soon done, and a second block has work while the first waits. */
static constexpr __host__ __device__ int resident_blocks(int tokens)
{
    return tokens == FEWEST_TOKENS ? 2 : 1;
}

/* The stages fit half of an A100's shared memory, or all that sm_86 and sm_89 give a block. */
template <int BITS, int TOKENS> struct ring {
    static const int CODE_BYTES = PANEL * DEPTH * BITS / 8, SCALE_ROW_BYTES = 2 * PANEL;
    static const int TOKENS_AT = CODE_BYTES, SCALES_AT = TOKENS_AT + TOKENS * 2 * DEPTH;
    static const int STAGE_BYTES = SCALES_AT + LAYERS * SCALE_ROW_BYTES;
    static const int STAGES = (resident_blocks(TOKENS) == 2 ? 81 : 99) * 1024 / STAGE_BYTES;
    static const int BYTES = STAGES * STAGE_BYTES;
};

/* A thread's part in copying the next slice. */
struct source {
    const char *codes, *scales;
    const uint16_t *tokens;
    int depth;
};

template <int BITS, int TOKENS> struct fragments {
    uint4 codes[BITS / 4], scales;
    uint32_t tokens[TOKENS / 16][4];
};

/* Slices past the piece's end become zeros: a branch would keep copies and products apart. */
template <int BITS, int TOKENS>
CM_DEVICE void copy_slice(uint32_t stage, source &from, const arguments &x, const piece &p)
{
    typedef ring<BITS, TOKENS> layout;
    bool present = from.depth < p.end * DEPTH;
#pragma unroll
    for (int done = 0; done < layout::CODE_BYTES; done += 16 * THREADS)
        copy_async(stage + done + 16 * threadIdx.x, from.codes + done, present);

    shared_tile<DEPTH> tokens = {stage + layout::TOKENS_AT};
    int row = threadIdx.x / tokens.CHUNKS, chunk = threadIdx.x % tokens.CHUNKS;
    int rows = from.depth < min(x.k - chunk * 8, p.end * DEPTH) ? p.tokens - row : 0;
#pragma unroll
    for (int done = 0; done < TOKENS; done += THREADS / tokens.CHUNKS)
        copy_async(tokens.at(row, chunk) + done * tokens.ROW_BYTES,
                   from.tokens + (int64_t)done * x.k, done < rows);

    if (threadIdx.x / (layout::SCALE_ROW_BYTES / 16) <= (DEPTH - 1u) >> x.group_shift)
        copy_async(stage + layout::SCALES_AT + 16 * threadIdx.x,
                   from.scales + (from.depth >> x.group_shift) * layout::SCALE_ROW_BYTES, present);
    commit_copies();
    from.codes += layout::CODE_BYTES;
    from.tokens += DEPTH;
    from.depth += DEPTH;
}

/* `step` is 0 or 1, within the warp's layer. */
template <int BITS, int TOKENS>
CM_DEVICE void load_fragments(fragments<BITS, TOKENS> &f, uint32_t stage, int step, int group_shift)
{
    typedef ring<BITS, TOKENS> layout;
    int lane = threadIdx.x % 32, side = threadIdx.x / 32 % ACROSS, layer = layer_of_thread();
    int first_chunk = ((2 * layer + step) * ACROSS + side) * (BITS / 4);
#pragma unroll
    for (int chunk = 0; chunk < BITS / 4; chunk++)
        f.codes[chunk] = load_shared_chunk(stage + ((first_chunk + chunk) * 32 + lane) * 16);
    if (step == 0)
        f.scales = load_shared_chunk(
            stage + layout::SCALES_AT + threadIdx.x % LAYER_THREADS / 4 * 16 +
            (layer * CM_QUANT_WARP_DEPTH >> group_shift) * layout::SCALE_ROW_BYTES);

    shared_tile<DEPTH> tokens = {stage + layout::TOKENS_AT};
    uint32_t at = tokens.at(lane % 8 + lane / 16 * 8, 2 * (2 * layer + step) + lane / 8 % 2);
#pragma unroll
    for (int j = 0; j < TOKENS / 16; j++)
        load_matrices(f.tokens[j], tokens.block(at, j, 0));
}

template <cm_dtype DTYPE, int BITS, int TOKENS>
CM_DEVICE void multiply(float (&sums)[BANDS][TOKENS / 8][4], const fragments<BITS, TOKENS> &f)
{
    const int PER_WORD = 16 / BITS;
#pragma unroll
    for (int band = 0; band < BANDS; band++) {
        uint32_t weights[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int word = (4 * band + i) / PER_WORD;
            uint32_t pair =
                integer_pair<DTYPE, BITS>(word_of(f.codes[word / 4], word % 4), i % PER_WORD);
            weights[i] = scale_pair<DTYPE>(pair, word_of(f.scales, band), i % 2);
        }
#pragma unroll
        for (int j = 0; j < TOKENS / 8; j++)
            multiply_add<DTYPE>(sums[band][j], weights, f.tokens[j / 2][j % 2 * 2],
                                f.tokens[j / 2][j % 2 * 2 + 1]);
    }
}

/* A stage is refilled as soon as its last fragments are in registers, so all are in flight. */
template <cm_dtype DTYPE, int BITS, int TOKENS>
CM_DEVICE void sum_slices(float (&sums)[BANDS][TOKENS / 8][4], const arguments &x, const piece &p,
                          uint32_t start)
{
    typedef ring<BITS, TOKENS> layout;
    const char *own = x.panels + p.panel * x.panel_bytes + 16 * threadIdx.x;
    int row = p.token + threadIdx.x / (DEPTH / 8), depth = p.first * DEPTH;
    source from = {own + (int64_t)p.first * layout::CODE_BYTES, own + x.code_bytes,
                   x.a + (int64_t)row * x.k + depth + threadIdx.x % (DEPTH / 8) * 8, depth};
#pragma unroll 1
    for (int at = 0; at < layout::BYTES; at += layout::STAGE_BYTES)
        copy_slice<BITS, TOKENS>(start + at, from, x, p);

    fragments<BITS, TOKENS> early, late;
    wait_for_copies<layout::STAGES - 1>();
    __syncthreads();
    load_fragments(early, start, 0, x.group_shift);
#pragma unroll 1
    for (int slice = p.first, at = 0; slice < p.end; slice++) {
        load_fragments(late, start + at, 1, x.group_shift);
        late.scales = early.scales;
        multiply<DTYPE>(sums, early);

        wait_for_copies<layout::STAGES - 2>();
        __syncthreads();
        int next = at + layout::STAGE_BYTES == layout::BYTES ? 0 : at + layout::STAGE_BYTES;
        load_fragments(early, start + next, 0, x.group_shift);
        copy_slice<BITS, TOKENS>(start + at, from, x, p);
        multiply<DTYPE>(sums, late);
        at = next;
    }
    wait_for_copies();
}

template <cm_dtype DTYPE, int BITS, int TOKENS>
static __global__ void __launch_bounds__(THREADS, resident_blocks(TOKENS))
    quant_gemm_mma(const arguments x)
{
    extern __shared__ __align__(256) char memory[];
    unsigned next = stripe_of_block() * x.stripe, end = min(next + x.stripe, x.total);
    while (next < end) {
        piece p = piece_at<TOKENS>(x, next, end);
        next += p.end - p.first;

        float sums[BANDS][TOKENS / 8][4] = {};
        sum_slices<DTYPE, BITS, TOKENS>(sums, x, p, (uint32_t)__cvta_generic_to_shared(memory));
        results<TOKENS> r = {};
        add_layers(r, sums, memory);
        if (p.end - p.first == (int)x.slices || add_blocks(r, x, p, memory))
            store_results<DTYPE>(r, x, p);
    }
}

struct variant {
    void (*kernel)(arguments);
    int shared_bytes;
};

template <int BITS, int TOKENS> static variant variant_of(cm_dtype dtype)
{
    return {dtype == CM_BF16 ? quant_gemm_mma<CM_BF16, BITS, TOKENS>
                             : quant_gemm_mma<CM_FP16, BITS, TOKENS>,
            ring<BITS, TOKENS>::BYTES};
}

static int tile_tokens(const cm_quant_gemm *p)
{
    return p->m <= FEWEST_TOKENS ? FEWEST_TOKENS : p->m <= 32 ? 32 : MOST_TOKENS;
}

template <int BITS> static variant variant_for(const cm_quant_gemm *p)
{
    return tile_tokens(p) == FEWEST_TOKENS ? variant_of<BITS, FEWEST_TOKENS>(p->dtype)
           : tile_tokens(p) == 32          ? variant_of<BITS, 32>(p->dtype)
                                           : variant_of<BITS, MOST_TOKENS>(p->dtype);
}

static int64_t total_slices(const cm_quant_gemm *p)
{
    return cm_pieces(p->m, tile_tokens(p)) * cm_pieces(p->n, PANEL) * cm_pieces(p->k, DEPTH);
}

static int most_blocks(const cm_quant_gemm *p, const cm_device_info *info)
{
    return info->units * resident_blocks(tile_tokens(p));
}

static bool supports(const cm_quant_gemm *p, const cm_device_info *, cm_error *why)
{
    if (!is_16_bit(p->dtype, "mma", why))
        return false;
    if (p->k % 8)
        return cm_error_set(
            why, "mma loads 16 bytes at a time: k (%" PRId64 ") must be a multiple of 8", p->k);
    return total_slices(p) <= INT32_MAX ||
           cm_error_set(why, "mma takes fewer than 2^31 slices of 64 x 128 x 128");
}

static int64_t workspace_bytes(const cm_quant_gemm *p, const cm_device_info *info)
{
    return 2 * most_blocks(p, info) * tile_tokens(p) * PANEL * (int64_t)sizeof(float);
}

struct quant_plan {
    variant chosen;
    arguments x;
    dim3 grid;
};

static void *plan(cm_case *c, const cm_quant_gemm *p)
{
    quant_plan *made = (quant_plan *)cm_host_alloc(c, 1, sizeof *made);
    if (!made)
        return NULL;
    arguments &x = made->x;
    x.panel_bytes = cm_quant_panel_bytes(p);
    x.code_bytes = cm_quant_code_bytes(p);
    x.m = (int)p->m;
    x.n = (int)p->n;
    x.k = (int)p->k;
    x.group_shift = __builtin_ctzll(p->group_size);
    x.panel_count = (unsigned)cm_pieces(p->n, PANEL);
    x.slices = (unsigned)cm_pieces(p->k, DEPTH);
    /* The grid's rows take different tokens through the same weights in step, and meet in L2. */
    int blocks = most_blocks(p, c->info);
    int rows = std::gcd(blocks, (int)cm_pieces(p->m, tile_tokens(p)));
    x.total = (unsigned)(total_slices(p) / rows);
    x.stripe = std::max(SHORTEST_STRIPE, (int)cm_pieces(x.total, blocks / rows));
    made->grid = dim3((unsigned)cm_pieces(x.total, x.stripe), rows);
    x.arrivals = new_counters(c, blocks);

    made->chosen = p->bits == 4 ? variant_for<4>(p) : variant_for<8>(p);
    allow_shared_memory(c->stream->device, made->chosen.kernel, made->chosen.shared_bytes);
    return made;
}

static void launch(void *plan, cm_stream *stream, const cm_quant_gemm *,
                   const cm_quant_operands *operands)
{
    const quant_plan *made = (const quant_plan *)plan;
    arguments x = made->x;
    x.a = (const uint16_t *)operands->a;
    x.panels = (const char *)operands->panels;
    x.c = (uint16_t *)operands->c;
    x.parts = (float4 *)operands->workspace;
    made->chosen
        .kernel<<<made->grid, THREADS, made->chosen.shared_bytes, (cudaStream_t)stream->native>>>(
            x);
    cm_cuda_check(stream->device, cudaGetLastError(), "the quant_gemm kernel");
}

const cm_quant_impl cm_quant_mma = {
    {"mma", CM_CUDA, NULL, NULL, true}, supports, workspace_bytes, cm_quant_mma_pack, plan, launch};
