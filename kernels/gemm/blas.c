/* GEMM on the CPU, through CBLAS. */
#include "config.h"

#include "kernels/gemm/gemm.h"

#include <cblas.h>
#include <limits.h>
#include <stdio.h>

/* OpenBLAS gives each thread fixed blocks of C. Others, such as MKL, make no promise by default. */
#ifdef HAVE_OPENBLAS
#define REPEATABLE true
#else
#define REPEATABLE false
#endif

struct call {
    struct cm_gemm problem;
    struct cm_gemm_operands operands;
};

static bool supports(const struct cm_gemm *problem, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)info;
    if (problem->dtype != CM_FP64 && problem->dtype != CM_FP32)
        return cm_error_set(why, "CBLAS has no %s product", cm_dtype_names[problem->dtype]);
    if (problem->m > INT_MAX || problem->n > INT_MAX || problem->k > INT_MAX)
        return cm_error_set(why, "CBLAS takes dimensions below 2^31");
    return true;
}

static void *plan(struct cm_case *c, const struct cm_gemm *problem,
                  const struct cm_gemm_layout *layout)
{
    (void)layout;
#ifdef HAVE_OPENBLAS
    /* Its own threads would otherwise fill every CPU that the rank shares with others. */
    openblas_set_num_threads(c->info->units);
#endif
    struct cm_gemm *kept = cm_host_alloc(c, 1, sizeof *kept);
    if (kept)
        *kept = *problem;
    return kept;
}

static void multiply(const void *arguments)
{
    const struct call *call = arguments;
    const struct cm_gemm_operands *x = &call->operands;
    int m = (int)call->problem.m, n = (int)call->problem.n, k = (int)call->problem.k;
    if (call->problem.dtype == CM_FP64)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, x->a, k, x->b, k,
                    x->accumulate, x->c, n);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, x->a, k, x->b, k,
                    x->accumulate, x->c, n);
}

static void launch(void *kept, struct cm_stream *stream, const struct cm_gemm_operands *operands)
{
    struct call call = {*(const struct cm_gemm *)kept, *operands};
    cm_cpu_launch(stream, multiply, &call, sizeof call);
}

/* OpenBLAS names the kernels that it chose: on a CPU that it does not know they are slow ones. */
static void version(char *text, size_t size)
{
#ifdef HAVE_OPENBLAS
    snprintf(text, size, "%s", openblas_get_config());
#else
    snprintf(text, size, "unknown");
#endif
}

const struct cm_gemm_impl cm_gemm_blas = {
    .impl = {"blas", CM_CPU, "cblas", version, REPEATABLE},
    .supports = supports,
    .plan = plan,
    .launch = launch,
};
