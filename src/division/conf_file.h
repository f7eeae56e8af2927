/*
 * The syntax of Slurm's configuration files: lines of Key=value in any letter case, with comments,
 * quotes, a backslash to go on in the next line, and "Include FILE".
 */
#ifndef CM_CONF_FILE_H
#define CM_CONF_FILE_H

#include "src/support/support.h"

enum { CM_MOST_CONF_KEYS = 16 };

struct cm_conf {
    const char *const *keys; /* ended by NULL */
    /* Gets a line's value for each key, or NULL. It may change them. */
    bool (*take_line)(void *context, char *const *values, struct cm_error *);
    void *context;
    char *(*read)(const char *path, struct cm_error *);
};

/* Of text such as cm_read_text gives. An error names the file and the line. */
bool cm_conf_parse(const struct cm_conf *, const char *name, const char *text, struct cm_error *);

#endif
