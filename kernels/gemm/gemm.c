#include "config.h"

#include "kernels/gemm/gemm.h"

const struct cm_impl *const cm_gemm_impls[] = {
    &cm_gemm_blas.impl,
#ifdef HAVE_CUDA
    &cm_gemm_cublaslt.impl,
    &cm_gemm_mma.impl,
    &cm_gemm_wgmma.impl,
#endif
    NULL,
};

bool cm_gemm_is_plain(const struct cm_gemm *p, const char *impl, struct cm_error *why)
{
    return p->dtype == CM_FP16 || p->dtype == CM_BF16 ||
           cm_error_set(why, "%s has fp16 and bf16, not %s", impl, cm_dtype_names[p->dtype]);
}

struct cm_buffer *cm_gemm_prepare(struct cm_case *c, const struct cm_gemm *problem)
{
    struct cm_error why = {0};
    if (!cm_gemm_impl_of(c)->supports(problem, c->info, &why))
        cm_skip(c, "%s", why.text);
    return cm_scratch(c, "workspace", CM_FP32, cm_gemm_impl_of(c)->workspace_bytes / 4);
}
