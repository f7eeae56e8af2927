#include "collectives/training/batches.h"

void cm_batches_plan(struct cm_case *c, struct cm_batches *b, const struct cm_transformer *t,
                     const struct cm_parallel_layout *layout)
{
    *b = (struct cm_batches){cm_param(c, "batches"), layout->microbatches, t->rows};
    int64_t count = cm_product(cm_product(b->count, b->microbatches), b->rows);
    b->tokens = cm_prepared(c, "tokens", CM_INT32, cm_is_first_stage(layout) ? count : 0);
    b->targets = cm_prepared(c, "targets", CM_INT32, cm_is_last_stage(layout) ? count : 0);
    b->angles = cm_prepared(c, "angles", CM_FP32, t->rows / t->sequences * t->model.head_dim);
    b->dlosses = cm_prepared(c, "dlosses", CM_FP32, t->rows);
}

static void write_tokens(struct cm_case *c, const struct cm_batches *b,
                         const struct cm_buffer *buffer, const struct cm_transformer *t,
                         const struct cm_parallel_layout *layout, const struct cm_positions *held)
{
    int32_t *tokens = buffer->count ? cm_host_alloc(c, buffer->count, sizeof *tokens) : NULL;
    if (!tokens)
        return;
    uint64_t key = cm_text_key(c);
    int64_t share = cm_wide_columns(t, CM_EMBEDDING_BLOCK, CM_TABLE), ahead = buffer == b->targets;
    for (int64_t i = 0; i < buffer->count; i++) {
        int64_t row = i % b->rows, pass = i / b->rows;
        int64_t microbatch = layout->dp.place * b->microbatches + pass % b->microbatches;
        int64_t token = cm_token_at(key, t->model.vocab, pass / b->microbatches,
                                    microbatch * t->sequences + row % t->sequences,
                                    cm_position_of(held, row / t->sequences) + ahead);
        tokens[i] = token / share == t->tp_rank ? (int32_t)(token % share) : -1;
    }
    cm_write(c, buffer, 0, buffer->count, tokens);
}

void cm_batches_setup(struct cm_case *c, const struct cm_batches *b, const struct cm_transformer *t,
                      const struct cm_parallel_layout *layout, const struct cm_positions *held)
{
    write_tokens(c, b, b->tokens, t, layout, held);
    write_tokens(c, b, b->targets, t, layout, held);
    float *angles = cm_host_alloc(c, b->angles->count, sizeof *angles);
    float *dlosses = cm_host_alloc(c, b->rows, sizeof *dlosses);
    if (!angles || !dlosses)
        return;
    for (int64_t i = 0; i < held->count; i++)
        cm_fill_angles(&t->model, cm_position_of(held, i), angles + i * t->model.head_dim);
    for (int64_t row = 0; row < b->rows; row++)
        dlosses[row] = (float)(1 / ((double)layout->batch * layout->seq));
    cm_write(c, b->angles, 0, b->angles->count, angles);
    cm_write(c, b->dlosses, 0, b->rows, dlosses);
}

const int32_t *cm_batch_at(const struct cm_case *c, const struct cm_batches *b,
                           const struct cm_buffer *buffer, int64_t steps, int microbatch)
{
    return cm_at(c, buffer, (steps % b->count * b->microbatches + microbatch) * b->rows);
}
