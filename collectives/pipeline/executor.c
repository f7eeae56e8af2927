#include "collectives/pipeline/executor.h"

#include "collectives/parallel/parts.h"

#include <inttypes.h>

const char *const cm_chunks_names[] = {"auto", NULL};

enum {
    ALIGNMENT = 256,
    TOKEN_SPACING = 4, /* fp32 elements, so that each token is 16-byte aligned */
};

/* ---- Planning ---- */

static bool choose_shape(struct cm_case *c, const struct cm_executor *e,
                         struct cm_pipeline_shape *shape)
{
    enum cm_schedule_kind kind = cm_param(c, "schedule");
    bool loops = kind == CM_INTERLEAVED || kind == CM_BREADTH_FIRST;
    int64_t chunks = cm_param(c, "chunks");
    if (chunks < 0)
        chunks = loops ? 2 : 1;
    if (chunks > 1 && !loops) {
        cm_skip(c, "chunks is %" PRId64 ", but %s has one on each stage", chunks,
                cm_schedule_names[kind]);
        return false;
    }
    if (cm_product(e->microbatches, chunks) > CM_MOST_TURNS) {
        cm_skip(c,
                "%" PRId64 " microbatches x %" PRId64 " chunks are more than the %d of a schedule",
                e->microbatches, chunks, CM_MOST_TURNS);
        return false;
    }
    if (chunks > 1 && e->microbatches < e->stages) {
        cm_skip(c, "too few microbatches, %" PRId64 ": %s needs one for each of the %d stages",
                e->microbatches, cm_schedule_names[kind], e->stages);
        return false;
    }
    *shape = (struct cm_pipeline_shape){kind, e->stages, (int)e->microbatches, (int)chunks};
    return true;
}

bool cm_executor_plan(struct cm_case *c, struct cm_executor *e)
{
    struct cm_pipeline_shape shape;
    if (!choose_shape(c, e, &shape) || !cm_stage_schedule_make(c, &e->schedule, &shape, e->stage))
        return false;
    e->stride = cm_padded(e->count, ALIGNMENT / cm_dtype_size(e->dtype));
    e->boundaries =
        cm_scratch(c, "boundaries", e->dtype, cm_product(e->schedule.boundaries, e->stride));
    if (e->stages > 1) {
        e->stand_in = cm_scratch(c, "stand-in", e->dtype, e->count);
        e->tokens = cm_scratch(c, "pipeline's tokens", CM_FP32, 3 * (int64_t)TOKEN_SPACING);
        e->stand_in->persists = e->tokens->persists = true; /* They keep their varied values. */
    }

    c->traced = true;
    c->stage = e->stage;
    c->stages = e->stages;
    cm_metric(c, "chunks", shape.chunks);
    cm_metric(c, "bubble_formula", cm_bubble_formula(&shape));
    return true;
}

static void *boundary(const struct cm_executor *e, int index)
{
    return index == CM_NONE ? NULL : cm_at(e->line->c, e->boundaries, index * e->stride);
}

static void *token(const struct cm_executor *e, int index)
{
    return cm_at(e->line->c, e->tokens, (int64_t)index * TOKEN_SPACING);
}

void cm_executor_setup(struct cm_executor *e, struct cm_line *line, struct cm_comm *comm)
{
    struct cm_case *c = line->c;
    e->line = line;
    e->comm = comm;
    for (int i = 0; i < 2 && comm && line->side; i++)
        e->events[i] =
            (struct cm_handover_events){cm_new_event(c), cm_new_event(c), cm_new_event(c)};
}

/* ---- Handovers ---- */

/*
 * A barrier among the stages of a tick's chain, by which a trace tells the wait for them from the
 * transfer. Meeting only the neighbours would not do: one that then waits for its other neighbour
 * would pass that wait off as a slow transfer. Nor would a token that goes only the way of the
 * data, since so small a send need not wait for its receive.
 */
static void meet(struct cm_executor *e, int64_t tick, struct cm_event *met)
{
    struct cm_chain chain = cm_chain_at(&e->schedule.shape, e->stage, tick);
    int place = (e->stage - chain.first + e->stages) % e->stages;
    e->line->waiting = CM_BUBBLE;
    for (int distance = 1; distance < chain.length; distance *= 2) {
        struct cm_transfer transfers[4];
        int count = 0;
        for (int side = 0; side < 2; side++) {
            int other = side ? place + distance : place - distance;
            if (other < 0 || other >= chain.length)
                continue;
            int peer = (chain.first + other) % e->stages;
            transfers[count++] = (struct cm_transfer){CM_SEND, peer, token(e, 0), 1};
            transfers[count++] = (struct cm_transfer){CM_RECEIVE, peer, token(e, 1 + side), 1};
        }
        if (count)
            cm_line_start(e->line, &(struct cm_move){e->comm, .transfers = transfers, count}, met);
    }
    e->line->waiting = CM_EXPOSED;
}

static void await_meeting(struct cm_executor *e, int handover)
{
    if (!cm_tracing(e->line->c))
        return;
    cm_line_await(e->line, e->events[handover % 2].reached);
    e->line->waiting = CM_BUBBLE;
    cm_line_await(e->line, e->events[handover % 2].met);
    e->line->waiting = CM_EXPOSED;
}

static void await_handovers(struct cm_executor *e, int count)
{
    for (; e->awaited < count; e->awaited++) {
        await_meeting(e, e->awaited);
        cm_line_await(e->line, e->events[e->awaited % 2].done);
    }
}

static void hand_over(struct cm_executor *e)
{
    const struct cm_handover *h = &e->schedule.handovers[e->started];
    const struct cm_handover_events *events = &e->events[e->started % 2];
    size_t bytes = (size_t)e->count * cm_dtype_size(e->dtype);
    struct cm_transfer transfers[2];
    int count = 0;
    if (h->to != CM_NONE)
        transfers[count++] = (struct cm_transfer){CM_SEND, h->to, boundary(e, h->sent), bytes};
    if (h->from != CM_NONE)
        transfers[count++] =
            (struct cm_transfer){CM_RECEIVE, h->from, boundary(e, h->received), bytes};

    await_handovers(e, e->started - 1); /* before its events are used again */
    cm_line_follow(e->line);
    if (cm_tracing(e->line->c)) {
        if (cm_line_overlaps(e->line))
            cm_record(e->line->side, events->reached);
        meet(e, h->tick, events->met);
    }
    cm_line_start(e->line, &(struct cm_move){e->comm, .transfers = transfers, count}, events->done);
    e->started++;
}

static void hand_over_before(struct cm_executor *e, int task)
{
    const struct cm_stage_schedule *s = &e->schedule;
    while (e->started < s->handover_count && s->handovers[e->started].tasks_before == task)
        hand_over(e);
}

/* ---- An iteration ---- */

void cm_executor_run(struct cm_executor *e, cm_task_function *function, void *context)
{
    const struct cm_stage_schedule *s = &e->schedule;
    struct cm_case *c = e->line->c;
    bool nothing_arrives = e->comm && c->part == CM_COMPUTE_ONLY;
    e->started = e->awaited = 0;
    for (int i = 0; i < s->task_count; i++) {
        const struct cm_task *task = &s->tasks[i];
        hand_over_before(e, i);
        await_handovers(e, e->started - !task->needs_latest);
        /* The task's first move would wait for the meeting too, but count it as a transfer. */
        if (e->awaited < e->started && !e->quiet_tasks)
            await_meeting(e, e->awaited);

        const void *in = boundary(e, task->in);
        if (in && nothing_arrives)
            in = cm_at(c, e->stand_in, 0);
        cm_mark_task(c, task->backward ? "backward" : "forward", task->microbatch, task->chunk);
        function(context, task, in, boundary(e, task->out));
        cm_mark_task(c, NULL, -1, -1);
    }
    hand_over_before(e, s->task_count);
    await_handovers(e, e->started - 1);
    if (e->awaited < e->started)
        await_meeting(e, e->awaited);
}

void cm_executor_finish(struct cm_executor *e)
{
    cm_line_drain(e->line);
    if (!e->comm)
        return;
    struct cm_call barrier = {CM_ALL_REDUCE, CM_FP32, 1, token(e, 0), token(e, 1), CM_SUM};
    e->line->waiting = CM_BUBBLE;
    cm_line_run(e->line, &(struct cm_move){e->comm, barrier});
    e->line->waiting = CM_EXPOSED;
}
