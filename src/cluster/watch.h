/*
 * What this rank is doing, for the watchdog that cm_cluster_start sets going; and the signals that
 * ask a run to stop. None of these communicates.
 */
#ifndef CM_WATCH_H
#define CM_WATCH_H

#include <stdbool.h>
#include <stdint.h>

enum cm_watch_state {
    CM_WORKING,       /* alone: if it takes too long, this rank is at fault */
    CM_COMMUNICATING, /* inside a workload's communicator, or waiting for work that uses one */
    CM_AGREEING,      /* waiting for its team; the team's calls set this themselves */
};

/* ---- For the main thread. Each call counts as progress. ---- */

/* --timeout: how long the job may make no progress. Set it before MPI starts; 0 is the default. */
void cm_watch_timeout(double seconds);

/* -1 and NULL between cases. */
void cm_watch_case(int index, const char *name);
/* The longest that a step of this case could take on a slow machine, on top of the timeout. */
void cm_watch_allow(double seconds);
/* The same, once it is known that its longest steps take about so long here. */
void cm_watch_allow_like(double seconds);
/* A phase reads like "warm-up". */
void cm_watch_phase(const char *name);
/* Until the next phase, steps should take this long. That replaces the allowance. */
void cm_watch_expect(double seconds);
/* A phase that a signal does not cut short, since results are being written. */
void cm_watch_safe_phase(const char *name);
/* That phase for a finished case. */
void cm_watch_recording(void);
/* Gives the state before. */
enum cm_watch_state cm_watch_state(enum cm_watch_state);
void cm_watch_progress(void);

/* Makes SIGUSR1, SIGTERM and SIGINT ask for a stop. */
void cm_catch_signals(void);
/* The signal that has asked this rank to stop, or 0; and its name. */
int cm_stop_signal(void);
const char *cm_stop_signal_name(void);
/* How often this process has been stopped and continued, as by `scontrol suspend`. */
int cm_suspensions(void);
/* How often the present case has been begun. */
int cm_watch_tries(void);

/* ---- For the watchdog ---- */

/* It has no pointers, so that it can be sent. */
struct cm_activity {
    uint64_t steps;
    int index;
    enum cm_watch_state state;
    bool safe;
    double timeout_s; /* 0: the default */
    double allowance_s, expected_s;
    char name[200], phase[48];
};

struct cm_activity cm_watch_activity(void);

/* Such as "case 3 (gemm m=8), in warm-up". */
struct cm_whereabouts {
    char text[300];
};
struct cm_whereabouts cm_whereabouts(const struct cm_activity *);

#endif
