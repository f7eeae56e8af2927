#include "config.h"

#include "src/results/saved.h"

#include "src/results/parts.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct cm_saved nothing = {
    {&cm_summary_table}, {&cm_warning_table}, {&cm_candidate_table}, {&cm_candidate_table}};

static void replace(char **text, char *with)
{
    free(*text);
    *text = with;
}

/* Takes over the JSON, which may be NULL. */
static char *words_of(char *ending)
{
    json_t *parsed = ending ? json_loads(ending, 0, NULL) : NULL;
    const char *text = json_string_value(json_object_get(parsed, "text"));
    char *copy = text ? cm_format("%s", text) : NULL;
    json_decref(parsed);
    free(ending);
    return copy;
}

static void read_launch(struct cm_saved *saved, struct cm_file *file, int number)
{
    char group[32], warnings[48];
    snprintf(group, sizeof group, CM_LAUNCH_GROUP, number);
    snprintf(warnings, sizeof warnings, "%s/warnings", group);
    saved->planned_cases = cm_file_get_integer(file, group, "planned_cases");
    saved->planned_ranks = cm_file_get_integer(file, group, "planned_ranks");
    saved->slurm_restart = cm_file_get_integer(file, group, "slurm_restart");
    replace(&saved->plan_digest, cm_file_get_text(file, group, "plan_digest"));
    replace(&saved->slurm_job, cm_file_get_text(file, group, "slurm_job"));
    replace(&saved->label, cm_file_get_text(file, group, "label"));
    replace(&saved->command, cm_file_get_text(file, group, "command"));
    replace(&saved->ending, words_of(cm_file_get_text(file, group, "ending")));
    cm_file_get_rows(file, warnings, &saved->warnings);
}

static bool read_part(void *context, struct cm_file *file, const struct cm_contents *contents)
{
    struct cm_saved *saved = context;
    char *status = cm_file_get_text(file, "/", "status");
    saved->complete = !saved->in_parts && status && strcmp(status, "complete") == 0;
    free(status);
    for (int i = contents->launches.first; i < contents->launches.end; i++, saved->attempts++)
        read_launch(saved, file, i);
    saved->launches = contents->launches.end;
    saved->cases = contents->cases.end;
    if (contents->cases.first < contents->cases.end) {
        char group[32];
        snprintf(group, sizeof group, CM_CASE_GROUP, saved->cases - 1);
        saved->attempts = saved->launches - (int)cm_file_get_integer(file, group, "launch");
    }
    cm_file_get_rows(file, "/summary", &saved->rows);
    cm_file_get_rows(file, "/candidates", &saved->candidates);
    cm_file_get_rows(file, "/trials", &saved->trials);
    if (!saved->in_parts)
        cm_findings_get(file, &saved->findings);
    return true;
}

static bool read_once(const char *path, const char *parts, struct cm_saved *saved,
                      struct cm_error *error)
{
    char *folder = cm_parts_of_run(path);
    *saved = nothing;
    saved->in_parts = folder;
    if (!folder) {
        char *cause = cm_path_exists(path) ? NULL : words_of(cm_parts_ending(parts, 0));
        if (cause)
            cm_error_set(error, "%s has no results; its run ended at the start: %s", path, cause);
        free(cause);
        return !cm_error_is_set(error) && cm_walk_file(path, read_part, saved, error);
    }
    saved->hides_file = strcmp(folder, parts) == 0 && cm_path_exists(path);
    bool ok = cm_walk_parts(folder, read_part, saved, error);
    cm_findings_in_parts(folder, saved->launches, saved->cases, &saved->findings);
    if (!saved->ending)
        saved->ending = words_of(cm_parts_ending(folder, saved->launches - 1));
    free(folder);
    return ok;
}

bool cm_saved_read(const char *path, struct cm_saved *saved, struct cm_error *error)
{
    char *parts = cm_format("%s" CM_PARTS_SUFFIX, path);
    struct cm_error problem = {0};
    bool in_parts = cm_parts_hold_run(parts), ok = read_once(path, parts, saved, &problem);
    /* A live job has joined the parts, or resumed the file, under us. */
    if (in_parts != cm_parts_hold_run(parts)) {
        cm_saved_free(saved);
        ok = read_once(path, parts, saved, error);
    } else if (!ok) {
        cm_error_set(error, "%s", problem.text);
    }
    cm_rank_candidates(&saved->candidates);
    free(parts);
    return ok;
}

bool cm_saved_walk(const char *path, cm_parts_visit *visit, void *context, struct cm_error *error)
{
    char *folder = cm_parts_of_run(path);
    bool ok = folder ? cm_walk_parts(folder, visit, context, error)
                     : cm_walk_file(path, visit, context, error);
    free(folder);
    return ok;
}

bool cm_saved_exists(const char *path)
{
    char *parts = cm_format("%s" CM_PARTS_SUFFIX, path);
    bool found = cm_parts_hold_run(parts) || cm_path_exists(path);
    free(parts);
    return found;
}

void cm_saved_free(struct cm_saved *saved)
{
    cm_rows_free(&saved->rows);
    cm_rows_free(&saved->warnings);
    cm_rows_free(&saved->candidates);
    cm_rows_free(&saved->trials);
    cm_findings_free(&saved->findings);
    char *texts[] = {saved->plan_digest, saved->slurm_job, saved->label, saved->command,
                     saved->ending};
    for (int i = 0; i < CM_LENGTH(texts); i++)
        free(texts[i]);
    *saved = nothing;
}
