#include "collectives/inference/engine.h"

#include "kernels/counts.h"

#include <inttypes.h>
#include <stdio.h>

static bool computes(const struct cm_engine *e)
{
    return cm_engine_case(e)->part != CM_TRANSFERS_ONLY;
}

static void *at(const struct cm_engine *e, const struct cm_buffer *buffer, int64_t index)
{
    return cm_at(cm_engine_case(e), buffer, index);
}

static const struct cm_step_head *step_head(const struct cm_engine *e)
{
    return at(e, e->this_step, 0);
}

static const float *step_angles(const struct cm_engine *e)
{
    return (const float *)(step_head(e) + 1);
}

/* ---- Attention ---- */

static void append(const struct cm_engine *e, const struct cm_activations *a)
{
    const struct cm_transformer *t = &e->transformer;
    const struct cm_decode *cache = &e->decode.problem;
    struct cm_append rows = {
        .cache = *cache,
        .positions = t->rows / t->sequences,
        .requests = t->sequences,
        .k = a->k,
        .v = a->v,
        .table = at(e, e->table, e->prefill ? e->prefill->first * cache->table_width : 0),
        .first_position = e->prefill ? NULL : &step_head(e)->position,
        .cached_k = at(e, e->cache, cm_engine_cached(e, e->layer, false)),
        .cached_v = at(e, e->cache, cm_engine_cached(e, e->layer, true)),
    };
    e->kernels->append(cm_engine_case(e)->stream, &rows);
}

static void attend_to_text(const struct cm_engine *e, const struct cm_activations *a)
{
    const struct cm_decode *p = &e->decode.problem;
    struct cm_audit *audit = e->transformer.ops.audit;
    int64_t seq = e->prefill->positions;
    struct cm_attention problem = {
        p->dtype, e->prefill->requests, p->heads, p->kv_heads, p->head_dim, seq, .causal = true};
    struct cm_attention_operands operands = {a->q, a->k, a->v,           a->attended,    a->lse,
                                             seq,  seq,  .causal = true, .finished = seq};
    cm_audit_attention(audit, &problem, &operands);
    e->attention->launch(e->attention_plan, cm_engine_case(e)->stream, &problem, &operands,
                         at(e, e->attention_workspace, 0));
    cm_audit_conclude(audit);
}

static void attend_to_cache(const struct cm_engine *e, const struct cm_activations *a)
{
    struct cm_audit *audit = e->transformer.ops.audit;
    struct cm_decode_operands operands = {
        .q = a->q,
        .k = at(e, e->cache, cm_engine_cached(e, e->layer, false)),
        .v = at(e, e->cache, cm_engine_cached(e, e->layer, true)),
        .table = at(e, e->table, 0),
        .schedule = (const int32_t *)(step_angles(e) + e->decode.problem.head_dim),
        .out = a->attended,
        .lse = a->lse,
        .workspace = at(e, e->decode_workspace, 0),
    };
    cm_audit_decode(audit, &e->decode.problem, &operands, e->lengths);
    e->kernels->decode->launch(cm_engine_case(e)->stream, &e->decode, &operands);
    cm_audit_conclude(audit);
}

static void attend(void *context, const struct cm_activations *a)
{
    const struct cm_engine *e = context;
    if (!computes(e))
        return;
    if (e->prefill && e->prefill->divert)
        e->prefill->divert(e->prefill->context, e->layer, a);
    else
        append(e, a);
    (e->prefill ? attend_to_text : attend_to_cache)(e, a);
}

/* ---- Passes ---- */

/* From the embedding to the last layer. */
static void run_layers(struct cm_engine *e, const int32_t *text, void *residual)
{
    struct cm_transformer *t = &e->transformer;
    t->context = e;
    t->attend = attend;
    cm_audit_place(t->ops.audit, "%s, the embedding", e->place);
    cm_embed(t, &e->embedding, text, residual);
    for (int64_t block = 0; block < 2 * t->model.layers; block++) {
        enum cm_block_kind kind = block % 2 ? CM_MLP_BLOCK : CM_ATTENTION_BLOCK;
        struct cm_activations a = cm_activations_at(t, kind, at(e, e->activations, 0), residual);
        e->layer = block / 2;
        cm_audit_place(t->ops.audit, "%s, layer %" PRId64 "'s %s", e->place, e->layer,
                       cm_block_names[kind]);
        cm_block_forward(t, kind, &e->blocks[block], &a, residual);
    }
}

struct cm_prefill cm_engine_pass(const struct cm_engine *e, int64_t first)
{
    return (struct cm_prefill){at(e, e->prompts, first * e->prompt), e->prompt, first,
                               cm_smaller(e->pass_requests, e->batch - first)};
}

void cm_engine_prefill(struct cm_engine *e, const struct cm_prefill *pass)
{
    struct cm_transformer *t = &e->transformer;
    t->sequences = pass->requests;
    t->rows = pass->positions * pass->requests;
    t->angles = at(e, e->angles, pass->shifted ? t->model.head_dim : 0);
    snprintf(e->place, sizeof e->place, "the prefill");
    e->prefill = pass;
    run_layers(e, pass->text, at(e, e->residual, 0));
    e->prefill = NULL;

    int64_t hidden = t->model.hidden;
    if (computes(e))
        cm_copy(cm_engine_case(e)->stream, at(e, e->latest, pass->first * hidden),
                at(e, e->residual, (t->rows - pass->requests) * hidden),
                pass->requests * hidden * cm_dtype_size(t->dtype));
}

void cm_engine_head(struct cm_engine *e, int64_t first, int64_t requests, void *logits)
{
    struct cm_transformer *t = &e->transformer;
    t->rows = t->sequences = requests;
    cm_audit_place(t->ops.audit, "%s, the head", e->place);
    cm_head_forward(t, &e->head,
                    &(struct cm_activations){.input = at(e, e->latest, first * t->model.hidden),
                                             .normed = at(e, e->activations, 0),
                                             .logits = logits});
}

/* Only a few candidates for each request travel, and not the logits. */
static void choose(struct cm_engine *e)
{
    const struct cm_transformer *t = &e->transformer;
    struct cm_stream *stream = cm_engine_case(e)->stream;
    struct cm_choice choice = {
        .requests = e->batch,
        .width = cm_engine_width(e),
        .shares = t->tp,
        .share = t->tp_rank,
        .logits = at(e, e->logits, 0),
        .candidates = at(e, e->candidates, 0),
        .step = &step_head(e)->step,
        .tokens = at(e, e->tokens, 0),
        .best = at(e, e->best, 0),
        .feed = at(e, e->feed, 0),
    };
    int64_t count = e->candidates->count / t->tp;
    struct cm_call gather = {
        CM_ALL_GATHER,     CM_UINT64,       count, choice.candidates + t->tp_rank * count,
        choice.candidates, .in_place = true};
    if (computes(e))
        e->kernels->nominate(stream, &choice);
    if (t->comm)
        cm_line_run(&e->line, &(struct cm_move){t->comm, gather});
    if (computes(e))
        e->kernels->choose(stream, &choice);
}

/* ---- Steps ---- */

static void load_step(struct cm_engine *e, int64_t step)
{
    if (computes(e))
        cm_copy(cm_engine_case(e)->stream, at(e, e->this_step, 0),
                at(e, e->all_steps, step * e->step_words), e->step_words * sizeof(int32_t));
}

/* What it enqueues is the same in every step that decodes. */
static void run_step(struct cm_engine *e, bool decodes)
{
    struct cm_transformer *t = &e->transformer;
    if (decodes) {
        t->rows = t->sequences = e->batch;
        t->angles = step_angles(e);
        run_layers(e, at(e, e->feed, 0), at(e, e->latest, 0));
    }
    cm_engine_head(e, 0, e->batch, at(e, e->logits, 0));
    choose(e);
}

void cm_engine_step(struct cm_engine *e, int64_t step)
{
    for (int64_t request = 0; request < e->batch; request++)
        e->lengths[request] = (int32_t)(e->prompt + step);
    snprintf(e->place, sizeof e->place, "token %" PRId64, step);
    load_step(e, step);
    run_step(e, step > 0);
}

static void destroy_graphs(void *object)
{
    const struct cm_engine *e = object;
    struct cm_device *device = cm_engine_case(e)->stream->device;
    for (int part = CM_WHOLE; part <= CM_TRANSFERS_ONLY; part++)
        if (e->graphs[part])
            device->ops->destroy_graph(device, e->graphs[part]);
}

static void capture_part(struct cm_engine *e, enum cm_part part)
{
    struct cm_case *c = cm_engine_case(e);
    struct cm_device *device = c->stream->device;
    c->part = part;
    device->ops->begin_graph(c->stream);
    run_step(e, true);
    e->graphs[part] = device->ops->end_graph(c->stream);
}

/*
 * Planning a product and connecting ranks have no place in a capture, so a step runs first. It does
 * so without transfers to begin with, as loading a kernel can wait for ever behind a collective.
 */
void cm_engine_capture(struct cm_engine *e)
{
    struct cm_case *c = cm_engine_case(e);
    for (int part = CM_COMPUTE_ONLY; part >= CM_WHOLE; part--) {
        c->part = part;
        cm_engine_step(e, 0);
        cm_engine_step(e, 1);
        c->stream->device->ops->drain(c->stream);
    }
    struct cm_comm *comm = e->transformer.comm;
    if (comm && comm->impl->forget_graphs)
        comm->impl->forget_graphs(comm, c->stream);
    cm_defer(c, destroy_graphs, e);
    capture_part(e, CM_WHOLE);
    if (c->comm)
        capture_part(e, CM_COMPUTE_ONLY);
    if (comm)
        capture_part(e, CM_TRANSFERS_ONLY);
    c->part = CM_WHOLE;
}

static void replay_step(struct cm_engine *e, int64_t step)
{
    struct cm_case *c = cm_engine_case(e);
    load_step(e, step);
    if (e->graphs[c->part])
        c->stream->device->ops->launch_graph(c->stream, e->graphs[c->part]);
}

void cm_engine_serve(struct cm_engine *e)
{
    struct cm_case *c = cm_engine_case(e);
    cm_mark_task(c, "prefill", -1, -1);
    for (int64_t first = 0; first < e->batch; first += e->pass_requests) {
        struct cm_prefill pass = cm_engine_pass(e, first);
        cm_engine_prefill(e, &pass);
    }
    cm_engine_step(e, 0);

    /* Marks round each transfer would lengthen so short a step, and a graph cannot have them. */
    cm_mark_task(c, "decode", -1, -1);
    e->line.waiting = CM_COMPUTING;
    for (int64_t step = 1; step < e->steps; step++)
        (e->replays ? replay_step : cm_engine_step)(e, step);
    e->line.waiting = CM_EXPOSED;
    cm_mark_task(c, NULL, -1, -1);
}
