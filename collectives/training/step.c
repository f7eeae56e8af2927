#include "collectives/training/step.h"

static struct cm_case *case_of(const struct cm_training *s)
{
    return s->transformer.ops.c;
}

static int64_t residual_count(const struct cm_training *s)
{
    return cm_own_rows(&s->transformer) * s->transformer.model.hidden;
}

static int64_t layer_count(const struct cm_transformer *t)
{
    return cm_activations_count(t, CM_ATTENTION_BLOCK) + cm_activations_count(t, CM_MLP_BLOCK);
}

/* A chunk's blocks but the embedding and the head. A slot has the input of each, and one more. */
static int64_t chunk_blocks(const struct cm_training *s)
{
    return 2 * s->parameters.chunk_layers;
}

static void declare_activations(struct cm_case *c, struct cm_training *s)
{
    const struct cm_transformer *t = &s->transformer;
    const struct cm_stage_schedule *schedule = &s->executor.schedule;
    bool last = cm_is_last_stage(&s->layout);
    int64_t layers = s->recomputes ? 1 : schedule->slots * s->parameters.chunk_layers;
    s->residuals =
        cm_scratch(c, "residuals", t->dtype,
                   cm_product(schedule->slots * (chunk_blocks(s) + 1), residual_count(s)));
    s->activations = cm_scratch(c, "activations", t->dtype, cm_product(layers, layer_count(t)));
    s->head_activations = cm_scratch(
        c, "logits", t->dtype,
        last ? cm_product(schedule->last_chunk_slots, cm_activations_count(t, CM_HEAD_BLOCK)) : 0);
    s->losses =
        cm_output(c, "losses", CM_FP32, last ? cm_product(s->layout.microbatches, t->rows) : 0);
}

static bool plan_attention(struct cm_case *c, struct cm_training *s)
{
    const struct cm_parallel_layout *l = &s->layout;
    const struct cm_transformer *t = &s->transformer;
    const struct cm_attention_impl *impl = (const struct cm_attention_impl *)c->impl;
    const struct cm_attention_impl *first = cm_first_impl(c, cm_piecewise_attention_impls);
    s->context = (struct cm_context){
        .impl = impl,
        /* wgmma has only a forward pass, so mma's backward pass goes with it. */
        .backward = impl->backward ? impl->backward : first->backward,
        .problem = {t->dtype, l->microbatch, t->model.heads / t->tp, t->model.kv_heads / t->tp,
                    t->model.head_dim, l->seq, .causal = true},
        .rank = l->cp.place,
        .ranks = l->cp.size,
        /* As ring_attention has them. */
        .chunks = l->cp.size > 1 && impl->impl.backend == CM_CPU ? 2 : 1,
    };
    c->unrepeatable = !s->context.backward->repeatable;
    return cm_context_plan(c, &s->context);
}

bool cm_training_plan(struct cm_case *c, struct cm_training *s)
{
    const struct cm_parallel_layout *l = &s->layout;
    struct cm_transformer *t = &s->transformer;
    *t = (struct cm_transformer){.dtype = cm_param(c, "dtype"), .trains = true};
    if (!cm_param_model(c, &t->model) || !cm_transformer_takes(c, &t->model, cm_param(c, "tp")) ||
        !cm_parallel_layout_plan(c, &s->layout))
        return false;
    t->tp = l->tp.size;
    t->tp_rank = l->tp.place;
    t->sequences = l->microbatch;
    t->rows = cm_product(l->seq / l->cp.size, l->microbatch);
    if (!cm_transformer_plan(c, t))
        return false;

    s->executor = (struct cm_executor){.stage = l->pp.place,
                                       .stages = l->pp.size,
                                       .microbatches = l->microbatches,
                                       .dtype = t->dtype,
                                       .count = residual_count(s),
                                       .quiet_tasks = l->stage.size == 1};
    const struct cm_pipeline_shape *shape = &s->executor.schedule.shape;
    if (!cm_executor_plan(c, &s->executor) ||
        !cm_parameters_plan(c, &s->parameters, t, l, shape->chunks))
        return false;
    s->replicas = (struct cm_replicas){&s->parameters, l, t, shape->kind == CM_BREADTH_FIRST};
    s->recomputes = cm_param(c, "recompute");
    cm_replicas_plan(c, &s->replicas, shape->chunks);
    cm_batches_plan(c, &s->batches, t, l);
    declare_activations(c, s);
    return plan_attention(c, s);
}

/* ---- A task ---- */

/* The blocks of a task's chunk, which lie together. */
struct span {
    struct cm_block *first;
    int64_t count;
};

static struct span span_of(const struct cm_training *s, const struct cm_task *task)
{
    const struct cm_parameters *p = &s->parameters;
    bool embeds = p->embedding && task->chunk == 0;
    bool ends = p->head && task->chunk == s->executor.schedule.shape.chunks - 1;
    return (struct span){p->layers + task->chunk * chunk_blocks(s) - embeds,
                         chunk_blocks(s) + embeds + ends};
}

/* Of a block within its chunk: -1 for the embedding, and the chunk's blocks for the head. */
static int64_t place_of(const struct cm_training *s, const struct cm_task *task,
                        const struct cm_block *block)
{
    return block - s->parameters.layers - task->chunk * chunk_blocks(s);
}

static void *residual(const struct cm_training *s, const struct cm_task *task, int64_t place)
{
    return cm_at(case_of(s), s->residuals,
                 (task->slot * (chunk_blocks(s) + 1) + place) * residual_count(s));
}

static struct cm_activations activations_of(const struct cm_training *s, const struct cm_task *task,
                                            const struct cm_block *block)
{
    const struct cm_transformer *t = &s->transformer;
    int64_t place = place_of(s, task, block);
    const void *input = s->inputs[task->slot];
    if (place > 0 || !input)
        input = residual(s, task, place);

    const struct cm_buffer *buffer = s->activations;
    int64_t layer = s->recomputes ? 0 : task->slot * s->parameters.chunk_layers + place / 2;
    int64_t first = layer * layer_count(t);
    if (block->kind == CM_MLP_BLOCK) {
        first += cm_activations_count(t, CM_ATTENTION_BLOCK);
    } else if (block->kind == CM_HEAD_BLOCK) {
        buffer = s->head_activations;
        first = task->chunk_slot * cm_activations_count(t, CM_HEAD_BLOCK);
    }
    return cm_activations_at(t, block->kind, cm_at(case_of(s), buffer, first), input);
}

static const int32_t *text_of(const struct cm_training *s, const struct cm_buffer *buffer,
                              const struct cm_task *task)
{
    return cm_batch_at(case_of(s), &s->batches, buffer, s->parameters.adamw.step, task->microbatch);
}

static void forward(struct cm_training *s, const struct cm_task *task, const struct cm_block *block,
                    const struct cm_block_tensors *w, void *out)
{
    struct cm_transformer *t = &s->transformer;
    if (block->kind == CM_EMBEDDING_BLOCK) {
        cm_embed(t, w, text_of(s, s->batches.tokens, task), residual(s, task, 0));
        return;
    }
    struct cm_activations a = activations_of(s, task, block);
    if (block->kind == CM_HEAD_BLOCK) {
        cm_head_forward(t, w, &a);
        cm_head_loss(t, &a, text_of(s, s->batches.targets, task),
                     cm_at(case_of(s), s->losses, task->microbatch * t->rows));
        return;
    }
    int64_t next = place_of(s, task, block) + 1;
    cm_block_forward(t, block->kind, w, &a,
                     out && next == chunk_blocks(s) ? out : residual(s, task, next));
}

static void backward(struct cm_training *s, const struct cm_task *task,
                     const struct cm_block *block, const struct cm_block_tensors *w,
                     const struct cm_block_gradients *g)
{
    struct cm_transformer *t = &s->transformer;
    if (block->kind == CM_EMBEDDING_BLOCK) {
        cm_embed_backward(t, text_of(s, s->batches.tokens, task), g);
        return;
    }
    struct cm_activations a = activations_of(s, task, block);
    if (block->kind == CM_HEAD_BLOCK) {
        cm_head_backward(t, w, &a, g, text_of(s, s->batches.targets, task),
                         cm_at(case_of(s), s->batches.dlosses, 0));
        return;
    }
    if (s->recomputes)
        cm_block_forward(t, block->kind, w, &a, NULL);
    cm_block_backward(t, block->kind, w, &a, g);
}

static void copy_residual(const struct cm_training *s, void *to, const void *from)
{
    const struct cm_case *c = case_of(s);
    if (to && from && c->part != CM_TRANSFERS_ONLY)
        cm_copy(c->stream, to, from, residual_count(s) * cm_dtype_size(s->transformer.dtype));
}

static void name_place(const struct cm_training *s, const struct cm_task *task,
                       const struct cm_block *block)
{
    struct cm_audit *audit = s->transformer.ops.audit;
    const char *pass = task->backward ? "backward" : "forward", *name = cm_block_names[block->kind];
    if (block->kind == CM_EMBEDDING_BLOCK || block->kind == CM_HEAD_BLOCK)
        cm_audit_place(audit, "the %s, %s", name, pass);
    else
        cm_audit_place(audit, "layer %d's %s, %s", (int)block->layer, name, pass);
}

static void run_task(void *context, const struct cm_task *task, const void *in, void *out)
{
    struct cm_training *s = context;
    struct cm_transformer *t = &s->transformer;
    /* The first microbatch writes the gradients, and the others add to them. */
    bool audited = task->microbatch == 0 || task->microbatch == s->layout.microbatches - 1;
    t->ops.audit = audited ? s->audit : NULL;
    if (task->backward)
        copy_residual(s, cm_flow(t), in);
    else
        s->inputs[task->slot] = in;

    for (int64_t left = span_of(s, task).count; left > 0; left--) {
        struct cm_block_tensors w;
        struct cm_block_gradients g;
        const struct cm_block *block = cm_replicas_begin_turn(&s->replicas, &w, &g);
        name_place(s, task, block);
        if (task->backward)
            backward(s, task, block, &w, &g);
        else
            forward(s, task, block, &w, out);
        cm_replicas_end_turn(&s->replicas);
    }
    if (task->backward)
        copy_residual(s, out, cm_flow(t));
}

void cm_training_step(struct cm_training *s)
{
    struct cm_case *c = case_of(s);
    struct cm_transformer *t = &s->transformer;
    cm_replicas_begin_step(&s->replicas);
    cm_executor_run(&s->executor, run_task, s);

    t->ops.audit = s->audit;
    cm_audit_place(s->audit, "the optimiser");
    cm_mark_task(c, "reduce", -1, -1);
    cm_replicas_end_step(&s->replicas);
    cm_mark_task(c, "optimiser", -1, -1);
    cm_parameters_update(&s->parameters, t);
    cm_mark_task(c, NULL, -1, -1);
    cm_executor_finish(&s->executor);
}

/* ---- Set-up ---- */

static void attend(void *context, const struct cm_activations *a)
{
    struct cm_training *s = context;
    cm_context_forward(&s->context,
                       &(struct cm_context_tensors){a->q, a->k, a->v, a->attended, a->lse},
                       s->transformer.ops.audit);
}

static void attend_backward(void *context, const struct cm_activations *a,
                            const struct cm_attention_gradients *d)
{
    struct cm_training *s = context;
    struct cm_context_tensors tensors = {a->q,    a->k,  a->v,  a->attended, a->lse,
                                         d->dout, d->dq, d->dk, d->dv};
    cm_context_backward(&s->context, &tensors, s->transformer.ops.audit);
}

static void line_is_free(void *context)
{
    struct cm_training *s = context;
    cm_replicas_start_transfers(&s->replicas);
}

static void list_turns(struct cm_case *c, struct cm_training *s)
{
    const struct cm_stage_schedule *schedule = &s->executor.schedule;
    struct cm_block_turn *turns =
        cm_host_alloc(c, 2 * s->layout.microbatches * s->parameters.block_count, sizeof *turns);
    int64_t count = 0;
    for (int i = 0; turns && i < schedule->task_count; i++) {
        const struct cm_task *task = &schedule->tasks[i];
        struct span span = span_of(s, task);
        for (int64_t j = 0; j < span.count; j++)
            turns[count++] = (struct cm_block_turn){
                span.first + (task->backward ? span.count - 1 - j : j), task->backward};
    }
    cm_replicas_setup(&s->replicas, turns, count);
}

void cm_training_setup(struct cm_case *c, struct cm_training *s)
{
    struct cm_parallel_layout *l = &s->layout;
    struct cm_transformer *t = &s->transformer;
    cm_parallel_layout_setup(c, l, t->model.tied);
    cm_line_setup(&s->line, c, cm_param(c, "overlap"));
    cm_transformer_setup(t, &s->line, l->tp.comm, cm_param(c, "pipelined"));
    t->context = s;
    t->angles = cm_at(c, s->batches.angles, 0);
    t->attend = attend;
    t->attend_backward = attend_backward;
    t->line_is_free = line_is_free;
    cm_context_setup(&s->context, &s->line, l->cp.comm);
    cm_executor_setup(&s->executor, &s->line, l->pp.comm);
    cm_batches_setup(c, &s->batches, t, l, &s->context.positions);
    s->inputs = cm_host_alloc(c, s->executor.schedule.slots, sizeof *s->inputs);
    list_turns(c, s);
    cm_parameters_reset(c, &s->parameters);
}
