#include "config.h"

#include "src/cluster/placement.h"

#include "src/cluster/clock.h"
#include "src/device/host.h"
#include "src/support/support.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

/* OMP_NUM_THREADS, or one for each core; ranks that may use the same core get a part of it each. */
static int count_threads(const struct cm_team *node)
{
    int allowed[CM_MAX_CPUS];
    bool mine[CM_MAX_CPUS] = {false};
    double users[CM_MAX_CPUS], cores = 0;
    cm_host_cpus(allowed);
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        if (allowed[cpu])
            mine[cm_host_core_of(cpu)] = true;
    for (int core = 0; core < CM_MAX_CPUS; core++)
        users[core] = mine[core];
    if (node)
        cm_team_sum(node, users, CM_MAX_CPUS);
    for (int core = 0; core < CM_MAX_CPUS; core++)
        cores += mine[core] ? 1 / users[core] : 0;

    const char *asked = getenv("OMP_NUM_THREADS");
    return asked && *asked ? omp_get_max_threads() : (int)fmax(1, cores + 1e-6);
}

/* Never the CPU by default where the job has GPUs: its figures would be taken for theirs. */
static enum cm_backend choose_backend(int asked, int *gpus, struct cm_error *error)
{
    if (asked == CM_CPU)
        return CM_CPU;
    struct cm_error why = {0};
    *gpus = cm_gpu_count(&why);
    if (*gpus > 0)
        return CM_CUDA;
    const char *evidence = cm_gpu_evidence();
    if (asked == CM_CUDA)
        cm_error_set(error, "--backend cuda, but no GPU can be used: %s", why.text);
    else if (evidence)
        cm_error_set(error,
                     "the job has GPUs (%s), but none can be used: %s. To measure the CPUs, say "
                     "--backend cpu",
                     evidence, why.text);
    return CM_CPU;
}

static bool agree(const struct cm_placement *placement, struct cm_error *error)
{
    if (cm_error_is_set(error))
        cm_error_prefix(error, "rank %d on %s", placement->world.rank, cm_host_name());
    return cm_team_agree(&placement->world, error);
}

/* By UUID, since under a device cgroup every task calls its own GPU number 0. */
static void refuse_shared_gpus(const struct cm_placement *placement, int gpus,
                               struct cm_error *error)
{
    const struct cm_team *node = &placement->node;
    struct cm_device_info *all =
        cm_team_gather(node, &placement->device.info, sizeof placement->device.info);
    for (int i = 0; all && i < node->ranks; i++)
        for (int j = 0; j < i; j++)
            if (all[i].uuid[0] && strcmp(all[i].uuid, all[j].uuid) == 0)
                cm_error_set(error,
                             "this host has %d ranks and shows a rank %d GPU%s, so local ranks %d "
                             "and %d would share %s. Start one rank for each GPU (Slurm: "
                             "--ntasks-per-node equal to --gpus-per-node)",
                             node->ranks, gpus, gpus == 1 ? "" : "s", j, i, all[i].uuid);
    free(all);
}

/* NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts. */
static void allow_shared_gpus(const struct cm_placement *placement)
{
    const struct cm_team *node = &placement->node;
    const char *uuid = placement->device.info.uuid;
    if (cm_team_first_named(node, uuid) == node->rank || !uuid[0])
        return;
    char *host = cm_format("%s-%d", cm_host_name(), node->rank);
    setenv("NCCL_HOSTID", host, 0);
    free(host);
}

bool cm_place(struct cm_placement *placement, const struct cm_team *world, int asked,
              bool share_device, struct cm_error *error)
{
    *placement = (struct cm_placement){.world = *world, .node = cm_team_split_by_node(world)};
    const struct cm_team *node = &placement->node;
    placement->clock_offset_s = cm_clock_offset(world, node);

    int gpus = 0;
    enum cm_backend backend = choose_backend(asked, &gpus, error);
    int with_gpu = cm_team_first(world, backend == CM_CUDA);
    if (backend == CM_CPU && with_gpu >= 0)
        cm_error_set(error, "there is no GPU here, but rank %d has one", with_gpu);
    if (!agree(placement, error))
        return false;

    placement->share =
        (struct cm_share){gpus ? node->rank % gpus : 0, count_threads(node), node->ranks};
    omp_set_num_threads(placement->share.threads);
    const struct cm_backend_ops *ops = cm_backend_ops(backend);
    ops->describe(&placement->share, &placement->device.info, error);
    if (share_device)
        allow_shared_gpus(placement);
    else
        refuse_shared_gpus(placement, gpus, error);
    if (!agree(placement, error))
        return false;

    int allowed[CM_MAX_CPUS], cpus = 0;
    cm_host_cpus(allowed);
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        cpus += allowed[cpu];
    placement->cramped_rank =
        cm_team_first(world, backend == CM_CUDA && world->ranks > 1 && cpus == 1);

    ops->open(&placement->share, &placement->device);
    *error = placement->device.error;
    return agree(placement, error);
}

void cm_placement_close(struct cm_placement *placement)
{
    if (placement->device.ops)
        placement->device.ops->close(&placement->device);
    cm_team_free(&placement->node);
}

bool cm_describe_device(int asked, struct cm_device_info *info, struct cm_error *error)
{
    struct cm_error absence = {0};
    int gpus = 0;
    enum cm_backend backend = choose_backend(asked, &gpus, &absence);
    if (cm_error_is_set(&absence)) {
        *info = cm_absent_gpu();
        return true;
    }
    struct cm_share share = {0, count_threads(NULL), 1};
    return cm_backend_ops(backend)->describe(&share, info, error);
}
