#include "config.h"

#include "src/cluster/watch.h"

#include "src/support/text.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

/* A step may take this many times as long as the last ones did. */
#define SLOWDOWN 10

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cm_activity now = {.index = -1};
static double case_allowance_s;
static atomic_int stop_signal, suspensions;
static int last_case = -1, tries;

static void begin_step(void)
{
    pthread_mutex_lock(&lock);
    now.steps++;
}

static void end_step(void)
{
    pthread_mutex_unlock(&lock);
}

void cm_watch_timeout(double seconds)
{
    begin_step();
    now.timeout_s = seconds;
    end_step();
}

void cm_watch_case(int index, const char *name)
{
    begin_step();
    now.index = index;
    if (index >= 0) {
        tries = index == last_case ? tries + 1 : 1;
        last_case = index;
    }
    cm_copy_text(now.name, sizeof now.name, name ? name : "");
    now.allowance_s = case_allowance_s = 0;
    end_step();
}

void cm_watch_allow(double seconds)
{
    begin_step();
    now.allowance_s = case_allowance_s = seconds;
    end_step();
}

void cm_watch_allow_like(double seconds)
{
    cm_watch_allow(SLOWDOWN * seconds);
}

static void enter_phase(const char *name, bool safe)
{
    begin_step();
    cm_copy_text(now.phase, sizeof now.phase, name);
    now.safe = safe;
    now.allowance_s = case_allowance_s;
    now.expected_s = 0;
    end_step();
}

void cm_watch_phase(const char *name)
{
    enter_phase(name, false);
}

void cm_watch_safe_phase(const char *name)
{
    enter_phase(name, true);
}

void cm_watch_recording(void)
{
    enter_phase("recording", true);
}

void cm_watch_expect(double seconds)
{
    begin_step();
    now.expected_s = seconds;
    now.allowance_s = SLOWDOWN * seconds;
    end_step();
}

enum cm_watch_state cm_watch_state(enum cm_watch_state state)
{
    begin_step();
    enum cm_watch_state before = now.state;
    now.state = state;
    end_step();
    return before;
}

void cm_watch_progress(void)
{
    begin_step();
    end_step();
}

struct cm_activity cm_watch_activity(void)
{
    pthread_mutex_lock(&lock);
    struct cm_activity copy = now;
    pthread_mutex_unlock(&lock);
    return copy;
}

/* Cases count from 1 here, as in the lines of progress. */
struct cm_whereabouts cm_whereabouts(const struct cm_activity *activity)
{
    struct cm_whereabouts where;
    if (activity->index < 0)
        snprintf(where.text, sizeof where.text, "%s", activity->phase);
    else
        snprintf(where.text, sizeof where.text, "%s of case %d (%s)", activity->phase,
                 activity->index + 1, activity->name);
    return where;
}

/* Launchers deliver a signal to a rank twice, so a second one means no more than the first. */
static void note_signal(int number)
{
    atomic_compare_exchange_strong(&stop_signal, &(int){0}, number);
}

static void note_continuation(int unused)
{
    (void)unused;
    suspensions++;
}

void cm_catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    action.sa_handler = note_continuation;
    sigaction(SIGCONT, &action, NULL);
    /* A write past a limit on file size then fails as on a full disk. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

int cm_suspensions(void)
{
    return suspensions;
}

int cm_watch_tries(void)
{
    return tries;
}

int cm_stop_signal(void)
{
    return stop_signal;
}

const char *cm_stop_signal_name(void)
{
    return stop_signal == SIGUSR1 ? "SIGUSR1" : stop_signal == SIGTERM ? "SIGTERM" : "SIGINT";
}
