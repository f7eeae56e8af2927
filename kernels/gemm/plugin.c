/* A plug-in, as an implementation of gemm.h. */
#include "kernels/gemm/gemm.h"

enum { USUAL_ALIGNMENT = 64, QUANTISED_RUN = 32 };

struct plan {
    struct clustermark_gemm arguments;
    struct cm_plugged *plugged;
};

static struct clustermark_gemm arguments_of(const struct cm_gemm *p)
{
    return (struct clustermark_gemm){
        .type = cm_plugged_type(p->dtype),
        .c_type = cm_plugged_type(p->dtype == CM_TF32 ? CM_FP32 : cm_gemm_types(p).c),
        .m = p->m,
        .n = p->n,
        .k = p->k,
        .batch = cm_gemm_batch(p),
        .groups = cm_gemm_groups(p),
        .group_rows = p->group_rows,
        .a_transposed = cm_gemm_a_is_k_by_m(p),
        .b_transposed = cm_gemm_b_is_k_by_n(p),
        .accumulate = p->accumulates,
        .fast_accumulate = p->fast_accum,
        .alignment = USUAL_ALIGNMENT,
        .scale = 1,
    };
}

/* What the inputs can be made for. The plug-in itself is asked by the next two. */
static bool supports(const struct cm_gemm *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    if (cm_gemm_types(p).block && p->k % QUANTISED_RUN)
        return cm_error_set(why, "%s needs k to be a multiple of %d", cm_dtype_names[p->dtype],
                            QUANTISED_RUN);
    return p->dtype != CM_NVFP4 || p->trans == CM_GEMM_TN ||
           cm_error_set(why, "nvfp4 has only trans=tn");
}

struct cm_buffer *cm_gemm_plugin_plan(struct cm_case *c, const struct cm_gemm *p)
{
    struct clustermark_gemm arguments = arguments_of(p);
    return cm_plugged_plan(c, &arguments);
}

static void *plan(struct cm_case *c, const struct cm_gemm *p, const struct cm_gemm_layout *layout)
{
    struct plan *kept = cm_host_alloc(c, 1, sizeof *kept);
    if (!kept)
        return NULL;
    int all = USUAL_ALIGNMENT | layout->a_alignment | layout->b_alignment | layout->c_alignment;
    kept->arguments = arguments_of(p);
    kept->arguments.alignment = all & -all;
    kept->plugged = cm_plugged_prepare(c, &kept->arguments, sizeof kept->arguments);
    return kept->plugged ? kept : NULL;
}

static void launch(void *plan, struct cm_stream *stream, const struct cm_gemm_operands *x)
{
    const struct plan *kept = plan;
    struct clustermark_gemm arguments = kept->arguments;
    bool scaled = arguments.type >= CLUSTERMARK_FP8_E4M3 && arguments.type <= CLUSTERMARK_NVFP4;
    arguments.accumulate = x->accumulate;
    arguments.scale = scaled ? x->scale : 1;
    arguments.a = x->a;
    arguments.b = x->b;
    arguments.c = x->c;
    arguments.a_scales = x->a_scales;
    arguments.b_scales = x->b_scales;
    cm_plugged_run(kept->plugged, stream, &arguments);
}

const struct cm_gemm_impl cm_gemm_plugin = {.supports = supports, .plan = plan, .launch = launch};
