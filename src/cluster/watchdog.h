/* Two threads on each rank that end a job that hangs. docs/slurm.md tells how. */
#ifndef CM_WATCHDOG_H
#define CM_WATCHDOG_H

#include "src/cluster/stall.h"
#include "src/cluster/team.h"

/* ---- The deadline, which uses no MPI and lasts as long as the process ---- */

/* Before MPI starts. Until told otherwise, it goes by the launcher's word for the job's size. */
void cm_deadline_start(void);
void cm_deadline_set_rank(int rank, int ranks);
/* After MPI has ended. */
void cm_deadline_stop(void);

struct cm_timing {
    double clock_s; /* stands still while the job is suspended */
    double timeout_s;
    double answer_s; /* how long a rank has to answer a roll call */
};
/* How this rank stands. The roll call's thread asks often, and so shows that it is alive. */
struct cm_answer cm_deadline_consult(struct cm_timing *);

/* ---- The roll call, while MPI is up ---- */

/* Both are collective over the team. */
void cm_roll_call_start(const struct cm_team *);
void cm_roll_call_stop(void);
/* Blocks. Its thread, if it has one, calls the function. */
void cm_roll_call_run(void (*function)(const void *), const void *argument);

#endif
