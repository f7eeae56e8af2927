#include "config.h"

#include "src/support/files.h"

#include "src/support/text.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *cm_read_long_text(const char *path, int mebibytes, struct cm_error *error)
{
    size_t largest = (size_t)mebibytes << 20;
    FILE *file = fopen(path, "re");
    if (!file) {
        cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = cm_allocate(largest + 2, 1);
    size_t length = fread(text, 1, largest + 1, file);
    bool ok = true;
    if (ferror(file))
        ok = cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    else if (memchr(text, '\0', length))
        ok = cm_error_set(error, "%s is not UTF-8 text", path);
    else if (length > largest)
        ok = cm_error_set(error, "%s is larger than %d MiB", path, mebibytes);
    fclose(file);
    if (ok)
        return cm_reallocate(text, length + 1, 1);
    free(text);
    return NULL;
}

char *cm_read_text(const char *path, struct cm_error *error)
{
    return cm_read_long_text(path, 1, error);
}

static bool read_line(char *line, size_t size, const char *format, va_list arguments)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, format, arguments);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool ok = fgets(line, (int)size, file) != NULL;
    fclose(file);
    if (ok) {
        const char *trimmed = cm_trim(line);
        memmove(line, trimmed, strlen(trimmed) + 1);
    }
    return ok;
}

bool cm_read_line(char *line, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bool ok = read_line(line, size, format, arguments);
    va_end(arguments);
    return ok;
}

double cm_read_number(const char *format, ...)
{
    char line[64], *end;
    va_list arguments;
    va_start(arguments, format);
    bool ok = read_line(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!ok)
        return NAN;
    double number = strtod(line, &end);
    return end > line ? number : NAN;
}

bool cm_is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool cm_is_hdf5(const char *path)
{
    char start[8];
    return cm_is_regular_file(path) && cm_read_line(start, sizeof start, "%s", path) &&
           strcmp(start, "\x89HDF") == 0;
}

char *cm_data_path(const char *relative)
{
    char program[PATH_MAX] = "", root[PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) {
        const char *folder = dirname(program);
        if (cm_read_line(root, sizeof root, "%s/source-root", folder))
            return cm_format("%s/%s", root, relative);
        /* An installation that has been moved. */
        char *path = cm_format("%s/../share/" PACKAGE "/%s", folder, relative);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return cm_format("%s/%s", CM_DATADIR, relative);
}
