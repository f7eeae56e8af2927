/*
 * try BACKEND "WORKLOAD IMPL [key=value...]"...
 *
 * Puts built-in implementations through a candidate's trial, each in a process of its own, and
 * prints the lines. They are honest, so a gate that rejects one asks too much.
 */
#include "config.h"

#include "src/plan/request.h"
#include "src/trial/trial.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void try(enum cm_backend backend, char *words)
{
    char *settings[CM_MAX_PARAMS];
    struct cm_trial_request request = {
        .registry = &cm_registry,
        .backend = backend,
        .share = {0, 1, 1},
        .settings = settings,
        .sampling = {.samples = 1, .warmup = 0, .seconds = -1, .timing = -1},
    };
    request.peaks = cm_peaks_reported(&(struct cm_device_info){.memory_bytes_per_s = 1e15});
    const struct cm_workload *workload = cm_find_workload(&cm_registry, strsep(&words, " "));
    const char *name = strsep(&words, " ");
    while (words)
        settings[request.setting_count++] = strsep(&words, " ");
    for (int i = 0; workload && workload->impls[i]; i++)
        if (strcmp(workload->impls[i]->name, name) == 0)
            cm_trial_run_impl(&request, workload, i, STDOUT_FILENO);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            try(cm_find_name(argv[1], cm_backend_names), argv[i]);
            _exit(0);
        }
        if (waitpid(child, &status, 0) < 0 || status != 0)
            return 1;
    }
    return 0;
}
