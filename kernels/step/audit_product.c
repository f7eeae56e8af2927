/* The audit of a product: one tile of C, from whole rows of A and B. */
#include "kernels/step/auditor.h"

#include <inttypes.h>

/* Terms that are read at once, and that are added between two looks at the sum so far. */
enum { DEPTH = 4096, STRETCH = 128 };

/* The tile's rows of A or of B. */
struct factor {
    const void *matrices;
    int64_t rows; /* of a whole matrix */
    bool k_first; /* it is stored k x rows */
    struct cm_extent span;
    double *stored, *values; /* some terms: as they are stored, and a row after a row */
};

struct sum {
    double value, squares, peak;
};

/* A thousandth of the product's work, within limits; a tiny one is checked whole. */
static void choose_tile(struct cm_audit_turn *turn, const struct cm_gemm *p, struct factor *a,
                        struct factor *b)
{
    double work = fmin(fmax((double)p->m * p->n * p->k / 1024, 0x1p17), 0x1p22);
    int64_t area = (int64_t)fmin(fmax(work / p->k, 64), 0x1p16);
    int64_t longest = (int64_t)fmax(0x1p19 / p->k, 8), side = (int64_t)sqrt((double)area);
    int64_t rows = p->n < side ? area / p->n : side;
    a->span = cm_choose_extent(turn, p->m, cm_smaller(rows, longest));
    b->span = cm_choose_extent(turn, p->n, cm_smaller(area / a->span.count, longest));
}

static void make_room(struct cm_audit *audit, const struct cm_gemm *p, struct factor *f)
{
    int64_t count = f->span.count * cm_smaller(DEPTH, p->k);
    f->values = cm_audit_room(audit, count, sizeof(double));
    f->stored = f->k_first ? cm_audit_room(audit, count, sizeof(double)) : f->values;
}

static void read_terms(struct cm_stream *stream, const struct cm_gemm *p, const struct factor *f,
                       int64_t matrix, struct cm_extent terms)
{
    struct cm_extent down = f->k_first ? terms : f->span, across = f->k_first ? f->span : terms;
    int64_t stride = f->k_first ? f->rows : p->k;
    int64_t first = matrix * f->rows * p->k + down.first * stride + across.first;
    cm_view_read(
        stream,
        &(struct cm_view){NULL, f->matrices, p->dtype, first, down.count, across.count, stride},
        f->stored);
    for (int64_t start = 0; f->k_first && start < terms.count; start += STRETCH)
        for (int64_t row = 0; row < f->span.count; row++)
            for (int64_t l = start; l < cm_smaller(start + STRETCH, terms.count); l++)
                f->values[row * terms.count + l] = f->stored[l * f->span.count + row];
}

static void add_terms(struct sum *sum, const double *a, const double *b, int64_t count)
{
    for (int64_t start = 0; start < count; start += STRETCH) {
        int64_t end = cm_smaller(start + STRETCH, count);
        double value = 0, squares = 0;
#pragma omp simd reduction(+ : value, squares)
        for (int64_t l = start; l < end; l++) {
            double term = a[l] * b[l];
            value += term;
            squares += term * term;
        }
        sum->value += value;
        sum->squares += squares;
        sum->peak = fabs(sum->value) > sum->peak ? fabs(sum->value) : sum->peak;
    }
}

/*
 * Each addition errs in proportion to the sum so far, however little of that is left at the end.
 * Tensor cores truncate every term, so their error can grow with k. Rounding lets it grow so only
 * within one of the blocks that a CPU's kernels cut k into.
 */
static struct cm_expected bound_of(const struct cm_gemm *p, struct sum sum, double before)
{
    double k = (double)p->k, root = sqrt(sum.squares);
    bool rounds = p->dtype == CM_FP32 || p->dtype == CM_FP64;
    double additions = 16 + 4 * sqrt(k) + (rounds ? fmin(k, 256) : k);
    double slack = CM_FP32_UNIT * additions * (sum.peak + root + fabs(before));
    /* A library may round the product before it adds it to C. */
    if (before != 0)
        slack += ldexp(fabs(sum.value), -cm_dtype_bits(cm_gemm_types(p).c));
    return (struct cm_expected){before + sum.value, slack + k * cm_least_error(CM_FP32)};
}

static struct sum *multiply(struct cm_audit *audit, const struct cm_gemm *p, struct factor *a,
                            struct factor *b, int64_t matrix)
{
    struct sum *sums = cm_audit_room(audit, a->span.count * b->span.count, sizeof *sums);
    make_room(audit, p, a);
    make_room(audit, p, b);
    for (int64_t from = 0; from < p->k; from += DEPTH) {
        struct cm_extent terms = {from, cm_smaller(DEPTH, p->k - from)};
        read_terms(audit->c->stream, p, a, matrix, terms);
        read_terms(audit->c->stream, p, b, matrix, terms);
        for (int64_t i = 0; i < a->span.count; i++)
            for (int64_t j = 0; j < b->span.count; j++)
                add_terms(&sums[i * b->span.count + j], a->values + i * terms.count,
                          b->values + j * terms.count, terms.count);
    }
    return sums;
}

void cm_audit_product(struct cm_audit *audit, const struct cm_gemm *p,
                      const struct cm_gemm_operands *x)
{
    if (!cm_audit_begin(audit, (int64_t[CM_SHAPE_NUMBERS]){-1, p->m, p->n, p->k, p->trans},
                        "product trans=%s m=%" PRId64 " n=%" PRId64 " k=%" PRId64,
                        cm_gemm_trans_names[p->trans], p->m, p->n, p->k))
        return;
    if (p->group_rows || p->dtype == CM_TF32 || cm_gemm_is_quantised(p->dtype)) {
        cm_audit_give_up(audit, "the audit has no reference for groups, tf32 or quantised types");
        return;
    }
    struct factor a = {x->a, p->m, cm_gemm_a_is_k_by_m(p)};
    struct factor b = {x->b, p->n, cm_gemm_b_is_k_by_n(p)};
    choose_tile(&audit->turn, p, &a, &b);
    int64_t matrix = cm_choose_extent(&audit->turn, cm_gemm_batch(p), 1).first;
    int64_t first = (matrix * p->m + a.span.first) * p->n + b.span.first;
    struct cm_view tile = {"C", x->c, cm_gemm_types(p).c, first, a.span.count, b.span.count, p->n};

    const struct sum *sums = multiply(audit, p, &a, &b, matrix);
    const double *before = x->accumulate ? cm_audit_read(audit, tile) : NULL;
    struct cm_expected *bounds = cm_audit_expect(audit, tile);
    for (int64_t i = 0; i < tile.rows * tile.width; i++)
        bounds[i] = bound_of(p, sums[i], before ? before[i] : 0);
}
