/* The study's folder. study.json says what was planned and submitted; docs/scaling.md has its form.
 */
#include "config.h"

#include "src/study/study.h"

#include "src/case/instance.h"
#include "src/results/claim.h"
#include "src/results/parts.h"
#include "src/results/saved.h"
#include "src/support/files.h"
#include "src/support/json.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT "clustermark study"
enum { FORMAT_VERSION = 1 };

char *cm_study_path(const struct cm_study *study, const char *name, const char *suffix)
{
    return cm_format("%s/%s%s%s", study->folder, name, *suffix ? "." : "", suffix);
}

/* Makes the folders above it too, but not the last. NULL and errno if it cannot. */
static char *resolve(const char *folder)
{
    char *path = realpath(folder, NULL);
    if (path || errno != ENOENT)
        return path;
    char *above = cm_format("%s%s", *folder == '/' ? "" : "./", folder), *slash;
    while ((slash = strrchr(above, '/')) > above && !slash[1])
        *slash = '\0';
    for (char *at = above + 1; (at = strchr(at, '/')); *at++ = '/') {
        *at = '\0';
        mkdir(above, 0777);
    }
    *slash = '\0';
    char *parent = realpath(*above ? above : "/", NULL);
    int cause = errno;
    path = parent ? cm_format("%s/%s", parent[1] ? parent : "", slash + 1) : NULL;
    free(parent);
    free(above);
    errno = cause;
    return path;
}

bool cm_study_locate(struct cm_study *study, const char *folder, struct cm_error *error)
{
    if (!cm_has_control_character(folder) && !(study->folder = resolve(folder)))
        return cm_error_set(error, "cannot write %s: %s", folder, strerror(errno));
    if (!study->folder || cm_has_control_character(study->folder))
        return cm_error_set(error, "the folder's path has a line break or other control character, "
                                   "which a batch script cannot pass to Slurm");
    if (study->site.container && strpbrk(study->folder, " ,:\\#$"))
        return cm_error_set(error,
                            "a container's mount cannot have a blank or any of , : \\ # $ in its "
                            "path, and the study's folder is %s",
                            study->folder);
    return true;
}

static int number_at(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

static json_t *trials_of(const struct cm_study *study)
{
    return json_object_get(study->manifest, "trials");
}

static bool is_our_suite(const struct cm_study *study)
{
    char *path = cm_study_path(study, CM_SUITE_COPY, "");
    char *text = cm_read_text(path, &(struct cm_error){0});
    bool same = text && strcmp(text, study->suite_text) == 0;
    free(text);
    free(path);
    return same;
}

static bool check_nothing_is_lost(const struct cm_study *study, struct cm_error *error)
{
    DIR *listing = opendir(study->folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (fnmatch("@(n+([0-9])x+([0-9])-r+([0-9])|" CM_REPORT_NAME ").@(sbatch|log|h5*|html)",
                    name, FNM_EXTMATCH) == 0 ||
            (study->suite_text && strcmp(name, CM_SUITE_COPY) == 0 && !is_our_suite(study)))
            cm_error_set(error, "%s holds no study, but has a %s; choose another folder",
                         study->folder, name);
    }
    if (listing)
        closedir(listing);
    return !cm_error_is_set(error);
}

static bool has_run(const struct cm_study *study, const char *name, const json_t *record)
{
    char *log = cm_study_path(study, name, "log"), *results = cm_study_path(study, name, "h5");
    bool found = *cm_text_of(record, "job") || cm_path_exists(log) || cm_saved_exists(results);
    free(log);
    free(results);
    return found;
}

static bool check_manifest(const struct cm_study *study, const char *path, struct cm_error *error)
{
    const json_t *manifest = study->manifest;
    if (strcmp(cm_text_of(manifest, "format"), FORMAT) != 0 || !json_is_object(trials_of(study)))
        return cm_error_set(error, "%s is not a clustermark study's", path);
    if (number_at(manifest, "format_version") != FORMAT_VERSION)
        return cm_error_set(error, "%s has format version %d, and this clustermark writes %d", path,
                            number_at(manifest, "format_version"), FORMAT_VERSION);
    if (strcmp(cm_text_of(manifest, "plan_digest"), study->digest) != 0 ||
        strcmp(cm_text_of(manifest, "backend"), cm_backend_names[study->backend]) != 0)
        return cm_error_set(error,
                            "%s holds a study of a different plan (cases, sampling or back end); "
                            "choose another folder, or remove it. It was made by: %s",
                            study->folder, cm_text_of(manifest, "command"));

    const struct cm_trial *largest = &study->trials[study->trial_count - 1];
    const char *name;
    json_t *record;
    json_object_foreach (trials_of(study), name, record) {
        int ranks = number_at(record, "ranks_per_node");
        bool whole = number_at(record, "nodes") > 1;
        if (largest->nodes > 1 && has_run(study, name, record) &&
            (whole ? ranks != largest->ranks_per_node : ranks > largest->ranks_per_node))
            return cm_error_set(error,
                                "%s holds a study with %d ranks on a node, and this one has %d; "
                                "choose another folder",
                                study->folder, ranks, largest->ranks_per_node);
    }
    return true;
}

bool cm_study_open(struct cm_study *study, struct cm_error *error)
{
    study->is_new = mkdir(study->folder, 0777) == 0;
    if (!study->is_new && errno != EEXIST)
        return cm_error_set(error, "cannot write %s: %s", study->folder, strerror(errno));
    char *lock = cm_study_path(study, ".submit", ""), *path = cm_study_path(study, "study", "json");
    json_error_t problem;
    study->claim = cm_claim_take(lock, study->folder, error);
    if (study->claim && !cm_path_exists(path)) {
        study->manifest = json_pack("{s:s, s:i, s:{}}", "format", FORMAT, "format_version",
                                    FORMAT_VERSION, "trials");
        check_nothing_is_lost(study, error);
    } else if (study->claim) {
        study->manifest = json_load_file(path, 0, &problem);
        if (study->manifest)
            check_manifest(study, path, error);
        else
            cm_error_set(error, "cannot read %s: %s", path, problem.text);
    }
    free(lock);
    free(path);
    return !cm_error_is_set(error);
}

void cm_study_close(struct cm_study *study)
{
    cm_claim_release(study->claim);
    if (study->is_new)
        rmdir(study->folder);
    json_decref(study->manifest);
    cm_site_free(&study->site);
    cm_words_free(&study->arguments);
    free(study->folder);
    free(study->command);
    free(study->digest);
    free(study->trials);
}

static void judge(struct cm_trial *trial, const struct cm_saved *saved)
{
    int counts[CM_WRONG + 1] = {0};
    for (size_t i = 0; i < saved->rows.count; i++) {
        const struct cm_summary_row *row = cm_rows_at(&saved->rows, i);
        int status = cm_find_name(row->status, cm_status_names);
        counts[status < 0 ? CM_FAILED : status]++;
    }
    trial->wrong = counts[CM_WRONG];
    if (!saved->complete)
        cm_error_set(&trial->detail, "it has %d of the %" PRId64 " cases", saved->cases,
                     saved->planned_cases);
    else if (counts[CM_WRONG] || counts[CM_FAILED])
        cm_error_set(&trial->detail, "%d wrong, %d failed", counts[CM_WRONG], counts[CM_FAILED]);
    else if (!counts[CM_OK])
        cm_error_set(&trial->detail, "every case was skipped");
    if (saved->complete)
        trial->state = cm_error_is_set(&trial->detail) ? CM_FAILED_FOR_GOOD : CM_PASSED;
}

void cm_study_read_trial(const struct cm_study *study, struct cm_trial *trial)
{
    char *path = cm_study_path(study, trial->name, "h5");
    if (trial->state == CM_TO_RUN && cm_saved_exists(path)) {
        struct cm_saved saved;
        /* Another program, of another release, may write its digests otherwise. */
        bool foreseen = !study->site.program && !study->site.container && !study->has_layouts;
        trial->detail = (struct cm_error){0};
        if (cm_saved_read(path, &saved, &trial->detail) && foreseen &&
            (!saved.plan_digest || strcmp(saved.plan_digest, trial->digest) != 0))
            cm_error_set(&trial->detail, "its results are of another plan");
        if (cm_error_is_set(&trial->detail))
            trial->state = CM_FAILED_FOR_GOOD;
        else
            judge(trial, &saved);
        cm_saved_free(&saved);
    }
    free(path);
}

/* Whole or not at all. Frees the text. */
static bool write_file(const struct cm_study *study, const char *name, const char *suffix,
                       char *text, struct cm_error *error)
{
    const char *draft = cm_claim_draft(study->claim);
    char *path = cm_study_path(study, name, suffix);
    FILE *file = fopen(draft, "we");
    bool ok = file && fputs(text, file) >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0;
    ok = file && fclose(file) == 0 && ok && rename(draft, path) == 0;
    if (!ok)
        cm_error_set(error, "cannot write %s: %s", path, strerror(errno));
    free(path);
    free(text);
    return ok;
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, cm_json_text(text));
}

static json_t *record_of(const struct cm_trial *trial, const json_t *earlier)
{
    json_t *record = json_pack("{s:i, s:i, s:i}", "nodes", trial->nodes, "ranks_per_node",
                               trial->ranks_per_node, "repeat", trial->repeat);
    bool is_new = *trial->job && strcmp(trial->job, cm_text_of(earlier, "job")) != 0;
    set_text(record, "job", is_new ? trial->job : cm_text_of(earlier, "job"));
    set_text(record, "held_for",
             trial->held_for ? trial->held_for->name
             : is_new        ? ""
                             : cm_text_of(earlier, "held_for"));
    set_text(record, "left_out", trial->state == CM_LEFT_OUT ? trial->detail.text : "");
    return record;
}

bool cm_study_write_manifest(struct cm_study *study, struct cm_error *error)
{
    /* Of the earlier trials, those that never ran and are no longer asked for are dropped. */
    json_t *manifest = study->manifest, *trials = json_object(), *record;
    const char *name;
    json_object_foreach (trials_of(study), name, record)
        if (has_run(study, name, record))
            json_object_set(trials, name, record);
    for (const struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++)
        json_object_set_new(trials, trial->name,
                            record_of(trial, json_object_get(trials, trial->name)));
    json_object_del(manifest, "trials");
    set_text(manifest, "subject", study->subject);
    set_text(manifest, "label", study->label);
    set_text(manifest, "command", study->command);
    set_text(manifest, "backend", cm_backend_names[study->backend]);
    set_text(manifest, "plan_digest", study->digest);
    json_object_set_new(manifest, "planned_cases",
                        study->has_layouts ? json_null() : json_integer(study->cases));
    json_object_set_new(manifest, "trials", trials);
    char *text = json_dumps(manifest, JSON_INDENT(2));
    bool ok = write_file(study, "study", "json", cm_format("%s\n", text), error);
    free(text);
    return ok;
}

bool cm_study_write_scripts(struct cm_study *study, struct cm_error *error)
{
    bool ok = cm_study_write_manifest(study, error) &&
              (!study->suite_text ||
               write_file(study, CM_SUITE_COPY, "", cm_format("%s", study->suite_text), error));
    for (int i = 0; ok && i < study->trial_count; i++) {
        const struct cm_trial *trial = &study->trials[i];
        if (trial->state == CM_TO_RUN)
            ok = write_file(study, trial->name, "sbatch", cm_trial_script(study, trial), error);
    }
    return ok && write_file(study, CM_REPORT_NAME, "sbatch", cm_report_script(study), error);
}

bool cm_study_was_submitted(const struct cm_study *study)
{
    const char *name;
    json_t *record;
    json_object_foreach (trials_of(study), name, record)
        if (*cm_text_of(record, "job"))
            return true;
    return false;
}
