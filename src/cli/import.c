#include "config.h"

#include "src/import/import.h"

#include "src/case/instance.h"
#include "src/cli/options.h"
#include "src/support/files.h"
#include "src/support/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of each kind, on the terminal. The file has them all. */
enum { MOST_SAID = 20 };
enum { MOST_DEVICE_MEBIBYTES = 1024 };

static const struct cm_option options[] = {
    {"output", "FILE", "the results file to write", 'o'},
    {"workload", "WORKLOAD", "the collective, where a log does not name it and several fit"},
    {"ranks", "N", "the rank count, where a log does not give it, as OSU's never do"},
    {"label", "TEXT", "kept with every row"},
    {"force", NULL, "replace the file if it exists"},
    {0},
};

static bool is_text(const char *path, const char *bytes, size_t length, struct cm_error *error)
{
    static const char *const kinds[][2] = {
        {"\x1f\x8b", "compressed; pipe it through zcat, and give - as the log"},
        {"\x28\xb5\x2f\xfd", "compressed; pipe it through zstdcat, and give - as the log"},
        {"\xfd\x37zXZ", "compressed; pipe it through xzcat, and give - as the log"},
        {"\x89HDF", "an HDF5 file, not a log; 'clustermark show' reads ours"},
    };
    for (int i = 0; i < CM_LENGTH(kinds); i++)
        if (length >= strlen(kinds[i][0]) && memcmp(bytes, kinds[i][0], strlen(kinds[i][0])) == 0)
            return cm_error_set(error, "%s is %s", path, kinds[i][1]);
    return true;
}

/* A log is held twice. A device may never end. */
static int most_mebibytes(const struct stat *status)
{
    int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return S_ISCHR(status->st_mode) || memory <= 0 ? MOST_DEVICE_MEBIBYTES : (int)(memory >> 21);
}

static bool read_log(const char *path, struct cm_log *log, struct cm_error *error)
{
    bool piped = strcmp(path, "-") == 0;
    log->name = piped ? "(standard input)" : path;
    /* This waits for a named pipe's writer, which may be a job that is still queued. */
    int file = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    struct stat status = {0};
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        log->changed_s = (double)status.st_mtime;
    size_t length = 0;
    if (S_ISDIR(status.st_mode))
        cm_error_set(error, "%s is a folder; name its logs, as in %s/*.log", path, path);
    char *bytes = cm_read_rest(file, log->name, most_mebibytes(&status), &length, error);
    if (!piped)
        close(file);
    if (bytes && is_text(log->name, bytes, length, error))
        cm_log_read(log, bytes, length);
    free(bytes);
    return !cm_error_is_set(error);
}

static void read_options(const struct cm_arguments *arguments, struct cm_import_options *into,
                         struct cm_error *error)
{
    const char *workload = cm_option(arguments, "workload"), *ranks = cm_option(arguments, "ranks");
    const char *output = cm_option(arguments, "output");
    if (arguments->word_count == 0)
        cm_error_set(error, "import needs a log of nccl-tests or OSU");
    if (!output || !*output)
        cm_error_set(error, "import needs a file to write: -o FILE");
    if (workload)
        into->workload = cm_import_workload(workload, error);
    struct cm_error problem = {0};
    if (ranks && !cm_parse_integer(ranks, &into->ranks, &problem))
        cm_error_set(error, "--ranks: %s", problem.text);
    else if (ranks && (into->ranks < 1 || into->ranks > CM_MOST_LOG_RANKS))
        cm_error_set(error, "--ranks: must be from 1 to %d, not %.60s", CM_MOST_LOG_RANKS, ranks);
    struct stat out, in;
    for (int i = 0; output && stat(output, &out) == 0 && i < arguments->word_count; i++)
        if (stat(arguments->words[i], &in) == 0 && in.st_dev == out.st_dev &&
            in.st_ino == out.st_ino)
            cm_error_set(error, "%s is one of the logs; give -o another name", output);
}

/* `said` counts those of its kind. */
static void say_warnings(const struct cm_rows *warnings, size_t *said)
{
    const struct cm_warning_row *rows = warnings->data;
    for (size_t i = 0; i < warnings->count; i++) {
        bool remedy = rows[i].remedy && *rows[i].remedy;
        char *text =
            cm_format("%s%s%s", rows[i].text, remedy ? "; " : "", remedy ? rows[i].remedy : "");
        if (++*said <= MOST_SAID)
            cm_say("warning: %s", cm_printable(text));
        free(text);
    }
}

/* Gives how many lines and logs were not read. */
static size_t say_problems(const struct cm_import *import, const struct cm_log *logs, int count)
{
    size_t problems = 0, warnings = 0, failures = 0;
    for (size_t i = 0; i < import->test_count; i++) {
        const struct cm_imported_test *made = &import->tests[i];
        say_warnings(&made->warnings, &warnings);
        if (made->ending && ++failures <= MOST_SAID) {
            char *text = cm_format("%s:%lld: this run failed: %s", made->log->name,
                                   (long long)made->test->line, made->ending);
            cm_say("%s", cm_printable(text));
            free(text);
        }
    }
    for (int i = 0; i < count; i++)
        say_warnings(&logs[i].problems, &problems);
    if (warnings > MOST_SAID || failures > MOST_SAID || problems > MOST_SAID)
        cm_say("those are the first of %zu warnings and %zu failed runs", warnings + problems,
               failures);
    return problems;
}

static void say_outcome(const struct cm_import *import, int logs, size_t problems, const char *path)
{
    size_t counts[CM_WRONG + 1] = {0};
    const struct cm_summary_row *rows = import->rows.data;
    for (size_t i = 0; i < import->rows.count; i++)
        counts[cm_find_name(rows[i].status, cm_status_names)]++;
    cm_say("%zu test%s in %d log%s: %zu ok, %zu wrong, %zu failed, %zu skipped", import->test_count,
           cm_plural((int64_t)import->test_count), logs, cm_plural(logs), counts[CM_OK],
           counts[CM_WRONG], counts[CM_FAILED], counts[CM_SKIPPED]);
    if (problems)
        cm_say("the import is incomplete: %zu %s not be read, and the file's warnings say so",
               problems, problems == 1 ? "line or log could" : "lines or logs could");
    cm_say("results in %s", path);
}

static int import_logs(const struct cm_arguments *arguments, struct cm_import *import,
                       struct cm_log *logs, struct cm_error *error)
{
    int count = arguments->word_count;
    for (int i = 0; i < count; i++)
        if (!read_log(arguments->words[i], &logs[i], error) ||
            !cm_import_log(import, &logs[i], error))
            return CM_EXIT_USAGE;
    if (!import->workload_used && cm_error_is_set(&import->workload_misfit)) {
        cm_error_set(error, "--workload: %s", import->workload_misfit.text);
        return CM_EXIT_USAGE;
    }
    size_t problems = say_problems(import, logs, count);
    if (!import->test_count) {
        cm_error_set(error, "there is nothing to import");
        return CM_EXIT_USAGE;
    }
    struct cm_store store;
    int status = CM_EXIT_USAGE;
    if (cm_store_open(&store, cm_option(arguments, "output"), cm_option(arguments, "force"), error))
        status = cm_import_write(import, logs, count, &store, error) && !problems
                     ? CM_EXIT_OK
                     : CM_EXIT_INCOMPLETE;
    if (!cm_error_is_set(error))
        say_outcome(import, count, problems, store.path);
    cm_store_free(&store);
    return status;
}

static int import_verb(const struct cm_registry *registry, int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_arguments arguments;
    cm_parse_arguments(&cm_import_verb, argc, argv, &arguments, &error);
    char *label =
        cm_format("%s", cm_option(&arguments, "label") ? cm_option(&arguments, "label") : "");
    cm_repair_utf8(label);
    struct cm_import import = {{registry, .ranks = -1, .label = label}};
    read_options(&arguments, &import.options, &error);
    struct cm_log *logs = cm_allocate(arguments.word_count, sizeof *logs);
    int status =
        cm_error_is_set(&error) ? CM_EXIT_USAGE : import_logs(&arguments, &import, logs, &error);
    if (cm_error_is_set(&error))
        cm_say("%s", cm_printable(error.text));
    cm_import_free(&import);
    for (int i = 0; i < arguments.word_count; i++)
        cm_log_free(&logs[i]);
    free(logs);
    free(label);
    free(arguments.words);
    return status;
}

const struct cm_verb cm_import_verb = {
    "import", "LOG... -o FILE [options]",
    "Turns logs of nccl-tests and OSU into a results file.\n"
    "A log is their text, with whatever else the job printed, or nccl-tests' JSON; - is the input.",
    options, import_verb};
