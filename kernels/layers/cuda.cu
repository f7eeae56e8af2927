/* Choosing a kernel's build and grid. */
#include "kernels/counts.h"
#include "kernels/layers/embedding.cuh"

#include <algorithm>

/* What a block takes: rows, one tile of rows, rows until none is left, or a few heads. */
enum division { ROWS, TILES, RESIDENT, HEADS };

struct kernel {
    division by;
    int most_threads, depth;
    int narrow_packet; /* elements in a packet of a 16-bit type */
    /* For fp32, fp16 and bf16: with whole packets, and element by element. */
    void (*builds[3][2])(cm_layer_call);
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is a template. */
#define BUILDS(name, type, n, ...)                                                                 \
    {                                                                                              \
        name<type, n, __VA_ARGS__>, name<type, 1, __VA_ARGS__>                                     \
    }
/* What follows `depth`, if anything, is more of the template's arguments. */
#define KERNEL_WITH_PACKETS(n, name, by, threads, depth, ...)                                      \
    kernel                                                                                         \
    {                                                                                              \
        by, threads, depth, n,                                                                     \
        {                                                                                          \
            BUILDS(name, CM_FP32, 4, depth, ##__VA_ARGS__),                                        \
                BUILDS(name, CM_FP16, n, depth, ##__VA_ARGS__),                                    \
                BUILDS(name, CM_BF16, n, depth, ##__VA_ARGS__)                                     \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define KERNEL(...) KERNEL_WITH_PACKETS(8, __VA_ARGS__)

/* Depths put 64 bytes or more in flight for each thread. */
static kernel kernel_for(const cm_layer &layer)
{
    switch (layer.op) {
    case CM_RMSNORM:
        return KERNEL(rmsnorm_forward, ROWS, MOST_THREADS, 4);
    case CM_RMSNORM_BACKWARD:
        return KERNEL(rmsnorm_backward, RESIDENT, ROOMY_THREADS, 4);
    case CM_SOFTMAX:
        return KERNEL(softmax_forward, ROWS, MOST_THREADS, 4);
    case CM_SOFTMAX_BACKWARD:
        return KERNEL(softmax_backward, ROWS, MOST_THREADS, 4);
    case CM_SWIGLU:
        return KERNEL(swiglu_forward, TILES, TILE_THREADS, 2);
    case CM_SWIGLU_BACKWARD:
        return KERNEL(swiglu_backward, TILES, TILE_THREADS, 2);
    case CM_ROPE:
    case CM_ROPE_BACKWARD:
        return KERNEL(rope_turn, HEADS, TILE_THREADS, 1);
    case CM_CROSS_ENTROPY:
        return KERNEL(cross_entropy_forward, ROWS, ROOMY_THREADS, 4);
    case CM_CROSS_ENTROPY_BACKWARD:
        return KERNEL(cross_entropy_backward, TILES, TILE_THREADS, 4);
    case CM_EMBEDDING:
        return KERNEL(embedding_forward, TILES, TILE_THREADS, 4);
    case CM_EMBEDDING_BACKWARD:
        if (layer.wide_gradient)
            return KERNEL_WITH_PACKETS(4, embedding_backward, TILES, TILE_THREADS, 4, CM_FP32);
        return KERNEL(embedding_backward, TILES, TILE_THREADS, 4);
    case CM_ADAMW:
        if (layer.wide_gradient)
            return KERNEL_WITH_PACKETS(4, adamw_step, TILES, TILE_THREADS, 2, CM_FP32);
        return KERNEL_WITH_PACKETS(4, adamw_step, TILES, TILE_THREADS, 2);
    default:
        return KERNEL(rmsnorm_rope, HEADS, TILE_THREADS, 1);
    }
}

/* The smallest team that covers a row in the fewest tiles. */
static dim3 block_for(const kernel &k, int64_t packets)
{
    /* Eight packets are a line of the cache, which one request should fetch. */
    const int64_t LINE_PACKETS = 8, SMALL_BLOCK = 128;
    int64_t tiles = cm_pieces(packets, k.most_threads * k.depth);
    int64_t wanted = std::max(cm_pieces(packets, tiles * k.depth), std::min(packets, LINE_PACKETS));
    if (wanted > 32)
        return dim3(32 * cm_pieces(wanted, 32));
    int team = 1;
    while (team < wanted)
        team *= 2;
    return dim3(team, SMALL_BLOCK / team);
}

struct launch_plan {
    void (*build)(cm_layer_call);
    dim3 block;
    unsigned blocks;
};

static launch_plan plan_addition(const cm_layer &layer)
{
    auto add = layer.dtype == CM_FP32   ? add_tensors<CM_FP32, 4>
               : layer.dtype == CM_FP16 ? add_tensors<CM_FP16, 8>
                                        : add_tensors<CM_BF16, 8>;
    int64_t tile = (int64_t)TILE_THREADS * ADD_DEPTH * (layer.dtype == CM_FP32 ? 4 : 8);
    return {add, dim3(TILE_THREADS), (unsigned)cm_pieces(layer.rows * layer.width, tile)};
}

static launch_plan plan_launch(const cm_layer &layer, bool accumulate, const cm_device_info &info)
{
    if (layer.op == CM_ADD)
        return plan_addition(layer);
    if (layer.op == CM_MERGE_LOSSES)
        return {merge_losses, dim3(TILE_THREADS), (unsigned)cm_pieces(layer.rows, TILE_THREADS)};
    kernel k = kernel_for(layer);
    int64_t width = k.by == HEADS ? layer.width / 2 : layer.width;
    int64_t n = layer.dtype == CM_FP32 ? 4 : k.narrow_packet;
    bool ragged = width % n != 0;
    int64_t packets = ragged ? width : width / n;
    dim3 block = block_for(k, packets);

    int64_t teams = layer.op == CM_EMBEDDING_BACKWARD && !accumulate ? layer.vocab : layer.rows;
    if (k.by == HEADS)
        teams = layer.rows / layer.position_rows * cm_pieces(layer.position_rows, TEAM_HEADS);
    int64_t blocks = cm_pieces(teams, block.y);
    if (k.by == TILES)
        blocks *= cm_pieces(packets, block.x * k.depth);
    if (k.by == RESIDENT)
        blocks = std::min<int64_t>(blocks, info.units * (k.most_threads / (block.x * block.y)));
    int type = layer.dtype == CM_FP32 ? 0 : layer.dtype == CM_FP16 ? 1 : 2;
    return {k.builds[type][ragged], block, (unsigned)blocks};
}

static bool supports(const cm_layer *layer, const cm_device_info *info, cm_error *why)
{
    if (layer->dtype != CM_FP32 && layer->dtype != CM_FP16 && layer->dtype != CM_BF16)
        return cm_error_set(why, "the kernels have fp32, fp16 and bf16, not %s",
                            cm_dtype_names[layer->dtype]);
    if (info->capability < 80)
        return cm_error_set(why, "the kernels need compute capability 8.0");
    return cm_layer_fits(layer, why);
}

static int64_t workspace_bytes(const cm_layer *layer, const cm_device_info *info)
{
    if (layer->op != CM_RMSNORM_BACKWARD)
        return layer->op == CM_EMBEDDING_BACKWARD ? token_uses::bytes(*layer) : 0;
    launch_plan plan = plan_launch(*layer, false, *info);
    return 4 * layer->width * plan.blocks * plan.block.y;
}

static void list_tokens(cm_stream *stream, const cm_layer_call &call)
{
    token_uses uses(call);
    stream->device->ops->set(stream, uses.allotted, 0, (uses.start - uses.allotted) * sizeof(int));
    unsigned blocks = cm_pieces(call.layer.rows, TILE_THREADS);
    for (int step = 0; step < LISTING_STEPS; step++)
        list_uses<<<blocks, TILE_THREADS, 0, (cudaStream_t)stream->native>>>(call, step);
}

static bool has_fp32_gradient(const cm_layer &layer)
{
    return layer.wide_gradient || layer.dtype == CM_FP32;
}

static void finish_dweight(cm_stream *stream, const cm_layer_call &call, int teams)
{
    auto sum = has_fp32_gradient(call.layer) ? sum_dweight<CM_FP32>
               : call.layer.dtype == CM_FP16 ? sum_dweight<CM_FP16>
                                             : sum_dweight<CM_BF16>;
    sum<<<cm_pieces(call.layer.width, 32), dim3(32, 32), 0, (cudaStream_t)stream->native>>>(
        call.t.dweight, (const float *)call.t.workspace, teams, (int)call.layer.width,
        call.t.accumulate);
}

static void launch(cm_stream *stream, const cm_layer *layer, const cm_layer_operands *operands)
{
    if (operands->accumulate && (operands->dweight || operands->dtable) &&
        !has_fp32_gradient(*layer)) {
        cm_cuda_check(stream->device, cudaErrorInvalidValue,
                      "adding to a gradient that is not fp32");
        return;
    }
    cm_layer_call call = cm_layer_call_of(layer, operands);
    launch_plan plan = plan_launch(*layer, operands->accumulate, stream->device->info);
    if (layer->op == CM_EMBEDDING_BACKWARD)
        list_tokens(stream, call);
    plan.build<<<plan.blocks, plan.block, 0, (cudaStream_t)stream->native>>>(call);
    if (layer->op == CM_RMSNORM_BACKWARD)
        finish_dweight(stream, call, plan.blocks * plan.block.y);
    cm_cuda_check(stream->device, cudaGetLastError(), "a layer's kernel");
}

const cm_layer_impl cm_layer_cuda = {
    {"cuda", CM_CUDA, NULL, NULL, true}, supports, workspace_bytes, launch};
