/* An engine's sizes and buffers, and what they start with. */
#include "collectives/inference/engine.h"

#include "kernels/counts.h"

#include <inttypes.h>

/* In elements. Each weight, and each step's words, start on such a boundary. */
enum { ALIGNMENT = 128 };

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static bool place_ranks(struct cm_case *c, struct cm_engine *e)
{
    struct cm_transformer *t = &e->transformer;
    const struct cm_model *m = &t->model;
    int64_t tp = cm_param(c, "tp");
    if (tp < 0)
        tp =
            common_divisor(common_divisor(c->ranks, m->kv_heads), common_divisor(m->ffn, m->vocab));
    if (!cm_transformer_takes(c, m, tp))
        return false;
    if (c->ranks % tp) {
        cm_skip(c, "tp is %" PRId64 ", which does not divide the %d rank%s", tp, c->ranks,
                c->ranks == 1 ? "" : "s");
        return false;
    }
    t->tp = (int)tp;
    t->tp_rank = c->rank % t->tp;
    e->replica = c->rank / t->tp;
    e->replicas = c->ranks / t->tp;
    return true;
}

static bool plan_cache(struct cm_case *c, struct cm_engine *e)
{
    const struct cm_transformer *t = &e->transformer;
    int64_t size = cm_param(c, "page_size"), width = cm_pieces(cm_engine_positions(e), size);
    struct cm_decode p = {
        .dtype = t->dtype,
        .batch = e->batch,
        .heads = t->model.heads / t->tp,
        .kv_heads = t->model.kv_heads / t->tp,
        .head_dim = t->model.head_dim,
        .pages = cm_product(e->batch, width),
        .page_size = size,
        .table_width = width,
    };
    struct cm_error why = {0};
    if (!cm_decode_lay_out(&e->decode, e->kernels->decode, &p, c->info, &why)) {
        cm_skip(c, "%s", why.text);
        return false;
    }
    int64_t head_words = sizeof(struct cm_step_head) / sizeof(int32_t);
    e->step_words = cm_padded(head_words + p.head_dim + e->decode.schedule_words, ALIGNMENT);
    return true;
}

/* No pass has more sequences, or more positions. The checks prefill one request's whole text. */
static struct cm_attention largest_attention(const struct cm_engine *e)
{
    const struct cm_decode *p = &e->decode.problem;
    return (struct cm_attention){p->dtype,    e->pass_requests,       p->heads,      p->kv_heads,
                                 p->head_dim, cm_engine_positions(e), .causal = true};
}

/* Gives the elements that a block's weights take from `first` on. With `tensors`, it fills them. */
static int64_t place_block(const struct cm_engine *e, enum cm_block_kind kind, int64_t layer,
                           int64_t first, struct cm_block_tensors *tensors)
{
    const struct cm_transformer *t = &e->transformer;
    struct cm_case *c = cm_engine_case(e);
    struct cm_block_weights w = cm_block_weights(t, kind, layer);
    bool tied = kind == CM_HEAD_BLOCK && t->model.tied;
    if (tied && tensors)
        *tensors = e->embedding;
    int64_t count = 0;
    for (int i = tied ? w.matrices : 0; i < w.matrices + w.norms; i++) {
        const struct cm_weight *weight = i < w.matrices ? &w.matrix[i] : &w.norm[i - w.matrices];
        if (tensors) {
            void *memory = cm_at(c, e->weights, first + count);
            *(i < w.matrices ? &tensors->matrix[i] : &tensors->norm[i - w.matrices]) = memory;
            c->stream->device->ops->fill(c->stream, memory, t->dtype, weight->count,
                                         &weight->pattern);
        }
        count += cm_padded(weight->count, ALIGNMENT);
    }
    return count;
}

static int64_t weight_count(const struct cm_engine *e)
{
    int64_t count = 0;
    for (enum cm_block_kind kind = CM_EMBEDDING_BLOCK; kind <= CM_HEAD_BLOCK; kind++) {
        bool once = kind == CM_EMBEDDING_BLOCK || kind == CM_HEAD_BLOCK;
        count += place_block(e, kind, 0, 0, NULL) * (once ? 1 : e->transformer.model.layers);
    }
    return count;
}

static void declare_buffers(struct cm_case *c, struct cm_engine *e)
{
    const struct cm_transformer *t = &e->transformer;
    const struct cm_decode *p = &e->decode.problem;
    int64_t width = cm_engine_width(e), hidden = t->model.hidden;
    e->logits = cm_output(c, "logits", t->dtype, e->batch * width);
    e->best = cm_output(c, "chosen logits", CM_FP32, e->steps * e->batch);
    e->tokens = cm_output(c, "tokens", CM_INT32, e->steps * e->batch);

    e->weights = cm_prepared(c, "weights", t->dtype, weight_count(e));
    e->prompts = cm_prepared(c, "prompts", CM_INT32, e->batch * e->prompt);
    e->angles = cm_prepared(c, "angles", CM_FP32, (cm_engine_positions(e) + 1) * p->head_dim);
    e->table = cm_prepared(c, "table", CM_INT32, p->pages);
    e->all_steps = cm_prepared(c, "steps", CM_INT32, e->steps * e->step_words);

    e->cache = cm_scratch(
        c, "KV cache", t->dtype,
        cm_product(2 * t->model.layers, p->pages * p->kv_heads * p->page_size * p->head_dim));
    e->this_step = cm_scratch(c, "this step", CM_INT32, e->step_words);
    e->feed = cm_scratch(c, "fed tokens", CM_INT32, e->batch);
    e->candidates =
        cm_scratch(c, "candidates", CM_UINT64, t->tp * e->batch * cm_choice_parts(width));
    e->residual = cm_scratch(c, "residual", t->dtype, t->rows * hidden);
    e->latest = cm_scratch(c, "last positions", t->dtype, e->batch * hidden);
    e->activations = cm_scratch(
        c, "activations", t->dtype,
        larger(cm_activations_count(t, CM_ATTENTION_BLOCK), cm_activations_count(t, CM_MLP_BLOCK)));
    e->decode_workspace =
        cm_scratch(c, "decoding's workspace", CM_FP32, e->decode.workspace_floats);
}

bool cm_engine_plan(struct cm_case *c, struct cm_engine *e)
{
    struct cm_transformer *t = &e->transformer;
    *e = (struct cm_engine){
        .transformer = {.dtype = cm_param(c, "dtype")},
        .batch = cm_param(c, "batch"),
        .prompt = cm_param(c, "prompt"),
        .steps = cm_param(c, "generate"),
        .replays = cm_param(c, "graph"),
        .attention = (const struct cm_attention_impl *)c->impl,
        .kernels = cm_generation_impls[c->impl->backend],
    };
    e->pass_requests = cm_smaller(e->batch, larger(1, cm_param(c, "pass_tokens") / e->prompt));
    if (!cm_param_model(c, &t->model) || !place_ranks(c, e) || !plan_cache(c, e))
        return false;
    if (e->replays && c->impl->backend != CM_CUDA) {
        cm_skip(c, "graphs need the cuda back end");
        return false;
    }
    t->sequences = e->batch;
    t->rows = larger(larger(e->pass_requests * e->prompt, cm_engine_positions(e)), e->batch);
    struct cm_attention attention = largest_attention(e);
    if (!cm_attention_supported(c, e->attention, &attention) || !cm_transformer_plan(c, t))
        return false;
    declare_buffers(c, e);
    e->attention_workspace = cm_attention_workspace(c, e->attention, NULL, &attention);
    return true;
}

/* ---- Set-up ---- */

static void fill_weights(struct cm_engine *e)
{
    int64_t first = place_block(e, CM_EMBEDDING_BLOCK, 0, 0, &e->embedding);
    for (int64_t block = 0; block < 2 * e->transformer.model.layers; block++)
        first += place_block(e, block % 2 ? CM_MLP_BLOCK : CM_ATTENTION_BLOCK, block / 2, first,
                             &e->blocks[block]);
    place_block(e, CM_HEAD_BLOCK, 0, first, &e->head);
}

/* The sequences of train_step's first batch. */
int64_t cm_engine_prompt_token(const struct cm_engine *e, int64_t request, int64_t position)
{
    return cm_token_at(cm_text_key(cm_engine_case(e)), e->transformer.model.vocab, 0,
                       e->replica * e->batch + request, position);
}

static void write_prompts(const struct cm_engine *e, int32_t *text)
{
    for (int64_t first = 0; first < e->batch; first += e->pass_requests) {
        int64_t requests = cm_engine_pass(e, first).requests, count = requests * e->prompt;
        for (int64_t i = 0; i < count; i++)
            text[i] = cm_engine_own_token(
                e, cm_engine_prompt_token(e, first + i % requests, i / requests));
        cm_write(cm_engine_case(e), e->prompts, first * e->prompt, count, text);
    }
}

static void write_table(const struct cm_engine *e, int32_t *table)
{
    int64_t width = e->decode.problem.table_width;
    for (int64_t i = 0; i < e->table->count; i++)
        table[i] = (int32_t)cm_engine_page(e, i / width, i % width);
    cm_write(cm_engine_case(e), e->table, 0, e->table->count, table);
}

static void write_angles(const struct cm_engine *e, float *angles)
{
    const struct cm_model *model = &e->transformer.model;
    for (int64_t position = 0; position <= cm_engine_positions(e); position++)
        cm_fill_angles(model, position, angles + position * model->head_dim);
    cm_write(cm_engine_case(e), e->angles, 0, e->angles->count, angles);
}

static void write_steps(const struct cm_engine *e, struct cm_step_head *head)
{
    const struct cm_model *model = &e->transformer.model;
    float *angles = (float *)(head + 1);
    for (int64_t step = 0; step < e->steps; step++) {
        *head = (struct cm_step_head){(int32_t)step, (int32_t)(e->prompt + step - 1)};
        cm_fill_angles(model, head->position, angles);
        for (int64_t request = 0; request < e->batch; request++)
            e->lengths[request] = head->position + 1;
        cm_decode_schedule(&e->decode, e->lengths, (int32_t *)(angles + model->head_dim));
        cm_write(cm_engine_case(e), e->all_steps, step * e->step_words, e->step_words, head);
    }
}

void cm_engine_setup(struct cm_case *c, struct cm_engine *e)
{
    struct cm_transformer *t = &e->transformer;
    struct cm_attention attention = largest_attention(e);
    cm_line_setup(&e->line, c, false);
    cm_transformer_setup(t, &e->line, cm_split(c, e->replica, t->tp), false);
    if (e->attention->plan)
        e->attention_plan = e->attention->plan(c, &attention);
    if (e->kernels->decode->plan)
        e->kernels->decode->plan(c, &e->decode);

    e->blocks = cm_host_alloc(c, 2 * t->model.layers, sizeof *e->blocks);
    e->lengths = cm_host_alloc(c, e->batch, sizeof *e->lengths);
    int64_t words = larger(larger(e->pass_requests * e->prompt, e->table->count),
                           larger(e->angles->count, e->step_words));
    void *staging = cm_host_alloc(c, words, sizeof(int32_t));
    if (!e->blocks || !e->lengths || !staging)
        return;
    fill_weights(e);
    write_prompts(e, staging);
    write_table(e, staging);
    write_angles(e, staging);
    write_steps(e, staging);
    if (e->replays)
        cm_engine_capture(e);
}
