#ifndef CLUSTERMARK_ERROR_H
#define CLUSTERMARK_ERROR_H

#include <stdbool.h>

#define CM_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* A message for the user. Zero-initialised, it holds none. */
struct cm_error {
    char text[512];
};

static inline bool cm_error_is_set(const struct cm_error *error)
{
    return error->text[0] != '\0';
}

/* Keeps the first message, since later ones are its consequences. Always returns false. */
bool cm_error_set(struct cm_error *error, const char *format, ...) CM_PRINTF(2);

/*
 * Ends the whole job with status 3, naming this rank and host. For failures after which the other
 * ranks would wait for ever. Finished cases are already on disk.
 */
__attribute__((noreturn)) void cm_abort(const char *format, ...) CM_PRINTF(1);

#endif
