#include "config.h"

#include "src/support/support.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void *cm_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        cm_abort("out of host memory (%zu x %zu bytes)", count, size);
    return memory;
}

void *cm_reallocate(void *memory, size_t count, size_t size)
{
    void *moved = reallocarray(memory, count ? count : 1, size);
    if (!moved)
        cm_abort("out of host memory (%zu x %zu bytes)", count, size);
    return moved;
}

char *cm_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        cm_abort("out of host memory");
    return text;
}

void cm_say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "clustermark: %s\n", text);
}

bool cm_error_set(struct cm_error *error, const char *format, ...)
{
    if (cm_error_is_set(error))
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

bool cm_error_prefix(struct cm_error *error, const char *format, ...)
{
    char prefix[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);

    struct cm_error longer = {0};
    cm_error_set(&longer, "%s: %s", prefix, error->text);
    *error = longer;
    return false;
}

void cm_use_c_locale(void)
{
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

double cm_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static struct timespec timespec_of(double time_s)
{
    time_t seconds = (time_t)time_s;
    return (struct timespec){seconds, (long)((time_s - (double)seconds) * 999999999)};
}

void cm_sleep_until(double time_s)
{
    struct timespec time = timespec_of(time_s);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

void cm_cond_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool cm_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_s)
{
    struct timespec deadline = timespec_of(deadline_s);
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
}
