#include "config.h"

#include "src/judge/family.h"

#include "src/support/files.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAP_S 0.002

static void add(struct cm_pids *pids, pid_t pid)
{
    if (pids->count == pids->room) {
        pids->room = 2 * pids->room + 64;
        pids->items = cm_reallocate(pids->items, pids->room, sizeof pid);
    }
    pids->items[pids->count++] = pid;
}

void cm_family_add(struct cm_family *family, pid_t pid)
{
    add(&family->members, pid);
}

static int by_number(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static bool is_stranger(const struct cm_family *family, pid_t pid)
{
    const struct cm_pids *known = &family->strangers;
    return pid == 0 ||
           (known->count && bsearch(&pid, known->items, known->count, sizeof pid, by_number));
}

/* -1 if it has gone. Its name may have brackets and line breaks. */
static pid_t parent_of(pid_t pid)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(line, "re");
    if (!file)
        return -1;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(line, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : -1;
}

/* One whose parent ends under our eyes is neither, until the next census. */
void cm_family_census(struct cm_family *family)
{
    struct cm_pids strangers = {0};
    pid_t self = getpid();
    /* The /proc of another namespace has other numbers, and would have us kill strangers. */
    DIR *listing = cm_read_number("/proc/self/stat") == self ? opendir("/proc") : NULL;
    family->members.count = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10), ancestor = pid;
        if (pid <= 0 || pid == self)
            continue;
        while (ancestor >= 0 && ancestor != self && !is_stranger(family, ancestor))
            ancestor = parent_of(ancestor);
        if (ancestor >= 0)
            add(ancestor == self ? &family->members : &strangers, pid);
    }
    if (listing)
        closedir(listing);
    if (strangers.count)
        qsort(strangers.items, strangers.count, sizeof(pid_t), by_number);
    free(family->strangers.items);
    family->strangers = strangers;
}

static int64_t bytes_of(pid_t pid)
{
    static const char *const fields[] = {"RssAnon:", "RssShmem:", "VmSwap:"};
    char line[128];
    int64_t kibibytes = 0;
    snprintf(line, sizeof line, "/proc/%d/status", (int)pid);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file))
        for (int i = 0; i < CM_LENGTH(fields); i++)
            if (strncmp(line, fields[i], strlen(fields[i])) == 0)
                kibibytes += strtoll(line + strlen(fields[i]), NULL, 10);
    if (file)
        fclose(file);
    return 1024 * kibibytes;
}

int64_t cm_family_bytes(const struct cm_family *family)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < family->members.count; i++)
        bytes += bytes_of(family->members.items[i]);
    return bytes;
}

bool cm_family_end(struct cm_family *family, double seconds)
{
    for (double end_s = cm_now() + seconds; cm_now() < end_s;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0) {
            family->members.count = 0;
            return true;
        }
        if (reaped > 0)
            continue;
        cm_family_census(family);
        for (size_t i = 0; i < family->members.count; i++)
            kill(family->members.items[i], SIGKILL);
        cm_sleep_until(cm_now() + NAP_S);
    }
    family->lingers = true;
    return false;
}

void cm_family_free(struct cm_family *family)
{
    free(family->members.items);
    free(family->strangers.items);
}
