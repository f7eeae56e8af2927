#include "config.h"

#include "kernels/gemm/gemm.h"

const struct cm_impl *const cm_gemm_impls[] = {
    &cm_gemm_blas.impl,
#ifdef HAVE_CUDA
    &cm_gemm_cublaslt.impl,
#endif
    NULL,
};

struct cm_buffer *cm_gemm_prepare(struct cm_case *c, const struct cm_gemm *problem)
{
    struct cm_error why = {0};
    if (!cm_gemm_impl(c)->supports(problem, c->info, &why))
        cm_skip(c, "%s", why.text);
    return cm_scratch(c, "workspace", CM_FP32, cm_gemm_impl(c)->workspace_bytes / 4);
}
