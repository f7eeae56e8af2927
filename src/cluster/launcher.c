#include "config.h"

#include "src/cluster/launcher.h"

#include "src/support/text.h"

#include <errno.h>
#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* -1 unless it is a count. Slurm gives its batch and interactive steps numbers above any. */
static int number_in(const char *name)
{
    const char *text = getenv(name);
    char *end = NULL;
    long long number = text ? strtoll(text, &end, 10) : -1;
    return end != text && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static struct cm_launcher counted(enum cm_launcher_kind kind, const char *name, const char *tasks,
                                  const char *task)
{
    bool known = number_in(tasks) > 0 && number_in(task) >= 0;
    return known ? (struct cm_launcher){kind, name, tasks, number_in(tasks), number_in(task)}
                 : (struct cm_launcher){kind, name};
}

/* A batch script has SLURM_NTASKS as well, so only a step's own count is believed. */
static struct cm_launcher find_launcher(void)
{
    bool in_step = number_in("SLURM_STEP_ID") >= 0 && getenv("SLURM_STEP_NUM_TASKS");
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return counted(CM_OPEN_MPIRUN, "Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE",
                       "OMPI_COMM_WORLD_RANK");
    if (getenv("MPI_LOCALNRANKS"))
        return counted(CM_OTHER_MPIRUN, "Hydra (the mpirun of MPICH and Intel MPI)", "PMI_SIZE",
                       "PMI_RANK");
    if (getenv("MPIRUN_RSH_LAUNCH"))
        return counted(CM_OTHER_MPIRUN, "MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_SIZE",
                       "MV2_COMM_WORLD_RANK");
    if (getenv("PMI_SIZE") && (!in_step || getenv("FLUX_JOB_SIZE")))
        return counted(CM_OTHER_MPIRUN, "a PMI launcher", "PMI_SIZE", "PMI_RANK");
    if (in_step)
        return counted(CM_SRUN, "srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID");
    return (struct cm_launcher){CM_NO_LAUNCHER, "no known launcher"};
}

const struct cm_launcher *cm_launcher(void)
{
    static struct cm_launcher launcher;
    if (!launcher.name)
        launcher = find_launcher();
    return &launcher;
}

#if defined OPEN_MPI && OMPI_MAJOR_VERSION < 5

/* True if the list of components can be read, and none is for Slurm's PMI or Cray's. */
static bool lists_no_pmi(void)
{
    static const char *const others[] = {"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray", NULL};
    int provided, count = 0;
    bool listed = false;
    if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS)
        MPI_T_category_get_num(&count);
    for (int i = 0; i < count; i++) {
        char name[128] = "";
        int length = sizeof name, none = 0, cvars, pvars, categories;
        MPI_T_category_get_info(i, name, &length, NULL, &none, &cvars, &pvars, &categories);
        if (cm_find_name(name, others) >= 0)
            return false;
        listed |= strcmp(name, "opal_pmix") == 0;
    }
    return listed;
}

/* Asked in a child, so that MPI_Init finds the library untouched. */
static bool speaks_only_pmix(void)
{
    enum { YES = 42 };
    pid_t child = fork();
    if (child == 0)
        _exit(lists_no_pmi() ? YES : 0);
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) && WEXITSTATUS(status) == YES;
}

/* Open MPI 4 aborts in a step that has no PMIx. Other libraries make each task a world of one. */
void cm_launcher_prepare(void)
{
    const struct cm_launcher *launcher = cm_launcher();
    if (!getenv("SLURM_STEP_ID") || getenv("PMIX_RANK") || getenv("FLUX_JOB_SIZE") ||
        launcher->kind == CM_OPEN_MPIRUN || !speaks_only_pmix())
        return;
    if (launcher->task > 0)
        _exit(CM_EXIT_OK);
    unsetenv("SLURM_STEP_ID");
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
}

#else

void cm_launcher_prepare(void)
{
}

#endif
