#include "config.h"

#include "src/results/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PARTS_SUFFIX ".parts"
#define UNFINISHED_PART "writing.tmp"

static char *part_path(const char *parts, int part)
{
    if (part == CM_LAUNCH_PART)
        return cm_format("%s/launch-0.h5", parts);
    return cm_format("%s/case-%06d.h5", parts, part);
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* Removes only what a run puts there. The launch goes first: without it the rest is no run. */
static bool remove_parts(const char *parts)
{
    char *launch = part_path(parts, CM_LAUNCH_PART);
    unlink(launch);
    free(launch);
    DIR *folder = opendir(parts);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (fnmatch("case-*.h5", entry->d_name, 0) == 0 ||
            strcmp(entry->d_name, UNFINISHED_PART) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    return rmdir(parts) == 0;
}

/* Making the folder is the claim: of two jobs, one fails. */
static bool claim(const struct cm_store *store, bool force, struct cm_error *error)
{
    struct stat status;
    bool taken = stat(store->path, &status) == 0;
    if (taken && !S_ISREG(status.st_mode))
        return cm_error_set(error, "cannot write %s: it is %s", store->path,
                            S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    if (taken && !force)
        return cm_error_set(error, "%s exists; choose another name, or replace it with --force",
                            store->path);
    if (force && exists(store->parts) && !remove_parts(store->parts))
        return cm_error_set(error, "cannot remove %s: %s", store->parts, strerror(errno));
    if (mkdir(store->parts, 0777) == 0)
        return true;
    if (errno == EEXIST)
        return cm_error_set(error,
                            "%s holds a run that has not finished; choose another name, or discard "
                            "it with --force",
                            store->parts);
    return cm_error_set(error, "cannot write %s: %s", store->path, strerror(errno));
}

static char *new_name(void)
{
    char when[32];
    struct tm now;
    strftime(when, sizeof when, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    const char *job = getenv("SLURM_JOB_ID");
    if (job && *job && !job[strspn(job, "0123456789")])
        return cm_format("clustermark-%s-job%s-%d.h5", when, job, (int)getpid());
    return cm_format("clustermark-%s-%d.h5", when, (int)getpid());
}

bool cm_store_open(struct cm_store *store, const char *path, bool force, struct cm_error *error)
{
    *store = (struct cm_store){path ? cm_format("%s", path) : new_name()};
    store->parts = cm_format("%s" PARTS_SUFFIX, store->path);
    store->claimed = claim(store, force, error);
    return store->claimed;
}

static struct cm_file *begin(const struct cm_store *store, const char *status)
{
    char *path = cm_format("%s/" UNFINISHED_PART, store->parts);
    struct cm_file *file = cm_file_create(path);
    free(path);
    cm_file_put_text(file, "/", "format", CM_FORMAT_NAME);
    cm_file_put_integer(file, "/", "format_version", CM_FORMAT_VERSION);
    cm_file_put_text(file, "/", "status", status);
    return file;
}

struct cm_file *cm_store_begin(struct cm_store *store)
{
    return begin(store, "incomplete");
}

/* So that a rename outlasts the loss of the node. Not every file system can. */
static void sync_folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *name = cm_format("%.*s.", slash ? (int)(slash - path + 1) : 0, path);
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    free(name);
}

static bool publish(const struct cm_store *store, struct cm_file *file, const char *path,
                    struct cm_error *error)
{
    char *unfinished = cm_format("%s/" UNFINISHED_PART, store->parts);
    bool ok = cm_file_close(file, error) && !cm_error_is_set(error) &&
              (rename(unfinished, path) == 0 ||
               cm_error_set(error, "cannot write %s: %s", path, strerror(errno)));
    if (ok)
        sync_folder_of(path);
    else
        unlink(unfinished);
    free(unfinished);
    return ok;
}

bool cm_store_commit(struct cm_store *store, struct cm_file *file, enum cm_part_kind part,
                     struct cm_error *error)
{
    char *path = part_path(store->parts, part == CM_CASE_PART ? store->cases : part);
    bool ok = publish(store, file, path, error);
    free(path);
    store->launches += ok && part == CM_LAUNCH_PART;
    store->cases += ok && part != CM_LAUNCH_PART;
    return ok;
}

static void join_table(struct cm_file *whole, struct cm_file *part, const char *path,
                       const struct cm_table *table)
{
    struct cm_rows rows = {table};
    if (cm_file_has(part, path) && cm_file_get_rows(part, path, &rows))
        cm_file_append(whole, path, table, rows.data, rows.count);
    cm_rows_free(&rows);
}

static bool join(struct cm_file *whole, const struct cm_store *store, int number,
                 struct cm_error *error)
{
    char *path = part_path(store->parts, number), group[32] = "/launches/0";
    struct cm_file *part = cm_file_open(path, error);
    free(path);
    if (!part)
        return false;
    if (number != CM_LAUNCH_PART)
        snprintf(group, sizeof group, CM_CASE_GROUP, number);
    cm_file_copy(whole, part, group);
    if (number != CM_LAUNCH_PART) {
        join_table(whole, part, "/summary", &cm_summary_table);
        join_table(whole, part,
                   "/launches/0"
                   "/telemetry",
                   &cm_telemetry_table);
    }
    return cm_file_close(part, error);
}

bool cm_store_finish(struct cm_store *store, struct cm_error *error)
{
    struct cm_file *whole = begin(store, "complete");
    for (int part = CM_LAUNCH_PART; part < store->cases && join(whole, store, part, error); part++)
        ;
    if (!publish(store, whole, store->path, error))
        return false;
    store->claimed = !remove_parts(store->parts);
    return true;
}

struct cm_file *cm_store_begin_whole(struct cm_store *store, bool complete)
{
    return begin(store, complete ? "complete" : "incomplete");
}

bool cm_store_commit_whole(struct cm_store *store, struct cm_file *file, struct cm_error *error)
{
    return publish(store, file, store->path, error);
}

void cm_store_free(struct cm_store *store)
{
    /* A run that committed nothing leaves nothing. */
    if (store->claimed)
        rmdir(store->parts);
    free(store->path);
    free(store->parts);
}

/* `progress` is NULL for a case's part. */
static bool read_file(const char *path, struct cm_rows *rows, struct cm_progress *progress,
                      struct cm_error *error)
{
    struct cm_file *file = cm_file_open(path, error);
    if (!file)
        return false;
    char *format = cm_file_get_text(file, "/", "format");
    char *status = cm_file_get_text(file, "/", "status");
    int64_t version = cm_file_get_integer(file, "/", "format_version");
    if (!format || strcmp(format, CM_FORMAT_NAME) != 0 || version < 1)
        cm_error_set(error, "%s is not a clustermark results file", path);
    else if (version > CM_FORMAT_VERSION)
        cm_error_set(error,
                     "%s has format version %" PRId64 ", and this clustermark reads up to %d", path,
                     version, CM_FORMAT_VERSION);
    else if (cm_file_has(file, "/summary"))
        cm_file_get_rows(file, "/summary", rows);
    if (progress)
        *progress = (struct cm_progress){
            .complete = status && strcmp(status, "complete") == 0,
            .planned_cases = cm_file_get_integer(file, "/launches/0", "planned_cases"),
        };
    free(format);
    free(status);
    return cm_file_close(file, error) && !cm_error_is_set(error);
}

static bool read_parts(const char *parts, struct cm_rows *rows, struct cm_progress *progress,
                       struct cm_error *error)
{
    bool ok = true, more = true;
    for (int part = CM_LAUNCH_PART; ok && more; part++) {
        char *path = part_path(parts, part);
        more = exists(path);
        ok = !more || read_file(path, rows, part == CM_LAUNCH_PART ? progress : NULL, error);
        free(path);
    }
    return ok;
}

/* Parts beside a file are the newer run: one started with --force. */
bool cm_store_read(const char *path, struct cm_rows *rows, struct cm_progress *progress,
                   struct cm_error *error)
{
    static const char *const suffixes[] = {PARTS_SUFFIX, ""};
    for (int i = 0; i < CM_LENGTH(suffixes); i++) {
        char *parts = cm_format("%s%s", path, suffixes[i]);
        char *launch = part_path(parts, CM_LAUNCH_PART);
        bool found = exists(launch), ok = found && read_parts(parts, rows, progress, error);
        free(parts);
        free(launch);
        if (ok)
            progress->hides_file = *suffixes[i] && exists(path);
        if (found)
            return ok;
    }
    return read_file(path, rows, progress, error);
}
