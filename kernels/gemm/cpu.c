/* GEMM on the CPU in the types that CBLAS lacks. Threads take whole blocks of C, and never meet. */
#include "kernels/counts.h"
#include "kernels/gemm/dot.h"

#include <omp.h>

struct plan {
    struct cm_gemm problem;
    int threads;
    int64_t most_rows, most_columns; /* of a block */
    struct cm_dot_scratch *scratch;
};

struct call {
    const struct plan *plan;
    struct cm_gemm_operands operands;
};

static bool supports(const struct cm_gemm *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    const char *name = cm_dtype_names[p->dtype];
    if (p->dtype != CM_BF16 && p->dtype != CM_INT8)
        return cm_error_set(why, "simd has bf16 and int8, not %s", name);
    const char *needed = p->dtype == CM_INT8 ? "VNNI" : "BF16";
    if (!cm_dot_is_possible(p->dtype))
        return cm_error_set(why, "%s needs AVX-512 %s, which this CPU or build lacks", name,
                            needed);
    return info->isa == CM_AVX512 ||
           cm_error_set(why, "%s needs AVX-512 %s, and CLUSTERMARK_ISA is %s", name, needed,
                        cm_isa_names[info->isa]);
}

/* The length, a multiple of `unit`, of even pieces that are no longer than `most`. */
static int64_t piece_of(int64_t size, int64_t most, int64_t unit)
{
    return cm_pieces(cm_pieces(size, cm_pieces(size, most)), unit) * unit;
}

/*
 * Large blocks pack the inputs fewer times, but small ones share out more evenly. This takes the
 * size at which the busiest thread has the least to do, with packing at the cost of so many rows.
 */
static void choose_blocks(struct plan *plan)
{
    enum { PACKING = 32 };
    const struct cm_gemm *p = &plan->problem;
    int64_t m = cm_pieces(p->m + !p->m, cm_gemm_groups(p));
    int64_t matrices = cm_gemm_groups(p) * cm_gemm_batch(p), least = INT64_MAX;
    for (int64_t most_rows = CM_DOT_ROWS; most_rows >= CM_DOT_PANEL_ROWS; most_rows /= 2)
        for (int64_t most = CM_DOT_COLUMNS; most > 0; most -= CM_DOT_TILE_COLUMNS) {
            int64_t rows = piece_of(m, most_rows, CM_DOT_PANEL_ROWS);
            int64_t columns = piece_of(p->n, most, CM_DOT_TILE_COLUMNS);
            int64_t blocks = matrices * cm_pieces(m, rows) * cm_pieces(p->n, columns);
            int64_t cost =
                cm_pieces(blocks, plan->threads) * (rows + PACKING) * (columns + PACKING);
            if (cost < least) {
                least = cost;
                plan->most_rows = most_rows;
                plan->most_columns = columns;
            }
        }
}

static void *make_plan(struct cm_case *c, const struct cm_gemm *problem,
                       const struct cm_gemm_layout *layout)
{
    (void)layout;
    char *memory = cm_host_alloc(c, 1, c->info->units * sizeof(struct cm_dot_scratch) + 64);
    struct plan *plan = memory ? cm_host_alloc(c, 1, sizeof *plan) : NULL;
    if (!plan)
        return NULL;
    *plan = (struct plan){*problem, c->info->units};
    plan->scratch = (struct cm_dot_scratch *)(memory + -(uintptr_t)memory % 64);
    choose_blocks(plan);
    return plan;
}

static struct cm_dot_rows rows_of(const char *matrix, int64_t rows, int64_t k, bool transposed,
                                  int64_t size)
{
    return transposed ? (struct cm_dot_rows){matrix, rows, size, rows * size}
                      : (struct cm_dot_rows){matrix, rows, k * size, size};
}

static struct cm_dot_block whole_of(const struct call *call, const struct cm_gemm_group *group,
                                    int64_t matrix)
{
    const struct cm_gemm *p = &call->plan->problem;
    const struct cm_gemm_operands *x = &call->operands;
    struct cm_gemm_types types = cm_gemm_types(p);
    int64_t size = cm_dtype_size(types.a), c_step = p->n * cm_dtype_size(types.c);
    const char *a = (const char *)x->a + group->a + matrix * p->m * p->k * size;
    const char *b = (const char *)x->b + group->b + matrix * p->n * p->k * size;
    struct cm_dot_block whole = {
        types,
        rows_of(a, p->m, p->k, cm_gemm_a_is_k_by_m(p), size),
        rows_of(b, p->n, p->k, cm_gemm_b_is_k_by_n(p), size),
        p->k,
        (char *)x->c + group->c + matrix * p->m * c_step,
        c_step,
        x->accumulate,
    };
    whole.a.count = group->rows;
    return whole;
}

static void keep_rows(struct cm_dot_rows *rows, int64_t first, int64_t most)
{
    rows->data += first * rows->row_step;
    rows->count = cm_smaller(rows->count - first, most);
}

/* Every thread calls it. */
static void share_group(const struct call *call, const struct cm_gemm_group *group)
{
    const struct plan *plan = call->plan;
    int64_t rows = piece_of(group->rows, plan->most_rows, CM_DOT_PANEL_ROWS);
    int64_t columns = plan->most_columns, across = cm_pieces(plan->problem.n, columns);
    int64_t blocks = cm_pieces(group->rows, rows) * across;
#pragma omp for schedule(dynamic) nowait
    for (int64_t i = 0; i < cm_gemm_batch(&plan->problem) * blocks; i++) {
        struct cm_dot_block block = whole_of(call, group, i / blocks);
        int64_t top = i % blocks / across * rows, left = i % across * columns;
        keep_rows(&block.a, top, rows);
        keep_rows(&block.b, left, columns);
        block.c += top * block.c_step + left * cm_dtype_size(block.types.c);
        cm_dot_multiply(&block, &plan->scratch[omp_get_thread_num()]);
    }
}

static void multiply(const void *arguments)
{
    const struct call *call = arguments;
#pragma omp parallel num_threads(call->plan->threads)
    for (struct cm_gemm_group group = {0}; cm_gemm_next_group(&call->plan->problem, &group);)
        share_group(call, &group);
}

static void launch(void *plan, struct cm_stream *stream, const struct cm_gemm_operands *operands)
{
    struct call call = {plan, *operands};
    cm_cpu_launch(stream, multiply, &call, sizeof call);
}

/* Each sum runs along k in one order, whichever thread has it. */
const struct cm_gemm_impl cm_gemm_simd = {
    .impl = {"simd", CM_CPU, .repeatable = true},
    .supports = supports,
    .plan = make_plan,
    .launch = launch,
};
