/* Text for people, in lines of at most 100 columns. */
#ifndef CM_LINES_H
#define CM_LINES_H

#include "src/support/support.h"

#include <stdio.h>

enum { CM_LINE_WIDTH = 100 };

/*
 * Prints the text as printable lines, with `first` before the first and `later` before the others.
 * A line ends at a blank, or else after a comma, as in a host list. An empty text gives no line.
 */
void cm_wrap(FILE *, const char *first, const char *later, const char *format, ...) CM_PRINTF(4);
/* The same for a printable text, on a line that has reached `column`, which it always ends. */
void cm_wrap_on(FILE *, int column, const char *later, const char *text);

/* Replaces control characters, so that text from a file cannot steer a terminal. Gives `text`. */
char *cm_printable(char *text);

/* Adds to `*list`, which is NULL or to free, after `between` unless the list is still empty. */
void cm_append(char **list, const char *between, const char *format, ...) CM_PRINTF(3);

static inline const char *cm_or_empty(const char *text)
{
    return text ? text : "";
}

static inline const char *cm_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
