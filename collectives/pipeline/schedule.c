#include "collectives/pipeline/schedule.h"

/* Numbered places. It grows only when none is free, so its size is the most in use at once. */
struct pool {
    int *free;
    int free_count, size;
};

/* What a microbatch holds in one chunk. */
struct holding {
    int slot, input, gradient;
};

struct chunk_use {
    int now, most;
};

struct builder {
    struct cm_stage_schedule *schedule;
    struct pool slots, boundaries;
    struct holding *holdings;
    struct chunk_use *chunks;
};

static int take(struct pool *pool)
{
    return pool->free_count ? pool->free[--pool->free_count] : pool->size++;
}

static void give_back(struct pool *pool, int place)
{
    if (place != CM_NONE)
        pool->free[pool->free_count++] = place;
}

static struct holding *holding_of(const struct builder *b, struct cm_turn turn)
{
    return &b->holdings[turn.microbatch * b->schedule->shape.chunks + turn.chunk];
}

static int *input_of(const struct builder *b, struct cm_turn turn)
{
    return turn.backward ? &holding_of(b, turn)->gradient : &holding_of(b, turn)->input;
}

static const struct cm_handover *latest_handover(const struct cm_stage_schedule *s)
{
    return s->handover_count ? &s->handovers[s->handover_count - 1] : NULL;
}

/* Gives the buffer of the task's output. */
static int add_task(struct builder *b, struct cm_turn turn, bool has_output)
{
    struct cm_stage_schedule *s = b->schedule;
    struct holding *held = holding_of(b, turn);
    struct chunk_use *use = &b->chunks[turn.chunk];
    const struct cm_handover *latest = latest_handover(s);
    int in = *input_of(b, turn), out = has_output ? take(&b->boundaries) : CM_NONE;
    if (turn.backward) {
        give_back(&b->slots, held->slot);
        give_back(&b->boundaries, held->input);
        give_back(&b->boundaries, held->gradient);
        use->now--;
    } else {
        held->slot = take(&b->slots);
        if (++use->now > use->most)
            use->most = use->now;
    }
    s->tasks[s->task_count++] = (struct cm_task){
        .backward = turn.backward,
        .microbatch = turn.microbatch,
        .chunk = turn.chunk,
        .slot = held->slot,
        .in = in,
        .out = out,
        .needs_latest = in != CM_NONE && latest && latest->received == in,
    };
    return out;
}

/* Gives the buffer of what arrives. */
static int add_handover(struct builder *b, int64_t tick, const struct cm_tick *t, int sent)
{
    struct cm_stage_schedule *s = b->schedule;
    /* Only now, since until this one has started a task may run beside the one before. */
    if (latest_handover(s))
        give_back(&b->boundaries, latest_handover(s)->sent);
    int received = t->from == CM_NONE ? CM_NONE : take(&b->boundaries);
    s->handovers[s->handover_count++] =
        (struct cm_handover){tick, s->task_count, t->to, sent, t->from, received};
    return received;
}

static void build(struct builder *b)
{
    struct cm_stage_schedule *s = b->schedule;
    for (int i = 0; i < s->shape.microbatches * s->shape.chunks; i++)
        b->holdings[i] = (struct holding){CM_NONE, CM_NONE, CM_NONE};
    for (int64_t tick = 0, end = cm_tick_count(&s->shape); tick < end; tick++) {
        struct cm_tick t = cm_tick_at(&s->shape, s->stage, tick);
        int buffer = t.works ? add_task(b, t.turn, t.to != CM_NONE) : CM_NONE;
        if (s->shape.stages > 1 && (t.to != CM_NONE || t.from != CM_NONE))
            buffer = add_handover(b, tick, &t, buffer);
        if (t.from != CM_NONE)
            *input_of(b, t.user) = buffer;
    }
    /* A chunk's microbatches leave in the order in which they came. */
    for (struct cm_task *task = s->tasks; task < s->tasks + s->task_count; task++)
        task->chunk_slot = task->microbatch % b->chunks[task->chunk].most;
    s->slots = b->slots.size;
    s->last_chunk_slots = b->chunks[s->shape.chunks - 1].most;
    s->boundaries = b->boundaries.size;
}

bool cm_stage_schedule_make(struct cm_case *c, struct cm_stage_schedule *s,
                            const struct cm_pipeline_shape *shape, int stage)
{
    /* Each turn has two tasks, and each task at most a transfer in and one out. */
    size_t turns = (size_t)shape->microbatches * shape->chunks;
    *s = (struct cm_stage_schedule){
        .shape = *shape,
        .stage = stage,
        .tasks = cm_host_alloc(c, 2 * turns, sizeof *s->tasks),
        .handovers = cm_host_alloc(c, shape->stages > 1 ? 4 * turns : 0, sizeof *s->handovers),
    };
    struct builder b = {
        .schedule = s,
        .slots.free = cm_host_alloc(c, turns, sizeof(int)),
        .boundaries.free = cm_host_alloc(c, 4 * turns, sizeof(int)),
        .holdings = cm_host_alloc(c, turns, sizeof *b.holdings),
        .chunks = cm_host_alloc(c, shape->chunks, sizeof *b.chunks),
    };
    if (!s->tasks || !s->handovers || !b.slots.free || !b.boundaries.free || !b.holdings ||
        !b.chunks)
        return false;
    build(&b);
    return true;
}
