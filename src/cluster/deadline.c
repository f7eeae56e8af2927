/* Keeps the time since this rank's last progress, and acts where no roll call can. */
#include "config.h"

#include "src/cluster/watchdog.h"

#include "src/cluster/ending.h"
#include "src/cluster/launcher.h"
#include "src/cluster/team.h"
#include "src/support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TICK_S 0.1
/* A longer gap between ticks is a suspension of the job, and does not count. */
#define LONGEST_TICK_S 1.0
/* The default timeout grows with the job, as MPI's and NCCL's start-up does. */
#define BASE_TIMEOUT_S 120.0
#define RANKS_PER_SECOND 32.0
/* After a signal. The leader has less, so that it alone speaks where all ranks got one. */
#define LEADER_GRACE_S 1.5
#define GRACE_S 1.8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    pthread_t thread;
    pthread_cond_t wake;
    bool stopped;
    int rank, ranks;
    struct cm_activity activity;
    double clock_s, progress_s, signal_s, consulted_s;
} own = {.signal_s = INFINITY, .consulted_s = -INFINITY};

/* With the lock held. */
static struct cm_answer stand(struct cm_timing *timing)
{
    double timeout_s = own.activity.timeout_s > 0 ? own.activity.timeout_s
                                                  : BASE_TIMEOUT_S + own.ranks / RANKS_PER_SECOND;
    *timing = (struct cm_timing){own.clock_s, timeout_s, fmin(fmax(timeout_s / 4, 2), 15)};
    return (struct cm_answer){true, own.clock_s - own.progress_s,
                              timeout_s + own.activity.allowance_s, own.activity};
}

static void look(void)
{
    uint64_t steps = own.activity.steps;
    own.activity = cm_watch_activity();
    if (own.activity.steps != steps)
        own.progress_s = own.clock_s;
}

struct cm_answer cm_deadline_consult(struct cm_timing *timing)
{
    pthread_mutex_lock(&lock);
    own.consulted_s = own.clock_s;
    look(); /* A wait that has ended since the last tick must not pass for a hang. */
    struct cm_answer answer = stand(timing);
    pthread_mutex_unlock(&lock);
    return answer;
}

double cm_cluster_timeout_s(void)
{
    struct cm_timing timing;
    pthread_mutex_lock(&lock);
    stand(&timing);
    pthread_mutex_unlock(&lock);
    return timing.timeout_s;
}

/* The main thread looks for a signal between steps; this is for a step that is too long. */
static void enforce_signal(const struct cm_answer *answer)
{
    if (cm_stop_signal() && isinf(own.signal_s))
        own.signal_s = own.clock_s;
    double grace_s = own.rank == 0 ? LEADER_GRACE_S : GRACE_S;
    if (answer->activity.safe || own.clock_s - own.signal_s < grace_s ||
        answer->idle_s < grace_s + answer->activity.expected_s)
        return;
    char *rank = cm_format("%d", own.rank);
    char *text = cm_format("stopped by %s to rank %s on %s, with no progress for %.0f s in %s",
                           cm_stop_signal_name(), rank, cm_host_name(), answer->idle_s,
                           cm_whereabouts(&answer->activity).text);
    cm_end_job(&(struct cm_ending){"signal", text, &answer->activity, rank, cm_host_name()});
}

/* For MPI_Init and MPI_Finalize, and for a roll call that is itself stuck in MPI. */
static void enforce_deadline(const struct cm_answer *answer, const struct cm_timing *timing)
{
    double patience_s = isinf(own.consulted_s) ? 0 : 4 * timing->answer_s;
    if (answer->idle_s < answer->limit_s + patience_s || own.clock_s - own.consulted_s < patience_s)
        return;
    struct cm_whereabouts where = cm_whereabouts(&answer->activity);
    cm_say("rank %d on %s has waited for %.0f s in %s", own.rank, cm_host_name(), answer->idle_s,
           where.text);
    /* The first rank to leave ends the others, which should have their say. */
    sleep(2);
    char *text = cm_format("the job hangs in %s, where the ranks cannot ask each other, so the "
                           "culprit cannot be told; suspect any that has not said that it waits",
                           where.text);
    cm_end_job(&(struct cm_ending){"hang", text, &answer->activity});
}

static void *keep_time(void *unused)
{
    cm_use_c_locale();
    pthread_mutex_lock(&lock);
    for (double last_s = cm_now(); !own.stopped;) {
        cm_cond_wait_until(&own.wake, &lock, last_s + TICK_S);
        double now_s = cm_now();
        own.clock_s += fmin(now_s - last_s, LONGEST_TICK_S);
        last_s = now_s;
        look();

        struct cm_timing timing;
        struct cm_answer answer = stand(&timing);
        enforce_signal(&answer);
        enforce_deadline(&answer, &timing);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void cm_deadline_set_rank(int rank, int ranks)
{
    pthread_mutex_lock(&lock);
    own.rank = rank;
    own.ranks = ranks;
    pthread_mutex_unlock(&lock);
}

void cm_deadline_start(void)
{
    cm_deadline_set_rank(cm_launcher_rank(), (int)fmax(cm_launcher()->tasks, 1));
    cm_cond_init(&own.wake);
    if (pthread_create(&own.thread, NULL, keep_time, NULL) != 0)
        cm_abort("cannot start the watchdog's thread");
}

void cm_deadline_stop(void)
{
    pthread_mutex_lock(&lock);
    own.stopped = true;
    pthread_cond_signal(&own.wake);
    pthread_mutex_unlock(&lock);
    pthread_join(own.thread, NULL);
}
