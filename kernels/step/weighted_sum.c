#include "kernels/step/weighted_sum.h"

/*
 * Units of fp32, of the product of two rows' norms. Tensor cores come to half of it where the rows
 * are parallel, so that every truncation goes the same way.
 */
enum { DOT_UNITS = 48 };

struct cm_head_row cm_head_row(const double *values, int64_t width)
{
    double squares = 0, largest = 0;
#pragma omp simd reduction(+ : squares) reduction(max : largest)
    for (int64_t d = 0; d < width; d++) {
        squares += values[d] * values[d];
        largest = fabs(values[d]) > largest ? fabs(values[d]) : largest;
    }
    return (struct cm_head_row){values, width, sqrt(squares), largest};
}

struct cm_expected cm_row_dot(const struct cm_head_row *a, const struct cm_head_row *b)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t d = 0; d < a->width; d++)
        sum += a->values[d] * b->values[d];
    return (struct cm_expected){sum, DOT_UNITS * CM_FP32_UNIT * a->norm * b->norm};
}

struct cm_expected cm_row_score(const struct cm_head_row *query, const struct cm_head_row *key)
{
    struct cm_expected dot = cm_row_dot(query, key);
    double scale = 1 / sqrt((double)query->width);
    return (struct cm_expected){dot.value * scale, dot.slack * scale};
}

/*
 * The backward kernel starts its dot products at -lse. A GPU's exponential is within 4 units and a
 * CPU's within 5, but the CPU's stops at 2^-64.
 */
struct cm_row_weight cm_probability(enum cm_dtype dtype, struct cm_expected score, double lse)
{
    double p = exp(score.value - lse), least = cm_least_error(dtype);
    return (struct cm_row_weight){p, score.slack + CM_FP32_UNIT * (16 + DOT_UNITS * fabs(lse)),
                                  (p < least ? p : least) + 0x1p-62};
}

void cm_weighted_add(struct cm_weighted_sum *sum, struct cm_row_weight weight,
                     const struct cm_head_row *row)
{
#pragma omp simd
    for (int64_t d = 0; d < row->width; d++) {
        double term = weight.value * row->values[d];
        sum->values[d] += term;
        sum->sizes[d] += fabs(term);
        sum->squares[d] += term * term;
    }
    sum->drift = weight.drift > sum->drift ? weight.drift : sum->drift;
    sum->slack += weight.slack * row->largest;
    sum->terms++;
}

/*
 * Errors of the weights cannot do more than all go one way. Independent ones add as squares; equal
 * weights err alike, which moves the sum in proportion; and nearly equal ones, as repeated tokens
 * give, err alike in groups, for which there is an eighth of the worst case.
 */
void cm_weighted_bounds(const struct cm_weighted_sum *sum, const struct cm_attention *p,
                        int roundings, struct cm_expected *bounds)
{
    double terms = (double)sum->terms;
    double additions = 16 + 4 * sqrt(terms) + (p->dtype == CM_FP32 ? fmin(terms, 256) : terms);
    double share =
        ldexp(1.25 * roundings, -cm_dtype_bits(p->dtype)) + sum->drift + CM_FP32_UNIT * additions;
    for (int64_t d = 0; d < p->head_dim; d++) {
        double likely = 4 * sqrt(sum->squares[d]) + fabs(sum->values[d]) + sum->sizes[d] / 8;
        bounds[d] =
            (struct cm_expected){sum->values[d], share * fmin(sum->sizes[d], likely) + sum->slack +
                                                     terms * cm_least_error(CM_FP32)};
    }
}

struct cm_extent cm_choose_queries(struct cm_audit_turn *turn, int64_t queries, int64_t keys,
                                   bool causal)
{
    if (cm_turn_affords(turn, causal ? cm_smaller(queries, keys) : keys, CM_AFFORDABLE_ROWS))
        return cm_choose_extent(turn, queries, CM_AUDITED_ROWS);
    return causal ? cm_choose_extent(turn, CM_AFFORDABLE_ROWS, CM_AUDITED_ROWS)
                  : (struct cm_extent){0};
}
