/* Small things that the whole runner uses. */
#ifndef CM_SUPPORT_H
#define CM_SUPPORT_H

#include <clustermark/error.h>

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define CM_LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum cm_exit { CM_EXIT_OK, CM_EXIT_WRONG, CM_EXIT_USAGE, CM_EXIT_INCOMPLETE };

/* These end the job when memory runs out. New memory from cm_allocate is zeroed. */
void *cm_allocate(size_t count, size_t size);
void *cm_reallocate(void *memory, size_t count, size_t size);
char *cm_format(const char *format, ...) CM_PRINTF(1);

/* Prints "clustermark: ..." as one write to standard error. */
void cm_say(const char *format, ...) CM_PRINTF(1);
/* Puts "PREFIX: " before the message. Always returns false. */
bool cm_error_prefix(struct cm_error *, const char *format, ...) CM_PRINTF(2);

/*
 * For each thread that reads or writes numbers as text: it keeps the C locale, even when a library
 * or plug-in calls setlocale.
 */
void cm_use_c_locale(void);

/* The host's monotonic clock, in seconds. */
double cm_now(void);
/* A signal may end it early. */
void cm_sleep_until(double time_s);
/* A condition variable on that clock. The wait is false once the deadline has passed. */
void cm_cond_init(pthread_cond_t *);
bool cm_cond_wait_until(pthread_cond_t *, pthread_mutex_t *, double deadline_s);

#endif
