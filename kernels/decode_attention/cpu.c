#include "kernels/decode_attention/cpu.h"

static bool supports(const struct cm_decode *problem, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    return problem->dtype == CM_FP32 ||
           cm_error_set(why, "the CPU kernel has fp32, not %s", cm_dtype_names[problem->dtype]);
}

static void launch(struct cm_stream *stream, const struct cm_decode_layout *layout,
                   const struct cm_decode_operands *operands)
{
    struct cm_decode_call call = {*layout, *operands};
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_decode_cpu, stream->device->info.isa), &call,
                  sizeof call);
}

const struct cm_decode_impl cm_decode_simd = {
    .impl = {"simd", CM_CPU, .repeatable = true},
    .workers_per_unit = 1,
    .free_rows = 2 * CM_DECODE_CPU_ROWS,
    .supports = supports,
    .launch = launch,
};
