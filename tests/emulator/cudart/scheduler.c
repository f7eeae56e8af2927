/* Decides when queued work runs, and keeps the devices' clocks.
 *
 * In the late order a task runs only when the host waits for it or for a task that follows it, and
 * the newest goes first. Device time is logical: a task starts when its prerequisites have
 * finished, and takes a time that does not depend on the load of the host. */
#include "tests/emulator/cudart/runtime.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>

/* As on a real GPU, a submission blocks when this many are unfinished. */
enum { QUEUE_DEPTH = 1024 };

#define MARKER_SECONDS 1e-6
#define POLL_SECONDS 0.01    /* of work in one query, so that the caller can watch a deadline */
#define NAP_SECONDS 50e-6    /* while everything waits for other processes */
#define SLOWED_SECONDS 0.002 /* the most of a task's wall time that a fault multiplies */
#define PATIENCE_SECONDS 0.1 /* before work that others wait for runs unasked */

struct task {
    unsigned references;
    int gpu;
    struct job *job;
    struct task **earlier;
    size_t earlier_count;
    struct task *older, *newer; /* in the queue */
    bool needed, blocked, polled, has_run, done;
    double device_time;            /* of its earliest start, and when done of its finish */
    double seconds;                /* on the device */
    double first_step, held_until; /* wall time */
};

static struct task *oldest, *newest, *running;
static size_t queue_length;
static double host_time;  /* the latest device time that the host has seen */
static double idle_since; /* when the host saw the queue run empty, or 0 */
static double last_progress;
static uint64_t random_state;

static struct {
    pthread_mutex_t lock;
    struct {
        size_t tasks;
        double since, total;
    } gpus[NODE_MAX_GPUS];
} busy = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double change_busy_tasks(int gpu, int change)
{
    pthread_mutex_lock(&busy.lock);
    double now = node_seconds();
    if (busy.gpus[gpu].tasks)
        busy.gpus[gpu].total += now - busy.gpus[gpu].since;
    busy.gpus[gpu].since = now;
    busy.gpus[gpu].tasks += change;
    double total = busy.gpus[gpu].total;
    pthread_mutex_unlock(&busy.lock);
    return total;
}

double emulator_busy_seconds(int gpu)
{
    return change_busy_tasks(gpu, 0);
}

struct job *job_create(const struct emulator_work *work)
{
    struct job *job = node_allocate(1, sizeof *job);
    *job = (struct job){*work, 1};
    return job;
}

void job_drop(struct job *job)
{
    if (!job || --job->references)
        return;
    if (job->work.release)
        job->work.release(job->work.state);
    free(job);
}

struct task *task_create(int gpu, struct job *job)
{
    struct task *task = node_allocate(1, sizeof *task);
    *task = (struct task){.references = 1, .gpu = gpu, .job = job};
    if (job)
        job->references++;
    return task;
}

void task_assign(struct task **holder, struct task *task)
{
    struct task *previous = *holder;
    *holder = task;
    if (task)
        task->references++;
    if (previous && !--previous->references)
        free(previous);
}

void task_follow(struct task *task, struct task *earlier)
{
    if (!earlier)
        return;
    task->earlier = node_grow(task->earlier, task->earlier_count, sizeof(struct task *));
    task->earlier[task->earlier_count++] = earlier;
    earlier->references++;
}

double task_finish_time(const struct task *task)
{
    return task->device_time;
}

void set_running_seconds(double seconds)
{
    running->seconds = seconds;
}

static void finish(struct task *task)
{
    for (size_t i = 0; i < task->earlier_count; i++) {
        task->device_time = fmax(task->device_time, task->earlier[i]->device_time);
        task_assign(&task->earlier[i], NULL);
    }
    free(task->earlier);
    task->device_time += task->seconds;
    task->done = true;
    *(task->older ? &task->older->newer : &oldest) = task->newer;
    *(task->newer ? &task->newer->older : &newest) = task->older;
    queue_length--;
    if (task->job)
        change_busy_tasks(task->gpu, -1);
    job_drop(task->job);
    task_assign(&task, NULL);
    last_progress = node_seconds();
}

/* A task takes at least its device time on the wall clock too, and longer on a slow GPU. */
static bool run_job(struct task *task)
{
    const struct emulator_work *work = &task->job->work;
    if (!task->first_step)
        task->first_step = node_seconds();
    task->seconds = work->seconds;
    running = task;
    if (!work->step(work->state))
        return false;
    double now = node_seconds(), slowdown = node_get()->gpus[task->gpu].slowdown;
    double healthy = task->seconds ? task->seconds : now - task->first_step;
    /* A collective's time includes its wait for another slow GPU, which would grow at each call. */
    double slowed = task->seconds ? healthy : fmin(healthy, SLOWED_SECONDS);
    task->seconds = healthy + slowed * (slowdown - 1);
    task->held_until = fmax(now, task->first_step + healthy) + (task->seconds - healthy);
    return true;
}

static void step(struct task *task)
{
    if (!task->job || sticky_error(task->gpu))
        task->seconds = MARKER_SECONDS;
    else if (!task->has_run)
        task->blocked = !(task->has_run = run_job(task));
    if (task->blocked || task->held_until - node_seconds() > NAP_SECONDS) {
        task->blocked = true;
        return;
    }
    while (node_seconds() < task->held_until)
        continue;
    finish(task);
}

static bool is_ready(const struct task *task)
{
    for (size_t i = 0; i < task->earlier_count; i++)
        if (!task->earlier[i]->done)
            return false;
    return !task->blocked;
}

static struct task *choose_task(void)
{
    struct task *chosen = NULL;
    uint64_t candidates = 0;
    bool at_random = node_get()->random_order;
    for (struct task *task = newest; task; task = task->older) {
        if (!at_random && task->needed && is_ready(task))
            return task;
        if (at_random && is_ready(task) && node_random(&random_state) % ++candidates == 0)
            chosen = task;
    }
    return chosen;
}

/* Prerequisites are older than what follows them, so one pass finds them all. */
static void mark_needed(const struct task *goal)
{
    bool stuck = node_seconds() - last_progress > PATIENCE_SECONDS;
    for (struct task *task = newest; task; task = task->older) {
        bool awaited = task->job && task->job->work.awaited_elsewhere;
        task->needed = task == goal || task->first_step || (stuck && awaited);
        task->blocked = false;
    }
    for (struct task *task = newest; task; task = task->older)
        for (size_t i = 0; task->needed && i < task->earlier_count; i++)
            task->earlier[i]->needed = true;
}

/* Runs tasks until the goal, if there is one, is done, or none can run, or time is up. */
static void advance(const struct task *goal)
{
    double deadline = node_seconds() + POLL_SECONDS;
    mark_needed(goal);
    for (struct task *task; !(goal && goal->done) && (task = choose_task());) {
        step(task);
        if (node_seconds() > deadline)
            break;
    }
}

/* The host may be in MPI, waiting for a rank that waits for a collective queued here. */
static void *run_neglected_work(void *unused)
{
    lock_runtime();
    for (;;) {
        bool neglected = node_seconds() - last_progress > PATIENCE_SECONDS;
        sleep_unlocked(neglected && oldest ? POLL_SECONDS / 10 : PATIENCE_SECONDS / 2);
        double before = last_progress;
        if (node_seconds() - before > PATIENCE_SECONDS) {
            advance(NULL);
            last_progress = before;
        }
    }
    return unused;
}

/* Signals are for the program's own threads. */
static void start_background_thread(void)
{
    sigset_t all, previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_create(&thread, NULL, run_neglected_work, NULL))
        node_fatal("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void task_queue(struct task *task)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (task->job && task->job->work.awaited_elsewhere)
        pthread_once(&once, start_background_thread);
    if (!last_progress)
        random_state = node_get()->seed;
    last_progress = node_seconds();
    host_time += idle_since ? last_progress - idle_since : 0;
    idle_since = 0;

    task->device_time = host_time;
    task->references++;
    task->older = newest;
    *(newest ? &newest->newer : &oldest) = task;
    newest = task;
    queue_length++;
    if (task->job)
        change_busy_tasks(task->gpu, 1);

    while (node_get()->random_order && node_random(&random_state) % 3 == 0 &&
           (task = choose_task()))
        step(task);
}

static void observe(const struct task *task)
{
    host_time = fmax(host_time, task->device_time);
    if (!oldest && !idle_since)
        idle_since = node_seconds();
}

void task_wait(struct task *task)
{
    if (!task)
        return;
    task->references++;
    for (advance(task); !task->done; advance(task))
        sleep_unlocked(NAP_SECONDS);
    observe(task);
    task_assign(&task, NULL);
}

void wait_for_queue_space(void)
{
    while (queue_length >= QUEUE_DEPTH)
        task_wait(oldest);
}

/* The first query always finds the task unfinished, as it may on a real GPU. */
bool task_poll(struct task *task)
{
    if (!task)
        return true;
    if (task->polled && !task->done)
        advance(task);
    task->polled = true;
    if (task->done)
        observe(task);
    return task->done;
}
