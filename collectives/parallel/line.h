/*
 * All of a rank's transfers, on any communicators, in one order: NCCL can deadlock otherwise. Each
 * runs in turn with the compute or beside it. Without overlap, while either part is timed alone and
 * in an audit, all run in turn; while the compute is timed alone, none runs.
 */
#ifndef CM_LINE_H
#define CM_LINE_H

#include <clustermark/comm.h>

#define CM_OVERLAP_PARAM                                                                           \
    {                                                                                              \
        "overlap", CM_SWITCH, "on", NULL, "transfers run beside the compute, or in turn with it"   \
    }

/* An exchange if it has transfers, and otherwise the collective. */
struct cm_move {
    struct cm_comm *comm;
    struct cm_call call;
    const struct cm_transfer *transfers;
    int count;
};

struct cm_line {
    struct cm_case *c;
    struct cm_line_audit *audit; /* all ranks set it together, to have each move checked */
    enum cm_occupation waiting;  /* what the timeline calls the time lost: CM_EXPOSED, to start */

    struct cm_stream *side; /* NULL without overlap */
    struct cm_event *forked, *joined;
    bool busy;   /* the side has moves that the compute has not waited for */
    bool behind; /* the compute's stream has moves that the side has not waited for */
};

void cm_line_setup(struct cm_line *, struct cm_case *, bool overlap);
/* Whether what is started now runs on the side. */
bool cm_line_overlaps(const struct cm_line *);

/* In turn with the compute, and after all earlier moves. */
void cm_line_run(struct cm_line *, const struct cm_move *);

/* The moves that are started from now on wait for the compute so far. */
void cm_line_follow(struct cm_line *);
/* Beside the compute, and after all earlier moves. `done` may be NULL. */
void cm_line_start(struct cm_line *, const struct cm_move *, struct cm_event *done);
/* Later compute waits for the move that was last given this event. */
void cm_line_await(struct cm_line *, struct cm_event *done);
/* Later compute waits for all moves. An iteration ends with this. */
void cm_line_drain(struct cm_line *);

#endif
