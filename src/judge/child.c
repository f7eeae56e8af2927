#include "config.h"

#include "src/judge/child.h"

#include "src/judge/lines.h"
#include "src/support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_S 0.02
#define CENSUS_S 0.25
#define HEARTBEAT_S 1.0
/* A longer gap between ticks is a suspension of the job, and does not count. */
#define LONGEST_TICK_S 1.0
/* A driver takes a while to let go of a GPU whose kernel still runs. */
#define DYING_S 30.0
/* A compiler says the most at first, and a program at last. */
enum { HEAD_BYTES = 6 << 10, TAIL_BYTES = 2 << 10 };

/*
 * Slurm sends a job's signals to each of its processes. A candidate that died of one would be
 * blamed for it, so only the rank takes them, and then cancels the run.
 */
sigset_t cm_keeper_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGTERM, SIGINT, SIGUSR1, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < CM_LENGTH(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

static sigset_t only_sigchld(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

static void leave_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
}

void cm_prepare_for_children(void)
{
    leave_terminal();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Libraries install handlers as they load, which would hide the signal or leave a file. */
    static const int numbers[] = {SIGCHLD, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (int i = 0; i < CM_LENGTH(numbers); i++)
        signal(numbers[i], SIG_DFL);
}

int *cm_open_descriptors(int first, int *count)
{
    int *numbers = NULL;
    DIR *listing = opendir("/proc/self/fd");
    *count = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (number < first || number == dirfd(listing))
            continue;
        numbers = cm_reallocate(numbers, *count + 1, sizeof number);
        numbers[(*count)++] = number;
    }
    if (listing)
        closedir(listing);
    return numbers;
}

/* Where memory runs out between two looks, the kernel is to choose this process and no rank. */
static void volunteer_for_oom(void)
{
    FILE *file = fopen("/proc/self/oom_score_adj", "we");
    if (file) {
        fputs("1000", file);
        fclose(file);
    }
}

__attribute__((noreturn)) static void be_child(const struct cm_child_order *order, int output,
                                               int report)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    volunteer_for_oom();
    sigset_t set = only_sigchld();
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(report, CM_REPORT_DESCRIPTOR);
    int count, *others = cm_open_descriptors(CM_REPORT_DESCRIPTOR + 1, &count);
    for (int i = 0; i < count; i++)
        close(others[i]);
    free(others);
    setvbuf(stdout, NULL, _IOLBF, 0);
    int status = order->function(order->context);
    fflush(stdout);
    /* A candidate's destructors are not to run. */
    _exit(status);
}

struct excerpt {
    char text[HEAD_BYTES + TAIL_BYTES];
    size_t length, left_out;
};

/* Gives read's result. */
static ssize_t read_excerpt(int descriptor, struct excerpt *excerpt)
{
    char piece[64 << 10];
    ssize_t got = read(descriptor, piece, sizeof piece);
    if (got <= 0)
        return got;
    size_t room = sizeof excerpt->text - excerpt->length;
    size_t fits = (size_t)got < room ? (size_t)got : room, rest = got - fits;
    memcpy(excerpt->text + excerpt->length, piece, fits);
    excerpt->length += fits;
    excerpt->left_out += rest;
    size_t fresh = rest < TAIL_BYTES ? rest : TAIL_BYTES;
    char *tail = excerpt->text + HEAD_BYTES;
    memmove(tail, tail + fresh, TAIL_BYTES - fresh);
    memcpy(tail + TAIL_BYTES - fresh, piece + got - fresh, fresh);
    return got;
}

/* Without the control characters that could steer a terminal. */
static char *text_of(struct excerpt *excerpt)
{
    unsigned char *end = (unsigned char *)excerpt->text + excerpt->length;
    for (unsigned char *byte = (unsigned char *)excerpt->text; byte < end; byte++)
        if ((*byte < ' ' && *byte != '\n' && *byte != '\t') || *byte == 0x7f ||
            (*byte == 0xc2 && byte + 1 < end && byte[1] < 0xa0))
            *byte = '?';
    char *text = excerpt->left_out
                     ? cm_format("%.*s\n[%zu bytes left out]\n%.*s", HEAD_BYTES, excerpt->text,
                                 excerpt->left_out, TAIL_BYTES, excerpt->text + HEAD_BYTES)
                     : cm_format("%.*s", (int)excerpt->length, excerpt->text);
    cm_repair_utf8(text);
    return text;
}

struct watch {
    const struct cm_child_order *order;
    struct cm_family *family;
    pid_t pid;
    int output, endings;
    struct cm_line_reader report;
    struct excerpt excerpt;
    double clock_s, step_began_s, counted_s, beat_s;
    struct cm_child child;
};

static bool read_report(struct watch *watch)
{
    const struct cm_child_order *order = watch->order;
    bool more = cm_lines_fill(&watch->report);
    for (const char *line; (line = cm_lines_next(&watch->report));) {
        double seconds = order->heard ? order->heard(order->context, line) : 0;
        if (seconds > 0) {
            watch->step_began_s = watch->clock_s;
            watch->child.limit_s = seconds;
        }
    }
    return more;
}

static void beat(struct watch *watch)
{
    watch->beat_s = watch->clock_s;
    send(CM_KEEPER_SOCKET, "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* It is not reaped, so that its number still names its group. */
static bool has_ended(struct watch *watch)
{
    struct signalfd_siginfo ignored;
    siginfo_t info = {0};
    if (read(watch->endings, &ignored, sizeof ignored) <= 0 ||
        waitid(P_PID, watch->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
        return false;
    watch->child.end = info.si_code == CLD_EXITED ? CM_CHILD_EXITED : CM_CHILD_CRASHED;
    watch->child.code = info.si_status;
    return true;
}

/* By what is resident: CUDA and the sanitizers reserve terabytes of addresses, so RLIMIT_AS fails.
 */
static bool is_over_limit(struct watch *watch)
{
    if (watch->clock_s - watch->counted_s > CENSUS_S) {
        cm_family_census(watch->family);
        watch->counted_s = watch->clock_s;
    }
    if (cm_family_bytes(watch->family) > watch->order->memory_bytes)
        watch->child.end = CM_CHILD_TOO_LARGE;
    else if (watch->clock_s - watch->step_began_s > watch->child.limit_s)
        watch->child.end = CM_CHILD_TOO_SLOW;
    else
        return false;
    return true;
}

static void follow(struct watch *watch)
{
    enum { OUTPUT, REPORT, ENDINGS, LIFELINE, SOURCES };
    struct pollfd sources[SOURCES] = {{watch->output, POLLIN},
                                      {watch->report.descriptor, POLLIN},
                                      {watch->endings, POLLIN},
                                      {CM_KEEPER_SOCKET, POLLRDHUP}};
    for (double last_s = cm_now(), looked_s = 0;;) {
        poll(sources, SOURCES, (int)(1000 * TICK_S));
        double now_s = cm_now();
        watch->clock_s += fmin(now_s - last_s, LONGEST_TICK_S);
        last_s = now_s;
        if (sources[OUTPUT].revents && read_excerpt(watch->output, &watch->excerpt) == 0)
            sources[OUTPUT].fd = -1;
        if (sources[REPORT].revents && !read_report(watch) && watch->report.ended)
            sources[REPORT].fd = -1;
        if (sources[LIFELINE].revents) {
            watch->child.end = CM_CHILD_CANCELLED;
            return;
        }
        if (sources[ENDINGS].revents && has_ended(watch))
            return;
        if (watch->clock_s - watch->beat_s > HEARTBEAT_S)
            beat(watch);
        if (watch->clock_s - looked_s < TICK_S)
            continue;
        looked_s = watch->clock_s;
        if (is_over_limit(watch))
            return;
    }
}

static void finish(struct watch *watch)
{
    kill(-watch->pid, SIGKILL);
    kill(watch->pid, SIGKILL);
    bool gone = cm_family_end(watch->family, DYING_S);
    while (gone && read_excerpt(watch->output, &watch->excerpt) > 0)
        continue;
    while (gone && !watch->report.ended && read_report(watch))
        continue;
    watch->child.seconds = watch->clock_s;
}

struct cm_child cm_run_child(struct cm_family *family, struct cm_child_order order)
{
    int output[2] = {-1, -1}, report[2] = {-1, -1};
    sigset_t set = only_sigchld();
    struct watch watch = {&order, family, -1, .child.limit_s = order.seconds};
    watch.endings = signalfd(-1, &set, SFD_NONBLOCK);
    if (watch.endings >= 0 && pipe(output) == 0 && pipe(report) == 0)
        watch.pid = fork();
    if (watch.pid == 0)
        be_child(&order, output[1], report[1]);
    watch.child.end = CM_CHILD_NOT_STARTED;
    watch.child.code = errno;
    watch.output = output[0];
    watch.report.descriptor = report[0];
    close(output[1]);
    close(report[1]);
    if (watch.pid > 0) {
        fcntl(output[0], F_SETFL, O_NONBLOCK);
        fcntl(report[0], F_SETFL, O_NONBLOCK);
        cm_family_add(family, watch.pid);
        follow(&watch);
        finish(&watch);
    }
    watch.child.output = text_of(&watch.excerpt);
    cm_lines_close(&watch.report);
    close(watch.output);
    close(watch.endings);
    return watch.child;
}

static const char *signal_name(int number)
{
    static const char *const names[] = {
        [SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS",   [SIGILL] = "SIGILL",  [SIGFPE] = "SIGFPE",
        [SIGABRT] = "SIGABRT", [SIGTRAP] = "SIGTRAP", [SIGKILL] = "SIGKILL"};
    return number < CM_LENGTH(names) && names[number] ? names[number] : "a signal";
}

struct cm_error cm_how_it_ended(const struct cm_child *child, int64_t memory_bytes,
                                const char *time_option)
{
    struct cm_error how = {0};
    if (child->end == CM_CHILD_TOO_SLOW)
        cm_error_set(&how, "timed out after %g s (%s)", child->limit_s, time_option);
    else if (child->end == CM_CHILD_TOO_LARGE)
        cm_error_set(&how, "passed the memory limit of %s (--memory)",
                     cm_memory_word((double)memory_bytes).text);
    else if (child->end == CM_CHILD_CRASHED && child->code == SIGKILL)
        cm_error_set(&how, "was killed by SIGKILL, as happens when the node's memory runs out");
    else if (child->end == CM_CHILD_CRASHED)
        cm_error_set(&how, "crashed with %s (%s)", signal_name(child->code),
                     strsignal(child->code));
    else if (child->end == CM_CHILD_NOT_STARTED)
        cm_error_set(&how, "could not be started: %s", strerror(child->code));
    else
        cm_error_set(&how, "exited with status %d", child->code);
    return how;
}
