/* What started this process, by its environment. */
#ifndef CM_LAUNCHER_H
#define CM_LAUNCHER_H

#include <stdbool.h>

enum cm_launcher_kind { CM_NO_LAUNCHER, CM_SRUN, CM_OPEN_MPIRUN, CM_OTHER_MPIRUN };

struct cm_launcher {
    enum cm_launcher_kind kind;
    const char *name;     /* such as "srun" */
    const char *evidence; /* the variable that gives `tasks`, or NULL if none does */
    int tasks, task;      /* how many it started, and which this is */
};

/* The innermost: mpirun's ranks in a Slurm job have srun's variables too. */
const struct cm_launcher *cm_launcher(void);

/*
 * Before MPI_Init. Where that would abort in every task because it cannot talk to the launcher,
 * lets the first task start MPI alone, to give the one explanation, and ends the others.
 */
void cm_launcher_prepare(void);

#endif
