/* Warming up, sampling and stopping. Each call is collective over the timer's team. */
#ifndef CM_SAMPLING_H
#define CM_SAMPLING_H

#include "src/measure/timer.h"

/* Every rank has the same number of samples. */
struct cm_samples {
    int64_t count, room, batch;
    double *time_s, *start_s; /* this rank's; `start_s` is by cm_now() */
    double *slowest_s;        /* over the ranks, where they communicate; else NULL */
    const char *stop_reason;
    double began_s, ended_s, iterations; /* of the whole loop, untimed iterations included */
    int64_t judged_count;                /* when the interval was last worked out */
};

/* How many the warm-up has; negative if it goes by time. Not collective. */
int64_t cm_warm_up_iterations(const struct cm_instance *);
/* Gives the slowest rank's time for an iteration; `guess_s` is this rank's, from before. */
double cm_warm_up(struct cm_timer *, struct cm_instance *, double guess_s);

/*
 * Samples until the case's rule says stop, and for at least `least_s`. `samples` starts zeroed,
 * but for a `batch` that is not to be chosen. False, on every rank, after a failure or a signal.
 */
bool cm_sample(struct cm_timer *, struct cm_instance *, double iteration_s, double least_s,
               struct cm_samples *samples);
/* Two of its steps. The first is not collective. The second gives NULL if sampling is to go on. */
void cm_samples_make_room(struct cm_samples *, int more, bool communicating);
const char *cm_reason_to_stop(const struct cm_team *, const struct cm_instance *,
                              struct cm_samples *, double elapsed_s);
void cm_samples_free(struct cm_samples *);
/* How long one `enqueue` took on average, on the slowest rank where they communicate. */
double cm_sampled_enqueue_s(const struct cm_case *, const struct cm_samples *);

enum { CM_PARTS = 3, CM_PART_SAMPLES = 20 };

/* By enum cm_part. The parts take turns, so that drift falls on all alike. */
struct cm_part_samples {
    int count;
    int64_t batch; /* iterations in each */
    double start_s[CM_PARTS][CM_PART_SAMPLES];
    double time_s[CM_PARTS][CM_PART_SAMPLES], slowest_s[CM_PARTS][CM_PART_SAMPLES];
};

static inline bool cm_overlaps(const struct cm_case *c)
{
    return c->workload->kind == CM_OVERLAPPED || c->has_parts;
}

/* For an overlapped workload, after its `samples`. This leaves the outputs wrong. */
void cm_sample_parts(struct cm_timer *, struct cm_instance *, const struct cm_samples *samples,
                     struct cm_part_samples *);

/* For a planned case, and not collective: how long all the above may take by these rules. */
double cm_longest_sampling_s(const struct cm_instance *, double iteration_s, double least_s);

/* Sets each of the case's tunables, and records the choices in its metrics. */
void cm_tune_case(struct cm_timer *, struct cm_instance *);

#endif
