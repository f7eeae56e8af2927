#include "src/cli/options.h"

static const struct cm_option options[] = {{0}};

static int perf(const struct cm_registry *registry, int argc, char **argv)
{
    (void)registry;
    (void)argc;
    cm_say("%s is not written yet", argv[1]);
    return CM_EXIT_USAGE;
}

const struct cm_verb cm_perf_verb = {"perf", "COLLECTIVE [flags]",
                                     "Runs a collective as nccl-tests does.", options, perf};
