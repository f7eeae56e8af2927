/* `check --from`: the verdict on stored results. */
#include "config.h"

#include "src/cli/findings.h"

#include "src/support/json.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A run is known by its parts while it has any, and else by its file. */
static bool identify(const char *path, struct stat *status)
{
    char *parts = cm_format("%s" CM_PARTS_SUFFIX, path);
    bool found = stat(cm_parts_hold_run(parts) ? parts : path, status) == 0;
    free(parts);
    return found;
}

static bool is_same_run(const char *one, const char *other)
{
    struct stat a, b;
    return one && other && identify(one, &a) && identify(other, &b) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* In the order of their names, so that the command line's order cannot matter; and each once. */
static bool read_files(const struct cm_check_from *from, struct cm_evidence *evidence,
                       json_t *names, struct cm_error *error)
{
    char **paths = cm_allocate(from->file_count, sizeof *paths);
    struct stat *runs = cm_allocate(from->file_count, sizeof *runs);
    memcpy(paths, from->files, from->file_count * sizeof *paths);
    qsort(paths, from->file_count, sizeof *paths, by_name);
    for (int i = 0; i < from->file_count && !cm_error_is_set(error); i++) {
        int first = identify(paths[i], &runs[i]) ? 0 : i;
        while (first < i &&
               (runs[first].st_dev != runs[i].st_dev || runs[first].st_ino != runs[i].st_ino))
            first++;
        if (is_same_run(paths[i], from->output))
            cm_error_set(error, "-o would replace %s, which is being judged", paths[i]);
        else if (first == i && cm_evidence_read(evidence, paths[i], false, error))
            json_array_append_new(names, cm_json_text(paths[i]));
    }
    free(runs);
    free(paths);
    return !cm_error_is_set(error);
}

static bool store_verdict(const struct cm_check_from *from, const struct cm_judgement *judgement,
                          const json_t *names, struct cm_store *store, struct cm_error *error)
{
    char when[32], *files = json_dumps(names, 0), *command = cm_quote_words(from->argc, from->argv);
    struct tm now;
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &now));
    const char *const texts[][2] = {
        {"command", command},         {"label", from->label}, {"time", when},
        {"version", PACKAGE_VERSION}, {"build", CM_BUILD},    {"expect", from->expect},
        {"judged_files", files},
    };
    struct cm_file *file = cm_store_begin_whole(store, true);
    for (int i = 0; i < CM_LENGTH(texts); i++)
        cm_file_put_text(file, "/launches/0", texts[i][0], texts[i][1]);
    cm_file_append(file, "/summary", &cm_summary_table, NULL, 0);
    struct cm_findings findings = cm_judgement_view(judgement);
    cm_findings_put(file, &findings);
    free(files);
    free(command);
    return cm_store_commit_whole(store, file, error);
}

int cm_check_from(const struct cm_check_from *from)
{
    struct cm_error error = {0};
    struct cm_criteria *criteria = cm_criteria_load(from->criteria, from->expect, &error);
    struct cm_evidence *evidence = cm_evidence_new();
    struct cm_store store = {0};
    json_t *names = json_array();
    int status = CM_EXIT_USAGE;
    if (is_same_run(from->criteria, from->output))
        cm_error_set(&error, "-o would replace %s, which holds the criteria", from->output);
    if (criteria && read_files(from, evidence, names, &error) &&
        (!from->output || cm_store_open(&store, from->output, from->force, &error))) {
        struct cm_judgement judgement;
        cm_judge(evidence, criteria, &judgement);
        cm_print_judgement(&judgement, from->format);
        if (from->output && store_verdict(from, &judgement, names, &store, &error))
            cm_say("findings in %s", store.path);
        if (from->junit)
            cm_write_junit(&judgement, from->junit, &error);
        status = cm_judgement_status(&judgement);
        status = !status && cm_error_is_set(&error) ? CM_EXIT_INCOMPLETE : status;
        cm_judgement_free(&judgement);
    }
    if (cm_error_is_set(&error))
        cm_say("%s", cm_printable(error.text));
    cm_store_free(&store);
    json_decref(names);
    cm_evidence_free(evidence);
    cm_criteria_free(criteria);
    return status;
}
