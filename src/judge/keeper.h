/*
 * A rank's keeper: this program again, with nothing of MPI or the launcher, and no hold on the
 * device. It forks a child for each compilation and each trial, so libraries are loaded only once.
 * It ends, with all below it and its temporary folder, when the rank does, however that happens.
 *
 * The rank sends an order as a line of JSON: name, path, digest, variant, and `again` if another
 * rank has returned it. The keeper sends empty lines while it works, the first at once, and then an
 * outcome: see outcome.h.
 */
#ifndef CM_KEEPER_H
#define CM_KEEPER_H

#include "src/judge/lines.h"
#include "src/trial/trial.h"

#include <sys/types.h>

/* What follows `judge` on a keeper's command line, before the settings. */
#define CM_KEEPER_FLAG "--keeper-of-a-rank"
#define CM_DEFAULT_TIMEOUT_S 60.0

/* The same for all of a rank's candidates. It has no pointers, so that it can be sent. */
struct cm_terms {
    struct cm_device_info device;
    struct cm_share share;
    struct cm_peaks peaks;
    struct cm_sampling sampling;
    bool energy, gpu_shared;
    double clock_offset_s;
    double metering_s; /* how long a shape runs for its energy */
    double timeout_s, compile_timeout_s;
    int64_t memory_bytes, compile_memory_bytes;
};

/* The rank's side. Start with the first three members. */
struct cm_keeper {
    struct cm_terms terms;
    char **settings;
    int setting_count;

    pid_t pid; /* 0 while there is none */
    char *folder;
    struct cm_line_reader answers;
    bool acknowledged; /* the latest order */
};

/* Starts the keeper if need be. */
bool cm_keeper_order(struct cm_keeper *, const json_t *order, struct cm_error *);
/* Sleeps for at most so long. Gives the outcome once there is one, and until then NULL. */
json_t *cm_keeper_wait(struct cm_keeper *, double seconds);
/* Cancels what it is doing, and waits a moment for its end. */
void cm_keeper_close(struct cm_keeper *);

/* A trial's request, but for the candidate. */
struct cm_trial_request cm_request_on_terms(const struct cm_registry *, const struct cm_terms *,
                                            char **settings, int setting_count);

/* The keeper's side. */
int cm_keeper_main(const struct cm_registry *, char **settings, int setting_count);

#endif
