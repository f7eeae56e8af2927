#include "config.h"

#include "src/cli/energy.h"
#include "src/cli/findings.h"
#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/cli/ranking.h"
#include "src/results/runs.h"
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

static void print_name(char *const *paths, int index, int count)
{
    fputs(index ? "\n" : "", stdout);
    if (count > 1)
        cm_wrap(stdout, "", "    ", "==> %s <==", paths[index]);
}

/* `judge`'s file has a ranking in place of a table of cases. */
static void show_table(const struct cm_saved *run, const char *path)
{
    if (run->candidates.count)
        cm_print_ranking(&run->candidates);
    else
        cm_print_table(&run->rows, false);
    cm_print_loud_warnings(&run->warnings, CM_TABLE_FORMAT);
    if (run->findings.verdict) {
        putchar('\n');
        cm_wrap(stdout, "", "    ", "The verdict in %s", path);
        cm_print_findings(&run->findings);
    }
}

/* For programs, several files' rows make one list, and the rest goes to standard error. */
static void show_rows(struct cm_saved *runs, char *const *paths, int count, int format,
                      bool only_rankings)
{
    struct cm_rows rows = {only_rankings ? &cm_candidate_table : &cm_summary_table};
    struct cm_rows warnings = {&cm_warning_table};
    for (struct cm_saved *run = runs; run < runs + count; run++) {
        cm_drop_superseded(&run->rows, &run->candidates);
        cm_rows_take(&rows, only_rankings ? &run->candidates : &run->rows);
        cm_rows_take(&warnings, &run->warnings);
    }
    cm_print_rows(&rows, format, false);
    cm_print_loud_warnings(&warnings, format);
    for (int i = 0; i < count; i++)
        if (runs[i].findings.verdict)
            cm_say_verdict(&runs[i].findings, paths[i]);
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
    struct cm_words paths = {0};
    for (int i = 0; i < arguments.word_count; i++)
        cm_add_runs(&paths, arguments.words[i], &error);
    struct cm_saved *runs = cm_allocate(paths.count, sizeof *runs);
    for (int i = 0; i < paths.count && !cm_error_is_set(&error); i++) {
        if (cm_saved_read(paths.items[i], &runs[i], &error))
            say_if_incomplete(paths.items[i], &runs[i]);
        if (ranking && runs[i].candidates.count == 0)
            cm_error_set(&error, "%s has no ranking: `judge` did not write it", paths.items[i]);
    }

    bool table = format == CM_TABLE_FORMAT;
    for (int i = 0; table && i < paths.count && !cm_error_is_set(&error); i++) {
        print_name(paths.items, i, paths.count);
        if (account)
            cm_print_accounts(paths.items + i, 1, level, format, &error);
        else
            show_table(&runs[i], paths.items[i]);
    }
    if (!table && account && !cm_error_is_set(&error))
        cm_print_accounts(paths.items, paths.count, level, format, &error);
    else if (!table && !cm_error_is_set(&error))
        show_rows(runs, paths.items, paths.count, format, ranking);
    if (cm_error_is_set(&error))
        cm_say("%s", error.text);
    for (int i = 0; i < paths.count; i++)
        cm_saved_free(&runs[i]);
    free(runs);
    cm_words_free(&paths);
    free(arguments.words);
    return cm_error_is_set(&error) ? CM_EXIT_USAGE : CM_EXIT_OK;
}

const struct cm_verb cm_show_verb = {"show", "FILE|DIR... [options]",
                                     "Prints the results in files, finished or not.", options,
                                     show};
