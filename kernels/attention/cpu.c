#include "kernels/attention/cpu.h"

static bool supports(const struct cm_attention *problem, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    return problem->dtype == CM_FP32 ||
           cm_error_set(why, "the CPU kernel has fp32, not %s", cm_dtype_names[problem->dtype]);
}

static int64_t workspace_bytes(const struct cm_attention *problem,
                               const struct cm_device_info *info)
{
    (void)problem;
    return (int64_t)info->units * CM_ATTENTION_THREAD_BYTES;
}

static void launch(void *plan, struct cm_stream *stream, const struct cm_attention *problem,
                   const struct cm_attention_operands *operands, void *workspace)
{
    (void)plan;
    struct cm_attention_call call = {*problem, *operands, workspace};
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_attention_cpu, stream->device->info.isa), &call,
                  sizeof call);
}

static int64_t backward_workspace_bytes(const struct cm_attention *problem,
                                        const struct cm_device_info *info)
{
    int64_t rows = cm_product(cm_product(problem->seq, problem->batch), problem->heads);
    int64_t threads_bytes = workspace_bytes(problem, info);
    return rows > (INT64_MAX - threads_bytes) / 4 ? INT64_MAX : threads_bytes + 4 * rows;
}

static void launch_backward(void *plan, struct cm_stream *stream,
                            const struct cm_attention *problem,
                            const struct cm_attention_backward_operands *operands, void *workspace)
{
    (void)plan;
    const struct cm_device_info *info = &stream->device->info;
    struct cm_attention_backward_call call = {
        *problem, *operands, workspace, (float *)workspace + workspace_bytes(problem, info) / 4};
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_attention_backward_cpu, info->isa), &call, sizeof call);
}

static const struct cm_attention_backward backward = {
    .repeatable = true,
    .workspace_bytes = backward_workspace_bytes,
    .launch = launch_backward,
};

const struct cm_attention_impl cm_attention_simd = {
    .impl = {"simd", CM_CPU, .repeatable = true},
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
    .backward = &backward,
};
