#include "config.h"

#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/results/store.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct cm_option options[] = {
    {"format", "table|csv|json", "how to print the rows"},
    {0},
};

static bool read_run(const char *path, struct cm_rows *rows, struct cm_error *error)
{
    struct cm_progress progress;
    size_t before = rows->count;
    if (!cm_store_read(path, rows, &progress, error))
        return false;
    if (!progress.complete)
        cm_say("%s: the run is incomplete; it has %zu of its %" PRId64 " cases", path,
               rows->count - before, progress.planned_cases);
    if (progress.hides_file)
        cm_say("that run is in %s.parts; the file itself is an earlier run, to be read under "
               "another name",
               path);
    return true;
}

static int show(const struct cm_registry *registry, int argc, char **argv)
{
    (void)registry;
    struct cm_error error = {0};
    struct cm_arguments arguments;
    struct cm_rows rows = {&cm_summary_table};
    cm_parse_arguments(&cm_show_verb, argc, argv, &arguments, &error);
    int format = cm_option_choice(&arguments, "format", cm_format_names, &error);
    if (arguments.word_count == 0)
        cm_error_set(&error, "show needs a results file");
    for (int i = 0; i < arguments.word_count && !cm_error_is_set(&error); i++)
        read_run(arguments.words[i], &rows, &error);

    if (cm_error_is_set(&error))
        cm_say("%s", error.text);
    else
        cm_print_rows(&rows, format, false);
    cm_rows_free(&rows);
    free(arguments.words);
    return cm_error_is_set(&error) ? CM_EXIT_USAGE : CM_EXIT_OK;
}

const struct cm_verb cm_show_verb = {
    "show", "FILE... [options]", "Prints the results in files, finished or not.", options, show};
