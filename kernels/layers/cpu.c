#include "kernels/layers/cpu.h"

static bool supports(const struct cm_layer *layer, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    if (layer->dtype != CM_FP32)
        return cm_error_set(why, "the CPU kernels have fp32, not %s", cm_dtype_names[layer->dtype]);
    return cm_layer_fits(layer, why);
}

static int64_t workspace_bytes(const struct cm_layer *layer, const struct cm_device_info *info)
{
    if (layer->op == CM_ADD)
        return 0;
    int64_t lists = layer->op == CM_EMBEDDING_BACKWARD ? layer->vocab + layer->rows : 0;
    return 4 * (info->units * cm_padded_width(layer) + lists);
}

static void launch(struct cm_stream *stream, const struct cm_layer *layer,
                   const struct cm_layer_operands *operands)
{
    const struct cm_device_info *info = &stream->device->info;
    int64_t rows = layer->op == CM_EMBEDDING_BACKWARD ? layer->vocab : layer->rows;
    bool in_place = layer->op == CM_ADD
                        ? operands->y == operands->x || operands->y == operands->addend
                        : operands->dx && operands->dx == operands->x;
    /* A result that would not stay in the cache beside its input had better not pass through it. */
    struct cm_layer_cpu_call call = {
        cm_layer_call_of(layer, operands),
        !in_place && layer->width % CM_LINE_FLOATS == 0 &&
            4 * rows * layer->width > info->cache_bytes / 2,
    };
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_layer_cpu, info->isa), &call, sizeof call);
}

const struct cm_layer_impl cm_layer_simd = {
    {"simd", CM_CPU, .repeatable = true}, supports, workspace_bytes, launch};
