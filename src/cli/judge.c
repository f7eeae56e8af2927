/* The command line of `judge`. */
#include "config.h"

#include "src/judge/judging.h"
#include "src/judge/keeper.h"
#include "src/judge/roster.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_COMPILE_TIMEOUT_S 600.0

static const struct cm_option options[] = {
    {"template", "OPERATION", "print a working candidate for --backend to start from; judge none"},
    {"samples", "N", "take N samples of each shape (default: until the median settles)"},
    {"seconds", "S", "sample each shape for S seconds; with --samples, whichever ends first"},
    {"warmup", "N", "untimed calls before sampling (default: 2)"},
    {"energy", NULL, "run each shape again, until the meters resolve its energy"},
    {"timeout", "S", "fail a candidate that takes S seconds over one step (default: 60)"},
    {"compile-timeout", "S", "fail one that takes S seconds to compile (default: 600)"},
    {"memory", "SIZE", "fail one that passes SIZE of host memory (default: a rank's share)"},
    {"label", "TEXT", "kept with every row"},
    {"backend", "auto|cuda|cpu", "auto (default) takes the GPUs where there are any"},
    {"peaks", "FILE", "more peak rates: a table of devices, or the results of `run peaks`"},
    {"share-device", NULL, "let ranks share a GPU: for trying things out, never for figures"},
    {"output", "FILE", "the results file (default: a new name in the current folder)", 'o'},
    {"resume", NULL, "judge only the candidates that the file lacks, or that have been edited"},
    {"force", NULL, "replace the file if it exists"},
    {"format", "table|csv|json", "how to print the ranking (default: table)"},
    {0},
};

static int print_template(const struct cm_arguments *arguments, int backend, struct cm_error *error)
{
    struct cm_device_info device;
    char *text = NULL;
    if (arguments->word_count)
        cm_error_set(error, "--template prints a candidate and judges none; leave out '%.200s'",
                     arguments->words[0]);
    if (cm_option(arguments, "output"))
        cm_error_set(error, "--template prints to standard output; write > FILE in place of -o");
    if (!cm_error_is_set(error) && backend == CM_AUTO_BACKEND &&
        cm_describe_device(backend, &device, error))
        backend = device.backend;
    if (!cm_error_is_set(error))
        text = cm_plugin_template(cm_option(arguments, "template"), backend, error);
    if (!text) {
        cm_say("%s", error->text);
        return CM_EXIT_USAGE;
    }
    fputs(text, stdout);
    free(text);
    return CM_EXIT_OK;
}

static void read_words(const struct cm_arguments *arguments, struct cm_judging *judging,
                       struct cm_error *error)
{
    struct cm_request *request = &judging->run.request;
    for (int i = 0; i < arguments->word_count; i++) {
        char *word = arguments->words[i];
        if (cm_is_setting(word))
            request->settings[request->setting_count++] = word;
        else
            judging->paths[judging->path_count++] = word;
    }
    if (judging->path_count == 0)
        cm_error_set(error, "judge needs candidates: .c, .cu or .so files, or a folder of them. "
                            "'clustermark judge --template gemm' prints one");
}

static int judge(const struct cm_registry *registry, int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[2], CM_KEEPER_FLAG) == 0)
        return cm_keeper_main(registry, argv + 3, argc - 3);

    struct cm_error error = {0}, problem = {0};
    struct cm_arguments arguments;
    struct cm_judging judging = {cm_run_new(registry, argc, argv),
                                 cm_allocate(argc, sizeof(char *)),
                                 .compile_timeout_s = DEFAULT_COMPILE_TIMEOUT_S};
    judging.run.request.settings = cm_allocate(argc, sizeof(char *));
    cm_parse_arguments(&cm_judge_verb, argc, argv, &arguments, &error);
    cm_run_read_output(&arguments, &judging.run, &error);
    cm_run_read_method(&arguments, &judging.run, &error);
    const char *seconds = cm_option(&arguments, "compile-timeout");
    if (seconds && !cm_parse_positive(seconds, &judging.compile_timeout_s, &problem))
        cm_error_set(&error, "--compile-timeout: %s", problem.text);

    int status = CM_EXIT_OK;
    if (!cm_option(&arguments, "template")) {
        read_words(&arguments, &judging, &error);
        status = cm_judge_job(&judging, &error);
    } else if (cm_launcher_rank() == 0) {
        status = print_template(&arguments, judging.run.backend, &error);
    }
    free(judging.paths);
    free(judging.run.request.settings);
    cm_run_free(&judging.run);
    free(arguments.words);
    return status;
}

const struct cm_verb cm_judge_verb = {
    "judge",
    "CANDIDATE|DIR... [key=value ...] [options]\n       clustermark judge --template OPERATION",
    "Compiles, verifies, times and ranks your own kernels, each on the next free rank.\n"
    "A candidate is a .c, .cu or .so file; key=value sets the shapes that it is timed at. Each "
    "runs "
    "in\na process of its own. That contains accidents, and is no sandbox for hostile code.",
    options, judge};
