/*
 * The verifier of quant_gemm. With x the signs of one run of features, C x must equal A (W^T x).
 * A run is a single feature unless that would take too long.
 */
#include "kernels/counts.h"
#include "kernels/quant_gemm/quant_gemm.h"

#include <math.h>
#include <omp.h>

enum { WIDEST_RUN = 64, GRADED_TOKENS = 16, GRADED_FEATURES = 256 };

/* Room for one feature's weights. */
struct row {
    float *real, *scales;
    int8_t *codes;
    double *folded;
};

static int64_t run_width(const struct cm_quant_gemm *p)
{
    int64_t width = 1;
    while (width < WIDEST_RUN && (double)p->m * p->n * p->k / width > 0x1p31)
        width *= 2;
    return width;
}

static double sign_of(const struct cm_quant_check *check, int64_t feature)
{
    return 1 - 2.0 * (int)(cm_hash(~check->weights.key, feature) >> 63);
}

/* Eight times a bound on a run's rounding noise, relative to the scale of its elements. */
static double tolerance(const struct cm_quant_gemm *p, double slack)
{
    /* Each weight may be rounded to the type once it is scaled, and so is the result. */
    double roundings = 0.6 * (ldexp(1, -cm_dtype_bits(p->dtype)) + slack);
    /* Tensor cores truncate their sums, so that error grows with k and not with its root. */
    double truncations = p->dtype == CM_FP32 ? 0 : (double)p->k / 8;
    double noise = roundings + 0x1p-24 * (16 + sqrt((double)p->k) + truncations);
    return 8 * (sqrt((double)run_width(p)) + 1) * noise;
}

static bool make_rows(struct cm_case *c, int64_t k, struct row *rows, int count)
{
    bool made = rows;
    for (int i = 0; made && i < count; i++) {
        rows[i] = (struct row){cm_host_alloc(c, k, sizeof(float)),
                               cm_host_alloc(c, k / CM_QUANT_SMALLEST_GROUP + 1, sizeof(float)),
                               cm_host_alloc(c, k, 1), cm_host_alloc(c, k, sizeof(double))};
        made = rows[i].real && rows[i].scales && rows[i].codes && rows[i].folded;
    }
    return made;
}

/* Adds a feature's quantised weights, times `sign`, to `folded`. Gives the sum of their squares. */
static double fold(const struct cm_quant_weights *w, int64_t feature, double sign,
                   const struct row *row)
{
    const struct cm_quant_gemm *p = &w->problem;
    cm_quant_real_row(w, feature, row->real);
    cm_quantise_row(p, row->real, row->codes, row->scales);
    double squares = 0;
    for (int64_t first = 0; first < p->k; first += p->group_size) {
        double scale = sign * row->scales[first / p->group_size];
        int64_t end = cm_smaller(first + p->group_size, p->k);
#pragma omp simd reduction(+ : squares)
        for (int64_t l = first; l < end; l++) {
            double weight = scale * row->codes[l];
            row->folded[l] += weight;
            squares += weight * weight;
        }
    }
    return squares;
}

static double dot(const struct cm_quant_check *check, int64_t token, const double *weights)
{
    enum { SUMS = 8 }; /* apart, so that none waits for the one before */
    int64_t k = check->weights.problem.k, l = 0;
    const float *a = check->activations + token * k;
    double sums[SUMS] = {0}, sum = 0;
    for (; l + SUMS <= k; l += SUMS) {
#pragma GCC unroll 8
        for (int i = 0; i < SUMS; i++)
            sums[i] += a[l + i] * weights[l + i];
    }
    for (; l < k; l++)
        sum += a[l] * weights[l];
    for (int i = 0; i < SUMS; i++)
        sum += sums[i];
    return sum;
}

static void project_run(struct cm_quant_check *check, int64_t run, int64_t runs,
                        const struct row *row)
{
    const struct cm_quant_gemm *p = &check->weights.problem;
    int64_t first = run * run_width(p), count = cm_smaller(run_width(p), p->n - first);
    double squares = 0;
    memset(row->folded, 0, p->k * sizeof *row->folded);
    for (int64_t j = first; j < first + count; j++)
        squares += fold(&check->weights, j, sign_of(check, j), row);
    /* An activation's square has a mean of a third. Below 2^-14, fp16 loses its precision. */
    check->scales[run] = fmax(sqrt(squares / (double)count / 3) * check->a.scale,
                              p->dtype == CM_FP16 ? 0x1p-14 : 0x1p-14 * check->a.scale);
    for (int64_t i = 0; i < p->m; i++)
        check->projections[i * runs + run] = dot(check, i, row->folded);
}

static bool project(struct cm_case *c, struct cm_quant_check *check, int64_t runs)
{
    const struct cm_quant_gemm *p = &check->weights.problem;
    struct row *rows = cm_host_alloc(c, omp_get_max_threads(), sizeof *rows);
    check->activations = cm_host_alloc(c, p->m * p->k, sizeof(float));
    check->scales = cm_host_alloc(c, runs, sizeof(double));
    if (!make_rows(c, p->k, rows, omp_get_max_threads()) || !check->activations || !check->scales)
        return false;
    check->projections = cm_host_alloc(c, p->m * runs, sizeof(double));
    if (!check->projections)
        return false;
#pragma omp parallel for
    for (int64_t i = 0; i < p->m * p->k; i++)
        check->activations[i] = (float)cm_pattern_value(&check->a, i);
#pragma omp parallel for
    for (int64_t run = 0; run < runs; run++)
        project_run(check, run, runs, &rows[omp_get_thread_num()]);
    return true;
}

/* Works out each element of a run that failed, to name the worst. */
static void blame(struct cm_case *c, const struct cm_quant_check *check, int64_t token,
                  int64_t first, int64_t end, const double *actual)
{
    const struct cm_quant_gemm *p = &check->weights.problem;
    struct row row;
    int64_t worst = first;
    double largest = -1, wanted = NAN;
    bool made = make_rows(c, p->k, &row, 1);
    for (int64_t j = first; made && j < end && !isnan(largest); j++) {
        memset(row.folded, 0, p->k * sizeof *row.folded);
        fold(&check->weights, j, 1, &row);
        double sum = dot(check, token, row.folded);
        if (!(fabs(actual[j] - sum) <= largest)) {
            largest = fabs(actual[j] - sum);
            wanted = sum;
            worst = j;
        }
    }
    cm_wrong(c, check->c, token * p->n + worst, wanted, actual[worst]);
}

void cm_quant_verify(struct cm_case *c, struct cm_quant_check *check)
{
    const struct cm_quant_gemm *p = &check->weights.problem;
    int64_t width = run_width(p), runs = cm_pieces(p->n, width);
    double *actual = cm_host_alloc(c, p->n, sizeof *actual), limit = tolerance(p, c->slack),
           largest = 0;
    if (!actual || (!check->projections && !project(c, check, runs)))
        return;
    for (int64_t i = 0; i < p->m * runs && largest <= limit; i++) {
        int64_t token = i / runs, first = i % runs * width, end = cm_smaller(first + width, p->n);
        if (first == 0)
            cm_read(c, check->c, token * p->n, p->n, actual);
        double sum = 0;
        for (int64_t j = first; j < end; j++)
            sum += sign_of(check, j) * actual[j];
        double error = fabs(sum - check->projections[i]) / check->scales[i % runs];
        if (!(error <= largest))
            largest = error;
        if (!(error <= limit))
            blame(c, check, token, first, end, actual);
    }
    cm_error_norms(c, largest, limit);
}

double cm_quant_relative_error(struct cm_case *c, const struct cm_quant_check *check)
{
    const struct cm_quant_gemm *p = &check->weights.problem;
    int64_t tokens = cm_smaller(GRADED_TOKENS, p->m), features = cm_smaller(GRADED_FEATURES, p->n);
    double *actual = cm_host_alloc(c, tokens * p->n, sizeof *actual), errors = 0, values = 0;
    struct row row;
    if (!check->projections || !actual || !make_rows(c, p->k, &row, 1))
        return NAN;
    for (int64_t i = 0; i < tokens; i++)
        cm_read(c, check->c, i * p->m / tokens * p->n, p->n, actual + i * p->n);
    for (int64_t j = 0; j < features; j++) {
        int64_t feature = j * p->n / features;
        cm_quant_real_row(&check->weights, feature, row.real);
        for (int64_t l = 0; l < p->k; l++)
            row.folded[l] = row.real[l];
        for (int64_t i = 0; i < tokens; i++) {
            double value = dot(check, i * p->m / tokens, row.folded);
            errors += pow(actual[i * p->n + feature] - value, 2);
            values += value * value;
        }
    }
    return sqrt(errors / values);
}
