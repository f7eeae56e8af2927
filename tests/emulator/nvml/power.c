/* Every reading is a difference of one true energy, taken at the sensor's last update. */
#include "power.h"

#include "tests/emulator/node/node.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define UPDATES_PER_SECOND 10.0
#define INSTANT_SECONDS 0.025
#define AVERAGE_SECONDS 1.0
#define USUAL_WATTS 100.0
#define WATTS_PER_GPU 50.0 /* so that a test can tell which one a program has read */
#define LOAD_WATTS 400.0
#define TICK_SECONDS 0.005
#define LINGER_SECONDS 0.03 /* of full power after the last work, as between two launches */
enum { MOST_KNOTS = 64, HISTORY = 512 };

struct knot {
    double time, watts, joules;
};

/* GPU 0's power, as straight lines between knots that repeat. */
static struct knot trace[MOST_KNOTS] = {{0, USUAL_WATTS}, {1, USUAL_WATTS, USUAL_WATTS}};
static int knots = 2;
static double reset_seconds;

/* The power that this process's work adds, over the last few seconds. */
static struct {
    pthread_mutex_t lock;
    double watts_per_second; /* 0: work adds none */
    double (*busy_seconds)(int gpu);
    unsigned long ticks;
    struct {
        struct knot history[HISTORY];
        double busy_seconds, busy_at;
    } gpus[NODE_MAX_GPUS];
} load = {PTHREAD_MUTEX_INITIALIZER};

static void tick(void)
{
    double now = node_seconds();
    for (int i = 0; i < node_get()->gpu_count; i++) {
        double busy_seconds = load.busy_seconds(i);
        if (busy_seconds > load.gpus[i].busy_seconds)
            load.gpus[i].busy_at = now;
        load.gpus[i].busy_seconds = busy_seconds;

        struct knot last = load.gpus[i].history[load.ticks % HISTORY];
        double elapsed = load.ticks ? now - last.time : 0, most = load.watts_per_second * elapsed;
        double wanted = now - load.gpus[i].busy_at < LINGER_SECONDS ? LOAD_WATTS : 0;
        double watts = last.watts + fmin(fmax(wanted - last.watts, -most), most);
        load.gpus[i].history[(load.ticks + 1) % HISTORY] =
            (struct knot){now, watts, last.joules + elapsed * (last.watts + watts) / 2};
    }
    load.ticks++;
}

static void *follow_load(void *unused)
{
    for (;;) {
        node_sleep(TICK_SECONDS);
        pthread_mutex_lock(&load.lock);
        tick();
        pthread_mutex_unlock(&load.lock);
    }
    return unused;
}

static double parse_positive(const char *name, const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && isfinite(value)))
        node_fatal("%s: \"%s\" is not a number above 0", name, text);
    return value;
}

/* Signals are for the program's own threads. */
static void start_following(const char *rest)
{
    load.watts_per_second = *rest ? parse_positive("EMULATOR_POWER", rest + 1) : 1e9;
    load.busy_seconds = dlsym(RTLD_DEFAULT, "emulator_busy_seconds");
    if (!load.busy_seconds)
        node_fatal("EMULATOR_POWER=load needs the stand-in for the CUDA runtime");
    tick();
    sigset_t all, previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_create(&thread, NULL, follow_load, NULL))
        node_fatal("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void parse_trace(const char *text)
{
    bool ok = true;
    char *end = (char *)text;
    for (knots = 0; ok && knots < MOST_KNOTS && (knots == 0 || *end == ','); knots++) {
        struct knot *knot = &trace[knots];
        knot->time = strtod(end + (knots > 0), &end);
        knot->watts = *end == ':' ? strtod(end + 1, &end) : NAN;
        ok = knot->watts > 0 && (knots ? knot->time >= knot[-1].time : knot->time == 0);
        if (knots)
            knot->joules =
                knot[-1].joules + (knot->time - knot[-1].time) * (knot->watts + knot[-1].watts) / 2;
    }
    if (!ok || *end || trace[knots - 1].time == 0)
        node_fatal("EMULATOR_POWER: \"%s\" is neither load[:W/S] nor 0:WATTS,SECONDS:WATTS,...",
                   text);
}

static void read_environment(void)
{
    const char *power = getenv("EMULATOR_POWER"), *reset = getenv("EMULATOR_ENERGY_RESET");
    if (reset && *reset)
        reset_seconds = parse_positive("EMULATOR_ENERGY_RESET", reset);
    if (power && (!strcmp(power, "load") || !strncmp(power, "load:", 5)))
        start_following(power + 4);
    else if (power && *power)
        parse_trace(power);
}

static double joules_between(const struct knot *from, const struct knot *to, double time)
{
    double elapsed = time - from->time, span = to->time - from->time;
    double slope = span > 0 ? (to->watts - from->watts) / span : 0;
    return from->joules + elapsed * (from->watts + slope * elapsed / 2);
}

static double trace_joules(double time)
{
    const struct knot *last = &trace[knots - 1], *to = &trace[1];
    double periods = floor(time / last->time), within = time - periods * last->time;
    while (to < last && to->time < within)
        to++;
    return periods * last->joules + joules_between(to - 1, to, within);
}

static double load_joules(int gpu, double time)
{
    if (!load.watts_per_second)
        return 0;
    pthread_mutex_lock(&load.lock);
    const struct knot *history = load.gpus[gpu].history;
    if (history[load.ticks % HISTORY].time < time)
        tick();
    unsigned long at = load.ticks - 1;
    while (at > 0 && at + HISTORY - 1 > load.ticks && history[at % HISTORY].time > time)
        at--;
    double joules = joules_between(&history[at % HISTORY], &history[(at + 1) % HISTORY], time);
    pthread_mutex_unlock(&load.lock);
    return joules;
}

/* Since the monotonic clock's 0, so that every process sees the same trace. */
static double true_joules(int gpu, double time)
{
    return trace_joules(time) + WATTS_PER_GPU * gpu * time + load_joules(gpu, time);
}

static double last_update(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return floor(node_seconds() * UPDATES_PER_SECOND) / UPDATES_PER_SECOND;
}

static unsigned milliwatts_over(int gpu, double seconds)
{
    double end = last_update();
    return lround(1e3 * (true_joules(gpu, end) - true_joules(gpu, end - seconds)) / seconds);
}

unsigned instant_milliwatts(int gpu)
{
    return milliwatts_over(gpu, INSTANT_SECONDS);
}

unsigned average_milliwatts(int gpu)
{
    return milliwatts_over(gpu, AVERAGE_SECONDS);
}

/* Unless it is reset, it is already past 32 bits. */
unsigned long long counted_millijoules(int gpu)
{
    double now = last_update(), joules = true_joules(gpu, now);
    if (!reset_seconds)
        return 5000000000 + llround(1e3 * joules);
    return llround(1e3 * fmax(joules - true_joules(gpu, now - fmod(now, reset_seconds)), 0));
}
