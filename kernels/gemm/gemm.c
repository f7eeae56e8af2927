#include "config.h"

#include "kernels/gemm/gemm.h"

#include "kernels/gemm/scales.h"

const struct cm_impl *const cm_gemm_impls[] = {
    &cm_gemm_blas.impl,
    &cm_gemm_simd.impl,
#ifdef HAVE_CUDA
    &cm_gemm_cublaslt.impl,
    &cm_gemm_mma.impl,
    &cm_gemm_wgmma.impl,
#endif
    NULL,
};

const char *const cm_gemm_trans_names[] = {"tn", "nn", "nt", "tt", NULL};

/* No library multiplies E5M2 by itself. Training pairs gradients in E5M2 with weights in E4M3. */
struct cm_gemm_types cm_gemm_types(const struct cm_gemm *p)
{
    enum cm_dtype dtype = p->dtype, narrow_sum = p->wide_output ? CM_FP32 : CM_BF16;
    switch (dtype) {
    case CM_FP16:
    case CM_BF16:
        return (struct cm_gemm_types){dtype, dtype, p->wide_output ? CM_FP32 : dtype, 1};
    case CM_FP8_E4M3:
    case CM_FP8_E5M2:
        return (struct cm_gemm_types){dtype, CM_FP8_E4M3, narrow_sum, 1};
    case CM_MXFP8:
        return (struct cm_gemm_types){CM_FP8_E4M3, CM_FP8_E4M3, narrow_sum, 1, 32};
    case CM_NVFP4:
        return (struct cm_gemm_types){CM_UINT8, CM_UINT8, narrow_sum, 2, 16};
    case CM_INT8:
        return (struct cm_gemm_types){dtype, dtype, CM_INT32, 1};
    default:
        return (struct cm_gemm_types){dtype, dtype, dtype, 1};
    }
}

bool cm_gemm_next_group(const struct cm_gemm *p, struct cm_gemm_group *g)
{
    struct cm_gemm_types types = cm_gemm_types(p);
    int64_t batch = cm_gemm_batch(p), blocks = types.block ? p->k / types.block : 0;
    g->first_row += g->rows;
    g->a_scales += batch * cm_scale_bytes(g->rows, blocks);
    while (g->next < cm_gemm_groups(p) && cm_gemm_rows(p, g->next) == 0)
        g->next++;
    if (g->next == cm_gemm_groups(p))
        return false;
    int64_t row_bytes = p->k / types.packed * cm_dtype_size(types.a), group = g->next++;
    g->rows = cm_gemm_rows(p, group);
    g->a = g->first_row * (cm_gemm_a_is_k_by_m(p) ? cm_dtype_size(types.a) : row_bytes);
    g->b = group * batch * p->n * row_bytes;
    g->c = g->first_row * p->n * cm_dtype_size(types.c);
    g->b_scales = group * batch * cm_scale_bytes(p->n, blocks);
    return true;
}

bool cm_gemm_is_plain(const struct cm_gemm *p, const char *impl, struct cm_error *why)
{
    if (p->trans != CM_GEMM_TN)
        return cm_error_set(why, "%s has only trans=tn", impl);
    if (cm_gemm_batch(p) > 1 || cm_gemm_groups(p) > 1)
        return cm_error_set(why, "%s has no batches or groups", impl);
    if (p->wide_output)
        return cm_error_set(why, "%s has no output wider than its inputs", impl);
    return p->dtype == CM_FP16 || p->dtype == CM_BF16 ||
           cm_error_set(why, "%s has fp16 and bf16, not %s", impl, cm_dtype_names[p->dtype]);
}

/* What no implementation could do otherwise. */
static bool is_sound(const struct cm_gemm *p, struct cm_error *why)
{
    enum { LONGEST_INT8_SUM = INT32_MAX / (INT8_MAX * INT8_MAX) };
    if (p->fast_accum && !cm_dtype_is_fp8(p->dtype))
        return cm_error_set(why, "fast_accum is for fp8_e4m3 and fp8_e5m2");
    if (p->dtype == CM_INT8 && p->k > LONGEST_INT8_SUM)
        return cm_error_set(why, "int32 sums can overflow with k above %d", LONGEST_INT8_SUM);
    return true;
}

struct cm_buffer *cm_gemm_prepare(struct cm_case *c, const struct cm_gemm *problem)
{
    struct cm_error why = {0};
    const struct cm_gemm_impl *impl = cm_gemm_impl_of(c);
    if (!is_sound(problem, &why) || !impl->supports(problem, c->info, &why))
        cm_skip(c, "%s", why.text);
    if (cm_is_plugged(c))
        return cm_gemm_plugin_plan(c, problem);
    return cm_scratch(c, "workspace", CM_FP32,
                      cm_gemm_streams(problem) * impl->workspace_bytes / 4);
}
