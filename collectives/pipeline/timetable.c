#include "collectives/pipeline/timetable.h"

#include <stddef.h>

const char *const cm_schedule_names[] = {"gpipe", "1f1b", "interleaved", "breadth_first", NULL};

/*
 * Microbatches go through all chunks in groups. A group has at least one for each stage, or the
 * first stage would come to its next chunk before the last stage had anything for it.
 */
static int group_count(const struct cm_pipeline_shape *shape)
{
    int groups = shape->kind == CM_INTERLEAVED ? shape->microbatches / shape->stages : 1;
    return groups > 1 ? groups : 1;
}

/* How many forward tasks the last stage keeps ahead by. */
static int lead_of(const struct cm_pipeline_shape *shape)
{
    if (shape->kind == CM_GPIPE || shape->kind == CM_BREADTH_FIRST)
        return shape->chunks * shape->microbatches - 1;
    int groups = group_count(shape);
    return (shape->chunks - 1) * ((shape->microbatches + groups - 1) / groups);
}

/* The tick of a stage's first task of a direction. The others follow at every second tick. */
static int64_t first_tick(const struct cm_pipeline_shape *shape, int stage, bool backward)
{
    /*
     * In 1F1B neighbours are half a round apart and swap an output for a gradient, which halves
     * the microbatches in flight. In the others all stages go the same way in a tick.
     */
    int64_t hop = shape->kind == CM_1F1B ? 1 : 2, last = shape->stages - 1;
    return backward ? hop * (2 * last - stage) + 2 * (int64_t)lead_of(shape) + 1 : hop * stage;
}

int64_t cm_tick_count(const struct cm_pipeline_shape *shape)
{
    return first_tick(shape, 0, true) + 2 * (int64_t)shape->chunks * shape->microbatches - 1;
}

static struct cm_turn nth_turn(const struct cm_pipeline_shape *shape, bool backward, int index)
{
    int groups = group_count(shape), size = shape->microbatches / groups + 1, first = 0;
    int in_longer = shape->microbatches % groups * size;
    if (index >= in_longer * shape->chunks) {
        first = in_longer;
        index -= in_longer * shape->chunks;
        size--;
    }
    int chunk = index / size % shape->chunks;
    return (struct cm_turn){backward, first + index / size / shape->chunks * size + index % size,
                            backward ? shape->chunks - 1 - chunk : chunk};
}

static bool turn_at(const struct cm_pipeline_shape *shape, int stage, int64_t tick, bool backward,
                    struct cm_turn *turn)
{
    int64_t since = tick - first_tick(shape, stage, backward);
    if (since < 0 || since % 2 || since / 2 >= (int64_t)shape->chunks * shape->microbatches)
        return false;
    *turn = nth_turn(shape, backward, (int)(since / 2));
    return true;
}

static int neighbour(const struct cm_pipeline_shape *shape, int stage, bool before)
{
    if (before)
        return stage ? stage - 1 : shape->stages - 1;
    return stage + 1 < shape->stages ? stage + 1 : 0;
}

/* Whether the stage makes something in this tick that another task, the `user`, takes. */
static bool passes(const struct cm_pipeline_shape *shape, int stage, int64_t tick, bool backward,
                   struct cm_turn *user)
{
    struct cm_turn turn;
    if (!turn_at(shape, stage, tick, backward, &turn))
        return false;
    if (stage == (backward ? 0 : shape->stages - 1))
        turn.chunk += backward ? -1 : 1;
    if (turn.chunk < 0 || turn.chunk == shape->chunks)
        return false;
    *user = turn;
    return true;
}

struct cm_tick cm_tick_at(const struct cm_pipeline_shape *shape, int stage, int64_t tick)
{
    struct cm_tick t = {.to = CM_NONE, .from = CM_NONE};
    for (int backward = 0; backward < 2; backward++) {
        struct cm_turn elsewhere;
        int source = neighbour(shape, stage, !backward);
        t.works |= turn_at(shape, stage, tick, backward, &t.turn);
        if (passes(shape, stage, tick, backward, &elsewhere))
            t.to = neighbour(shape, stage, backward);
        if (passes(shape, source, tick, backward, &t.user))
            t.from = source;
    }
    return t;
}

static bool is_linked_to_next(const struct cm_pipeline_shape *shape, int stage, int64_t tick)
{
    struct cm_turn user;
    return passes(shape, stage, tick, false, &user) ||
           passes(shape, neighbour(shape, stage, false), tick, true, &user);
}

struct cm_chain cm_chain_at(const struct cm_pipeline_shape *shape, int stage, int64_t tick)
{
    struct cm_chain chain = {stage, 1};
    for (int last = stage; chain.length < shape->stages && is_linked_to_next(shape, last, tick);
         last = neighbour(shape, last, false))
        chain.length++;
    while (chain.length < shape->stages &&
           is_linked_to_next(shape, neighbour(shape, chain.first, true), tick)) {
        chain.first = neighbour(shape, chain.first, true);
        chain.length++;
    }
    if (chain.length == shape->stages)
        chain.first = 0; /* A ring has no ends by which its stages could agree on another. */
    return chain;
}

double cm_bubble_formula(const struct cm_pipeline_shape *shape)
{
    return (shape->stages - 1.0) / shape->chunks / shape->microbatches;
}
