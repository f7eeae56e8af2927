#include "collectives/transformer/linear.h"
#include "collectives/transformer/shapes.h"

/* A block's backward pass. */
struct pass {
    struct cm_transformer *t;
    enum cm_block_kind kind;
    const struct cm_block_tensors *w;
    const struct cm_activations *a;
    const struct cm_block_gradients *g;
};

void *cm_flow(const struct cm_transformer *t)
{
    return cm_own_part(t, t->room.flow);
}

static void through_norm(const struct pass *p, struct cm_layer layer, int norm, const void *x,
                         const void *dy, void *dx)
{
    cm_run_layer(p->t, layer,
                 (struct cm_layer_operands){.x = x,
                                            .weight = p->w->norm[norm],
                                            .dy = dy,
                                            .dx = dx,
                                            .dweight = p->g->of.norm[norm],
                                            .accumulate = p->g->add_to_norms});
}

/* Back through a block's last product, from the flow to the gradient of its wide input. */
static void through_last_product(const struct pass *p, int matrix, void *input, void *dinput)
{
    struct cm_transformer *t = p->t;
    cm_expand(t, &(struct cm_linear){p->kind, p->w, matrix, 1, {dinput}}, t->room.flow);
    cm_matrix_gradients(t, &(struct cm_linear){p->kind, p->w, matrix, 1, {input}}, t->room.flow,
                        p->g);
}

/* Back through its first products and its norm. The ranks' terms travel beside dW's products. */
static void through_first_products(const struct pass *p, const struct cm_linear *dwide, void *dx)
{
    struct cm_transformer *t = p->t;
    void *dnormed = cm_contract(t, dwide, true);
    cm_matrix_gradients(t, dwide, p->a->normed, p->g);
    cm_await_sum(t);
    through_norm(p, cm_narrow_layer(t, CM_RMSNORM_BACKWARD), CM_INPUT_NORM, p->a->input, dnormed,
                 dx);
}

/* Gives the gradient of raw Q or K, in one of the two places. */
static void *turn_back(const struct pass *p, int matrix, void *dturned, void *spare)
{
    struct cm_transformer *t = p->t;
    cm_run_layer(t, cm_heads_layer(t, CM_ROPE_BACKWARD, matrix),
                 (struct cm_layer_operands){.dy = dturned, .angles = t->angles, .dx = spare});
    if (!t->model.qk_norm)
        return spare;
    bool query = matrix == CM_QUERY;
    through_norm(p, cm_heads_layer(t, CM_RMSNORM_BACKWARD, matrix),
                 query ? CM_QUERY_NORM : CM_KEY_NORM, query ? p->a->raw_q : p->a->raw_k, spare,
                 dturned);
    return dturned;
}

/* These two give the gradients of the first products' outputs. */
static struct cm_linear attention(const struct pass *p)
{
    struct cm_transformer *t = p->t;
    struct cm_attention_gradients d = {t->room.wide[0], t->room.wide[1], t->room.kv[0],
                                       t->room.kv[1]};
    through_last_product(p, CM_PROJECTION, p->a->attended, d.dout);
    t->attend_backward(t->context, p->a, &d);
    void *dq = turn_back(p, CM_QUERY, d.dq, d.dout);
    void *dk = turn_back(p, CM_KEY, d.dk, t->room.kv[2]);
    return (struct cm_linear){p->kind, p->w, CM_QUERY, 3, {dq, dk, d.dv}};
}

static struct cm_linear mlp(const struct pass *p)
{
    struct cm_transformer *t = p->t;
    void *dgated = t->room.wide[0], *dgate = t->room.wide[1], *dup = t->room.wide[2];
    through_last_product(p, CM_DOWN, p->a->gated, dgated);
    cm_run_layer(t, cm_wide_layer(t, CM_SWIGLU_BACKWARD, CM_MLP_BLOCK),
                 (struct cm_layer_operands){
                     .x = p->a->up, .gate = p->a->gate, .dy = dgated, .dx = dup, .dgate = dgate});
    return (struct cm_linear){p->kind, p->w, CM_GATE, 2, {dgate, dup}};
}

void cm_block_backward(struct cm_transformer *t, enum cm_block_kind kind,
                       const struct cm_block_tensors *w, const struct cm_activations *a,
                       const struct cm_block_gradients *g)
{
    struct pass pass = {t, kind, w, a, g};
    struct cm_linear dwide = kind == CM_ATTENTION_BLOCK ? attention(&pass) : mlp(&pass);
    through_first_products(&pass, &dwide, t->room.branch);
    cm_run_layer(
        t, cm_narrow_layer(t, CM_ADD),
        (struct cm_layer_operands){.x = cm_flow(t), .addend = t->room.branch, .y = cm_flow(t)});
}

void cm_head_backward(struct cm_transformer *t, const struct cm_block_tensors *w,
                      const struct cm_activations *a, const struct cm_block_gradients *g,
                      const int32_t *targets, const float *dlosses)
{
    t->line_is_free(t->context);
    cm_run_layer(
        t, cm_wide_layer(t, CM_CROSS_ENTROPY_BACKWARD, CM_HEAD_BLOCK),
        (struct cm_layer_operands){
            .x = a->logits, .tokens = targets, .lse = a->lse, .dloss = dlosses, .dx = a->logits});
    through_first_products(&(struct pass){t, CM_HEAD_BLOCK, w, a, g},
                           &(struct cm_linear){CM_HEAD_BLOCK, w, CM_TABLE, 1, {a->logits}},
                           cm_flow(t));
}

void cm_embed_backward(struct cm_transformer *t, const int32_t *tokens,
                       const struct cm_block_gradients *g)
{
    cm_gather_rows(t, t->room.flow);
    cm_run_layer(t, cm_table_layer(t, CM_EMBEDDING_BACKWARD),
                 (struct cm_layer_operands){.tokens = tokens,
                                            .dy = t->room.flow,
                                            .dtable = g->of.matrix[CM_TABLE],
                                            .accumulate = g->add_to_matrices});
}
