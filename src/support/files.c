#include "config.h"

#include "src/support/files.h"

#include "src/support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <iconv.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { QUIET_WAIT_MS = 2000 };

/* Gives errno. It stops once it has more than `largest`. */
static int read_all(int file, size_t largest, char **bytes, size_t *length)
{
    for (size_t room = 0; *length <= largest;) {
        if (*length == room) {
            room = 2 * room + 4096 > largest ? largest + 1 : 2 * room + 4096;
            *bytes = cm_reallocate(*bytes, room + 1, 1);
        }
        ssize_t count = read(file, *bytes + *length, room - *length);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return errno;
        *length += count > 0 ? count : 0;
    }
    (*bytes)[*length] = '\0';
    return 0;
}

char *cm_read_rest(int file, const char *name, int mebibytes, size_t *length,
                   struct cm_error *error)
{
    size_t largest = (size_t)mebibytes << 20;
    struct stat status;
    char *bytes = NULL;
    *length = 0;
    bool huge =
        fstat(file, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size > largest;
    int cause = huge ? 0 : read_all(file, largest, &bytes, length);
    if (cause)
        cm_error_set(error, "cannot read %s: %s", name, strerror(cause));
    else if (huge || *length > largest)
        cm_error_set(error, "%s is larger than %d MiB", name, mebibytes);
    else
        return bytes;
    free(bytes);
    return NULL;
}

/* A named pipe's writer may start later. Until it has, the pipe would read as empty. */
static void wait_for_writer(int file, const char *path)
{
    struct pollfd input = {file, POLLIN};
    if (poll(&input, 1, QUIET_WAIT_MS) > 0)
        return;
    cm_say("waiting for something to write to %s", path);
    while (poll(&input, 1, -1) < 0 && errno == EINTR)
        continue;
}

static char *read_bytes(const char *path, int mebibytes, size_t *length, struct cm_error *error)
{
    /* Opening a named pipe would otherwise wait for a writer without a word. */
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    wait_for_writer(file, path);
    fcntl(file, F_SETFL, 0);
    char *bytes = cm_read_rest(file, path, mebibytes, length, error);
    close(file);
    return bytes;
}

/* Takes over the bytes. */
static char *as_text(char *bytes, size_t length, const char *path, struct cm_error *error)
{
    if (!bytes || !memchr(bytes, '\0', length))
        return bytes;
    cm_error_set(error, "%s is not UTF-8 text", path);
    free(bytes);
    return NULL;
}

char *cm_read_verbatim(const char *path, int mebibytes, struct cm_error *error)
{
    size_t length = 0;
    char *bytes = read_bytes(path, mebibytes, &length, error);
    return as_text(bytes, length, path, error);
}

/* Takes over the bytes, and gives them back as they were if they cannot be converted. */
static char *from_utf16(char *bytes, size_t *length)
{
    size_t left = *length, room = 2 * left;
    char *text = cm_allocate(room + 1, 1), *from = bytes, *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    bool converted = opened && iconv(converter, &from, &left, &to, &room) == 0;
    if (opened)
        iconv_close(converter);
    *length = converted ? (size_t)(to - text) : *length;
    free(converted ? bytes : text);
    return converted ? text : bytes;
}

char *cm_read_untidy_text(const char *path, int mebibytes, struct cm_error *error)
{
    size_t length = 0;
    char *bytes = read_bytes(path, mebibytes, &length, error);
    if (bytes && (strncmp(bytes, "\xff\xfe", 2) == 0 || strncmp(bytes, "\xfe\xff", 2) == 0))
        bytes = from_utf16(bytes, &length);
    return as_text(bytes, length, path, error);
}

char *cm_read_text(const char *path, struct cm_error *error)
{
    char *text = cm_read_untidy_text(path, 1, error);
    if (text)
        cm_tidy_text(text);
    return text;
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

#define YAML ".yaml"

static int is_yaml(const struct dirent *entry)
{
    return fnmatch("*" YAML, entry->d_name, FNM_PERIOD) == 0;
}

char **cm_installed_names(const char *folder)
{
    char *path = cm_data_path(folder);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_yaml, alphasort);
    char **names = cm_allocate(count < 0 ? 1 : count + 1, sizeof *names);
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        names[i] = cm_format("%.*s", (int)(strlen(file) - strlen(YAML)), file);
        free(entries[i]);
    }
    free(entries);
    free(path);
    return names;
}

void cm_free_names(char **names)
{
    for (char **name = names; *name; name++)
        free(*name);
    free(names);
}

char *cm_installed_path(const char *folder, const char *name)
{
    char *relative = cm_format("%s/%s" YAML, folder, name), *path = cm_data_path(relative);
    free(relative);
    return path;
}

char *cm_path_beside(const char *file, const char *name)
{
    const char *slash = *name == '/' ? NULL : strrchr(file, '/');
    return cm_format("%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, name);
}
