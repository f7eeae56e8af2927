/* `check --from`: the verdict on stored results. */
#include "config.h"

#include "src/cli/findings.h"

#include "src/support/json.h"
#include "src/support/lines.h"
#include "src/support/text.h"

#include <stdio.h>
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
static bool list_files(const struct cm_check_from *from, struct cm_words *files,
                       struct cm_error *error)
{
    struct cm_words all = {0};
    for (int i = 0; i < from->file_count && !cm_error_is_set(error); i++)
        cm_add_measured_runs(&all, from->files[i], error);
    char **paths = all.items;
    struct stat *runs = cm_allocate(all.count, sizeof *runs);
    if (all.count)
        qsort(paths, all.count, sizeof *paths, by_name);
    for (int i = 0; i < all.count && !cm_error_is_set(error); i++) {
        int first = identify(paths[i], &runs[i]) ? 0 : i;
        while (first < i &&
               (runs[first].st_dev != runs[i].st_dev || runs[first].st_ino != runs[i].st_ino))
            first++;
        if (is_same_run(paths[i], from->output))
            cm_error_set(error, "-o would replace %s, which is being judged", paths[i]);
        else if (first == i)
            cm_words_add(files, "%s", paths[i]);
    }
    free(runs);
    cm_words_free(&all);
    return !cm_error_is_set(error);
}

static bool read_files(const struct cm_words *files, struct cm_evidence *evidence,
                       struct cm_error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < files->count; i++)
        ok = cm_evidence_read(evidence, files->items[i], false, error);
    return ok;
}

static int gravity_of(enum cm_result result)
{
    return result == CM_FAIL ? 2 : result == CM_INCOMPLETE;
}

/* By itself, since a later run may rightly have signed its faults off. */
static bool is_milder_alone(const char *path, const struct cm_criteria *criteria,
                            enum cm_result stored)
{
    struct cm_evidence *evidence = cm_evidence_new();
    struct cm_judgement alone = {stored};
    if (cm_evidence_read(evidence, path, false, &(struct cm_error){0}))
        cm_judge(evidence, criteria, &alone);
    bool milder = gravity_of(alone.result) < gravity_of(stored);
    cm_judgement_free(&alone);
    cm_evidence_free(evidence);
    return milder;
}

static bool rests_on_criteria(const struct cm_findings *findings)
{
    static const char *const bases[] = {"floor", "baseline", "criteria", NULL};
    const struct cm_finding_row *rows = findings->rows.data;
    for (size_t i = 0; i < findings->rows.count; i++)
        if (cm_find_name(cm_or_empty(rows[i].basis), bases) >= 0)
            return true;
    return false;
}

/* A file does not hold its criteria, and leaving them off must not quietly sign a cluster off. */
static void warn_if_milder(const struct cm_check_from *from, const char *path,
                           const struct cm_criteria *criteria)
{
    struct cm_saved saved;
    bool judged = cm_saved_read(path, &saved, &(struct cm_error){0}) && saved.findings.verdict;
    int stored = judged ? cm_find_name(saved.findings.verdict, cm_result_names) : -1;
    const char *why = NULL;
    if (stored > CM_PASS && !from->criteria && rests_on_criteria(&saved.findings))
        why = "under criteria that are not given here: add --criteria";
    else if (stored > CM_PASS && is_milder_alone(path, criteria, stored))
        why = "and is judged more mildly here, as under other criteria";
    if (why) {
        char *text = cm_format("warning: %s was judged %s when it ran, %s. Its command was: %s",
                               path, cm_result_names[stored], why, cm_or_empty(saved.command));
        cm_say("%s", cm_printable(text));
        free(text);
    }
    cm_saved_free(&saved);
}

static bool store_verdict(const struct cm_check_from *from, const struct cm_judgement *judgement,
                          const struct cm_words *paths, struct cm_store *store,
                          struct cm_error *error)
{
    json_t *names = json_array();
    for (int i = 0; i < paths->count; i++)
        json_array_append_new(names, cm_json_text(paths->items[i]));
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
    json_decref(names);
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
    struct cm_words files = {0};
    int status = CM_EXIT_USAGE;
    if (is_same_run(from->criteria, from->output))
        cm_error_set(&error, "-o would replace %s, which holds the criteria", from->output);
    if (criteria && list_files(from, &files, &error) && read_files(&files, evidence, &error) &&
        (!from->output || cm_store_open(&store, from->output, from->force, &error))) {
        struct cm_judgement judgement;
        cm_judge(evidence, criteria, &judgement);
        cm_print_judgement(&judgement, from->format);
        fflush(stdout);
        for (int i = 0; i < files.count; i++)
            warn_if_milder(from, files.items[i], criteria);
        if (from->output && store_verdict(from, &judgement, &files, &store, &error))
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
    cm_words_free(&files);
    cm_evidence_free(evidence);
    cm_criteria_free(criteria);
    return status;
}
