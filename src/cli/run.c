/* The command line of `run`, and its dry run. */
#include "config.h"

#include "src/cli/run.h"

#include "src/cli/layouts.h"
#include "src/division/run_case.h"
#include "src/plan/named_plugins.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 1 << 24, LEAST_MEMORY_BYTES = 1 << 20 };

static const struct cm_option options[] = {
    CM_RUN_OPTIONS,
    {"output", "FILE", "the results file (default: a new name in the current folder)", 'o'},
    {"resume", NULL, "run only the cases that the file lacks"},
    {"force", NULL, "replace the file if it exists"},
    {"dry-run", NULL, "print each case's FLOPs, bytes and memory for a rank; start nothing"},
    {"ranks", "N", "the rank count of a dry run (default: 1)"},
    {"format", "table|csv|json", "how to print the rows (default: table)"},
    {0},
};

struct cm_run cm_run_new(const struct cm_registry *registry, int argc, char **argv)
{
    return (struct cm_run){{registry, .sampling = CM_NO_SAMPLING},
                           .argc = argc,
                           .argv = argv,
                           .backend = CM_AUTO_BACKEND,
                           .label = cm_format("%s", "")};
}

void cm_run_free(struct cm_run *run)
{
    free(run->request.suite_path);
    free(run->request.suite_text);
    free(run->plan.specs);
    free(run->label);
    cm_absence_free(&run->absence);
}

double cm_read_timeout(const struct cm_arguments *arguments, struct cm_error *error)
{
    const char *text = cm_option(arguments, "timeout");
    struct cm_error problem = {0};
    double seconds = 0;
    if (text && !cm_parse_positive(text, &seconds, &problem))
        cm_error_set(error, "--timeout: %s", problem.text);
    return cm_error_is_set(&problem) ? 0 : seconds;
}

static const char *if_offered(const struct cm_arguments *arguments, const char *name)
{
    for (const struct cm_option *option = arguments->verb->options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return cm_option(arguments, name);
    return NULL;
}

static int64_t read_memory(const struct cm_arguments *arguments, struct cm_error *error)
{
    const char *text = if_offered(arguments, "memory");
    struct cm_error problem = {0};
    int64_t bytes = 0;
    if (text && !cm_parse_integer(text, &bytes, &problem))
        cm_error_set(error, "--memory: %s", problem.text);
    else if (text && bytes < LEAST_MEMORY_BYTES)
        cm_error_set(error, "--memory: must be at least 1M, not %.60s; write a size such as 80G",
                     text);
    return bytes;
}

void cm_run_read_method(const struct cm_arguments *arguments, struct cm_run *run,
                        struct cm_error *error)
{
    static const char *const backends[] = {"auto", "cpu", "cuda", NULL};
    for (const char *const *name = cm_sampling_names; *name; name++) {
        const char *text = if_offered(arguments, *name);
        struct cm_error problem = {0};
        if (text && !cm_sampling_set(&run->request.sampling, *name, text, &problem))
            cm_error_set(error, "--%s: %s", *name, problem.text);
    }
    run->backend = CM_AUTO_BACKEND + cm_option_choice(arguments, "backend", backends, error);
    run->timeout_s = cm_read_timeout(arguments, error);
    run->memory_bytes = read_memory(arguments, error);
    run->peaks = if_offered(arguments, "peaks");
    run->topology = if_offered(arguments, "topology");
    run->energy = cm_option(arguments, "energy");
    run->share_device = if_offered(arguments, "share-device");
    if (cm_option(arguments, "label")) {
        free(run->label);
        run->label = cm_format("%s", cm_option(arguments, "label"));
        cm_repair_utf8(run->label);
    }
}

void cm_run_read_options(const struct cm_arguments *arguments, struct cm_run *run,
                         struct cm_error *error)
{
    cm_run_read_method(arguments, run, error);
    if (arguments->word_count == 0) {
        cm_error_set(error, "%s needs a workload or a suite; 'clustermark list' names them",
                     arguments->verb->name);
        return;
    }
    run->request.name = arguments->words[0];
    run->request.settings = arguments->words + 1;
    run->request.setting_count = arguments->word_count - 1;
}

int cm_read_dry_count(const struct cm_arguments *arguments, const char *name,
                      struct cm_error *error)
{
    const char *text = cm_option(arguments, name);
    int64_t count = 1;
    struct cm_error problem = {0};
    if (text && !cm_option(arguments, "dry-run"))
        cm_error_set(error, "--%s is for --dry-run; a real run has the launcher's %s", name, name);
    else if (text && !cm_parse_integer(text, &count, &problem))
        cm_error_set(error, "--%s: %s", name, problem.text);
    else if (count < 1 || count > MOST_RANKS)
        cm_error_set(error, "--%s: must be from 1 to %d, not %s", name, MOST_RANKS, text);
    return (int)count;
}

void cm_run_read_output(const struct cm_arguments *arguments, struct cm_run *run,
                        struct cm_error *error)
{
    run->format = cm_option_choice(arguments, "format", cm_format_names, error);
    run->output = cm_option(arguments, "output");
    run->force = cm_option(arguments, "force");
    run->resume = cm_option(arguments, "resume");
    if (run->output && !*run->output)
        cm_error_set(error, "the results file's name is empty");
    if (run->resume && run->force)
        cm_error_set(error, "--resume keeps the file's cases and --force discards them; give one");
    if (run->resume && !run->output)
        cm_error_set(error, "--resume needs the run's file: -o FILE");
}

static struct cm_device_info with_memory(const struct cm_run *run, struct cm_device_info info)
{
    info.memory_bytes = run->memory_bytes ? run->memory_bytes : info.memory_bytes;
    return info;
}

static bool expand_layouts(struct cm_run *run, const struct cm_device_info *info, int ranks,
                           struct cm_error *error)
{
    struct cm_device_info device =
        with_memory(run, run->common_device ? *run->common_device : *info);
    run->has_layouts = false;
    for (int i = 0; i < run->plan.count; i++)
        run->has_layouts |= cm_asks_for_layouts(&run->plan.specs[i]);
    return !run->has_layouts || cm_expand_layouts(&run->plan, &device, ranks, !run->follows, error);
}

bool cm_run_uses_memory(const struct cm_run *run, struct cm_error *error)
{
    return !run->memory_bytes || run->has_layouts ||
           cm_error_set(error, "--memory is for layout=all, and for the dry run of `run`");
}

bool cm_run_plan(struct cm_run *run, const struct cm_device_info *info, int ranks,
                 struct cm_error *error)
{
    run->request.backend = info->backend;
    if (!cm_request_plan(&run->request, &run->plan, error) ||
        !expand_layouts(run, info, ranks, error))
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

static void skip_if_too_large(struct cm_summary_row *row, double usable_bytes)
{
    if (!(row->memory_bytes > usable_bytes) ||
        strcmp(row->status, cm_status_names[CM_STOPPED]) != 0)
        return;
    free(row->status);
    free(row->reason);
    row->status = cm_format("%s", cm_status_names[CM_SKIPPED]);
    row->reason = cm_format("does not fit in the %s that the margin leaves",
                            cm_memory_word(usable_bytes).text);
}

static void say_if_too_large(const struct cm_rows *rows, double bytes)
{
    int count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const struct cm_summary_row *row = cm_rows_at(rows, i);
        count += row->memory_bytes > bytes;
    }
    if (count && bytes > 0)
        cm_say("%d case%s would not fit in the device's %s", count, cm_plural(count),
               cm_memory_word(bytes).text);
}

void cm_run_print_plan(const struct cm_run *run, const struct cm_device_info *info, int ranks)
{
    struct cm_rows rows = {&cm_summary_table};
    for (int i = 0; i < run->plan.count; i++)
        cm_describe_case(&(struct cm_planned_case){&run->plan.specs[i], i, run->label}, info, ranks,
                         &rows);
    struct cm_device_info device = with_memory(run, *info);
    for (size_t i = 0; i < rows.count && run->memory_bytes; i++)
        skip_if_too_large(cm_rows_at(&rows, i), cm_usable_bytes(&device));
    if (!run->memory_bytes)
        say_if_too_large(&rows, (double)device.memory_bytes);
    cm_print_rows(&rows, run->format, true);
    cm_rows_free(&rows);
}

static int dry_run(struct cm_run *run, int ranks, struct cm_error *error)
{
    struct cm_device_info info;
    if (cm_error_is_set(error) || !cm_request_load(&run->request, error) ||
        !cm_describe_device(run->backend, &info, error) || !cm_run_plan(run, &info, ranks, error) ||
        !cm_load_plugins_alone(&run->plan, &info, false, error)) {
        cm_say("%s", error->text);
        return CM_EXIT_USAGE;
    }
    cm_run_print_plan(run, &info, ranks);
    return CM_EXIT_OK;
}

static int run_verb(const struct cm_registry *registry, int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_arguments arguments;
    struct cm_run run = cm_run_new(registry, argc, argv);
    cm_parse_arguments(&cm_run_verb, argc, argv, &arguments, &error);
    int ranks = cm_read_dry_count(&arguments, "ranks", &error);
    cm_run_read_output(&arguments, &run, &error);
    cm_run_read_options(&arguments, &run, &error);

    int status = CM_EXIT_OK;
    if (!cm_option(&arguments, "dry-run"))
        status = cm_run_job(&run, &error);
    else if (cm_launcher_rank() == 0)
        status = dry_run(&run, ranks, &error);
    cm_run_free(&run);
    free(arguments.words);
    return status;
}

const struct cm_verb cm_run_verb = {
    "run", "WORKLOAD|SUITE [key=value ...] [options]",
    "Runs a workload or a suite on every rank, and writes one results file.\n"
    "Values multiply out: m=1024,4096 lists them, size=8..1G doubles, and 8..1G:x4 and "
    "0..512:+128\n"
    "step otherwise. K, M and G are powers of 1024. impl=./mine.cu runs a plug-in of your own.",
    options, run_verb};
