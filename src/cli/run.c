/* The command line of `run`, and its dry run. */
#include "config.h"

#include "src/cli/run.h"

#include "src/case/instance.h"
#include "src/cli/options.h"
#include "src/cluster/placement.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 1 << 24 };

static const struct cm_option options[] = {
    {"samples", "N", "take N samples of each case (default: until the median settles)"},
    {"seconds", "S", "sample each case for S seconds; with --samples, whichever ends first"},
    {"warmup", "N", "untimed iterations before sampling (default: 20 ms of them)"},
    {"energy", NULL, "lengthen each case until the power meters resolve its energy"},
    {"timing", "stream|isolated", "iterations back to back (default), or each after a barrier"},
    {"dry-run", NULL, "print each case's FLOPs, bytes and memory; start nothing"},
    {"ranks", "N", "the rank count of a dry run (default: 1)"},
    {"output", "FILE", "the results file (default: a new name in the current folder)", 'o'},
    {"force", NULL, "replace the file if it exists"},
    {"label", "TEXT", "kept with every row"},
    {"backend", "auto|cuda|cpu", "auto (default) takes the GPUs where there are any"},
    {"peaks", "FILE", "more devices for the table of peak rates"},
    {"share-device", NULL, "let ranks share a GPU: for trying things out, never for figures"},
    {"format", "table|csv|json", "how to print the rows"},
    {0},
};

/* As a shell would take it again. */
static char *quote_command(int argc, char **argv)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    char *command;
    size_t size;
    FILE *out = open_memstream(&command, &size);
    if (!out)
        cm_abort("out of host memory");
    for (int i = 0; i < argc; i++) {
        const char *quote = *argv[i] && !argv[i][strspn(argv[i], plain)] ? "" : "'";
        fprintf(out, "%s%s", i ? " " : "", quote);
        for (const char *letter = argv[i]; *letter; letter++)
            fprintf(out, *letter == '\'' ? "'\\%c'" : "%c", *letter);
        fputs(quote, out);
    }
    fclose(out);
    return command;
}

static void read_ranks(const struct cm_arguments *arguments, struct cm_run *run,
                       struct cm_error *error)
{
    const char *text = cm_option(arguments, "ranks");
    int64_t ranks = 1;
    struct cm_error problem = {0};
    if (text && !cm_option(arguments, "dry-run"))
        cm_error_set(error, "--ranks is for --dry-run; a real run has the launcher's ranks");
    else if (text && !cm_parse_integer(text, &ranks, &problem))
        cm_error_set(error, "--ranks: %s", problem.text);
    else if (ranks < 1 || ranks > MOST_RANKS)
        cm_error_set(error, "--ranks: must be from 1 to %d, not %s", MOST_RANKS, text);
    run->dry_run_ranks = (int)ranks;
}

static void read_options(const struct cm_arguments *arguments, struct cm_run *run,
                         struct cm_error *error)
{
    static const char *const backends[] = {"auto", "cpu", "cuda", NULL};
    for (const char *const *name = cm_sampling_names; *name; name++) {
        const char *text = cm_option(arguments, *name);
        struct cm_error problem = {0};
        if (text && !cm_sampling_set(&run->request.sampling, *name, text, &problem))
            cm_error_set(error, "--%s: %s", *name, problem.text);
    }
    read_ranks(arguments, run, error);
    run->backend = CM_AUTO_BACKEND + cm_option_choice(arguments, "backend", backends, error);
    run->format = cm_option_choice(arguments, "format", cm_format_names, error);
    run->output = cm_option(arguments, "output");
    run->peaks = cm_option(arguments, "peaks");
    run->force = cm_option(arguments, "force");
    run->energy = cm_option(arguments, "energy");
    run->share_device = cm_option(arguments, "share-device");
    run->label =
        cm_format("%s", cm_option(arguments, "label") ? cm_option(arguments, "label") : "");
    cm_repair_utf8(run->label);
    if (run->output && !*run->output)
        cm_error_set(error, "the results file's name is empty");
    if (arguments->word_count == 0) {
        cm_error_set(error, "run needs a workload or a suite; 'clustermark list' names them");
        return;
    }
    run->request.name = arguments->words[0];
    run->request.settings = arguments->words + 1;
    run->request.setting_count = arguments->word_count - 1;
}

bool cm_run_plan(struct cm_run *run, const struct cm_device_info *info, int ranks,
                 struct cm_error *error)
{
    run->request.backend = info->backend;
    if (!cm_request_plan(&run->request, &run->plan, error))
        return false;
    cm_plan_drop_repeats(&run->plan);
    for (int i = 0; i < run->plan.count && !cm_error_is_set(error); i++) {
        struct cm_instance instance;
        cm_instance_plan(&instance, &run->plan.specs[i], info, 0, ranks);
        if (instance.refused) {
            char *name = cm_spec_text(&run->plan.specs[i], false);
            cm_error_set(error, "%s: %s", name, instance.reason.text);
            free(name);
        }
        cm_instance_free(&instance);
    }
    return !cm_error_is_set(error);
}

static int dry_run(struct cm_run *run, struct cm_error *error)
{
    struct cm_device_info info;
    if (cm_error_is_set(error) || !cm_request_load(&run->request, error) ||
        !cm_describe_device(run->backend, &info, error) ||
        !cm_run_plan(run, &info, run->dry_run_ranks, error)) {
        cm_say("%s", error->text);
        return CM_EXIT_USAGE;
    }
    struct cm_rows rows = {&cm_summary_table};
    for (int i = 0; i < run->plan.count; i++) {
        struct cm_instance instance;
        struct cm_summary_row *row = cm_rows_add(&rows);
        cm_instance_plan(&instance, &run->plan.specs[i], &info, 0, run->dry_run_ranks);
        cm_instance_describe(&instance, row);
        row->index = i;
        row->label = cm_format("%s", run->label);
        if (instance.status == CM_OK) {
            free(row->status);
            row->status = cm_format("not_run");
        }
        cm_instance_free(&instance);
    }
    cm_print_rows(&rows, run->format, true);
    cm_rows_free(&rows);
    return CM_EXIT_OK;
}

static int run_verb(const struct cm_registry *registry, int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_arguments arguments;
    struct cm_run run = {{registry, .sampling = CM_NO_SAMPLING},
                         .command = quote_command(argc, argv)};
    cm_parse_arguments(&cm_run_verb, argc, argv, &arguments, &error);
    read_options(&arguments, &run, &error);

    int status = CM_EXIT_OK;
    if (!cm_option(&arguments, "dry-run"))
        status = cm_run_job(&run, &error);
    else if (cm_launcher_rank() == 0)
        status = dry_run(&run, &error);
    free(run.request.suite_path);
    free(run.request.suite_text);
    free(run.plan.specs);
    free(run.label);
    free(run.command);
    free(arguments.words);
    return status;
}

const struct cm_verb cm_run_verb = {
    "run", "WORKLOAD|SUITE [key=value ...] [options]",
    "Runs a workload or a suite on every rank, and writes one results file.\n"
    "Values multiply out: m=1024,4096 lists them, size=8..1G doubles, and 8..1G:x4 and "
    "0..512:+128\n"
    "step otherwise. K, M and G are powers of 1024.",
    options, run_verb};
