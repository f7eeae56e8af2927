#include "config.h"

#include "src/launch/launch.h"

#include "src/cluster/watch.h"
#include "src/launch/differences.h"
#include "src/launch/facts.h"
#include "src/launch/identity.h"
#include "src/launch/nccl_config.h"
#include "src/launch/warnings.h"

#include <stdlib.h>

static void warn_of_placement(const struct cm_placement *placement, struct cm_rows *warnings)
{
    const struct cm_team *world = &placement->world;
    const struct cm_binding *binding = &placement->binding;
    bool gpu = placement->device.info.backend == CM_CUDA;
    char *text =
        cm_format("ranks share cores: rank %d, on CPU%s %s, has %.2g of a core", world->rank,
                  binding->cpu_count == 1 ? "" : "s", binding->cpus, binding->cores);
    cm_warn(world, warnings,
            (struct cm_warning){"shared_core", false, binding->cores < 1 ? text : NULL,
                                "Give each rank cores of its own (srun --cpus-per-task, or mpirun "
                                "--map-by slot:PE=N), or start fewer on a node"});
    free(text);

    text = cm_format("rank %d is bound to one CPU, which NCCL's threads must share", world->rank);
    cm_warn(world, warnings,
            (struct cm_warning){"one_cpu", false,
                                gpu && world->ranks > 1 && binding->cpu_count == 1 ? text : NULL,
                                "Give each rank several (srun --cpus-per-task, or mpirun --bind-to "
                                "none)"});
    free(text);

    text = cm_format("rank %d runs on CPU%s %s, but its GPU is on NUMA node %d, with CPUs %s",
                     world->rank, binding->cpu_count == 1 ? "" : "s", binding->cpus,
                     binding->gpu_numa_node, binding->gpu_cpus);
    cm_warn(
        world, warnings,
        (struct cm_warning){"far_gpu", false, binding->far ? text : NULL,
                            "Take whole nodes (sbatch or salloc --exclusive) and let the ranks "
                            "bind themselves (srun --cpu-bind=none, or mpirun --bind-to none)"});
    free(text);
}

/* Without device cgroups, only CUDA_VISIBLE_DEVICES keeps ranks to the job's GPUs. */
static void warn_of_foreign_gpus(const struct cm_placement *placement, struct cm_rows *warnings)
{
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    long given = count && !getenv("CUDA_VISIBLE_DEVICES") ? strtol(count, NULL, 10) : 0;
    char *text = cm_format("the ranks see %d GPUs, but Slurm gave them %ld, so they may have taken "
                           "another job's",
                           placement->visible_gpus, given);
    cm_warn(&placement->world, warnings,
            (struct cm_warning){
                "foreign_gpus", true, given > 0 && placement->visible_gpus > given ? text : NULL,
                "Leave out --gpu-bind=none, and do not unset CUDA_VISIBLE_DEVICES"});
    free(text);
}

static void warn_of_sharing(const struct cm_placement *placement, struct cm_rows *warnings)
{
    struct cm_error own = placement->sharing;
    char *remedy = cm_cut_remedy(own.text);
    cm_warn(&placement->world, warnings,
            (struct cm_warning){"shared_gpu", true, remedy ? own.text : NULL, remedy});
}

static void warn_of_comm_id(const struct cm_team *world, struct cm_inspection *inspection)
{
    const char *text =
        cm_nccl_setting(inspection->nccl_files, "NCCL_COMM_ID")
            ? "NCCL_COMM_ID is ignored, since each communicator needs its own address"
            : NULL;
    cm_warn(world, &inspection->warnings,
            (struct cm_warning){
                "comm_id", false, text,
                "Unset it, also in nccl.conf; NCCL_SOCKET_IFNAME chooses the interface"});
}

void cm_inspect_hosts(struct cm_runner *runner, struct cm_inspection *inspection)
{
    const struct cm_placement *placement = runner->placement;
    cm_watch_phase("the check of the hosts");
    int nccl = cm_nccl_version(runner);
    *inspection = (struct cm_inspection){
        .rank = cm_describe_rank(placement, runner->metering->driver, runner->switches),
        .libraries = cm_library_versions(runner->registry, placement->device.info.backend),
        .nccl_files = nccl ? cm_nccl_config_files(nccl) : json_object(),
        .warnings = {&cm_warning_table},
        .settings = cm_gather_settings(runner->team),
        .network = json_object(),
    };
    cm_find_nics(&inspection->nics);
    warn_of_sharing(placement, &inspection->warnings);
    warn_of_foreign_gpus(placement, &inspection->warnings);
    warn_of_placement(placement, &inspection->warnings);
    if (nccl)
        warn_of_comm_id(&placement->world, inspection);
    json_t *facts = cm_own_facts(runner, inspection);
    cm_compare_hosts(placement, facts, &inspection->warnings);
    json_decref(facts);
}

/* A collective settles its library as it is planned. */
static bool needs_nccl(const struct cm_runner *runner, const struct cm_plan *plan)
{
    bool needed = false;
    for (int i = 0; runner->team->rank == 0 && i < plan->count && !needed; i++) {
        const struct cm_spec *spec = &plan->specs[i];
        needed = spec->workload->kind == CM_OVERLAPPED;
        if (spec->workload->kind != CM_COLLECTIVE)
            continue;
        struct cm_instance instance;
        cm_instance_plan(&instance, spec, &runner->placement->device.info, 0, runner->team->ranks);
        needed = instance.c.impl && strcmp(instance.c.impl->name, "nccl") == 0;
        cm_instance_free(&instance);
    }
    return cm_team_first(runner->team, needed) >= 0;
}

void cm_inspect(struct cm_runner *runner, const struct cm_plan *plan,
                struct cm_inspection *inspection)
{
    cm_inspect_hosts(runner, inspection);
    /* At once, since a host that differs may be why NCCL goes on to hang. */
    cm_say_warnings(&inspection->warnings, 0);
    size_t said = inspection->warnings.count;
    if (cm_nccl_version(runner) && needs_nccl(runner, plan))
        cm_inspect_network(runner, inspection);
    cm_say_warnings(&inspection->warnings, said);
}

void cm_inspection_free(struct cm_inspection *inspection)
{
    cm_rows_free(&inspection->warnings);
    cm_rows_free(&inspection->settings);
    json_decref(inspection->libraries);
    json_decref(inspection->nccl_files);
    json_decref(inspection->network);
}
