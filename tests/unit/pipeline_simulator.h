/*
 * Plays all stages' recordings together under NCCL's rules at their strictest: transfers between
 * two ranks match in order, a send does not finish before its receive runs, and a group finishes as
 * a whole. It knows what a pipeline must compute, and nothing of any schedule.
 */
#ifndef CM_PIPELINE_SIMULATOR_H
#define CM_PIPELINE_SIMULATOR_H

#include "collectives/pipeline/forecast.h"
#include "tests/unit/pipeline_recorder.h"

enum verdict {
    SOUND,
    DEADLOCK,
    RACE,       /* nothing orders two uses of a buffer, or two moves, however they fell this time */
    WRONG_DATA, /* a task or a receive did not get what it should */
    WRONG_TASKS, /* one is missing, repeated or out of order */
    WRONG_SLOT,  /* it is taken, or is not that of the forward task */
    SPARE_SLOTS, /* more than were ever in use at once */
};

struct timing {
    cm_cost_function *cost;
    const void *context;
    double transfer; /* of a boundary buffer; tokens take no time */
};

struct outcome {
    enum verdict verdict;
    double end;
    double spent[MOST_STAGES][3]; /* by the occupation that was marked */
};

struct outcome simulate(const struct recording *, const struct cm_pipeline_shape *, struct timing);

#endif
