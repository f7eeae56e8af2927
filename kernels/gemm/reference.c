/* The GEMM verifier. With x the weights of one tile of columns, C x must equal A (B^T x). */
#include "kernels/counts.h"
#include "kernels/gemm/inputs.h"

#include <math.h>

enum { DEPTH = 256, SLAB_ELEMENTS = 1 << 20 };

/* What follows from a check. */
struct reference {
    const struct cm_gemm *problem;
    struct cm_gemm_input a, b;
    double scale;         /* from the product of the rounded inputs to C */
    double rms;           /* of an element of C */
    double growth;        /* of the partial sums beyond that */
    int64_t width, tiles; /* of the tiles in a row */
};

/* A wider tile costs less, and hides an error that is larger by the square root. */
static int64_t tile_width(const struct cm_gemm *p)
{
    int64_t width = 64;
    while (width < 1024 && (double)cm_gemm_batch(p) * p->m * p->n * p->k / width > 2.5e9)
        width *= 2;
    return width;
}

static struct reference reference_of(const struct cm_gemm_check *check)
{
    const struct cm_gemm *p = &check->problem;
    struct reference r = {p, cm_gemm_input_a(p, check->a), cm_gemm_input_b(p, check->b)};
    double scales = cm_gemm_input_scale(&r.a) * cm_gemm_input_scale(&r.b);
    r.scale = p->dtype == CM_INT8 ? 1 : (float)scales;
    r.rms = sqrt((double)p->k) * cm_gemm_input_rms(&r.a) * cm_gemm_input_rms(&r.b);
    r.rms *= r.scale / scales;
    r.growth = 1;
    if (check->a.kind == CM_CLUSTERED) {
        /* All of a row errs from 0 the same way, so this is four times the mean square's root. */
        r.rms = sqrt((double)p->k) / 10 + (double)(p->k % 2);
        r.growth = fmax(1, (double)p->k / 4 / r.rms);
    }
    r.width = tile_width(p);
    r.tiles = cm_pieces(p->n, r.width);
    return r;
}

/*
 * A sign. Integers get an odd weight below 2^11 too, so that two errors hardly ever cancel, and a
 * tile's sum is still exact.
 */
static double weight_of(const struct reference *r, int64_t column)
{
    uint64_t hash = cm_hash(~r->b.pattern.key, column);
    return (1 - 2.0 * (int)(hash >> 63)) * (r->problem->dtype == CM_INT8 ? hash % 2048 | 1 : 1);
}

/*
 * Ada and Hopper add 32 fp8 products at a time to a sum, and cut each to 13 bits below the largest.
 * Unless it is told to be fast, cuBLASLt moves the sum to fp32 every so often: CUTLASS, every 128.
 */
static double short_sum_noise(const struct cm_gemm *p)
{
    double length = (double)(p->fast_accum ? p->k : cm_smaller(p->k, 512));
    return cm_dtype_is_fp8(p->dtype) ? 0x1p-14 * (sqrt(length) + length / 256) : 0;
}

/* Eight times a bound on a projection's rounding noise, relative to the output's scale. */
static double tolerance(const struct cm_gemm_check *check, double growth, double slack)
{
    const struct cm_gemm *p = &check->problem;
    if (p->dtype == CM_INT8)
        return 0;
    enum cm_dtype output = p->dtype == CM_TF32 ? CM_FP32 : cm_gemm_types(p).c;
    double sum_unit = p->dtype == CM_FP64 ? 0x1p-53 : 0x1p-24;
    /* Tensor cores truncate their sums, so that error grows with k and not with its root. */
    double truncations = p->dtype == CM_FP64 || p->dtype == CM_FP32 ? 0 : (double)p->k / 8;
    double noise = ldexp(1, -cm_dtype_bits(output)) * sqrt(check->roundings) / 2 +
                   sum_unit * growth * (16 + sqrt((double)p->k) + truncations) +
                   short_sum_noise(p) + slack / 2;
    /* Short rows have few amplitudes, so some are much larger than the mean. */
    if (cm_gemm_is_quantised(p->dtype))
        noise *= 1 + 8 / sqrt((double)p->k);
    return 8 * (sqrt((double)cm_smaller(tile_width(p), p->n)) + 1) * noise;
}

/* folded[l][tile] = the weighted sum of B[j][from + l] over the tile's j; zero past the end of k.
 */
static void fold_b(const struct reference *r, int64_t matrix, int64_t from, double *folded)
{
    const struct cm_gemm *p = r->problem;
    int64_t depth = cm_smaller(DEPTH, p->k - from);
#pragma omp parallel for
    for (int64_t tile = 0; tile < r->tiles; tile++) {
        double sums[DEPTH] = {0}, b[DEPTH];
        for (int64_t j = tile * r->width; j < cm_smaller((tile + 1) * r->width, p->n); j++) {
            double weight = weight_of(r, j);
            cm_gemm_rounded_inputs(&r->b, matrix * p->n + j, from, depth, b);
            for (int64_t l = 0; l < depth; l++)
                sums[l] += weight * b[l];
        }
        for (int64_t l = 0; l < DEPTH; l++)
            folded[l * r->tiles + tile] = sums[l];
    }
}

static void add_projections(const struct reference *r, int64_t first_row, int64_t rows,
                            int64_t from, const double *folded, double *projections)
{
    int64_t depth = cm_smaller(DEPTH, r->problem->k - from), tiles = r->tiles;
#pragma omp parallel for
    for (int64_t i = first_row; i < first_row + rows; i++) {
        double *sums = projections + i * tiles, row[DEPTH] = {0};
        cm_gemm_rounded_inputs(&r->a, i, from, depth, row);
        for (int64_t l = 0; l < depth; l += 4) {
            const double *a = row + l, *b = folded + l * tiles;
#pragma omp simd
            for (int64_t t = 0; t < tiles; t++)
                sums[t] += (a[0] * b[t] + a[1] * b[tiles + t]) +
                           (a[2] * b[2 * tiles + t] + a[3] * b[3 * tiles + t]);
        }
    }
}

static double *project_inputs(struct cm_case *c, const struct reference *r)
{
    const struct cm_gemm *p = r->problem;
    int64_t batch = cm_gemm_batch(p), first = 0;
    double *folded = cm_host_alloc(c, DEPTH * r->tiles, sizeof *folded);
    double *projections = folded ? cm_host_alloc(c, batch * p->m * r->tiles, sizeof(double)) : NULL;
    for (int64_t group = 0; projections && group < cm_gemm_groups(p); group++) {
        int64_t rows = cm_gemm_rows(p, group);
        for (int64_t matrix = 0; rows > 0 && matrix < batch; matrix++)
            for (int64_t from = 0; from < p->k; from += DEPTH) {
                fold_b(r, group * batch + matrix, from, folded);
                add_projections(r, matrix * p->m + first, rows, from, folded, projections);
            }
        first += rows;
    }
    return projections;
}

/* The row of all the Bs that goes into an element of C. */
static int64_t row_of_b(const struct cm_gemm *p, int64_t element)
{
    int64_t row = element / p->n, group = 0;
    for (int64_t rest = row % p->m; rest >= cm_gemm_rows(p, group); group++)
        rest -= cm_gemm_rows(p, group);
    return (group * cm_gemm_batch(p) + row / p->m) * p->n + element % p->n;
}

/* `read` chooses the rounded inputs or the real ones. The sum errs less than one in float64. */
static double work_out(const struct reference *r, int64_t element,
                       __typeof__(cm_gemm_real_inputs) *read)
{
    const struct cm_gemm *p = r->problem;
    double sum = 0, lost = 0, a[DEPTH], b[DEPTH];
    for (int64_t from = 0, b_row = row_of_b(p, element); from < p->k; from += DEPTH) {
        int64_t depth = cm_smaller(DEPTH, p->k - from);
        read(&r->a, element / p->n, from, depth, a);
        read(&r->b, b_row, from, depth, b);
        for (int64_t l = 0; l < depth; l++) {
            double term = a[l] * b[l] - lost, next = sum + term;
            lost = next - sum - term;
            sum = next;
        }
    }
    return sum;
}

/* Works out each element of a tile that failed, to name the worst. */
static void blame(struct cm_case *c, const struct reference *r, const struct cm_buffer *output,
                  int64_t first, int64_t count, const double *actual)
{
    int64_t worst = 0;
    double largest = -1, wanted = NAN;
    for (int64_t j = 0; j < count && !isnan(largest); j++) {
        double sum = r->scale * work_out(r, first + j, cm_gemm_rounded_inputs);
        if (!(fabs(actual[j] - sum) <= largest)) {
            largest = fabs(actual[j] - sum);
            wanted = sum;
            worst = j;
        }
    }
    cm_wrong(c, output, first + worst, wanted, actual[worst]);
}

/*
 * A 16-bit output that is cut off errs by no more than two roundings, but always towards zero: by
 * half a step of its type, on average. Tensor cores cut their fp32 sums too, which in a sum this
 * short comes to under a hundredth of a step.
 */
static void check_rounding(struct cm_case *c, const struct reference *r,
                           const struct cm_buffer *output)
{
    enum { SAMPLES = 1024, LONGEST_SUM = 256 };
    const struct cm_gemm *p = r->problem;
    if ((p->dtype != CM_FP16 && p->dtype != CM_BF16) || output->dtype != p->dtype ||
        p->k > LONGEST_SUM || output->count < SAMPLES)
        return;
    double actual[SAMPLES], sum = 0, squares = 0, most = -INFINITY, wanted = NAN;
    int count = 0, worst = 0;
    cm_read(c, output, 0, SAMPLES, actual);
    for (int i = 0; i < SAMPLES; i++) {
        double exact = r->scale * work_out(r, i, cm_gemm_rounded_inputs);
        /* A small element's step is small beside the errors of its partial sums. */
        if (fabs(exact) < r->rms / 2)
            continue;
        double step = ldexp(1, ilogb(exact) + 1 - cm_dtype_bits(p->dtype));
        double loss = (exact - actual[i]) / copysign(step, exact);
        count++;
        sum += loss;
        squares += loss * loss;
        if (loss > most) {
            most = loss;
            wanted = exact;
            worst = i;
        }
    }
    /* The second term is eight standard errors or more. */
    if (sum > count / 4.0 && sum > 8 * sqrt(squares))
        cm_wrong_because(c, output->name, worst, wanted, actual[worst],
                         "it cuts its results off and does not round them: %s[%d] is %.9g, "
                         "expected %.9g",
                         output->name, worst, actual[worst], wanted);
}

void cm_gemm_verify(struct cm_case *c, struct cm_gemm_check *check)
{
    const struct cm_gemm *p = &check->problem;
    struct reference r = reference_of(check);
    if (c->values == CM_ADDED_VALUES) {
        r.scale *= 2;
        r.rms *= 2;
    }
    int64_t rows = cm_gemm_batch(p) * p->m, total = rows * p->n;
    double *slab = cm_host_alloc(c, cm_smaller(SLAB_ELEMENTS, total), sizeof *slab);
    if (slab && !check->projections)
        check->projections = project_inputs(c, &r);
    if (!slab || !check->projections)
        return;

    double limit = tolerance(check, r.growth, c->slack), largest = 0;
    int64_t slab_start = 0, slab_end = 0;
    for (int64_t tile = 0; tile < rows * r.tiles; tile++) {
        int64_t column = tile % r.tiles * r.width, first = tile / r.tiles * p->n + column;
        int64_t count = cm_smaller(r.width, p->n - column);
        if (first + count > slab_end) {
            slab_start = first;
            slab_end = cm_smaller(first + SLAB_ELEMENTS, total);
            cm_read(c, check->c, slab_start, slab_end - slab_start, slab);
        }
        const double *actual = slab + (first - slab_start);
        double sum = 0;
        for (int64_t j = 0; j < count; j++)
            sum += weight_of(&r, column + j) * actual[j];
        double error = fabs(sum - r.scale * check->projections[tile]) / r.rms;
        if (!(error <= limit)) {
            blame(c, &r, check->c, first, count, actual);
            largest = error;
            break;
        }
        largest = fmax(largest, error);
    }
    cm_error_norms(c, largest, limit);
    if (c->on_trial && c->values == CM_USUAL_VALUES && c->slack == 0 && largest <= limit)
        check_rounding(c, &r, check->c);
}

double cm_gemm_relative_error(struct cm_case *c, const struct cm_gemm_check *check)
{
    enum { RUNS = 64, RUN = 16, SAMPLES = RUNS * RUN };
    struct reference r = reference_of(check);
    int64_t total = check->c->count, count = cm_smaller(SAMPLES, total), elements[SAMPLES];
    double actual[SAMPLES], wanted[SAMPLES];
    for (int64_t i = 0; i < count; i += RUN) {
        int64_t first = count == total ? i : (int64_t)(cm_hash(~check->a.key, i) % (total - RUN));
        cm_read(c, check->c, first, cm_smaller(RUN, count - i), actual + i);
        for (int j = 0; j < RUN; j++)
            elements[i + j] = first + j;
    }
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++)
        wanted[i] = work_out(&r, elements[i], cm_gemm_real_inputs);

    double unit = cm_gemm_input_scale(&r.a) * cm_gemm_input_scale(&r.b) / r.scale;
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        errors += pow(unit * actual[i] - wanted[i], 2);
        squares += pow(wanted[i], 2);
    }
    return sqrt(errors / squares);
}
