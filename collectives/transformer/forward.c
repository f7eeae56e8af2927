#include "collectives/transformer/linear.h"
#include "collectives/transformer/shapes.h"

void cm_embed(struct cm_transformer *t, const struct cm_block_tensors *w, const int32_t *tokens,
              void *output)
{
    cm_run_layer(t, cm_table_layer(t, CM_EMBEDDING),
                 (struct cm_layer_operands){.table = w->matrix[CM_TABLE],
                                            .tokens = tokens,
                                            .y = t->comm ? t->room.terms : output});
    if (t->comm)
        cm_sum_terms(t, output);
}

/* How every block but the embedding starts. */
static void normalise_and_expand(struct cm_transformer *t, const struct cm_linear *linear,
                                 const struct cm_activations *a)
{
    cm_run_layer(t, cm_narrow_layer(t, CM_RMSNORM),
                 (struct cm_layer_operands){.x = a->input,
                                            .weight = linear->weights->norm[CM_INPUT_NORM],
                                            .y = cm_own_part(t, a->normed)});
    cm_expand(t, linear, a->normed);
}

static void turn(struct cm_transformer *t, const struct cm_block_tensors *w,
                 const struct cm_activations *a)
{
    enum cm_layer_op op = t->model.qk_norm ? CM_RMSNORM_ROPE : CM_ROPE;
    struct cm_layer queries = cm_heads_layer(t, op, CM_QUERY), keys = cm_heads_layer(t, op, CM_KEY);
    /* In decoding all heads have the same angles, and K follows Q in memory. */
    bool together = !t->trains && !t->model.qk_norm && t->rows == t->sequences;
    if (together)
        queries.rows = queries.position_rows = queries.rows + keys.rows;
    cm_run_layer(
        t, queries,
        (struct cm_layer_operands){
            .x = a->raw_q, .weight = w->norm[CM_QUERY_NORM], .angles = t->angles, .y = a->q});
    if (!together)
        cm_run_layer(
            t, keys,
            (struct cm_layer_operands){
                .x = a->raw_k, .weight = w->norm[CM_KEY_NORM], .angles = t->angles, .y = a->k});
}

/* These two give the block's last product. */
static struct cm_linear attention(struct cm_transformer *t, const struct cm_block_tensors *w,
                                  const struct cm_activations *a)
{
    struct cm_linear qkv = {CM_ATTENTION_BLOCK, w, CM_QUERY, 3, {a->raw_q, a->raw_k, a->v}};
    normalise_and_expand(t, &qkv, a);
    turn(t, w, a);
    t->attend(t->context, a);
    return (struct cm_linear){CM_ATTENTION_BLOCK, w, CM_PROJECTION, 1, {a->attended}};
}

static struct cm_linear mlp(struct cm_transformer *t, const struct cm_block_tensors *w,
                            const struct cm_activations *a)
{
    normalise_and_expand(t, &(struct cm_linear){CM_MLP_BLOCK, w, CM_GATE, 2, {a->gate, a->up}}, a);
    cm_run_layer(t, cm_wide_layer(t, CM_SWIGLU, CM_MLP_BLOCK),
                 (struct cm_layer_operands){.x = a->up, .gate = a->gate, .y = a->gated});
    return (struct cm_linear){CM_MLP_BLOCK, w, CM_DOWN, 1, {a->gated}};
}

void cm_block_forward(struct cm_transformer *t, enum cm_block_kind kind,
                      const struct cm_block_tensors *w, const struct cm_activations *a,
                      void *output)
{
    struct cm_linear last = kind == CM_ATTENTION_BLOCK ? attention(t, w, a) : mlp(t, w, a);
    if (!output)
        return;
    if (output == a->input && !t->comm) {
        cm_contract_onto(t, &last, output);
        return;
    }
    void *branch = cm_contract(t, &last, false);
    cm_run_layer(t, cm_narrow_layer(t, CM_ADD),
                 (struct cm_layer_operands){.x = a->input, .addend = branch, .y = output});
}

void cm_head_forward(struct cm_transformer *t, const struct cm_block_tensors *w,
                     const struct cm_activations *a)
{
    normalise_and_expand(t, &(struct cm_linear){CM_HEAD_BLOCK, w, CM_TABLE, 1, {a->logits}}, a);
}

/* Only two numbers for each row travel, and not the logits. */
void cm_head_loss(struct cm_transformer *t, const struct cm_activations *a, const int32_t *targets,
                  float *losses)
{
    float *shares = t->room.losses, *own = shares + 2 * t->rows * t->tp_rank;
    cm_run_layer(t, cm_wide_layer(t, CM_CROSS_ENTROPY, CM_HEAD_BLOCK),
                 (struct cm_layer_operands){.x = a->logits,
                                            .tokens = targets,
                                            .lse = t->comm ? own : a->lse,
                                            .loss = t->comm ? own + t->rows : losses});
    if (!t->comm)
        return;
    struct cm_call call = {CM_ALL_GATHER, CM_FP32, 2 * t->rows, own, shares, .in_place = true};
    cm_line_run(t->line, &(struct cm_move){t->comm, call});
    cm_run_layer(t, (struct cm_layer){CM_MERGE_LOSSES, CM_FP32, t->rows, t->tp},
                 (struct cm_layer_operands){.x = shares, .lse = a->lse, .loss = losses});
}
