/* Attention's results are weighted sums of rows. These keep what a kernel may get wrong in one. */
#ifndef CM_WEIGHTED_SUM_H
#define CM_WEIGHTED_SUM_H

#include "kernels/attention/reference.h"
#include "kernels/step/auditor.h"

/* Rows of the result that one launch's audit works out, and rows that it can afford to sum. */
enum { CM_AUDITED_ROWS = 8, CM_AFFORDABLE_ROWS = 8192 };

/* One position of one head. */
struct cm_head_row {
    const double *values;
    int64_t width;
    double norm, largest;
};
struct cm_head_row cm_head_row(const double *values, int64_t width);

/* A dot product, or a score, and what fp32 may get wrong in it. */
struct cm_expected cm_row_dot(const struct cm_head_row *, const struct cm_head_row *);
struct cm_expected cm_row_score(const struct cm_head_row *query, const struct cm_head_row *key);

/* It is right within `drift` times itself, plus `slack`, before it is rounded to the type. */
struct cm_row_weight {
    double value, drift, slack;
};
/* exp(score - lse). */
struct cm_row_weight cm_probability(enum cm_dtype, struct cm_expected score, double lse);

/* Start with zeros. */
struct cm_weighted_sum {
    double values[CM_WIDEST_HEAD], sizes[CM_WIDEST_HEAD], squares[CM_WIDEST_HEAD];
    double drift, slack;
    int64_t terms;
};
void cm_weighted_add(struct cm_weighted_sum *, struct cm_row_weight, const struct cm_head_row *);
/* Where each weight was rounded to the problem's type so many times. */
void cm_weighted_bounds(const struct cm_weighted_sum *, const struct cm_attention *, int roundings,
                        struct cm_expected *);

/* Some positions of some neighbouring heads, in a tensor that has `all_heads`. */
static inline struct cm_view cm_heads_view(const void *tensor, enum cm_dtype dtype,
                                           int64_t all_heads, int64_t width,
                                           struct cm_extent positions, struct cm_extent heads)
{
    return (struct cm_view){
        .tensor = tensor,
        .dtype = dtype,
        .first = (positions.first * all_heads + heads.first) * width,
        .rows = positions.count,
        .width = heads.count * width,
        .stride = all_heads * width,
    };
}

/*
 * The queries whose rows a launch's audit works out. Where they may see too many keys, most turns
 * get early ones under a mask, and without one get none.
 */
struct cm_extent cm_choose_queries(struct cm_audit_turn *, int64_t queries, int64_t keys,
                                   bool causal);

#endif
