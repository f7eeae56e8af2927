#include "kernels/attention/verify.h"

#include "kernels/counts.h"

#include <clustermark/plugged.h>

enum { SLAB_ELEMENTS = 1 << 18 };

int64_t cm_sampled_head(uint64_t key, int i, int64_t samples, int64_t heads)
{
    if (heads <= samples || i == 0)
        return i;
    return i == 1 ? heads - 1 : (int64_t)(cm_hash(key, i) % heads);
}

double cm_sum_tolerance(enum cm_dtype dtype, int64_t terms, int roundings)
{
    double in_fp32 = 0x1p-24 * (256 + 32 * sqrt((double)terms));
    if (dtype == CM_FP32)
        return in_fp32;
    /* Tensor cores truncate their sums, so that error grows with every term. */
    return in_fp32 + ldexp(roundings, -cm_dtype_bits(dtype)) + 0x1p-24 * (double)terms / 2;
}

/* Tensor cores can sum the weights too, once those are rounded. This is six deviations of that. */
double cm_lse_leeway(const struct cm_case *c, enum cm_dtype dtype, double squares)
{
    return cm_is_plugged(c) ? ldexp(fmin(1, 2.5 * sqrt(squares)), -cm_dtype_bits(dtype)) : 0;
}

bool cm_compare_row(struct cm_case *c, const struct cm_buffer *buffer, int64_t row, int64_t width,
                    const double *expected, double scale, double limit)
{
    double actual[CM_WIDEST_HEAD];
    limit += 4 * c->slack;
    cm_read(c, buffer, row * width, width, actual);
    for (int64_t d = 0; d < width; d++) {
        double error = fabs(actual[d] - expected[d]) / fmax(scale, fabs(expected[d]));
        /* The error of a prepared input is not the case's. */
        if (buffer->role == CM_OUTPUT || !(error <= limit))
            cm_error_norms(c, error, limit);
        if (!(error <= limit)) {
            cm_wrong(c, buffer, row * width + d, expected[d], actual[d]);
            return false;
        }
    }
    return true;
}

int64_t cm_unmirrored(const double *row, int64_t width, int64_t period, double tolerance,
                      double slack)
{
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t d = 0; d < width; d++)
        squares += row[d] * row[d];
    for (int64_t d = 0; !isfinite(squares) && d < width; d++)
        if (!isfinite(row[d]))
            return d;
    double scale = sqrt(squares / width);
    for (int64_t first = 0; first < width; first += period) {
        for (int64_t d = first; d < first + period / 2; d++) {
            double size = fabs(row[d]) > scale ? fabs(row[d]) : scale;
            if (!(fabs(row[d] + row[d ^ (period - 1)]) < tolerance * size + slack))
                return d;
        }
    }
    return -1;
}

static int64_t slab_length(const struct cm_buffer *buffer, int64_t first)
{
    return cm_smaller(buffer->count - first, SLAB_ELEMENTS);
}

struct cm_row_reader cm_row_reader(struct cm_case *c, const struct cm_buffer *buffer, int64_t width)
{
    return (struct cm_row_reader){c, buffer, width,
                                  .slab = cm_host_alloc(c, slab_length(buffer, 0), sizeof(double))};
}

const double *cm_read_row(struct cm_row_reader *r, int64_t row)
{
    if (row * r->width >= r->end) {
        r->first = row * r->width;
        r->end = r->first + slab_length(r->buffer, r->first);
        cm_read(r->c, r->buffer, r->first, r->end - r->first, r->slab);
    }
    return r->slab + (row * r->width - r->first);
}
