#include "kernels/quant_gemm/cpu.h"

static bool supports(const struct cm_quant_gemm *problem, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    return problem->dtype == CM_FP32 ||
           cm_error_set(why, "the CPU kernel has fp32, not %s", cm_dtype_names[problem->dtype]);
}

static int64_t workspace_bytes(const struct cm_quant_gemm *problem,
                               const struct cm_device_info *info)
{
    (void)info;
    return problem->m * cm_quant_cpu_factors(problem) * (int64_t)sizeof(float);
}

static void pack(const struct cm_quant_gemm *p, const int8_t *codes, uint32_t *packed)
{
    int64_t stride = cm_quant_padded_k(p);
    for (int64_t first = 0; first < stride; first += 32 / p->bits) {
        for (int feature = 0; feature < CM_QUANT_PANEL; feature++) {
            const int8_t *own = codes + feature * stride + first;
            uint32_t word = 0;
            for (int i = 0; i < 32 / p->bits; i++)
                word |= (uint32_t)(own[i] + cm_quant_cpu_bias(p->bits, i)) << i * p->bits;
            *packed++ = word;
        }
    }
}

static void launch(void *plan, struct cm_stream *stream, const struct cm_quant_gemm *problem,
                   const struct cm_quant_operands *operands)
{
    (void)plan;
    struct cm_quant_call call = {*problem, *operands};
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_quant_cpu, stream->device->info.isa), &call,
                  sizeof call);
}

const struct cm_quant_impl cm_quant_simd = {
    .impl = {"simd", CM_CPU, .repeatable = true},
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .pack = pack,
    .launch = launch,
};
