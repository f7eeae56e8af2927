#include "collectives/transformer/linear.h"

/* A product on its way round the ring. Each block travels to its own rows of `narrow`. */
struct journey {
    struct cm_transformer *t;
    const struct cm_linear *linear;
    void *narrow;
    bool expands;
};

static void *row_of(const struct cm_transformer *t, const void *tensor, int64_t row,
                    int64_t columns)
{
    return (char *)tensor + row * columns * cm_dtype_size(t->dtype);
}

void *cm_own_part(const struct cm_transformer *t, void *narrow)
{
    return row_of(t, narrow, t->trains ? t->tp_rank * cm_own_rows(t) : 0, t->model.hidden);
}

static void free_line(const struct cm_transformer *t)
{
    if (t->line_is_free)
        t->line_is_free(t->context);
}

void cm_gather_rows(struct cm_transformer *t, void *narrow)
{
    struct cm_call call = {CM_ALL_GATHER,          t->dtype, cm_own_rows(t) * t->model.hidden,
                           cm_own_part(t, narrow), narrow,   .in_place = true};
    if (t->comm && t->trains)
        cm_line_run(t->line, &(struct cm_move){t->comm, call});
    free_line(t);
}

static struct cm_move summation(const struct cm_transformer *t, void *sum)
{
    return (struct cm_move){t->comm,
                            {t->trains ? CM_REDUCE_SCATTER : CM_ALL_REDUCE, t->dtype,
                             cm_own_rows(t) * t->model.hidden, t->room.terms, sum, CM_SUM}};
}

void cm_sum_terms(struct cm_transformer *t, void *sum)
{
    struct cm_move move = summation(t, sum);
    cm_line_run(t->line, &move);
}

/* `onto` adds to what a narrow output holds. */
static void multiply(const struct journey *j, int64_t first_row, int64_t rows, bool onto)
{
    struct cm_transformer *t = j->t;
    const struct cm_linear *linear = j->linear;
    int64_t hidden = t->model.hidden;
    void *narrow = row_of(t, j->narrow, first_row, hidden);
    for (int i = 0; i < linear->count; i++) {
        int64_t columns = cm_wide_columns(t, linear->kind, linear->first + i);
        const void *matrix = linear->weights->matrix[linear->first + i];
        void *wide = row_of(t, linear->wide[i], first_row, columns);
        if (j->expands)
            cm_op_product(&t->ops, &(struct cm_gemm){t->dtype, rows, columns, hidden},
                          &(struct cm_gemm_operands){narrow, matrix, wide});
        else
            cm_op_product(&t->ops, &(struct cm_gemm){t->dtype, rows, hidden, columns, CM_GEMM_NN},
                          &(struct cm_gemm_operands){wide, matrix, narrow, onto || i > 0});
    }
}

static int64_t chunk_start(const struct journey *j, int step, int chunk)
{
    const struct cm_ring *ring = &j->t->ring;
    int64_t own = cm_own_rows(j->t);
    return cm_ring_block(ring, j->expands, step) * own + cm_part_start(own, ring->chunks, chunk);
}

static int64_t chunk_rows(const struct journey *j, int chunk)
{
    return cm_part_length(cm_own_rows(j->t), j->t->ring.chunks, chunk);
}

static struct cm_ring_load load_chunk(void *context, int step, int chunk)
{
    const struct journey *j = context;
    const struct cm_transformer *t = j->t;
    size_t bytes = chunk_rows(j, chunk) * t->model.hidden * cm_dtype_size(t->dtype);
    return (struct cm_ring_load){
        row_of(t, j->narrow, chunk_start(j, step, chunk), t->model.hidden), bytes,
        row_of(t, j->narrow, chunk_start(j, step + 1, chunk), t->model.hidden), bytes};
}

static void multiply_chunk(void *context, int step, int chunk)
{
    const struct journey *j = context;
    multiply(j, chunk_start(j, step, chunk), chunk_rows(j, chunk), step > 0);
}

static void go_round(struct journey *j)
{
    cm_ring_multiply(&j->t->ring,
                     &(struct cm_ring_product){j->expands, load_chunk, multiply_chunk, j});
}

void cm_expand(struct cm_transformer *t, const struct cm_linear *linear, void *narrow)
{
    struct journey journey = {t, linear, narrow, .expands = true};
    if (t->pipelined) {
        go_round(&journey);
        free_line(t);
    } else {
        cm_gather_rows(t, narrow);
        multiply(&journey, 0, t->rows, false);
    }
}

void *cm_contract(struct cm_transformer *t, const struct cm_linear *linear, bool later)
{
    struct journey journey = {t, linear, t->room.terms};
    if (t->pipelined)
        go_round(&journey);
    else
        multiply(&journey, 0, t->rows, false);
    if (t->pipelined || !t->comm)
        return cm_own_part(t, t->room.terms);

    struct cm_move move = summation(t, t->room.sum);
    if (later) {
        cm_line_follow(t->line);
        cm_line_start(t->line, &move, t->summed);
    } else {
        cm_line_run(t->line, &move);
    }
    return t->room.sum;
}

void cm_contract_onto(struct cm_transformer *t, const struct cm_linear *linear, void *narrow)
{
    multiply(&(struct journey){t, linear, narrow}, 0, t->rows, true);
}

void cm_await_sum(struct cm_transformer *t)
{
    if (t->comm && !t->pipelined)
        cm_line_await(t->line, t->summed);
}

void cm_matrix_gradients(struct cm_transformer *t, const struct cm_linear *linear,
                         const void *narrow, const struct cm_block_gradients *gradients)
{
    for (int i = 0; i < linear->count; i++) {
        int matrix = linear->first + i;
        struct cm_gemm problem = {t->dtype,        cm_wide_columns(t, linear->kind, matrix),
                                  t->model.hidden, t->rows,
                                  CM_GEMM_NT,      .wide_output = t->dtype != CM_FP32};
        cm_op_product(&t->ops, &problem,
                      &(struct cm_gemm_operands){linear->wide[i], narrow,
                                                 gradients->of.matrix[matrix],
                                                 gradients->add_to_matrices});
    }
}
