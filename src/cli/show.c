#include "config.h"

#include "src/cli/energy.h"
#include "src/cli/findings.h"
#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/cli/ranking.h"
#include "src/results/saved.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct cm_option options[] = {
    {"format", "table|csv|json", "how to print the rows (default: table)"},
    {"account", "job|node|rank|all", "print power, energy and throttling at this level instead"},
    {"ranking", NULL, "print the candidates as `judge` did, which its table does anyway"},
    {0},
};

static void say_if_incomplete(const char *path, struct cm_saved *saved)
{
    if (!saved->complete && saved->planned_cases >= 0)
        cm_say("%s: the run is incomplete; it has %d of its %" PRId64 " cases", path, saved->cases,
               saved->planned_cases);
    else if (!saved->complete)
        cm_say("%s: the run is incomplete", path);
    if (!saved->complete && saved->ending)
        cm_say("it ended so: %s", cm_printable(saved->ending));
    if (saved->hides_file)
        cm_say("that run is in %s.parts; the file itself is an earlier run, to be read under "
               "another name",
               path);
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

/* `judge`'s file has a ranking in place of a table of cases. Several files' rows make one list. */
static void show_runs(struct cm_saved *runs, char *const *paths, int count, int format,
                      bool only_rankings)
{
    struct cm_rows rows = {only_rankings ? &cm_candidate_table : &cm_summary_table};
    struct cm_rows warnings = {&cm_warning_table};
    bool table = format == CM_TABLE_FORMAT;
    for (struct cm_saved *run = runs; run < runs + count; run++) {
        cm_drop_superseded(&run->rows, &run->candidates);
        if (!table || run->candidates.count == 0)
            cm_rows_take(&rows, only_rankings ? &run->candidates : &run->rows);
        cm_rows_take(&warnings, &run->warnings);
    }
    cm_print_rows(&rows, format, false);
    for (int i = 0; i < count && table; i++) {
        if (runs[i].candidates.count && count > 1) {
            char *name = cm_printable(cm_format("%s", paths[i]));
            printf("\nThe ranking in %s\n", name);
            free(name);
        }
        if (runs[i].candidates.count)
            cm_print_ranking(&runs[i].candidates);
    }
    cm_print_loud_warnings(&warnings, format);
    for (int i = 0; i < count; i++)
        show_verdict(&runs[i].findings, paths[i], format);
    cm_rows_free(&warnings);
    cm_rows_free(&rows);
}

static int show(const struct cm_registry *registry, int argc, char **argv)
{
    (void)registry;
    struct cm_error error = {0};
    struct cm_arguments arguments;
    cm_parse_arguments(&cm_show_verb, argc, argv, &arguments, &error);
    int format = cm_option_choice(&arguments, "format", cm_format_names, &error);
    int level = cm_option_choice(&arguments, "account", cm_account_levels, &error);
    bool account = cm_option(&arguments, "account"), ranking = cm_option(&arguments, "ranking");
    if (arguments.word_count == 0)
        cm_error_set(&error, "show needs a results file");
    if (account && ranking)
        cm_error_set(&error, "--account and --ranking each replace the cases; give one");
    struct cm_saved *runs = cm_allocate(arguments.word_count, sizeof *runs);
    for (int i = 0; i < arguments.word_count && !cm_error_is_set(&error); i++) {
        if (cm_saved_read(arguments.words[i], &runs[i], &error))
            say_if_incomplete(arguments.words[i], &runs[i]);
        if (ranking && runs[i].candidates.count == 0)
            cm_error_set(&error, "%s has no ranking: `judge` did not write it", arguments.words[i]);
    }

    if (account && !cm_error_is_set(&error))
        cm_print_accounts(arguments.words, arguments.word_count, level, format, &error);
    if (cm_error_is_set(&error))
        cm_say("%s", error.text);
    else if (!account)
        show_runs(runs, arguments.words, arguments.word_count, format, ranking);
    for (int i = 0; i < arguments.word_count; i++)
        cm_saved_free(&runs[i]);
    free(runs);
    free(arguments.words);
    return cm_error_is_set(&error) ? CM_EXIT_USAGE : CM_EXIT_OK;
}

const struct cm_verb cm_show_verb = {
    "show", "FILE... [options]", "Prints the results in files, finished or not.", options, show};
