/* Runs one stage's schedule: the caller's tasks, and the transfers between the stages. */
#ifndef CM_EXECUTOR_H
#define CM_EXECUTOR_H

#include "collectives/parallel/line.h"
#include "collectives/pipeline/schedule.h"

/* The rows of a parameter table that cm_executor_plan reads. */
#define CM_SCHEDULE_PARAMS                                                                         \
    {"schedule", CM_CHOICE, "1f1b", .help = "the order of a stage's forward and backward tasks",   \
     .choices = cm_schedule_names},                                                                \
    {                                                                                              \
        "chunks", CM_NUMBER, "auto", NULL,                                                         \
            "pieces of the model on each stage; auto: 1, or 2 if the schedule takes more",         \
            cm_chunks_names, .namesake = true                                                      \
    }
extern const char *const cm_chunks_names[];

/* How far a handover has come on the line's side. The first two are recorded only in a trace. */
struct cm_handover_events {
    struct cm_event *reached, *met, *done;
};

struct cm_executor {
    /* The caller sets these before planning. */
    int stage, stages;
    int64_t microbatches;
    enum cm_dtype dtype;
    int64_t count;    /* elements that pass from one piece to the next, or back */
    bool quiet_tasks; /* they make no moves of their own */

    struct cm_stage_schedule schedule; /* set by planning */

    struct cm_buffer *boundaries, *tokens;
    struct cm_buffer *stand_in; /* for all that would arrive, while the compute is timed alone */
    int64_t stride;             /* elements from one boundary buffer to the next */
    struct cm_line *line;
    struct cm_comm *comm;
    struct cm_handover_events events[2]; /* of the last two handovers */
    int started, awaited;                /* handovers of this iteration */
};

/*
 * Enqueues a task on the case's stream. Forward, `in` is the piece's input, which stays until its
 * backward task has run, and `out` is for its output. Backward, they are the gradients of the
 * output and of the input. Either is NULL at the model's ends. Both are 256-byte aligned.
 */
typedef void cm_task_function(void *context, const struct cm_task *, const void *in, void *out);

/*
 * Makes the schedule, declares its buffers, and sets the case's `traced`, `stage` and `stages`.
 * False if the case cannot run, which it then has been told.
 */
bool cm_executor_plan(struct cm_case *, struct cm_executor *);
/* The communicator's ranks are the stages; NULL if there is one. */
void cm_executor_setup(struct cm_executor *, struct cm_line *, struct cm_comm *);
/* All the tasks, each marked for the timeline. Tasks may use the line too. It is left undrained. */
void cm_executor_run(struct cm_executor *, cm_task_function *, void *context);
/*
 * Ends an iteration: drains the line and waits for the other stages, as the next step would. The
 * timeline counts that wait as bubble.
 */
void cm_executor_finish(struct cm_executor *);

#endif
