/* Why a job ended early: said, and left for its results. Any thread of any rank may call these. */
#ifndef CM_ENDING_H
#define CM_ENDING_H

#include "src/cluster/watch.h"

struct cm_ending {
    const char *cause; /* "signal", "hang" or "error" */
    const char *text;
    const struct cm_activity *where;
    const char *ranks, *hosts; /* that stalled, failed or got the signal; NULL if not known */
};

/* The file that the ending goes to; NULL, as at first, for none. */
void cm_ending_set_file(const char *path);
/* A case was wrong, and that outranks status 3 however the job ends. */
void cm_ending_note_wrong(void);
/* For a front end with exit statuses of its own. Call it before MPI starts. */
void cm_ending_use_statuses(int error, int hang, int wrong);
/* Whether it was recorded: the first ending stands. The text has been said anyway. */
bool cm_ending_record(const struct cm_ending *);
/* Runs before it is said, to pass on output that may tell the cause. */
void cm_ending_set_flush(void (*)(void));
/* Runs, on a thread of its own, between recording and ending; NULL for none. Gives a status. */
typedef int cm_epilogue(const char *parts_folder);
void cm_ending_set_epilogue(cm_epilogue *);

/* Says it, records it, and ends every rank. */
__attribute__((noreturn)) void cm_end_job(const struct cm_ending *);
/* This rank's number while MPI is up, and -1 before and after. */
void cm_ending_set_rank(int rank);

#endif
