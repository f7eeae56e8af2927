/* A results file, or its parts, into evidence. */
#include "config.h"

#include "src/verdict/evidence.h"

#include "src/results/runs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct cm_evidence *evidence;
    const char *path, *name; /* as given, and as findings call the run */
    struct cm_error *error;
    int run, first_launch; /* among the evidence's */
    bool complete;
};

struct cm_rows cm_table_in(struct cm_file *file, const char *group, const char *name,
                           const struct cm_table *table)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", group, name);
    struct cm_rows rows = {table};
    cm_file_get_rows(file, path, &rows);
    return rows;
}

static struct cm_past_launch *launch_at(const struct reader *reader, int64_t number)
{
    const struct cm_list *launches = &reader->evidence->launches;
    bool there = number >= 0 && number < launches->count - reader->first_launch;
    return there ? launches->items[reader->first_launch + number] : NULL;
}

static int by_case(const void *a, const void *b)
{
    const struct cm_summary_row *one = a, *other = b;
    int64_t order =
        one->index != other->index ? one->index - other->index : one->group - other->group;
    return (order > 0) - (order < 0);
}

static bool read_cases(struct reader *reader, struct cm_file *file, int first, int end)
{
    struct cm_rows summary = cm_table_in(file, "", "summary", &cm_summary_table);
    const struct cm_summary_row *rows = summary.data;
    if (summary.count)
        qsort(summary.data, summary.count, sizeof *rows, by_case);
    size_t at = 0;
    for (int index = first; index < end && !cm_error_is_set(reader->error); index++) {
        char group[32];
        snprintf(group, sizeof group, CM_CASE_GROUP, index);
        size_t count = 0;
        while (at + count < summary.count && rows[at + count].index == index)
            count++;
        struct cm_past_launch *launch =
            launch_at(reader, cm_file_get_integer(file, group, "launch"));
        if (launch && count)
            cm_read_past_case(reader->evidence, file, index, launch, rows + at, count);
        else
            cm_error_set(reader->error, "%s is damaged: case %d lacks its %s", reader->path, index,
                         launch ? "rows of the summary" : "launch");
        at += count;
    }
    if (at < summary.count)
        cm_error_set(reader->error, "%s is damaged: its summary has rows of a case that it lacks",
                     reader->path);
    cm_rows_free(&summary);
    return !cm_error_is_set(reader->error);
}

static bool read_part(void *context, struct cm_file *file, const struct cm_contents *contents)
{
    struct reader *reader = context;
    char *status = cm_file_get_text(file, "/", "status");
    char *judged = cm_file_get_text(file, "/launches/0", "judged_files");
    reader->complete = status && strcmp(status, "complete") == 0;
    if (judged)
        cm_error_set(reader->error, "%s holds a verdict and no results; it was made from %.200s",
                     reader->path, judged);
    free(status);
    free(judged);
    for (int i = contents->launches.first; i < contents->launches.end; i++)
        cm_read_past_launch(reader->evidence, file, i, reader->run, reader->name);
    if (!read_cases(reader, file, contents->cases.first, contents->cases.end))
        return false;
    /* A case's part has no launch, but has its launch's telemetry. */
    for (int i = 0; launch_at(reader, i); i++)
        cm_read_past_telemetry(file, i, launch_at(reader, i));
    return true;
}

/* Only the last launch of a run says whether it finished; an import's failures are in its rows. */
static void close_run(const struct reader *reader, const char *folder, bool finished)
{
    int count = reader->evidence->launches.count - reader->first_launch, done = 0;
    for (int i = 0; i < count; i++) {
        struct cm_past_launch *launch = launch_at(reader, i);
        if (launch->imported)
            continue;
        cm_fall_back_on_telemetry(launch);
        launch->done_cases = done += launch->done_cases;
        launch->last = i == count - 1;
        launch->finished = finished || reader->complete;
        char *ending = folder ? cm_parts_ending(folder, i) : NULL;
        cm_read_ending(reader->evidence, launch, ending);
        free(ending);
    }
}

/* A job that ended before it could record its launch has left only its last words. */
static bool read_last_words(struct reader *reader, const char *folder)
{
    char *ending = cm_parts_ending(folder, 0);
    if (!ending)
        return false;
    struct cm_past_launch *launch =
        cm_evidence_add_launch(reader->evidence, reader->run, &(struct cm_rows){&cm_rank_table});
    launch->origin = reader->name;
    launch->finished = false;
    launch->planned_cases = -1;
    cm_read_ending(reader->evidence, launch, ending);
    free(ending);
    return true;
}

/* FILE, for FILE.parts too, so that a verdict reads the same before and after they are joined. */
static const char *name_of_run(struct cm_evidence *evidence, const char *path)
{
    size_t length = strlen(path), suffix = strlen(CM_PARTS_SUFFIX);
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (length > suffix && strncmp(path + length - suffix, CM_PARTS_SUFFIX, suffix) == 0)
        length -= suffix;
    char *text = cm_format("%.*s", (int)length, path);
    const char *name = cm_intern(evidence, text);
    free(text);
    return name;
}

bool cm_evidence_read(struct cm_evidence *evidence, const char *path, bool finished,
                      struct cm_error *error)
{
    struct reader reader = {evidence,
                            path,
                            name_of_run(evidence, path),
                            error,
                            evidence->runs++,
                            evidence->launches.count};
    char *parts = cm_format("%s" CM_PARTS_SUFFIX, path), *folder = cm_parts_of_run(path);
    bool ok = true;
    if (folder || !read_last_words(&reader, cm_path_exists(path) ? path : parts)) {
        ok = cm_saved_walk(path, read_part, &reader, error);
        close_run(&reader, folder, finished);
    }
    free(folder);
    free(parts);
    return ok;
}

static bool holds_only_verdict(const char *path)
{
    struct cm_error ignored = {0}; /* The reading proper reports it. */
    struct cm_file *file = cm_file_open(path, &ignored);
    if (!file)
        return false;
    char *judged = cm_file_get_text(file, "/launches/0", "judged_files");
    bool only = judged;
    free(judged);
    cm_file_close(file, &ignored);
    return only;
}

bool cm_add_measured_runs(struct cm_words *runs, const char *path, struct cm_error *error)
{
    struct cm_words found = {0};
    int before = runs->count;
    /* The parts of a job that ended at its start hold only its last words. */
    char *ending = cm_parts_ending(path, 0);
    if (ending)
        cm_words_add(&found, "%s", path);
    bool ok = ending || cm_add_runs(&found, path, error);
    free(ending);
    for (int i = 0; i < found.count; i++)
        if (strcmp(found.items[i], path) == 0 || !holds_only_verdict(found.items[i]))
            cm_words_add(runs, "%s", found.items[i]);
    cm_words_free(&found);
    return ok && (runs->count > before ||
                  cm_error_set(error, "the files in %s hold verdicts and no results", path));
}
