/* What the two passes round the ring share. Step 0 finds every block at home. */
#ifndef CM_VISIT_H
#define CM_VISIT_H

#include "collectives/context/context.h"

/* One call of a pass. */
struct cm_journey {
    struct cm_case *c;
    struct cm_context *context;
    const struct cm_context_tensors *tensors;
    struct cm_audit *audit;
};

/* What counts of another rank's block: its late keys too, or not, for the queries from `query`. */
struct cm_visit {
    int64_t query;
    bool late_keys;
};

static inline struct cm_positions cm_visitor(const struct cm_context *x, int step)
{
    return cm_context_positions(x->problem.seq, x->ranks, cm_ring_behind(&x->ring, step));
}

static inline struct cm_visit cm_visit(const struct cm_context *x, int step)
{
    if (!x->problem.causal)
        return (struct cm_visit){0, true};
    if (cm_ring_behind(&x->ring, step) < x->rank)
        return (struct cm_visit){0, false};
    return (struct cm_visit){x->positions.early, true};
}

/* Rows of Q, or elements of lse, before a position. */
static inline int64_t cm_rows_before(const struct cm_context *x, int64_t position)
{
    return position * x->problem.batch * x->problem.heads;
}

/* A position of a tensor that is shaped like Q. */
static inline void *cm_query_at(const struct cm_context *x, const void *tensor, int64_t position)
{
    return (char *)tensor +
           cm_rows_before(x, position) * x->problem.head_dim * cm_dtype_size(x->problem.dtype);
}

static inline size_t cm_key_bytes(const struct cm_context *x, int64_t positions)
{
    return (size_t)(positions * x->kv_width) * cm_dtype_size(x->problem.dtype);
}

/* A position of a tensor that is shaped like K. */
static inline void *cm_key_at(const struct cm_context *x, const void *tensor, int64_t position)
{
    return (char *)tensor + cm_key_bytes(x, position);
}

/*
 * Where a part of K's block, or V's, is in a step from 1 on. The buffer has room for two steps of
 * `parts` x `length` positions of each.
 */
static inline void *cm_lodging(const struct cm_journey *j, const struct cm_buffer *buffer, int step,
                               bool of_v, int part, int parts, int64_t length)
{
    int64_t slot = ((step - 1) % 2 * 2 + of_v) * parts + part;
    return cm_at(j->c, buffer, slot * length * j->context->kv_width);
}

#endif
