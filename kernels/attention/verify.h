/* What the verifiers of the two passes share. */
#ifndef CM_ATTENTION_VERIFY_H
#define CM_ATTENTION_VERIFY_H

#include "kernels/attention/reference.h"

#include <math.h>

enum { CM_SAMPLED_HEADS = 8, CM_SAMPLED_ROWS = CM_MOST_GRADIENT_ROWS };

/* The i-th of so many `samples`: all heads if they are no more, or the ends and random ones. */
int64_t cm_sampled_head(uint64_t key, int i, int64_t samples, int64_t heads);

/* Whether every row is to be compared, and not only a sample. */
static inline bool cm_compares_all(const struct cm_case *c, const struct cm_attention *p)
{
    return c->on_trial && (double)p->batch * p->heads * p->seq * p->seq <= 0x1p16;
}

/* What a sum may err by, relative to its scale, with so many `roundings` to a 16-bit type. */
double cm_sum_tolerance(enum cm_dtype, int64_t terms, int roundings);

/* What a plug-in may add to the error of `lse`. `squares` is of the weights, which sum to 1. */
double cm_lse_leeway(const struct cm_case *, enum cm_dtype, double squares);

/* Errors count relative to the larger of `scale` and the element. False if the case is wrong. */
bool cm_compare_row(struct cm_case *, const struct cm_buffer *, int64_t row, int64_t width,
                    const double *expected, double scale, double limit);

/*
 * The first element that is not finite, or is not the negative of its mirror image in its period,
 * or -1. The tolerance is relative to the row, so without `slack` a row of zeros fails.
 */
int64_t cm_unmirrored(const double *row, int64_t width, int64_t period, double tolerance,
                      double slack);

/* Reads all of a buffer's rows, in rising order, many at a time. */
struct cm_row_reader {
    struct cm_case *c;
    const struct cm_buffer *buffer;
    int64_t width, first, end; /* in elements */
    double *slab;              /* NULL if the case has failed */
};

struct cm_row_reader cm_row_reader(struct cm_case *, const struct cm_buffer *, int64_t width);
const double *cm_read_row(struct cm_row_reader *, int64_t row);

#endif
