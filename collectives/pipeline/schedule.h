/*
 * A pipeline's schedule, as data. The model is cut into stages x chunks pieces, and piece i is
 * chunk i / stages of stage i % stages.
 */
#ifndef CM_PIPELINE_SCHEDULE_H
#define CM_PIPELINE_SCHEDULE_H

#include <clustermark/workload.h>

enum cm_schedule_kind { CM_GPIPE, CM_1F1B, CM_INTERLEAVED, CM_BREADTH_FIRST };
extern const char *const cm_schedule_names[];

struct cm_pipeline_shape {
    enum cm_schedule_kind kind;
    int stages, microbatches, chunks;
};

struct cm_task {
    bool backward;
    int microbatch, chunk;
    /*
     * Where a forward task keeps what its backward task needs: one place among those of the whole
     * stage, and for what only its chunk has, one among that chunk's.
     */
    int slot, chunk_slot;
};

/* One stage's part. */
struct cm_stage_schedule {
    struct cm_pipeline_shape shape;
    int stage;
    struct cm_task *tasks; /* in order; each chunk takes its microbatches in ascending order */
    int task_count;
    int slots, last_chunk_slots;
};

#endif
