/*
 * Runs the real executor and line for one stage on a device and a communicator that only write
 * down what they are given. It stands in for the runner, so it links with no other test.
 */
#ifndef CM_PIPELINE_RECORDER_H
#define CM_PIPELINE_RECORDER_H

#include "collectives/pipeline/executor.h"

enum { MOST_STAGES = 32, MOST_OPS = 1 << 15, MOST_BUFFERS = 256, TOKEN = -2 };
enum { COMPUTE, SIDE, STREAMS };

/* What each task does with the line halfway through, as its own collectives would. */
enum habit { QUIET, RUNS_A_MOVE, AWAITS_A_MOVE, HABITS };

struct mode {
    bool overlap, traced;
    enum habit habit;
};

struct transfer {
    bool sends;
    int peer, buffer; /* a boundary buffer, or TOKEN */
    int order;        /* among the stage's to or from that peer */
};

struct op {
    enum { BEGIN_TASK, END_TASK, EXCHANGE, BARRIER, OWN_MOVE, RECORD, WAIT } kind;
    enum cm_occupation occupation; /* as last marked */
    struct cm_task task;           /* with the buffers whose addresses it was given */
    struct transfer transfers[4];
    int count; /* of transfers; or of the other stream's operations that a WAIT is for */
};

struct recording {
    struct cm_executor executor;
    struct op ops[STREAMS][MOST_OPS];
    int op_count[STREAMS];
};

/* Spoils a schedule between planning and running. */
typedef void sabotage(struct cm_stage_schedule *);

/* False if planning skipped the case. `spoil` may be NULL. */
bool record(struct recording *, const struct cm_pipeline_shape *, int stage, struct mode,
            sabotage *spoil);
/* Frees all that cm_host_alloc has given. */
void free_host_memory(void);

#endif
