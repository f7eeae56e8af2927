#include "config.h"

#include "src/launch/launch.h"

bool cm_check_launcher(const struct cm_team *world, int argc, char **argv, struct cm_error *error)
{
    (void)argc;
    (void)argv;
    return cm_team_agree(world, error);
}

bool cm_inspect(struct cm_runner *runner, bool communicates, struct cm_inspection *inspection,
                struct cm_error *error)
{
    (void)communicates;
    *inspection = (struct cm_inspection){{&cm_warning_table}};
    if (runner->team->rank == 0 && !runner->one_model)
        cm_say("warning: the ranks' devices differ in model or size; the file lists each");
    if (runner->team->rank == 0 && runner->placement->cramped_rank >= 0)
        cm_say("warning: rank %d is bound to one CPU, which NCCL's threads must share; give each "
               "rank several (mpirun --bind-to numa, or srun --cpus-per-task)",
               runner->placement->cramped_rank);
    return cm_team_agree(runner->team, error);
}

void cm_inspection_free(struct cm_inspection *inspection)
{
    cm_rows_free(&inspection->warnings);
}
