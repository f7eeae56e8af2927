/* Whether the ranks are the tasks that were started, and were asked for the same thing. */
#include "config.h"

#include "src/launch/launch.h"

#include "src/cluster/launcher.h"
#include "src/cluster/roll.h"
#include "src/cluster/watch.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <unistd.h>

/* A heterogeneous step counts one component's tasks, and its world has them all. */
static bool has_the_tasks(const struct cm_team *world, const struct cm_launcher *launcher)
{
    bool in_parts = launcher->kind == CM_SRUN && getenv("SLURM_HET_SIZE");
    return !launcher->evidence || launcher->tasks == world->ranks ||
           (in_parts && launcher->tasks < world->ranks);
}

static void explain_tasks(const struct cm_team *world, const struct cm_launcher *launcher,
                          struct cm_error *error)
{
    char mpi[64];
    cm_mpi_version(mpi, sizeof mpi);
    const char *remedy =
        launcher->kind != CM_SRUN ? "Use the mpirun that belongs to that library"
        : getenv("PMIX_RANK")
            ? "That library does not use PMIx: give srun --mpi=pmi2, or use the library's mpirun"
            : "Give srun --mpi=pmix (srun --mpi=list shows what there is; MPICH takes pmi2), or "
              "use the library's mpirun";
    cm_error_set(error,
                 "%s started %d task%s (%s), but MPI's world has %d rank%s%s; this clustermark "
                 "runs on %s. %s",
                 launcher->name, launcher->tasks, launcher->tasks == 1 ? "" : "s",
                 launcher->evidence, world->ranks, world->ranks == 1 ? "" : "s",
                 world->ranks == 1 ? ", so each task would run alone" : "", mpi, remedy);
}

static bool check_tasks(struct cm_team *world, struct cm_error *error)
{
    const struct cm_launcher *launcher = cm_launcher();
    if (has_the_tasks(world, launcher))
        return cm_team_agree(world, error);
    if (world->ranks == 1 && launcher->task > 0) {
        cm_cluster_stop(world);
        _exit(CM_EXIT_OK);
    }
    explain_tasks(world, launcher, error);
    return cm_team_agree(world, error);
}

static char *quote(const char *word)
{
    enum { SHOWN = 90 };
    char *text = word ? cm_format("'%.*s%s'", SHOWN, word, strlen(word) > SHOWN ? "..." : "")
                      : cm_format("%s", "nothing");
    cm_repair_utf8(text);
    return text;
}

/* The first argument that is not the leader's, in words, or NULL. The program's path may differ. */
static char *compare_arguments(const struct cm_team *world, int argc, char **argv)
{
    size_t bytes = 0;
    for (int i = 1; i < argc; i++)
        bytes += strlen(argv[i]) + 1;
    cm_team_broadcast(world, &bytes, sizeof bytes, 0);
    char *leaders = cm_allocate(bytes + 1, 1), *next = leaders, *text = NULL;
    for (int i = 1; world->rank == 0 && i < argc; i++)
        next = stpcpy(next, argv[i]) + 1;
    cm_team_broadcast(world, leaders, bytes, 0);

    int i = 1;
    for (next = leaders; i < argc && next < leaders + bytes && strcmp(next, argv[i]) == 0; i++)
        next += strlen(next) + 1;
    if (i < argc || next < leaders + bytes) {
        char *own = quote(i < argc ? argv[i] : NULL);
        char *theirs = quote(next < leaders + bytes ? next : NULL);
        text = cm_format("as argument %d, rank %d has %s where rank 0 has %s", i, world->rank, own,
                         theirs);
        free(own);
        free(theirs);
    }
    free(leaders);
    return text;
}

static bool check_arguments(const struct cm_team *world, int argc, char **argv,
                            struct cm_error *error)
{
    char *difference = compare_arguments(world, argc, argv);
    struct cm_roll roll;
    bool differ = cm_roll_call(world, difference, &roll);
    free(difference);
    if (!differ)
        return true;
    if (roll.text)
        cm_error_set(error,
                     "%d of the %d ranks, on %s, %s given other arguments than rank 0: %s. Give "
                     "every rank the same line, with no rank, host or time in it",
                     roll.ranks, world->ranks, cm_host_word(roll.hosts).text,
                     roll.ranks == 1 ? "was" : "were", roll.text);
    cm_roll_free(&roll);
    return cm_team_agree(world, error);
}

bool cm_check_launcher(struct cm_team *world, int argc, char **argv, struct cm_error *error)
{
    cm_watch_phase("the check of the launcher");
    struct cm_error refusal = {0};
    if (check_tasks(world, &refusal) && check_arguments(world, argc, argv, &refusal))
        return cm_team_agree(world, error);
    *error = refusal;
    return false;
}
