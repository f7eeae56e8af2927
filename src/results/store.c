#include "config.h"

#include "src/results/store.h"

#include "src/cluster/watch.h"
#include "src/results/claim.h"
#include "src/results/findings.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A run that was told to stop has 2 s in all. */
#define EARLY_JOIN_S 1.0

static bool may_write(const struct cm_store *store, bool force, struct cm_error *error)
{
    struct stat status;
    bool taken = stat(store->path, &status) == 0;
    if (taken && !S_ISREG(status.st_mode))
        return cm_error_set(error, "cannot write %s: it is %s", store->path,
                            S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    if (!force && cm_parts_hold_run(store->parts))
        return cm_error_set(error,
                            "%s holds a run that has not finished; choose another name, go on with "
                            "--resume, or discard it with --force",
                            store->parts);
    return force || !taken ||
           cm_error_set(error, "%s exists; choose another name, or replace it with --force",
                        store->path);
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

/* Looks before the claim too, so that a job that will be refused never displaces a sleeping one. */
static bool claim(struct cm_store *store, const char *path, bool force, struct cm_error *error)
{
    *store = (struct cm_store){path ? cm_format("%s", path) : new_name()};
    store->parts = cm_format("%s" CM_PARTS_SUFFIX, store->path);
    if (may_write(store, force, error))
        store->claim = cm_claim_take(store->parts, store->path, error);
    return store->claim && may_write(store, force, error);
}

bool cm_store_open(struct cm_store *store, const char *path, bool force, struct cm_error *error)
{
    if (!claim(store, path, force, error))
        return false;
    cm_parts_remove(store->parts);
    return !cm_parts_hold_run(store->parts) ||
           cm_error_set(error, "cannot remove the run in %s", store->parts);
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

static bool move(const char *from, const char *to, struct cm_error *error)
{
    if (rename(from, to) != 0)
        return cm_error_set(error, "cannot write %s: %s", to, strerror(errno));
    sync_folder_of(to);
    return true;
}

static bool is_unchanged(const char *path, const struct cm_saved *saved, struct cm_error *error)
{
    struct cm_saved now;
    bool same = cm_saved_read(path, &now, error) && now.in_parts == saved->in_parts &&
                now.launches == saved->launches && now.cases == saved->cases &&
                now.complete == saved->complete && now.plan_digest &&
                strcmp(now.plan_digest, saved->plan_digest) == 0;
    cm_saved_free(&now);
    return same || cm_error_set(error, "another job has just written to %s; try again", path);
}

bool cm_store_reopen(struct cm_store *store, const char *path, const struct cm_saved *saved,
                     struct cm_error *error)
{
    if (!claim(store, path, true, error) || !is_unchanged(path, saved, error))
        return false;
    store->launches = saved->launches;
    store->cases = saved->cases;
    store->attempts = saved->attempts;
    char *first = cm_parts_file(store->parts, CM_LAUNCH_PART, 0);
    char *ending = cm_parts_ending_file(store->parts, store->launches);
    unlink(ending); /* of a try that ended before its launch was recorded */
    struct stat status;
    if (!saved->in_parts && lstat(path, &status) == 0 && S_ISLNK(status.st_mode)) {
        cm_error_set(error, "%s is a link; resume the file that it leads to", path);
    } else if (!saved->in_parts) {
        cm_parts_remove(store->parts);
        move(path, first, error);
    }
    free(first);
    free(ending);
    return !cm_error_is_set(error);
}

struct cm_file *cm_store_begin_whole(struct cm_store *store, bool complete)
{
    struct cm_file *file = cm_file_create(cm_claim_draft(store->claim));
    cm_file_put_text(file, "/", "format", CM_FORMAT_NAME);
    cm_file_put_integer(file, "/", "format_version", CM_FORMAT_VERSION);
    cm_file_put_text(file, "/", "status", complete ? "complete" : "incomplete");
    return file;
}

struct cm_file *cm_store_begin(struct cm_store *store)
{
    return cm_store_begin_whole(store, false);
}

/* Discards the file if `error` is already set. */
static bool publish(const struct cm_store *store, struct cm_file *file, const char *path,
                    struct cm_error *error)
{
    const char *draft = cm_claim_draft(store->claim);
    struct cm_error problem = {0};
    if (cm_file_close(file, &problem) && !cm_error_is_set(error) && move(draft, path, &problem))
        return true;
    unlink(draft);
    if (!cm_claim_is_held(store->claim))
        return cm_error_set(error, "%s was removed, or another job has taken it over",
                            store->parts);
    const char *cause = strrchr(problem.text, ':');
    return cm_error_set(error, "cannot write %s%s", path, cause ? cause : "");
}

bool cm_store_commit(struct cm_store *store, struct cm_file *file, enum cm_part_kind kind,
                     struct cm_error *error)
{
    int *count = kind == CM_LAUNCH_PART ? &store->launches : &store->cases;
    char *path = cm_parts_file(store->parts, kind, *count);
    bool ok = publish(store, file, path, error);
    free(path);
    *count += ok;
    if (ok && kind == CM_CASE_PART)
        store->attempts = 0;
    return ok;
}

bool cm_store_commit_cases(struct cm_store *store, struct cm_file *file, int count,
                           struct cm_error *error)
{
    bool ok = cm_store_commit(store, file, CM_CASE_PART, error);
    store->cases += ok ? count - 1 : 0;
    return ok;
}

bool cm_store_commit_findings(struct cm_store *store, struct cm_file *file, struct cm_error *error)
{
    cm_file_put_integer(file, "/", "judged_launches", store->launches);
    cm_file_put_integer(file, "/", "judged_cases", store->cases);
    char *path = cm_parts_findings_file(store->parts);
    bool ok = publish(store, file, path, error);
    free(path);
    return ok;
}

bool cm_store_commit_whole(struct cm_store *store, struct cm_file *file, struct cm_error *error)
{
    return publish(store, file, store->path, error);
}

struct join {
    const struct cm_store *store;
    struct cm_file *whole;
    double deadline_s;
    int cases;
    struct cm_rows candidates;
};

static bool join_part(void *context, struct cm_file *part, const struct cm_contents *contents)
{
    struct join *join = context;
    char group[48];
    for (int i = contents->launches.first; i < contents->launches.end; i++) {
        char *ending = cm_parts_ending(join->store->parts, i);
        snprintf(group, sizeof group, CM_LAUNCH_GROUP, i);
        cm_file_copy(join->whole, part, group);
        if (ending)
            cm_file_put_text(join->whole, group, "ending", ending);
        free(ending);
    }
    for (; join->cases < contents->cases.end && cm_now() < join->deadline_s; join->cases++) {
        snprintf(group, sizeof group, CM_CASE_GROUP, join->cases);
        cm_file_copy(join->whole, part, group);
        cm_watch_progress();
    }
    cm_file_append_from(join->whole, part, "/summary", &cm_summary_table);
    cm_file_append_from(join->whole, part, "/trials", &cm_candidate_table);
    cm_file_get_rows(part, "/candidates", &join->candidates);
    if (contents->launches.first == contents->launches.end) {
        int launch = (int)cm_file_get_integer(part, group, "launch");
        snprintf(group, sizeof group, CM_LAUNCH_GROUP "/telemetry", launch);
        cm_file_append_from(join->whole, part, group, &cm_telemetry_table);
    }
    return cm_now() < join->deadline_s;
}

static bool finish(struct cm_store *store, bool complete, double seconds, struct cm_error *error)
{
    struct join join = {store, cm_store_begin_whole(store, complete), cm_now() + seconds,
                        .candidates = {&cm_candidate_table}};
    if (!cm_walk_parts(store->parts, join_part, &join, error) || join.cases != store->cases)
        cm_error_set(error, "cannot join the parts: %s lacks case %d", store->parts, join.cases);
    cm_rank_candidates(&join.candidates);
    if (join.candidates.count)
        cm_file_append(join.whole, "/candidates", &cm_candidate_table, join.candidates.data,
                       join.candidates.count);
    cm_rows_free(&join.candidates);
    struct cm_findings findings;
    if (cm_findings_in_parts(store->parts, store->launches, store->cases, &findings))
        cm_findings_put(join.whole, &findings);
    cm_findings_free(&findings);
    if (!publish(store, join.whole, store->path, error))
        return false;
    cm_parts_remove(store->parts);
    return true;
}

bool cm_store_finish(struct cm_store *store, struct cm_error *error)
{
    return finish(store, true, INFINITY, error);
}

bool cm_store_finish_early(struct cm_store *store)
{
    return !cm_path_exists(store->path) &&
           finish(store, false, EARLY_JOIN_S, &(struct cm_error){0});
}

void cm_store_free(struct cm_store *store)
{
    cm_claim_release(store->claim);
    free(store->path);
    free(store->parts);
}
