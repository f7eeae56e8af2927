#include "src/cli/options.h"

static const struct cm_option options[] = {{0}};

static int submit(const struct cm_registry *registry, int argc, char **argv)
{
    (void)registry;
    (void)argc;
    cm_say("%s is not written yet", argv[1]);
    return CM_EXIT_USAGE;
}

const struct cm_verb cm_submit_verb = {"submit", "WORKLOAD|SUITE [key=value ...] [options]",
                                       "Submits a scaling study.", options, submit};
