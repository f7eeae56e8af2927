/* The parts of a device's tensors that an audit looks at: where they lie, and what they hold. */
#ifndef CM_VIEW_H
#define CM_VIEW_H

#include <clustermark/workload.h>

struct cm_extent {
    int64_t first, count;
};

/* From element `first` on, `width` elements of every `stride`, `rows` times. */
struct cm_view {
    const char *name;
    const void *tensor;
    enum cm_dtype dtype;
    int64_t first, rows, width, stride;
};

/* Blocks. One download, however many rows. They arrive end to end. */
void cm_view_read(struct cm_stream *, const struct cm_view *, double *values);

static inline struct cm_view cm_view_rows(struct cm_view w, struct cm_extent rows)
{
    w.first += rows.first * w.stride;
    w.rows = rows.count;
    return w;
}

/* The same elements of another tensor. */
static inline struct cm_view cm_view_of(struct cm_view w, const char *name, const void *tensor,
                                        enum cm_dtype dtype)
{
    return (struct cm_view){name, tensor, dtype, w.first, w.rows, w.width, w.stride};
}

/* One of a series of like operations. `key` starts its random numbers. */
struct cm_audit_turn {
    int64_t number;
    uint64_t key;
};

/*
 * A run of at least one and at most `wanted` among `total` indices. The ends, where tiles are not
 * full, get more than their share: turn 0 has the last run, and so has every eighth after it.
 */
struct cm_extent cm_choose_extent(struct cm_audit_turn *, int64_t total, int64_t wanted);

/*
 * For a check that costs more than is `affordable`: true in few enough turns that its mean cost is.
 * Those turns are then numbered among themselves.
 */
bool cm_turn_affords(struct cm_audit_turn *, int64_t cost, int64_t affordable);

/* What rounding to the type, or flushing to zero, may do to a number however small it is. */
static inline double cm_least_error(enum cm_dtype dtype)
{
    return dtype == CM_FP16 ? 0x1p-25 : 0x1p-126;
}

/*
 * Marks the case wrong for the i-th of a view's values. But it only fails where the type cannot
 * hold what was expected: a rank that is handed a NaN must not be taken for the one that made it.
 */
void cm_view_wrong(struct cm_case *, const char *where, const struct cm_view *, int64_t i,
                   double expected, double actual);

#endif
