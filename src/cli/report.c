/* Hands the command line on to the analysis package, which has the options and their help. */
#include "config.h"

#include "src/cli/options.h"
#include "src/support/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const struct cm_option no_options[] = {{0}};

static int hand_on(const struct cm_registry *registry, int argc, char **argv)
{
    (void)registry;
    const char *python = getenv("CLUSTERMARK_PYTHON");
    char **arguments = cm_allocate(argc + 4, sizeof *arguments);
    arguments[0] = cm_format("%s", python && *python ? python : PYTHON_PROGRAM);
    arguments[1] = "-B";
    arguments[2] = "-Xutf8"; /* labels and paths, whatever the locale */
    /* By path, since -m would prefer any folder named clustermark in the current one. */
    arguments[3] = cm_data_path("analysis/launch.py");
    memcpy(arguments + 4, argv + 1, (argc - 1) * sizeof *argv);
    execvp(arguments[0], arguments);
    cm_say("cannot start %s: %s. Name another Python in CLUSTERMARK_PYTHON", arguments[0],
           strerror(errno));
    free(arguments[0]);
    free(arguments[3]);
    free(arguments);
    return CM_EXIT_USAGE;
}

#define ANALYSIS_VERB(name, summary)                                                               \
    {                                                                                              \
        name, "", summary, no_options, hand_on, .own_help = true                                   \
    }

const struct cm_verb cm_report_verb = ANALYSIS_VERB(
    "report", "Makes one self-contained HTML page from a results file or a study's folder.");
const struct cm_verb cm_scaling_verb =
    ANALYSIS_VERB("scaling", "Gives the speed-up, efficiency and fits of scaling studies.");
const struct cm_verb cm_compare_verb = ANALYSIS_VERB(
    "compare",
    "Says what became slower or faster between two sets of runs, and what else changed.");
const struct cm_verb cm_trace_verb =
    ANALYSIS_VERB("trace", "Writes a run's timeline for Perfetto, with a track for each rank.");
