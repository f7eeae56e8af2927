#include "collectives/pipeline/exact.h"

#include "kernels/counts.h"

#include <math.h>

enum { PROBE_TENSOR = 2, STAGING_ELEMENTS = 1 << 20 };

static int64_t first_row(enum cm_exact_end end, int64_t microbatch)
{
    return end == CM_EXACT_G ? 2 * microbatch : microbatch;
}

static int64_t row_count(const struct cm_exact *x, enum cm_exact_end end)
{
    return first_row(end, x->microbatches - 1) + x->tokens;
}

/*
 * Tensor cores keep at least 24 bits of a sum. By Hoeffding's bound, n terms of random sign pass
 * 10 sqrt(n) times the largest with a chance below 1e-21.
 */
static int largest_for(double terms)
{
    double reach = fmin(terms, 10 * sqrt(terms));
    return (int)fmax(1, fmin(INT8_MAX, sqrt(0x1p23 / reach)));
}

void cm_exact_plan(struct cm_case *c, struct cm_exact *x)
{
    x->largest = largest_for(fmax((double)x->width, (double)x->tokens * (double)x->microbatches));
    for (int end = 0; end < 2; end++)
        x->ends[end] = cm_prepared(c, end == CM_EXACT_X ? "X" : "G", x->dtype,
                                   cm_product(row_count(x, end), x->width));
}

/* Never 0. */
static int integer_at(const struct cm_exact *x, uint64_t key, int64_t index)
{
    uint64_t hash = cm_hash(key, index);
    int magnitude = 1 + (int)((hash >> 32) * x->largest >> 32);
    return magnitude * (1 - 2 * (int)(hash & 1));
}

static int64_t folded(const struct cm_exact *x, int64_t index)
{
    return cm_smaller(index, x->width - 1 - index);
}

static const int8_t *half_row(const struct cm_exact *x, enum cm_exact_end end, int64_t row)
{
    return x->halves[end] + row * (x->width / 2);
}

static void store_row(const struct cm_exact *x, void *to, const int8_t *half, double scale)
{
    for (int64_t k = 0; k < x->width; k++)
        cm_store(x->dtype, to, k, scale * half[folded(x, k)]);
}

static void *staged_row(const struct cm_exact *x, int64_t row)
{
    return (char *)x->staging + row * x->width * cm_dtype_size(x->dtype);
}

static void write_end(struct cm_case *c, struct cm_exact *x, enum cm_exact_end end)
{
    int64_t rows = row_count(x, end);
    uint64_t key = cm_pattern(c, CM_UNIFORM, x->dtype, end).key;
    for (int64_t i = 0; i < rows * (x->width / 2); i++)
        x->halves[end][i] = (int8_t)integer_at(x, key, i);
    for (int64_t first = 0; first < rows; first += x->staging_rows) {
        int64_t count = cm_smaller(x->staging_rows, rows - first);
        for (int64_t row = 0; row < count; row++)
            store_row(x, staged_row(x, row), half_row(x, end, first + row), 1);
        cm_write(c, x->ends[end], first * x->width, count * x->width, x->staging);
    }
}

/* Modulo 2^64, in which no error in one element vanishes, as the probe's are odd. */
static bool project(struct cm_case *c, struct cm_exact *x)
{
    uint64_t *of_x = cm_host_alloc(c, row_count(x, CM_EXACT_X), sizeof *of_x);
    uint64_t *by_g = cm_host_alloc(c, row_count(x, CM_EXACT_G), sizeof *by_g);
    if (!of_x || !by_g)
        return false;
    uint64_t key = cm_pattern(c, CM_UNIFORM, x->dtype, PROBE_TENSOR).key;
    for (int64_t k = 0; k < x->width; k++)
        x->probe[k] = cm_hash(key, k) | 1;
    for (int64_t row = 0; row < row_count(x, CM_EXACT_X); row++)
        for (int64_t k = 0; k < x->width; k++)
            of_x[row] += x->probe[k] * half_row(x, CM_EXACT_X, row)[folded(x, k)];
    for (int64_t j = 0; j < x->microbatches; j++)
        for (int64_t t = 0; t < x->tokens; t++)
            by_g[first_row(CM_EXACT_G, j) + t] += of_x[first_row(CM_EXACT_X, j) + t];
    for (int64_t row = 0; row < row_count(x, CM_EXACT_G); row++)
        for (int64_t n = 0; n < x->width / 2; n++)
            x->sums[n] += by_g[row] * half_row(x, CM_EXACT_G, row)[n];
    return true;
}

bool cm_exact_setup(struct cm_case *c, struct cm_exact *x)
{
    x->staging_rows = cm_smaller(cm_pieces(STAGING_ELEMENTS, x->width), x->width);
    x->staging = cm_host_alloc(c, x->staging_rows * x->width, sizeof(double));
    x->probe = cm_host_alloc(c, x->width, sizeof *x->probe);
    x->sums = cm_host_alloc(c, x->width / 2, sizeof *x->sums);
    for (int end = 0; end < 2; end++)
        x->halves[end] = cm_host_alloc(c, row_count(x, end), x->width / 2);
    if (!x->staging || !x->probe || !x->sums || !x->halves[0] || !x->halves[1])
        return false;
    write_end(c, x, CM_EXACT_X);
    write_end(c, x, CM_EXACT_G);
    return project(c, x);
}

const void *cm_exact_rows(const struct cm_case *c, const struct cm_exact *x, enum cm_exact_end end,
                          int microbatch)
{
    return cm_at(c, x->ends[end], first_row(end, microbatch) * x->width);
}

static void store_weights(const struct cm_exact *x, void *to, int64_t n, uint64_t key, double gain)
{
    int64_t half = x->width / 2, own = folded(x, n);
    double unit = gain / 2, signed_unit = n < half ? unit : -unit;
    for (int64_t k = 0; k < half; k++) {
        double value = signed_unit * integer_at(x, key, own * half + k);
        cm_store(x->dtype, to, k, k == own ? unit : value);
        cm_store(x->dtype, to, x->width - 1 - k, k == own ? unit : -value);
    }
}

void cm_exact_write_weights(struct cm_case *c, const struct cm_exact *x,
                            const struct cm_buffer *buffer, int64_t matrix, uint64_t key,
                            double gain)
{
    for (int64_t first = 0; first < x->width; first += x->staging_rows) {
        int64_t count = cm_smaller(x->staging_rows, x->width - first);
#pragma omp parallel for
        for (int64_t row = 0; row < count; row++)
            store_weights(x, staged_row(x, row), first + row, key, gain);
        cm_write(c, buffer, (matrix * x->width + first) * x->width, count * x->width, x->staging);
    }
}

/* ---- Checks ---- */

static void download_rows(struct cm_case *c, const struct cm_exact *x,
                          const struct cm_buffer *buffer, int64_t first, int64_t count)
{
    c->stream->device->ops->download(c->stream, x->staging, cm_at(c, buffer, first * x->width),
                                     count * x->width * cm_dtype_size(buffer->dtype));
}

/* Neither has a zero or a NaN if it is right, so equal values have equal bits. */
static void name_difference(struct cm_case *c, const struct cm_exact *x,
                            const struct cm_buffer *buffer, int64_t first, const void *expected)
{
    int64_t i = 0;
    while (cm_load(x->dtype, x->staging, i) == cm_load(x->dtype, expected, i))
        i++;
    cm_wrong(c, buffer, first + i, cm_load(x->dtype, expected, i),
             cm_load(x->dtype, x->staging, i));
}

void cm_exact_expect_rows(struct cm_case *c, const struct cm_exact *x,
                          const struct cm_buffer *buffer, enum cm_exact_end end, double scale)
{
    size_t row_bytes = x->width * cm_dtype_size(x->dtype);
    char *all = cm_host_alloc(c, row_count(x, end), row_bytes);
    if (!all)
        return;
    for (int64_t row = 0; row < row_count(x, end); row++)
        store_row(x, all + row * row_bytes, half_row(x, end, row), scale);
    cm_error_norms(c, 0, 0);
    for (int64_t j = 0; j < x->microbatches; j++) {
        for (int64_t t = 0; t < x->tokens; t += x->staging_rows) {
            int64_t first = j * x->tokens + t, count = cm_smaller(x->staging_rows, x->tokens - t);
            const char *expected = all + (first_row(end, j) + t) * row_bytes;
            download_rows(c, x, buffer, first, count);
            if (memcmp(x->staging, expected, count * row_bytes) != 0) {
                name_difference(c, x, buffer, first * x->width, expected);
                return;
            }
        }
    }
}

static bool projects_rightly(const struct cm_exact *x, enum cm_dtype dtype, int64_t staged,
                             int64_t n, double scale)
{
    double inverse = 1 / scale;
    uint64_t sum = 0;
    for (int64_t k = 0; k < x->width; k++) {
        double value = inverse * cm_load(dtype, x->staging, staged * x->width + k);
        if (!(fabs(value) < 0x1p53) || value != (double)(int64_t)value)
            return false;
        sum += x->probe[k] * (int64_t)value;
    }
    return sum == x->sums[folded(x, n)];
}

/* Works a wrong row of the gradient out in full. */
static void name_wrong_element(struct cm_case *c, const struct cm_exact *x,
                               const struct cm_buffer *buffer, int64_t row, double scale)
{
    double *sums = cm_host_alloc(c, x->width / 2, sizeof *sums), *found = x->staging;
    if (!sums)
        return;
    int64_t n = folded(x, row % x->width), k = 0;
    for (int64_t j = 0; j < x->microbatches; j++) {
        for (int64_t t = 0; t < x->tokens; t++) {
            double factor = scale * half_row(x, CM_EXACT_G, first_row(CM_EXACT_G, j) + t)[n];
            const int8_t *half = half_row(x, CM_EXACT_X, first_row(CM_EXACT_X, j) + t);
            for (int64_t i = 0; i < x->width / 2; i++)
                sums[i] += factor * half[i];
        }
    }
    cm_read(c, buffer, row * x->width, x->width, found);
    while (k + 1 < x->width && found[k] == sums[folded(x, k)])
        k++;
    cm_wrong(c, buffer, row * x->width + k, sums[folded(x, k)], found[k]);
}

void cm_exact_expect_gradient(struct cm_case *c, const struct cm_exact *x,
                              const struct cm_buffer *buffer, int64_t matrix, double scale)
{
    cm_error_norms(c, 0, 0);
    for (int64_t first = 0; first < x->width; first += x->staging_rows) {
        int64_t count = cm_smaller(x->staging_rows, x->width - first), wrong = count;
        download_rows(c, x, buffer, matrix * x->width + first, count);
#pragma omp parallel for reduction(min : wrong)
        for (int64_t row = 0; row < count; row++)
            if (!projects_rightly(x, buffer->dtype, row, first + row, scale))
                wrong = cm_smaller(wrong, row);
        if (wrong < count) {
            name_wrong_element(c, x, buffer, matrix * x->width + first + wrong, scale);
            return;
        }
    }
}
