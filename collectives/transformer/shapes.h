/* The problems that the model gives to kernels/layers/, the same in both passes. */
#ifndef CM_TRANSFORMER_SHAPES_H
#define CM_TRANSFORMER_SHAPES_H

#include "collectives/transformer/transformer.h"

static inline struct cm_layer cm_layer_of(const struct cm_transformer *t, enum cm_layer_op op,
                                          int64_t rows, int64_t width)
{
    return (struct cm_layer){
        op, t->dtype, rows, width, (float)t->model.norm_epsilon, .wide_gradient = t->trains};
}

/* On this rank's rows of the residual stream. */
static inline struct cm_layer cm_narrow_layer(const struct cm_transformer *t, enum cm_layer_op op)
{
    return cm_layer_of(t, op, cm_own_rows(t), t->model.hidden);
}

/* On the wide tensors of the MLP or the head. */
static inline struct cm_layer cm_wide_layer(const struct cm_transformer *t, enum cm_layer_op op,
                                            enum cm_block_kind kind)
{
    return cm_layer_of(t, op, t->rows, cm_wide_columns(t, kind, 0));
}

/* On each head of CM_QUERY or CM_KEY. */
static inline struct cm_layer cm_heads_layer(const struct cm_transformer *t, enum cm_layer_op op,
                                             int matrix)
{
    int64_t heads = cm_wide_columns(t, CM_ATTENTION_BLOCK, matrix) / t->model.head_dim;
    struct cm_layer layer = cm_layer_of(t, op, cm_product(t->rows, heads), t->model.head_dim);
    layer.position_rows = cm_product(t->sequences, heads);
    return layer;
}

static inline struct cm_layer cm_table_layer(const struct cm_transformer *t, enum cm_layer_op op)
{
    struct cm_layer layer = cm_layer_of(t, op, t->rows, t->model.hidden);
    layer.vocab = cm_wide_columns(t, CM_EMBEDDING_BLOCK, CM_TABLE);
    return layer;
}

static inline void cm_run_layer(struct cm_transformer *t, struct cm_layer layer,
                                struct cm_layer_operands operands)
{
    cm_op_layer(&t->ops, &layer, operands);
}

#endif
