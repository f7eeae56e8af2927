/*
 * What this rank is doing, for the watchdog that cm_cluster_start sets going; and the signals that
 * ask a run to stop. Only the main thread calls these. None of them communicates.
 */
#ifndef CM_WATCH_H
#define CM_WATCH_H

#include <stdbool.h>

enum cm_watch_state {
    CM_WORKING,       /* alone: if it takes too long, this rank is at fault */
    CM_COMMUNICATING, /* inside a workload's communicator, or waiting for work that uses one */
    CM_AGREEING,      /* waiting for its team; the team's calls set this themselves */
};

/* --timeout: how long the job may make no progress. Set it before MPI starts; 0 is the default. */
void cm_watch_timeout(double seconds);

/* Each of these three is progress. A phase reads like "warm-up", and must outlive the job. */
void cm_watch_case(int index, const char *name);
void cm_watch_phase(const char *name);
/* Gives the state before. */
enum cm_watch_state cm_watch_state(enum cm_watch_state);
/* The phase in which a finished case is written, which a signal does not cut short. */
void cm_watch_recording(void);

/* The signal that has asked this rank to stop, or 0. */
int cm_stop_signal(void);

#endif
