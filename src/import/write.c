/* The results file of an import: a launch for each test, and cases without samples. */
#include "config.h"

#include "src/import/import.h"

#include "src/results/case_group.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void put_table(struct cm_file *file, const char *group, const char *name,
                      const struct cm_rows *rows)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", group, name);
    if (rows->count)
        cm_file_append(file, path, rows->table, rows->data, rows->count);
}

static json_t *libraries_of(const struct cm_log_test *test, const char *source)
{
    json_t *libraries = json_object();
    long long code = test->nccl_version, major = code < 10000 ? 1000 : 10000;
    if (*test->version)
        json_object_set_new(libraries, source, json_string(test->version));
    if (code > 0) {
        char *text = cm_format("%lld.%lld.%lld", code / major, code % major / 100, code % 100);
        json_object_set_new(libraries, "nccl", json_string(text));
        free(text);
    }
    return libraries;
}

/* Only JSON says when a test ran, in a time zone that is taken to be ours. */
static double time_of(const struct cm_imported_test *made)
{
    struct tm when = {.tm_isdst = -1};
    if (strptime(made->test->started, "%Y-%m-%d %H:%M:%S", &when))
        return (double)mktime(&when);
    return made->log->changed_s > 0 ? made->log->changed_s : NAN;
}

static void put_launch(struct cm_file *file, const struct cm_import *import, int number)
{
    const struct cm_imported_test *made = &import->tests[number];
    const struct cm_log_test *test = made->test;
    const struct cm_summary_row *row = cm_rows_at(&import->rows, made->first_case);
    char group[32];
    snprintf(group, sizeof group, CM_LAUNCH_GROUP, number);
    const char *const texts[][2] = {
        {"source", row->source},
        {"log", made->log->name},
        {"command", test->command},
        {"label", row->label},
        {"suite", ""},
        {"time", test->started},
        {"backend", row->backend},
        {"version", PACKAGE_VERSION},
        {"build", CM_BUILD},
        {"slurm_job", ""},
        {"peaks", "{}"},
    };
    for (int i = 0; i < CM_LENGTH(texts); i++)
        cm_file_put_text(file, group, texts[i][0], texts[i][1]);
    cm_file_put_real(file, group, "log_unix_s", time_of(made));
    cm_file_put_integer(file, group, "line", test->line);
    cm_file_put_integer(file, group, "planned_cases", (int64_t)made->cases);
    cm_file_put_integer(file, group, "planned_ranks", made->job_ranks);
    cm_file_put_json(file, group, "libraries", libraries_of(test, row->source));
    if (made->ending)
        cm_file_put_json(file, group, "ending",
                         json_pack("{s:s, s:s}", "cause", "error", "text", made->ending));
    put_table(file, group, "ranks", &test->ranks);
    put_table(file, group, "environment", &test->environment);
    put_table(file, group, "warnings", &made->warnings);
}

static void put_case(struct cm_file *file, const struct cm_import *import, int launch, size_t index,
                     const int64_t *ranks)
{
    const struct cm_log_test *test = import->tests[launch].test;
    const struct cm_summary_row *row = cm_rows_at(&import->rows, index);
    char group[32], path[48];
    snprintf(group, sizeof group, CM_CASE_GROUP, (int)index);
    const char *key = json_string_value(json_array_get(import->keys, index));
    cm_put_case_attributes(file, group, row, (struct cm_case_origin){key, launch, 1, -1});
    for (int i = 0; i < 2 && test->ranks.count; i++) {
        snprintf(path, sizeof path, "%s/%s", group, i ? "group" : "rank");
        cm_file_put_integers(file, path, i ? test->groups : ranks, test->ranks.count);
    }
}

/* With the log's first test, or the first of all if it has none. */
static void put_problems(struct cm_file *file, const struct cm_import *import,
                         const struct cm_log *log)
{
    size_t launch = 0;
    while (log->problems.count && launch < import->test_count && import->tests[launch].log != log)
        launch++;
    char group[32];
    snprintf(group, sizeof group, CM_LAUNCH_GROUP, launch < import->test_count ? (int)launch : 0);
    put_table(file, group, "warnings", &log->problems);
}

bool cm_import_write(const struct cm_import *import, const struct cm_log *logs, int log_count,
                     struct cm_store *store, struct cm_error *error)
{
    struct cm_file *file = cm_store_begin_whole(store, true);
    cm_file_append(file, "/summary", &cm_summary_table, import->rows.data, import->rows.count);
    for (int launch = 0; launch < (int)import->test_count; launch++) {
        const struct cm_imported_test *made = &import->tests[launch];
        const struct cm_rank_row *listed = made->test->ranks.data;
        int64_t *ranks = cm_allocate(made->test->ranks.count, sizeof *ranks);
        for (size_t i = 0; i < made->test->ranks.count; i++)
            ranks[i] = listed[i].rank;
        put_launch(file, import, launch);
        for (size_t i = 0; i < made->cases; i++)
            put_case(file, import, launch, made->first_case + i, ranks);
        free(ranks);
    }
    for (int i = 0; i < log_count; i++)
        put_problems(file, import, &logs[i]);
    return cm_store_commit_whole(store, file, error);
}
