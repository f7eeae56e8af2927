/* One stage's part of a pipeline's timetable, as data: its tasks, its transfers and their memory.
 */
#ifndef CM_PIPELINE_SCHEDULE_H
#define CM_PIPELINE_SCHEDULE_H

#include "collectives/pipeline/timetable.h"

#include <clustermark/workload.h>

/* Of microbatches x chunks, which planning's time and memory go by. */
enum { CM_MOST_TURNS = 1 << 18 };

struct cm_task {
    bool backward;
    int microbatch, chunk;
    /*
     * Where a forward task keeps what its backward task needs: one place among those of the whole
     * stage, and for what only its chunk has, one among that chunk's.
     */
    int slot, chunk_slot;

    int in, out; /* boundary buffers, or CM_NONE at the model's ends */
    bool
        needs_latest; /* else the last handover before it may go on beside it, but no earlier one */
};

/* One group of transfers, between two tasks. */
struct cm_handover {
    int64_t tick;
    int tasks_before;
    int to, sent;       /* a stage and a boundary buffer, or CM_NONE for both */
    int from, received; /* the same */
};

struct cm_stage_schedule {
    struct cm_pipeline_shape shape;
    int stage;
    struct cm_task *tasks; /* in order; each chunk takes its microbatches in ascending order */
    struct cm_handover *handovers; /* in order */
    int task_count, handover_count;
    int slots, last_chunk_slots, boundaries;
};

/* The case owns the arrays. False if it has failed. */
bool cm_stage_schedule_make(struct cm_case *, struct cm_stage_schedule *,
                            const struct cm_pipeline_shape *, int stage);

#endif
