#include "config.h"

#include "src/launch/nccl_log.h"

#include "src/cluster/ending.h"
#include "src/cluster/team.h"
#include "src/launch/nccl_config.h"
#include "src/support/text.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* What the user's NCCL_DEBUG asks for. */
enum wish { UNSAID, NOTHING, ONLY_VERSION, WARNINGS, EVERYTHING };

static struct {
    atomic_bool listening;
    pthread_mutex_t lock; /* over the rest, once it is listening */
    int pipe;
    enum wish wish;
    bool owes_version; /* the line that NCCL would have printed at the user's level */
    FILE *out;
    int own_output; /* standard output while it is put aside, or -1 */

    char line[2048]; /* NCCL's are at most half as long */
    size_t length;
    bool in_warning;
    struct cm_nccl_route route;
} tap = {.lock = PTHREAD_MUTEX_INITIALIZER, .own_output = -1};

/* A line with no mark of its own goes on from the one before. */
static void pass_on(const char *line)
{
    const char *version = strstr(line, " NCCL INFO NCCL version ");
    if (strstr(line, " NCCL WARN "))
        tap.in_warning = true;
    else if (strstr(line, " NCCL INFO "))
        tap.in_warning = false;

    bool wants_warnings = tap.wish == UNSAID || tap.wish == WARNINGS;
    if (tap.wish == EVERYTHING || (wants_warnings && tap.in_warning && line[0])) {
        fprintf(tap.out, "%s\n", line);
    } else if (version && tap.owes_version) {
        fprintf(tap.out, "%s\n", version + strlen(" NCCL INFO "));
        tap.owes_version = false;
    } else {
        return;
    }
    fflush(tap.out);
}

/* With the lock. */
static void drain(void)
{
    char bytes[4096];
    for (ssize_t count; (count = read(tap.pipe, bytes, sizeof bytes)) > 0;) {
        for (const char *byte = bytes; byte < bytes + count; byte++) {
            if (*byte != '\n')
                tap.line[tap.length++] = *byte;
            if (*byte != '\n' && tap.length < sizeof tap.line - 1)
                continue;
            tap.line[tap.length] = '\0';
            tap.length = 0;
            cm_nccl_route_read(&tap.route, tap.line);
            pass_on(tap.line);
        }
    }
}

static void *listen_for_ever(void *unused)
{
    for (;;) {
        poll(&(struct pollfd){tap.pipe, POLLIN}, 1, -1);
        pthread_mutex_lock(&tap.lock);
        drain();
        pthread_mutex_unlock(&tap.lock);
    }
    return unused;
}

static bool start_listening(void)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, listen_for_ever, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

static enum wish read_wish(const char *level)
{
    static const char *const levels[] = {"VERSION", "WARN", "INFO", "ABORT", "TRACE", NULL};
    int index = level && *level ? cm_find_name(level, levels) : -2;
    return index == -2 ? UNSAID
           : index < 0 ? NOTHING
           : index > 1 ? EVERYTHING
           : index > 0 ? WARNINGS
                       : ONLY_VERSION;
}

/* NCCL_DEBUG_FILE, with its %h and %p. As in NCCL, standard output serves if it cannot be made. */
static FILE *open_users_file(const char *pattern)
{
    char path[PATH_MAX + 256];
    size_t length = 0;
    const char *host = cm_host_name();
    for (; *pattern && length < PATH_MAX; pattern++) {
        bool escape = pattern[0] == '%' && pattern[1] && strchr("hp%", pattern[1]);
        pattern += escape;
        if (escape && *pattern == 'h')
            length += sprintf(path + length, "%.*s", (int)strcspn(host, "."), host);
        else if (escape && *pattern == 'p')
            length += sprintf(path + length, "%d", getpid());
        else
            path[length++] = *pattern;
    }
    path[length] = '\0';
    FILE *file = fopen(path, "we");
    return file ? file : stdout;
}

/* The user's subsystems and INIT, to free. A list that starts with ^ is of those to leave out. */
static char *with_init(const char *list)
{
    if (list[0] != '^')
        return cm_format("%s%sINIT", list, list[0] ? "," : "");
    char *copy = cm_format("%s", list + 1), *rest = copy, *kept = cm_allocate(strlen(list) + 2, 1);
    char *end = stpcpy(kept, "^");
    bool none_left = false;
    for (const char *name; (name = strsep(&rest, ","));) {
        none_left |= strcasecmp(name, "ALL") == 0;
        if (strcasecmp(name, "INIT") != 0)
            end += sprintf(end, "%s%s", end > kept + 1 ? "," : "", name);
    }
    free(copy);
    if (!none_left && end > kept + 1)
        return kept;
    free(kept);
    return cm_format("%s", none_left ? "INIT" : "ALL");
}

/*
 * Before 2.22, a communicator's first rank prints the version on standard output as soon as there
 * is a log at all, which would spoil the JSON there. Only the leader has results to print.
 */
static void put_output_aside(int rank)
{
    fflush(stdout);
    tap.own_output = rank == 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (rank != 0 || tap.own_output >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

void cm_nccl_log_started(void)
{
    if (tap.own_output < 0)
        return;
    fflush(stdout);
    dup2(tap.own_output, STDOUT_FILENO);
    close(tap.own_output);
    tap.own_output = -1;
}

static void redirect(json_t *files, const char *path)
{
    const char *users = cm_nccl_setting(files, "NCCL_DEBUG_SUBSYS");
    char *subsystems = tap.wish != EVERYTHING ? with_init("") : users ? with_init(users) : NULL;
    if (subsystems)
        setenv("NCCL_DEBUG_SUBSYS", subsystems, 1);
    if (tap.wish != EVERYTHING)
        setenv("NCCL_DEBUG", "INFO", 1);
    setenv("NCCL_DEBUG_FILE", path, 1);
    free(subsystems);
}

/*
 * Passes on what is still in the pipe, or gives up after a second. The listening thread does the
 * writing, so that output that blocks cannot hold the caller.
 */
static void flush(void)
{
    enum { TRIES = 100, PAUSE_NS = 10000000 };
    for (int try = 0; tap.listening && try < TRIES; try++) {
        if (poll(&(struct pollfd){tap.pipe, POLLIN}, 1, 0) == 0 &&
            pthread_mutex_trylock(&tap.lock) == 0) {
            pthread_mutex_unlock(&tap.lock);
            return;
        }
        nanosleep(&(struct timespec){0, PAUSE_NS}, NULL);
    }
}

void cm_nccl_log_start(json_t *files, int version, int rank)
{
    int ends[2];
    char path[32];
    if (tap.listening || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return;
    /* NCCL opens it afresh, so its writes wait. If it could not, the log would flood the output. */
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    int trial = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    tap.pipe = ends[0];
    if (trial >= 0)
        close(trial);
    if (trial < 0 || !start_listening()) {
        close(ends[0]);
        close(ends[1]);
        return;
    }

    pthread_mutex_lock(&tap.lock);
    tap.wish = read_wish(cm_nccl_setting(files, "NCCL_DEBUG"));
    const char *users_file = cm_nccl_setting(files, "NCCL_DEBUG_FILE");
    tap.out = tap.wish == UNSAID                   ? stderr
              : tap.wish >= WARNINGS && users_file ? open_users_file(users_file)
                                                   : stdout;
    tap.owes_version = tap.wish >= ONLY_VERSION && rank == 0 && version >= 22200;
    pthread_mutex_unlock(&tap.lock);
    redirect(files, path);
    if (version < 22200 && tap.wish < ONLY_VERSION)
        put_output_aside(rank);
    tap.listening = true;
    atexit(flush);
    cm_ending_set_flush(flush);
}

struct cm_nccl_route cm_nccl_log_route(void)
{
    pthread_mutex_lock(&tap.lock);
    if (tap.listening)
        drain();
    struct cm_nccl_route route = tap.route;
    pthread_mutex_unlock(&tap.lock);
    return route;
}
