#include "collectives/training/replicas.h"

#include "kernels/counts.h"

/* A layer's two blocks. */
enum { LOOKAHEAD = 2 };

/* Room for all of a block's matrices, or for their gradients. */
struct cm_slot {
    struct cm_block *block;
    void *memory;
    struct cm_event *moved;
    int64_t last_turn;
    bool in_flight;
    float *arrival; /* for this rank's shard of the sum, where that is to be added to another */
    bool adds;
};

struct cm_block_progress {
    int64_t last_turn; /* of its backward passes */
    bool has_matrices, has_norms, has_shard;
    struct cm_slot *slot; /* that its gradients are in */
};

static struct cm_case *case_of(const struct cm_replicas *r)
{
    return r->transformer->ops.c;
}

static struct cm_block_progress *progress_of(const struct cm_replicas *r,
                                             const struct cm_block *block)
{
    return &r->progress[block - r->parameters->blocks];
}

static bool is_in_layer(enum cm_block_kind kind)
{
    return kind == CM_ATTENTION_BLOCK || kind == CM_MLP_BLOCK;
}

/* Whether a block's gradients are summed over all the microbatches before they travel. */
static bool travels_once(const struct cm_replicas *r, enum cm_block_kind kind)
{
    return r->parameters->shards == 1 || r->holds || !is_in_layer(kind);
}

void cm_replicas_plan(struct cm_case *c, struct cm_replicas *r, int chunks)
{
    const struct cm_parameters *p = r->parameters;
    if (p->shards == 1)
        return;
    for (const struct cm_block *block = p->blocks; block < p->blocks + p->block_count; block++)
        r->shelves[block->kind].share = block->share;
    int64_t depth = cm_smaller(r->holds ? p->chunk_layers + 1 : 2, p->chunk_layers * chunks);
    for (int kind = 0; kind < CM_BLOCK_KINDS; kind++) {
        struct cm_shelf *shelf = &r->shelves[kind];
        if (shelf->share == 0)
            continue;
        shelf->depth = is_in_layer(kind) ? (int)depth : 1;
        int64_t shares = cm_product(shelf->depth, shelf->share);
        int64_t count = cm_product(shares, p->shards);
        shelf->weights = cm_scratch(c, "gathered weights", p->weights->dtype, count);
        shelf->gradients = cm_scratch(c, "whole gradients", CM_FP32, count);
        if (!travels_once(r, kind) && r->layout->microbatches > 1)
            shelf->arrivals = cm_scratch(c, "arriving gradients", CM_FP32, shares);
    }
}

static struct cm_slot *make_slots(struct cm_case *c, const struct cm_shelf *shelf,
                                  const struct cm_buffer *buffer, const struct cm_buffer *arrivals)
{
    struct cm_slot *slots = cm_host_alloc(c, shelf->depth, sizeof *slots);
    for (int i = 0; slots && i < shelf->depth; i++)
        slots[i] = (struct cm_slot){
            .memory = cm_at(c, buffer, buffer->count / shelf->depth * i),
            .moved = cm_new_event(c),
            .arrival = arrivals ? cm_at(c, arrivals, shelf->share * i) : NULL,
        };
    return slots;
}

void cm_replicas_setup(struct cm_replicas *r, const struct cm_block_turn *turns, int64_t count)
{
    struct cm_case *c = case_of(r);
    r->turns = turns;
    r->turn_count = count;
    r->progress = cm_host_alloc(c, r->parameters->block_count, sizeof *r->progress);
    for (int64_t i = 0; r->progress && i < count; i++)
        if (turns[i].backward)
            progress_of(r, turns[i].block->owner)->last_turn = i;
    for (struct cm_shelf *shelf = r->shelves; shelf < r->shelves + CM_BLOCK_KINDS; shelf++) {
        shelf->weight_slots = make_slots(c, shelf, shelf->weights, NULL);
        shelf->gradient_slots = make_slots(c, shelf, shelf->gradients, shelf->arrivals);
    }
}

static void vacate(struct cm_slot *slot)
{
    slot->block = NULL;
    slot->last_turn = -1;
    slot->in_flight = slot->adds = false;
}

void cm_replicas_begin_step(struct cm_replicas *r)
{
    r->turn = 0;
    for (int64_t i = 0; i < r->parameters->block_count; i++)
        r->progress[i] = (struct cm_block_progress){r->progress[i].last_turn};
    for (struct cm_shelf *shelf = r->shelves; shelf < r->shelves + CM_BLOCK_KINDS; shelf++) {
        for (int i = 0; i < shelf->depth; i++) {
            vacate(&shelf->weight_slots[i]);
            vacate(&shelf->gradient_slots[i]);
        }
    }
}

static void start(const struct cm_replicas *r, struct cm_call call, struct cm_slot *slot)
{
    struct cm_line *line = r->transformer->line;
    cm_line_follow(line);
    cm_line_start(line, &(struct cm_move){r->layout->replicas.comm, call},
                  slot ? slot->moved : NULL);
    if (slot)
        slot->in_flight = true;
}

static void await(const struct cm_replicas *r, struct cm_slot *slot)
{
    if (slot->in_flight)
        cm_line_await(r->transformer->line, slot->moved);
    slot->in_flight = false;
}

/* The slot that holds the block, or else the one that has been idle for longest. */
static struct cm_slot *choose_slot(struct cm_slot *slots, int depth, const struct cm_block *block)
{
    struct cm_slot *oldest = slots;
    for (struct cm_slot *slot = slots; slot < slots + depth; slot++) {
        if (slot->block == block)
            return slot;
        if (slot->last_turn < oldest->last_turn)
            oldest = slot;
    }
    return oldest;
}

/* No three turns in a row are of one kind, so this never takes a slot that is still wanted. */
static struct cm_slot *fetch(struct cm_replicas *r, int64_t turn)
{
    struct cm_block *block = r->turns[turn].block->owner;
    const struct cm_shelf *shelf = &r->shelves[block->kind];
    const struct cm_buffer *weights = r->parameters->weights;
    struct cm_slot *slot = choose_slot(shelf->weight_slots, shelf->depth, block);
    if (slot->block != block)
        start(r,
              (struct cm_call){CM_ALL_GATHER, weights->dtype, block->share,
                               cm_at(case_of(r), weights, block->first), slot->memory},
              slot);
    slot->block = block;
    slot->last_turn = turn;
    return slot;
}

static void send_due_gradients(struct cm_replicas *r)
{
    struct cm_block *block = r->due;
    r->due = NULL;
    if (!block || !r->layout->replicas.comm)
        return;
    struct cm_block_progress *progress = progress_of(r, block);
    struct cm_slot *slot = progress->slot;
    float *own = cm_at(case_of(r), r->parameters->gradient, block->first);
    if (!slot) {
        start(r,
              (struct cm_call){CM_ALL_REDUCE, CM_FP32, block->share, own, own, CM_SUM,
                               .in_place = true},
              NULL);
        return;
    }
    slot->adds = progress->has_shard;
    start(r,
          (struct cm_call){CM_REDUCE_SCATTER, CM_FP32, block->share, slot->memory,
                           slot->adds ? slot->arrival : own, CM_SUM},
          slot);
    *progress = (struct cm_block_progress){progress->last_turn, .has_norms = progress->has_norms,
                                           .has_shard = true};
}

static void add_rows(const struct cm_replicas *r, float *sum, const float *term, int64_t rows,
                     int64_t width)
{
    if (rows > 0)
        cm_op_layer(&r->transformer->ops, &(struct cm_layer){CM_ADD, CM_FP32, rows, width},
                    (struct cm_layer_operands){.x = sum, .addend = term, .y = sum});
}

/* Finishes with the gradients that were last sent from a slot. */
static void settle(struct cm_replicas *r, struct cm_slot *slot)
{
    await(r, slot);
    if (slot->adds) {
        float *own = cm_at(case_of(r), r->parameters->gradient, slot->block->first);
        int64_t rest = slot->block->share % CM_LONG_ROW, most = slot->block->share - rest;
        add_rows(r, own, slot->arrival, most / CM_LONG_ROW, CM_LONG_ROW);
        add_rows(r, own + most, slot->arrival + most, rest / CM_WEIGHT_UNIT, CM_WEIGHT_UNIT);
    }
    slot->adds = false;
}

static void *gradient_room(struct cm_replicas *r, struct cm_block *block)
{
    struct cm_case *c = case_of(r);
    if (r->parameters->shards == 1)
        return cm_at(c, r->parameters->gradient, block->first);
    struct cm_block_progress *progress = progress_of(r, block);
    const struct cm_shelf *shelf = &r->shelves[block->kind];
    if (!progress->slot) {
        struct cm_slot *slot = choose_slot(shelf->gradient_slots, shelf->depth, block);
        settle(r, slot);
        slot->block = block;
        progress->slot = slot;
        int64_t padding = block->share * r->parameters->shards - block->count;
        if (padding > 0)
            c->stream->device->ops->set(c->stream, (float *)slot->memory + block->count, 0,
                                        4 * padding);
    }
    progress->slot->last_turn = r->turn;
    return progress->slot->memory;
}

static struct cm_block_tensors tensors_at(const struct cm_block *block, char *matrices, char *norms,
                                          enum cm_dtype dtype)
{
    struct cm_block_tensors tensors = {{0}};
    for (int i = 0; i < block->weights.matrices; i++) {
        tensors.matrix[i] = matrices;
        matrices += block->weights.matrix[i].count * cm_dtype_size(dtype);
    }
    for (int i = 0; i < block->weights.norms; i++) {
        tensors.norm[i] = norms;
        norms += block->weights.norm[i].count * cm_dtype_size(dtype);
    }
    return tensors;
}

const struct cm_block *cm_replicas_begin_turn(struct cm_replicas *r, struct cm_block_tensors *w,
                                              struct cm_block_gradients *g)
{
    const struct cm_case *c = case_of(r);
    const struct cm_parameters *p = r->parameters;
    struct cm_block *block = r->turns[r->turn].block;
    void *matrices = cm_at(c, p->weights, block->owner->first);
    if (p->shards > 1) {
        struct cm_slot *slot = fetch(r, r->turn);
        await(r, slot);
        matrices = slot->memory;
    }
    *w = tensors_at(block, matrices, cm_at(c, p->weights, block->first_norm), p->weights->dtype);
    if (!r->turns[r->turn].backward)
        return block;

    struct cm_block_progress *own = progress_of(r, block), *owners = progress_of(r, block->owner);
    *g = (struct cm_block_gradients){
        tensors_at(block, gradient_room(r, block->owner), cm_at(c, p->gradient, block->first_norm),
                   CM_FP32),
        owners->has_matrices,
        own->has_norms,
    };
    owners->has_matrices = own->has_norms = true;
    return block;
}

void cm_replicas_start_transfers(struct cm_replicas *r)
{
    /* Weights go first, since the compute waits for them sooner. */
    int64_t last = cm_smaller(r->turn + LOOKAHEAD, r->turn_count - 1);
    for (int64_t turn = r->turn + 1; r->parameters->shards > 1 && turn <= last; turn++)
        fetch(r, turn);
    send_due_gradients(r);
}

void cm_replicas_end_turn(struct cm_replicas *r)
{
    const struct cm_block_turn *turn = &r->turns[r->turn];
    struct cm_block *block = turn->block->owner;
    cm_replicas_start_transfers(r);
    if (turn->backward &&
        (r->turn == progress_of(r, block)->last_turn || !travels_once(r, block->kind)))
        r->due = block;
    r->turn++;
}

static void sum_over(const struct cm_replicas *r, struct cm_comm *comm, int64_t first,
                     int64_t count)
{
    float *own = cm_at(case_of(r), r->parameters->gradient, first);
    struct cm_call call = {CM_ALL_REDUCE, CM_FP32, count, own, own, CM_SUM, .in_place = true};
    if (comm)
        cm_line_run(r->transformer->line, &(struct cm_move){comm, call});
}

void cm_replicas_end_step(struct cm_replicas *r)
{
    const struct cm_parameters *p = r->parameters;
    send_due_gradients(r);
    cm_line_drain(r->transformer->line);
    for (struct cm_shelf *shelf = r->shelves; shelf < r->shelves + CM_BLOCK_KINDS; shelf++)
        for (int i = 0; i < shelf->depth; i++)
            settle(r, &shelf->gradient_slots[i]);

    /* In one call, so that all get the same bits: each has seen only some rows, or some heads. */
    sum_over(r, r->layout->stage.comm, p->first_norm, p->count - p->first_norm);
    if (r->layout->ends) {
        const struct cm_block *table = p->embedding ? p->embedding : p->head;
        /* The last stage has long been idle, so most of its wait is the pipeline's. */
        struct cm_line *line = r->transformer->line;
        line->waiting = CM_BUBBLE;
        sum_over(r, r->layout->ends, table->first, CM_WEIGHT_UNIT);
        line->waiting = CM_EXPOSED;
        sum_over(r, r->layout->ends, table->first + CM_WEIGHT_UNIT, table->share - CM_WEIGHT_UNIT);
    }
}
