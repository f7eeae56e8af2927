/* The command line of `check`: a live one, its dry run, or the judging of stored results. */
#include "config.h"

#include "src/check/check.h"

#include "src/cli/findings.h"
#include "src/division/run_case.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_LEVEL = 2 };

static const struct cm_option options[] = {
    {"level", "1|2|3", "1: each node; 2 (default): and the fabric; 3: and every pair, and a soak"},
    {"suite", "SUITE", "tests of your own, in place of a level's"},
    {"seconds", "S", "the soak's length (default: 600); with no soak, each test's"},
    {"samples", "N", "take N samples in each test but the soak"},
    {"warmup", "N", "run N untimed iterations before each test"},
    {"criteria", "FILE", "floors, tolerances or a baseline: a file, or an installed one's name"},
    {"expect", "HOSTLIST", "the nodes that must be there"},
    {"from", NULL, "judge the FILEs, or folders of them, and measure nothing"},
    {"output", "FILE", "the results file (default: a new name; with --from, none)", 'o'},
    {"junit", "FILE", "also write the verdict as JUnit XML"},
    {"format", "table|csv|json", "how to print the verdict (default: table)"},
    {"label", "TEXT", "kept with every row"},
    {"backend", "auto|cuda|cpu", "auto (default) takes the GPUs where there are any"},
    {"energy", NULL, "lengthen each test until the power meters resolve its energy"},
    CM_TIMEOUT_OPTION,
    {"topology", "FILE", "Slurm's topology.conf, where it is not in the usual place"},
    {"resume", NULL, "go on with the check that the file has a part of"},
    {"force", NULL, "replace the file if it exists"},
    {"dry-run", NULL, "print the plan; start nothing"},
    {"ranks", "N", "the rank count of a dry run (default: one for each node)"},
    {"nodes", "N", "the node count of a dry run (default: 1)"},
    {0},
};

/* Found now, and not after an hour's soak. */
static void check_junit(const char *path, const char *output, struct cm_error *error)
{
    char *copy = cm_format("%s", path);
    if (!*path)
        cm_error_set(error, "the JUnit file's name is empty");
    else if (output && strcmp(path, output) == 0)
        cm_error_set(error, "--junit and -o both name %s", path);
    else if (cm_launcher_rank() == 0 && access(dirname(copy), W_OK) != 0)
        cm_error_set(error, "--junit: cannot write %s: %s", path, strerror(errno));
    free(copy);
}

static void read_tests(const struct cm_arguments *arguments, struct cm_run *run,
                       struct cm_error *error)
{
    static const char *const levels[] = {"1", "2", "3", NULL};
    static const char *const suites[] = {"check-1", "check-2", "check-3"};
    struct cm_check *check = run->context;
    const char *suite = cm_option(arguments, "suite"), *level = cm_option(arguments, "level");
    int index = level ? cm_find_name(level, levels) : DEFAULT_LEVEL - 1;
    if (index < 0)
        cm_error_set(error, "--level must be 1, 2 or 3, not '%.60s'", level);
    if (suite && level)
        cm_error_set(error, "--suite takes the place of --level; give one");
    check->level = suite ? 0 : index + 1;
    run->request.name = suite ? suite : suites[index < 0 ? 0 : index];
    run->request.settings = arguments->words;
    run->request.setting_count = arguments->word_count;
    for (int i = 0; i < arguments->word_count; i++)
        if (!strchr(arguments->words[i], '='))
            cm_error_set(error,
                         "expected key=value, not '%.60s'; a results file goes after --from, and a "
                         "suite after --suite",
                         arguments->words[i]);
}

static int judge_files(const struct cm_arguments *arguments, const struct cm_run *run,
                       struct cm_error *error)
{
    static const char *const live_only[] = {"level",   "suite",  "seconds", "samples",  "warmup",
                                            "backend", "energy", "timeout", "topology", "resume",
                                            "dry-run", "ranks",  "nodes"};
    const struct cm_check *check = run->context;
    for (int i = 0; i < CM_LENGTH(live_only); i++)
        if (cm_option(arguments, live_only[i]))
            cm_error_set(error, "--from measures nothing, so it takes no --%s", live_only[i]);
    if (arguments->word_count == 0)
        cm_error_set(error, "--from needs a results file");
    if (cm_error_is_set(error)) {
        cm_say("%s", error->text);
        return CM_EXIT_USAGE;
    }
    return cm_check_from(&(struct cm_check_from){
        .files = arguments->words,
        .file_count = arguments->word_count,
        .criteria = check->criteria_name,
        .expect = check->expect,
        .output = run->output,
        .junit = check->junit,
        .label = cm_option(arguments, "label") ? run->label : NULL,
        .force = run->force,
        .format = run->format,
        .argc = run->argc,
        .argv = run->argv,
    });
}

static struct cm_hardware read_size(const struct cm_arguments *arguments, struct cm_error *error)
{
    int nodes = cm_read_dry_count(arguments, "nodes", error);
    int ranks =
        cm_option(arguments, "ranks") ? cm_read_dry_count(arguments, "ranks", error) : nodes;
    if (!cm_error_is_set(error) && ranks % nodes)
        cm_error_set(error, "%d ranks do not divide among %d nodes", ranks, nodes);
    return (struct cm_hardware){.nodes = nodes, .ranks = ranks};
}

/* The criteria are read too, so that a slip in them shows before the job has queued. */
static int dry_run(struct cm_run *run, struct cm_hardware hardware, struct cm_error *error)
{
    struct cm_check *check = run->context;
    if (!cm_error_is_set(error))
        check->criteria = cm_criteria_load(check->criteria_name, check->expect, error);
    if (!check->criteria || !cm_request_load(&run->request, error) ||
        !cm_describe_device(run->backend, &hardware.device, error) ||
        !cm_check_plan(run, &hardware, check->left_out, error)) {
        cm_say("%s", error->text);
        return CM_EXIT_USAGE;
    }
    cm_run_print_plan(run, &hardware.device, hardware.ranks);
    size_t i;
    const json_t *entry;
    json_array_foreach (check->left_out, i, entry)
        cm_say("left out, since %s: %s", json_string_value(json_object_get(entry, "reason")),
               json_string_value(json_object_get(entry, "test")));
    return CM_EXIT_OK;
}

static int check_verb(const struct cm_registry *registry, int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_arguments arguments;
    cm_parse_arguments(&cm_check_verb, argc, argv, &arguments, &error);
    struct cm_check check = {.criteria_name = cm_option(&arguments, "criteria"),
                             .expect = cm_option(&arguments, "expect"),
                             .junit = cm_option(&arguments, "junit"),
                             .left_out = json_array(),
                             .began_s = cm_now()};
    struct cm_run run = cm_run_new(registry, argc, argv);
    run.examiner = &cm_check_examiner;
    run.context = &check;
    bool from = cm_option(&arguments, "from");
    cm_run_read_output(&arguments, &run, &error);
    cm_run_read_method(&arguments, &run, &error);
    if (check.junit)
        check_junit(check.junit, run.output, &error);
    struct cm_hardware size = from ? (struct cm_hardware){0} : read_size(&arguments, &error);
    if (!from)
        read_tests(&arguments, &run, &error);

    int status = CM_EXIT_OK;
    if (!from && !cm_option(&arguments, "dry-run")) {
        cm_check_set_epilogue(&run);
        status = cm_run_job(&run, &error);
    } else if (cm_launcher_rank() == 0) {
        status = from ? judge_files(&arguments, &run, &error) : dry_run(&run, size, &error);
    }
    cm_run_free(&run);
    cm_check_free(&check);
    free(arguments.words);
    return status;
}

const struct cm_verb cm_check_verb = {
    "check", "[key=value ...] [options]\n       clustermark check --from FILE... [options]",
    "Tests the cluster, and names the GPUs, nodes and links that are bad.\n"
    "It ends with PASS, FAIL or INCOMPLETE (exit status 0, 1 or 3), and drains nothing.\n"
    "The levels are the suites check-1, check-2 and check-3; key=value overrides them.",
    options, check_verb};
