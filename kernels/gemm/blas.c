/* GEMM on the CPU, through CBLAS. */
#include "config.h"

#include "kernels/gemm/gemm.h"

#include "kernels/counts.h"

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
    int threads;  /* ours, which each make a tile of C; 1 where the library has its own */
    int restored; /* in a trial, the library's threads; else 0 */
    struct cm_gemm_operands operands;
};

struct range {
    int first, count;
};

/* Tiles start at multiples of the first. Fewer multiply-adds than the second are not shared. */
enum { TILE_STEP = 16, LEAST_SHARED = 1 << 18 };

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
    int threads = 1;
#ifdef HAVE_OPENBLAS
    /*
     * Its own threads would otherwise fill every CPU that the rank shares with others. Between a
     * model's other kernels they and OpenMP's would spin on the same cores, for a fifth of the
     * rate.
     */
    if (c->work.tokens > 0)
        threads = c->info->units;
    openblas_set_num_threads(c->info->units / threads);
#endif
    struct call *kept = cm_host_alloc(c, 1, sizeof *kept);
    if (kept)
        *kept = (struct call){*problem, threads, c->on_trial ? c->info->units / threads : 0};
    return kept;
}

static void multiply_tile(const struct call *call, const struct cm_gemm_group *group,
                          int64_t matrix, struct range rows, struct range columns)
{
    const struct cm_gemm *p = &call->problem;
    const struct cm_gemm_operands *x = &call->operands;
    bool a_turned = cm_gemm_a_is_k_by_m(p), b_turned = cm_gemm_b_is_k_by_n(p);
    int64_t size = cm_dtype_size(p->dtype);
    int64_t a_first = matrix * p->m * p->k + rows.first * (a_turned ? 1 : p->k);
    int64_t b_first = matrix * p->n * p->k + columns.first * (b_turned ? 1 : p->k);
    const void *a = (const char *)x->a + group->a + size * a_first;
    const void *b = (const char *)x->b + group->b + size * b_first;
    void *c =
        (char *)x->c + group->c + size * ((matrix * p->m + rows.first) * p->n + columns.first);
    int n = (int)p->n, k = (int)p->k, a_step = a_turned ? (int)p->m : k, b_step = b_turned ? n : k;
    enum CBLAS_TRANSPOSE a_form = a_turned ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE b_form = b_turned ? CblasNoTrans : CblasTrans;
    if (p->dtype == CM_FP64)
        cblas_dgemm(CblasRowMajor, a_form, b_form, rows.count, columns.count, k, 1, a, a_step, b,
                    b_step, x->accumulate, c, n);
    else
        cblas_sgemm(CblasRowMajor, a_form, b_form, rows.count, columns.count, k, 1, a, a_step, b,
                    b_step, x->accumulate, c, n);
}

static struct range share_of(int64_t length, int share, int shares)
{
    int64_t steps = cm_pieces(length, TILE_STEP), first = steps * share / shares * TILE_STEP;
    int64_t end = cm_smaller(steps * (share + 1) / shares * TILE_STEP, length);
    return (struct range){(int)first, (int)(end - first)};
}

/* The tiles down C that leave each thread the least of A and B to pack. */
static int tiles_down(int64_t rows, int64_t columns, int threads)
{
    int best = 1;
    for (int down = 2; down <= threads; down++)
        if (threads % down == 0 &&
            rows / down + columns * down / threads < rows / best + columns * best / threads)
            best = down;
    return best;
}

static void multiply_one(const struct call *call, const struct cm_gemm_group *group, int64_t matrix)
{
    const struct cm_gemm *p = &call->problem;
    int threads = (double)group->rows * p->n * p->k < LEAST_SHARED ? 1 : call->threads;
    if (threads == 1) {
        multiply_tile(call, group, matrix, share_of(group->rows, 0, 1), share_of(p->n, 0, 1));
        return;
    }
    int down = tiles_down(group->rows, p->n, threads);
#pragma omp parallel for num_threads(threads)
    for (int tile = 0; tile < threads; tile++)
        multiply_tile(call, group, matrix, share_of(group->rows, tile % down, down),
                      share_of(p->n, tile / down, threads / down));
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
    struct call call = *(const struct call *)kept;
    call.operands = *operands;
#ifdef HAVE_OPENBLAS
    /* A candidate may have lowered the count, to call the BLAS from its own threads. */
    if (call.restored)
        openblas_set_num_threads(call.restored);
#endif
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
