/* Running a case's iterations on the device, and timing them with its events. */
#ifndef CM_TIMER_H
#define CM_TIMER_H

#include "src/case/instance.h"
#include "src/cluster/company.h"

#include <stdatomic.h>

enum { CM_ROUND_SAMPLES = 256 };

/* A round's gaps, which another thread sleeps through. */
struct cm_gaps {
    double each_s;
    atomic_int begun, ready; /* how many gaps have, and how many samples are enqueued in full */
};

struct cm_timer {
    const struct cm_team *team;
    struct cm_company *company; /* set it for a case that other teams sample at the same time */
    struct cm_stream stream;
    struct cm_event starts[CM_ROUND_SAMPLES], ends[CM_ROUND_SAMPLES], idle;
    void *graphs[CM_ROUND_SAMPLES];
    struct cm_gaps gaps;
};

void cm_timer_open(struct cm_timer *, const struct cm_team *, struct cm_device *);
void cm_timer_close(struct cm_timer *);

/* Samples that are enqueued together, and read once all are done. */
struct cm_round {
    int samples;
    int64_t batch; /* iterations in each */
    bool lead_in;  /* an untimed iteration goes first */
    double gap_s;  /* the device idles so long before each, or until a signal */
    /* Optional, with the device's clock: enqueues what is to follow the last sample at once. */
    void (*then)(struct cm_instance *);
};

/*
 * Blocks. Gives each sample's seconds for one iteration, and (unless `start_s` is NULL) when it
 * began by cm_now(). Where the ranks communicate it is collective, and a barrier goes before each
 * sample. If the device fails, the case's status says so and the times mean nothing.
 */
void cm_timer_run(struct cm_timer *, struct cm_instance *, struct cm_round, double *time_s,
                  double *start_s);

/* Blocks until the stream, which has no communication on it, is idle. */
void cm_timer_wait(struct cm_timer *);
/* The same for one that has calls of this communicator. A failure ends the job. */
void cm_timer_wait_with(struct cm_timer *, struct cm_comm *);

#endif
