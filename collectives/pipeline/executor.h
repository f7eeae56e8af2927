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
        "chunks", CM_NUMBER, "1", NULL, "pieces of the model on each stage"                        \
    }

struct cm_executor {
    /* The caller sets these before planning. */
    int stage, stages;
    int64_t microbatches;
    enum cm_dtype dtype;
    int64_t count; /* elements that pass from one piece to the next, or back */

    struct cm_stage_schedule schedule; /* set by planning */
};

/*
 * Enqueues a task on the case's stream. Forward, `in` is the piece's input, which stays until its
 * backward task has run, and `out` is for its output. Backward, they are the gradients of the
 * output and of the input. Either is NULL at the model's ends.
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
