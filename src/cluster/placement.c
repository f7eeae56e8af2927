#include "config.h"

#include "src/cluster/placement.h"

#include "src/cluster/clock.h"
#include "src/cluster/gpus.h"
#include "src/cluster/roll.h"
#include "src/cluster/watch.h"
#include "src/cluster/watchdog.h"
#include "src/support/support.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

/* OMP_NUM_THREADS, or one for each core of the rank's share. */
static int count_threads(double cores)
{
    const char *asked = getenv("OMP_NUM_THREADS");
    return asked && *asked ? omp_get_max_threads() : (int)fmax(1, cores);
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

static bool find_device(struct cm_placement *placement, int asked, struct cm_error *error)
{
    const struct cm_team *world = &placement->world, *node = &placement->node;
    enum cm_backend backend = choose_backend(asked, &placement->visible_gpus, error);
    int with_gpu = cm_team_first(world, backend == CM_CUDA);
    if (backend == CM_CPU && with_gpu >= 0)
        cm_error_set(error,
                     "there is no GPU here, but rank %d has one. Ask for GPUs on every node "
                     "(--gpus-per-node), or say --backend cpu",
                     with_gpu);
    if (!cm_agree_naming_hosts(world, error))
        return false;

    struct cm_share *share = &placement->share;
    *share = (struct cm_share){0, count_threads(cm_core_share(node)), node->ranks};
    if (backend == CM_CUDA) {
        int gpu =
            cm_seat_gpu(node, placement->visible_gpus, &placement->node_gpus, &placement->sharing);
        share->device = gpu >= 0 ? gpu : node->rank % placement->visible_gpus;
    }
    cm_backend_ops(backend)->describe(share, &placement->device.info, error);
    return agree(placement, error);
}

void cm_placement_begin(struct cm_placement *placement, const struct cm_team *world)
{
    *placement = (struct cm_placement){.world = *world, .node = cm_team_split_by_node(world)};
    placement->local_rank = placement->node.rank;
    placement->tasks = world->ranks;
    cm_watch_phase("the setting of the clock");
    placement->clock_offset_s = cm_clock_offset(world, &placement->node);
    cm_watch_phase("the choice of the device");
}

void cm_placement_bind(struct cm_placement *placement, const struct cm_team *node)
{
    cm_bind(node, placement->device.info.pci, &placement->binding);
    placement->share.threads = count_threads(placement->binding.cores);
    omp_set_num_threads(placement->share.threads);
}

static void attach(const void *argument)
{
    const struct cm_placement *placement = argument;
    cm_backend_ops(placement->device.info.backend)->attach(&placement->share);
}

/*
 * Any thread's MPI call moves all transfers on, and a CUDA-aware MPI then uses that thread's
 * context: UCX and Open MPI fail where it has none.
 */
void cm_placement_attach_watchdog(const struct cm_placement *placement)
{
    const struct cm_device *device = &placement->device;
    if (cm_backend_ops(device->info.backend)->attach && !cm_error_is_set(&device->error))
        cm_roll_call_run(attach, placement);
}

bool cm_place_unopened(struct cm_placement *placement, const struct cm_team *world, int asked,
                       bool share_device, struct cm_error *error)
{
    cm_placement_begin(placement, world);
    if (!find_device(placement, asked, error))
        return false;
    struct cm_error sharing = placement->sharing;
    placement->gpus_shared = !cm_agree_naming_hosts(world, &sharing);
    if (placement->gpus_shared && !share_device)
        return cm_error_set(error, "%s", sharing.text);
    if (placement->gpus_shared)
        allow_shared_gpus(placement);

    cm_placement_bind(placement, &placement->node);
    return true;
}

bool cm_place(struct cm_placement *placement, const struct cm_team *world, int asked,
              bool share_device, struct cm_error *error)
{
    if (!cm_place_unopened(placement, world, asked, share_device, error))
        return false;
    cm_watch_phase("the opening of the device");
    cm_backend_ops(placement->device.info.backend)->open(&placement->share, &placement->device);
    cm_placement_attach_watchdog(placement);
    *error = placement->device.error;
    return agree(placement, error);
}

void cm_placement_close(struct cm_placement *placement)
{
    if (placement->device.ops)
        placement->device.ops->close(&placement->device);
    cm_team_free(&placement->node);
    if (placement->own_world)
        cm_team_free(&placement->world);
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
    struct cm_share share = {0, count_threads(cm_core_share(NULL)), 1};
    return cm_backend_ops(backend)->describe(&share, info, error);
}
