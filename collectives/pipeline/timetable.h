/*
 * When each stage of a pipeline does what, in ticks. The model is cut into stages x chunks pieces,
 * and piece i is chunk i / stages of stage i % stages.
 *
 * A tick has no length; it only orders. In a tick a stage runs at most one task, and then, in one
 * group, sends what that made and receives what a neighbour made for it in the same tick. Both ends
 * of a transfer thus reach it once the earlier ticks are done, so nothing can deadlock.
 */
#ifndef CM_TIMETABLE_H
#define CM_TIMETABLE_H

#include <stdbool.h>
#include <stdint.h>

enum cm_schedule_kind { CM_GPIPE, CM_1F1B, CM_INTERLEAVED, CM_BREADTH_FIRST };
extern const char *const cm_schedule_names[];

/* Only the last two kinds take several chunks, and then need a microbatch for each stage. */
struct cm_pipeline_shape {
    enum cm_schedule_kind kind;
    int stages, microbatches, chunks;
};

struct cm_turn {
    bool backward;
    int microbatch, chunk;
};

enum { CM_NONE = -1 };

/* One stage's tick. */
struct cm_tick {
    bool works;
    struct cm_turn turn;
    int to, from;        /* stages, or CM_NONE; a lone stage passes to itself */
    struct cm_turn user; /* of what arrives */
};

int64_t cm_tick_count(const struct cm_pipeline_shape *);
struct cm_tick cm_tick_at(const struct cm_pipeline_shape *, int stage, int64_t tick);

/* The stages that a tick's transfers chain together: from `first` on, round the ring. */
struct cm_chain {
    int first, length;
};
struct cm_chain cm_chain_at(const struct cm_pipeline_shape *, int stage, int64_t tick);

/* Idle time over busy time, with even tasks and transfers that take none. */
double cm_bubble_formula(const struct cm_pipeline_shape *);

#endif
