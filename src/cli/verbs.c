#include "config.h"

#include "src/cli/options.h"
#include "src/cluster/team.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct cm_verb *const verbs[] = {
    &cm_list_verb,   &cm_run_verb,  &cm_check_verb,  &cm_judge_verb,   &cm_doctor_verb,
    &cm_submit_verb, &cm_show_verb, &cm_report_verb, &cm_scaling_verb, &cm_compare_verb,
    &cm_trace_verb,  &cm_perf_verb, &cm_import_verb};
enum { VERBS = sizeof verbs / sizeof(const struct cm_verb *) };

static void print_overview(FILE *out)
{
    fprintf(out, "usage: clustermark VERB ...\n\n"
                 "Benchmarks a cluster, with one MPI rank for each GPU.\n\n");
    for (int i = 0; i < VERBS; i++)
        fprintf(out, "  %-8s %.*s\n", verbs[i]->name, (int)strcspn(verbs[i]->summary, "\n"),
                verbs[i]->summary);
    fprintf(out,
            "\nTry:  mpirun -np 2 clustermark run quick\n"
            "See also 'clustermark VERB --help', 'clustermark --version' and 'man clustermark'.\n");
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return true;
    return argc > 1 && strcmp(argv[1], "help") == 0;
}

/* All that needs no verb to run. Gives the exit status. */
static int answer(const struct cm_verb *verb, const char *name, const char *const *names, bool help)
{
    struct cm_error error = {0};
    if (verb) {
        cm_print_help(verb);
    } else if (name && strcmp(name, "--version") == 0) {
        printf("clustermark %s (%s)\n", PACKAGE_VERSION, CM_BUILD);
    } else if (!name || (help && name[0] == '-')) {
        print_overview(help ? stdout : stderr);
        return help ? CM_EXIT_OK : CM_EXIT_USAGE;
    } else {
        cm_unknown_name(&error, "verb", name, names);
        cm_say("%s", error.text);
        return CM_EXIT_USAGE;
    }
    return CM_EXIT_OK;
}

static int run_verb(const struct cm_registry *registry, int argc, char **argv)
{
    const char *names[VERBS + 1] = {NULL};
    for (int i = 0; i < VERBS; i++)
        names[i] = verbs[i]->name;
    bool help = asks_for_help(argc, argv);
    const char *name = argv[argc > 1 && strcmp(argv[1], "help") == 0 ? 2 : 1];
    int index = name ? cm_find_name(name, names) : -1;
    const struct cm_verb *verb = index < 0 ? NULL : verbs[index];

    int status = CM_EXIT_OK;
    if (verb && verb->own_help && name != argv[1])
        status = verb->main(registry, 3, (char *[]){argv[0], argv[2], "--help", NULL});
    else if (verb && (!help || verb->own_help))
        status = verb->main(registry, argc, argv);
    else if (cm_launcher_rank() == 0)
        status = answer(verb, name, names, help);
    errno = 0;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cm_say("cannot write the output%s%s", errno ? ": " : "", errno ? strerror(errno) : "");
        status = status ? status : CM_EXIT_INCOMPLETE;
    }
    return status;
}

/* Through a link such as all_reduce_perf, the line is `clustermark perf all_reduce_perf ...`. */
int cm_main(const struct cm_registry *registry, int argc, char **argv)
{
    cm_use_c_locale();
    char *program = argc > 0 ? basename(argv[0]) : "";
    if (fnmatch("*_perf", program, 0) != 0 && fnmatch("*_perf_mpi", program, 0) != 0)
        return run_verb(registry, argc, argv);
    char **longer = cm_allocate(argc + 3, sizeof *longer);
    memcpy(longer, (char *[]){argv[0], "perf", program}, 3 * sizeof *longer);
    memcpy(longer + 3, argv + 1, (argc - 1) * sizeof *longer);
    int status = run_verb(registry, argc + 2, longer);
    free(longer);
    return status;
}
