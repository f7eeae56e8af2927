/* The GEMM verifier. With x the signs of one tile of columns, C x must equal A (B^T x). */
#include "kernels/gemm/gemm.h"

#include <math.h>

enum { DEPTH = 256, SLAB_ELEMENTS = 1 << 20 };

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* A wider tile costs less, and hides an error that is larger by the square root. */
static int64_t tile_width(const struct cm_gemm *p)
{
    int64_t width = 64;
    while (width < 1024 && (double)p->m * p->n * p->k / width > 2.5e9)
        width *= 2;
    return width;
}

static double sign_of(const struct cm_gemm_check *check, int64_t column)
{
    return 1 - 2.0 * (int)(cm_hash(~check->b.key, column) >> 63);
}

/* The root mean square of an element of C: each input's square has a mean of a third. */
static double output_scale(const struct cm_gemm *p)
{
    return sqrt((double)p->k) / 3;
}

/* Eight times a bound on a projection's rounding noise, relative to the output's scale. */
static double tolerance(const struct cm_gemm_check *check)
{
    const struct cm_gemm *p = &check->problem;
    double sum_unit = p->dtype == CM_FP64 ? 0x1p-53 : 0x1p-24;
    double output_unit = p->dtype == CM_TF32 ? 0x1p-24 : ldexp(1, -cm_dtype_bits(p->dtype));
    /* Tensor cores truncate their sums, so that error grows with k and not with its root. */
    double truncations = p->dtype == CM_FP64 || p->dtype == CM_FP32 ? 0 : (double)p->k / 8;
    double noise = output_unit * sqrt(check->roundings) / 2 +
                   sum_unit * (16 + sqrt((double)p->k) + truncations);
    return 8 * (sqrt((double)smaller(tile_width(p), p->n)) + 1) * noise;
}

/* folded[l][tile] = the signed sum of B[j][from + l] over the tile's j; zero past the end of k. */
static void fold_b(const struct cm_gemm_check *check, int64_t from, int64_t tiles, double *folded)
{
    const struct cm_gemm *p = &check->problem;
    int64_t width = tile_width(p), depth = smaller(DEPTH, p->k - from);
#pragma omp parallel for
    for (int64_t tile = 0; tile < tiles; tile++) {
        double sums[DEPTH] = {0};
        for (int64_t j = tile * width; j < smaller((tile + 1) * width, p->n); j++) {
            double sign = sign_of(check, j);
            for (int64_t l = 0; l < depth; l++)
                sums[l] += sign * cm_pattern_value(&check->b, j * p->k + from + l);
        }
        for (int64_t l = 0; l < DEPTH; l++)
            folded[l * tiles + tile] = sums[l];
    }
}

static void add_projections(struct cm_gemm_check *check, int64_t from, int64_t tiles,
                            const double *folded)
{
    const struct cm_gemm *p = &check->problem;
    int64_t depth = smaller(DEPTH, p->k - from);
#pragma omp parallel for
    for (int64_t i = 0; i < p->m; i++) {
        double *sums = check->projections + i * tiles;
        for (int64_t l = 0; l < depth; l += 4) {
            double a[4] = {0};
            for (int64_t step = 0; step < smaller(4, depth - l); step++)
                a[step] = cm_pattern_value(&check->a, i * p->k + from + l + step);
            const double *b = folded + l * tiles;
#pragma omp simd
            for (int64_t t = 0; t < tiles; t++)
                sums[t] += (a[0] * b[t] + a[1] * b[tiles + t]) +
                           (a[2] * b[2 * tiles + t] + a[3] * b[3 * tiles + t]);
        }
    }
}

static bool project_inputs(struct cm_case *c, struct cm_gemm_check *check, int64_t tiles)
{
    double *folded = cm_host_alloc(c, DEPTH * tiles, sizeof *folded);
    if (folded)
        check->projections = cm_host_alloc(c, check->problem.m * tiles, sizeof(double));
    for (int64_t from = 0; check->projections && from < check->problem.k; from += DEPTH) {
        fold_b(check, from, tiles, folded);
        add_projections(check, from, tiles, folded);
    }
    return check->projections;
}

/* Works out each element of a tile that failed, to name the worst. */
static void blame(struct cm_case *c, const struct cm_gemm_check *check, int64_t first,
                  int64_t count, const double *actual)
{
    const struct cm_gemm *p = &check->problem;
    int64_t worst = 0;
    double largest = -1, wanted = NAN;
    for (int64_t j = 0; j < count && !isnan(largest); j++) {
        double sum = 0;
        for (int64_t l = 0; l < p->k; l++)
            sum += cm_pattern_value(&check->a, first / p->n * p->k + l) *
                   cm_pattern_value(&check->b, (first % p->n + j) * p->k + l);
        if (!(fabs(actual[j] - sum) <= largest)) {
            largest = fabs(actual[j] - sum);
            wanted = sum;
            worst = j;
        }
    }
    cm_wrong(c, check->c, first + worst, wanted, actual[worst]);
}

void cm_gemm_verify(struct cm_case *c, struct cm_gemm_check *check)
{
    const struct cm_gemm *p = &check->problem;
    int64_t width = tile_width(p), tiles = (p->n + width - 1) / width, total = p->m * p->n;
    double *slab = cm_host_alloc(c, smaller(SLAB_ELEMENTS, total), sizeof *slab);
    if (!slab || (!check->projections && !project_inputs(c, check, tiles)))
        return;

    double scale = output_scale(p), limit = tolerance(check), largest = 0;
    int64_t slab_start = 0, slab_end = 0;
    for (int64_t tile = 0; tile < p->m * tiles; tile++) {
        int64_t column = tile % tiles * width, first = tile / tiles * p->n + column;
        int64_t count = smaller(width, p->n - column);
        if (first + count > slab_end) {
            slab_start = first;
            slab_end = smaller(first + SLAB_ELEMENTS, total);
            cm_read(c, check->c, slab_start, slab_end - slab_start, slab);
        }
        const double *actual = slab + (first - slab_start);
        double sum = 0;
        for (int64_t j = 0; j < count; j++)
            sum += sign_of(check, column + j) * actual[j];
        double error = fabs(sum - check->projections[tile]) / scale;
        if (!(error <= limit)) {
            blame(c, check, first, count, actual);
            largest = error;
            break;
        }
        largest = fmax(largest, error);
    }
    cm_error_norms(c, largest, limit);
}
