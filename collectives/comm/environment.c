/*
 * setenv may free the array that another thread's getenv is walking, and unsetenv shifts its
 * entries. So each change here gives `environ` another array, and none is ever freed.
 */
#include "config.h"

#include "collectives/comm/environment.h"

#include "collectives/comm/calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct version {
    struct version *older;
    char *own_entry; /* or NULL; the others are older versions', or the C library's */
    char *entries[];
};

static struct version *latest;

static struct version *changed(const char *name, const char *value)
{
    size_t count = 0, length = strlen(name);
    while (environ && environ[count])
        count++;
    struct version *version = cm_resized(NULL, sizeof *version + (count + 2) * sizeof(char *));
    *version = (struct version){latest};
    char **next = version->entries;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], name, length) != 0 || environ[i][length] != '=')
            *next++ = environ[i];
    if (value) {
        size_t bytes = length + strlen(value) + 2;
        *next++ = version->own_entry = cm_resized(NULL, bytes);
        snprintf(version->own_entry, bytes, "%s=%s", name, value);
    }
    *next = NULL;
    return version;
}

static bool are_alike(char *const *x, char *const *y)
{
    for (; *x && *y; x++, y++)
        if (*x != *y && strcmp(*x, *y) != 0)
            return false;
    return !*x && !*y;
}

/* A sweep goes to and fro between a few, so one that has served before serves again. */
static struct version *keep(struct version *version)
{
    for (struct version *old = latest; old; old = old->older) {
        if (are_alike(old->entries, version->entries)) {
            free(version->own_entry);
            free(version);
            return old;
        }
    }
    return latest = version;
}

void cm_put_environment(const char *name, const char *value)
{
    const char *now = getenv(name);
    if (now && value ? strcmp(now, value) != 0 : now != value)
        __atomic_store_n(&environ, keep(changed(name, value))->entries, __ATOMIC_RELEASE);
}
