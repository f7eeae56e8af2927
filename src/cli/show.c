#include "config.h"

#include "src/cli/energy.h"
#include "src/cli/findings.h"
#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/results/saved.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct cm_option options[] = {
    {"format", "table|csv|json", "how to print the rows"},
    {"account", "job|node|rank|all", "print power, energy and throttling at this level instead"},
    {0},
};

static bool read_run(const char *path, struct cm_rows *rows, struct cm_rows *warnings,
                     struct cm_findings *findings, struct cm_error *error)
{
    struct cm_saved saved;
    bool ok = cm_saved_read(path, &saved, error);
    if (ok && !saved.complete && saved.planned_cases >= 0)
        cm_say("%s: the run is incomplete; it has %d of its %" PRId64 " cases", path, saved.cases,
               saved.planned_cases);
    else if (ok && !saved.complete)
        cm_say("%s: the run is incomplete", path);
    if (ok && !saved.complete && saved.ending)
        cm_say("it ended so: %s", cm_printable(saved.ending));
    if (ok && saved.hides_file)
        cm_say("that run is in %s.parts; the file itself is an earlier run, to be read under "
               "another name",
               path);
    cm_rows_take(rows, &saved.rows);
    cm_rows_take(warnings, &saved.warnings);
    *findings = saved.findings;
    saved.findings = (struct cm_findings){0};
    cm_saved_free(&saved);
    return ok;
}

/* Beside rows for programs, it goes to standard error. */
static void show_verdict(const struct cm_findings *findings, const char *path, int format)
{
    if (findings->verdict && format != CM_TABLE_FORMAT) {
        cm_say_verdict(findings, path);
    } else if (findings->verdict) {
        char *name = cm_printable(cm_format("%s", path));
        printf("\nThe verdict in %s\n", name);
        cm_print_findings(findings);
        free(name);
    }
}

static int show(const struct cm_registry *registry, int argc, char **argv)
{
    (void)registry;
    struct cm_error error = {0};
    struct cm_arguments arguments;
    struct cm_rows rows = {&cm_summary_table}, warnings = {&cm_warning_table};
    cm_parse_arguments(&cm_show_verb, argc, argv, &arguments, &error);
    int format = cm_option_choice(&arguments, "format", cm_format_names, &error);
    int level = cm_option_choice(&arguments, "account", cm_account_levels, &error);
    if (arguments.word_count == 0)
        cm_error_set(&error, "show needs a results file");
    struct cm_findings *verdicts = cm_allocate(arguments.word_count, sizeof *verdicts);
    for (int i = 0; i < arguments.word_count && !cm_error_is_set(&error); i++)
        read_run(arguments.words[i], &rows, &warnings, &verdicts[i], &error);

    bool account = cm_option(&arguments, "account");
    if (account && !cm_error_is_set(&error))
        cm_print_accounts(arguments.words, arguments.word_count, level, format, &error);
    if (cm_error_is_set(&error)) {
        cm_say("%s", error.text);
    } else if (!account) {
        cm_print_rows(&rows, format, false);
        cm_print_loud_warnings(&warnings, format);
        for (int i = 0; i < arguments.word_count; i++)
            show_verdict(&verdicts[i], arguments.words[i], format);
    }
    for (int i = 0; i < arguments.word_count; i++)
        cm_findings_free(&verdicts[i]);
    free(verdicts);
    cm_rows_free(&warnings);
    cm_rows_free(&rows);
    free(arguments.words);
    return cm_error_is_set(&error) ? CM_EXIT_USAGE : CM_EXIT_OK;
}

const struct cm_verb cm_show_verb = {
    "show", "FILE... [options]", "Prints the results in files, finished or not.", options, show};
