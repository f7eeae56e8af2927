#include "config.h"

#include "src/results/parts.h"

#include "src/cluster/watch.h"
#include "src/results/format.h"
#include "src/support/files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *cm_parts_file(const char *folder, enum cm_part_kind kind, int number)
{
    return kind == CM_LAUNCH_PART ? cm_format("%s/launch-%d.h5", folder, number)
                                  : cm_format("%s/case-%06d.h5", folder, number);
}

char *cm_parts_ending_file(const char *folder, int launch)
{
    return cm_format("%s/ending-%d.json", folder, launch);
}

char *cm_parts_findings_file(const char *folder)
{
    return cm_format("%s/findings.h5", folder);
}

/* One that a kill or a full disk has cut short counts as none. */
char *cm_parts_ending(const char *folder, int launch)
{
    char *path = cm_parts_ending_file(folder, launch);
    json_t *ending = json_load_file(path, 0, NULL);
    char *text = json_is_object(ending) ? json_dumps(ending, 0) : NULL;
    json_decref(ending);
    free(path);
    return text;
}

bool cm_path_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool cm_parts_hold_run(const char *folder)
{
    char *first = cm_parts_file(folder, CM_LAUNCH_PART, 0);
    bool found = cm_path_exists(first);
    free(first);
    return found;
}

/* Parts beside a file are the newer run: one started with --force. */
char *cm_parts_of_run(const char *path)
{
    char *beside = cm_format("%s" CM_PARTS_SUFFIX, path);
    if (cm_parts_hold_run(beside))
        return beside;
    free(beside);
    return cm_parts_hold_run(path) ? cm_format("%s", path) : NULL;
}

/* The first part goes first: without it the rest is no run. */
void cm_parts_remove(const char *folder)
{
    static const char *const ours[] = {"launch-*.h5", "case-*.h5", "ending-*.json", "findings.h5",
                                       "writing.tmp"};
    char *first = cm_parts_file(folder, CM_LAUNCH_PART, 0);
    unlink(first);
    free(first);
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        for (int i = 0; i < CM_LENGTH(ours); i++)
            if (fnmatch(ours[i], entry->d_name, 0) == 0)
                unlinkat(dirfd(listing), entry->d_name, 0);
        cm_watch_progress();
    }
    if (listing)
        closedir(listing);
}

static bool check_format(struct cm_file *file, const char *path, struct cm_error *error)
{
    char *format = cm_file_get_text(file, "/", "format");
    int64_t version = cm_file_get_integer(file, "/", "format_version");
    bool ours = format && strcmp(format, CM_FORMAT_NAME) == 0 && version >= 1;
    free(format);
    if (!ours)
        return cm_error_set(error, "%s is not a clustermark results file", path);
    return version <= CM_FORMAT_VERSION ||
           cm_error_set(error,
                        "%s has format version %" PRId64 ", and this clustermark reads up to %d",
                        path, version, CM_FORMAT_VERSION);
}

static int end_of(struct cm_file *file, enum cm_part_kind kind, int first)
{
    for (int number = first;; number++) {
        char group[32];
        snprintf(group, sizeof group, kind == CM_LAUNCH_PART ? CM_LAUNCH_GROUP : CM_CASE_GROUP,
                 number);
        if (!cm_file_has(file, group))
            return number;
    }
}

struct walk {
    cm_parts_visit *visit;
    void *context;
    struct cm_contents last;
};

/* Only a whole file or a first part has both kinds; a case's part has its launch's telemetry. */
static bool step(struct walk *walk, const char *path, bool launches, bool cases,
                 struct cm_error *error)
{
    cm_watch_progress();
    struct cm_file *file = cm_file_open(path, error);
    if (!file)
        return false;
    struct cm_contents *last = &walk->last;
    last->launches.first = last->launches.end;
    last->cases.first = last->cases.end;
    if (launches)
        last->launches.end = end_of(file, CM_LAUNCH_PART, last->launches.first);
    if (cases)
        last->cases.end = end_of(file, CM_CASE_PART, last->cases.first);
    bool ok = check_format(file, path, error);
    if (ok && last->launches.first == last->launches.end && last->cases.first == last->cases.end)
        ok = cm_error_set(error, "%s lacks the launch or the case that it should hold", path);
    ok = ok && walk->visit(walk->context, file, last);
    return cm_file_close(file, error) && ok;
}

bool cm_walk_file(const char *path, cm_parts_visit *visit, void *context, struct cm_error *error)
{
    return step(&(struct walk){visit, context}, path, true, true, error);
}

bool cm_walk_parts(const char *folder, cm_parts_visit *visit, void *context, struct cm_error *error)
{
    struct walk walk = {visit, context};
    bool ok = true;
    for (enum cm_part_kind kind = CM_LAUNCH_PART; ok && kind <= CM_CASE_PART; kind++) {
        for (bool more = true; ok && more;) {
            int number = kind == CM_LAUNCH_PART ? walk.last.launches.end : walk.last.cases.end;
            char *path = cm_parts_file(folder, kind, number);
            more = cm_path_exists(path);
            ok = !more || step(&walk, path, kind == CM_LAUNCH_PART,
                               kind == CM_CASE_PART || number == 0, error);
            free(path);
        }
    }
    return ok;
}
