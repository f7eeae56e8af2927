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
    bool ours = problem->dtype == CM_BF16 || problem->dtype == CM_INT8;
    if (problem->dtype != CM_FP64 && problem->dtype != CM_FP32)
        return cm_error_set(why, "CBLAS has no %s product%s", cm_dtype_names[problem->dtype],
                            ours ? "; try impl=simd" : "");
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

static void multiply_one(const struct call *call, const struct cm_gemm_group *group, int64_t matrix)
{
    const struct cm_gemm *p = &call->problem;
    const struct cm_gemm_operands *x = &call->operands;
    int64_t step = matrix * cm_dtype_size(p->dtype);
    const void *a = (const char *)x->a + group->a + step * p->m * p->k;
    const void *b = (const char *)x->b + group->b + step * p->n * p->k;
    void *c = (char *)x->c + group->c + step * p->m * p->n;
    int rows = (int)group->rows, n = (int)p->n, k = (int)p->k;
    int a_step = cm_gemm_a_is_k_by_m(p) ? (int)p->m : k, b_step = cm_gemm_b_is_k_by_n(p) ? n : k;
    enum CBLAS_TRANSPOSE a_form = cm_gemm_a_is_k_by_m(p) ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE b_form = cm_gemm_b_is_k_by_n(p) ? CblasNoTrans : CblasTrans;
    if (p->dtype == CM_FP64)
        cblas_dgemm(CblasRowMajor, a_form, b_form, rows, n, k, 1, a, a_step, b, b_step,
                    x->accumulate, c, n);
    else
        cblas_sgemm(CblasRowMajor, a_form, b_form, rows, n, k, 1, a, a_step, b, b_step,
                    x->accumulate, c, n);
}

static void multiply(const void *arguments)
{
    const struct call *call = arguments;
    for (struct cm_gemm_group group = {0}; cm_gemm_next_group(&call->problem, &group);)
        for (int64_t matrix = 0; matrix < cm_gemm_batch(&call->problem); matrix++)
            multiply_one(call, &group, matrix);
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
