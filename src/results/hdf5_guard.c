#include "config.h"

#include "src/results/hdf5_guard.h"

#include "src/support/support.h"

#include <stdlib.h>
#include <time.h>

#define POLL_S 0.25
/* Of the reader's own CPU time, so that a slow disk or a busy host never counts. */
#define LONGEST_READ_S 2.0

struct cm_guard {
    const char *path;
    clockid_t readers_clock;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopped;
    const char *what; /* NULL between reads */
    int64_t reads;
};

static void *watch(void *argument)
{
    struct cm_guard *guard = argument;
    int64_t seen = -1;
    double since_s = 0;
    pthread_mutex_lock(&guard->lock);
    while (!guard->stopped) {
        struct timespec used;
        cm_cond_wait_until(&guard->wake, &guard->lock, cm_now() + POLL_S);
        if (!guard->what || clock_gettime(guard->readers_clock, &used) != 0)
            continue;
        double used_s = (double)used.tv_sec + (double)used.tv_nsec / 1e9;
        since_s = guard->reads == seen ? since_s : used_s;
        seen = guard->reads;
        if (used_s - since_s > LONGEST_READ_S)
            cm_abort("%s is damaged: HDF5 never finishes reading %s", guard->path, guard->what);
    }
    pthread_mutex_unlock(&guard->lock);
    return NULL;
}

static void release(struct cm_guard *guard)
{
    pthread_cond_destroy(&guard->wake);
    pthread_mutex_destroy(&guard->lock);
    free(guard);
}

struct cm_guard *cm_guard_start(const char *path)
{
    struct cm_guard *guard = cm_allocate(1, sizeof *guard);
    guard->path = path;
    pthread_mutex_init(&guard->lock, NULL);
    cm_cond_init(&guard->wake);
    if (pthread_getcpuclockid(pthread_self(), &guard->readers_clock) == 0 &&
        pthread_create(&guard->thread, NULL, watch, guard) == 0)
        return guard;
    release(guard);
    return NULL;
}

void cm_guard_stop(struct cm_guard *guard)
{
    if (!guard)
        return;
    pthread_mutex_lock(&guard->lock);
    guard->stopped = true;
    pthread_cond_signal(&guard->wake);
    pthread_mutex_unlock(&guard->lock);
    pthread_join(guard->thread, NULL);
    release(guard);
}

void cm_guard_enter(struct cm_guard *guard, const char *what)
{
    if (!guard)
        return;
    pthread_mutex_lock(&guard->lock);
    guard->what = what;
    guard->reads++;
    pthread_mutex_unlock(&guard->lock);
}

void cm_guard_leave(struct cm_guard *guard)
{
    cm_guard_enter(guard, NULL);
}
