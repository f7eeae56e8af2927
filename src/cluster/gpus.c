#include "config.h"

#include "src/cluster/gpus.h"

#include "src/cluster/launcher.h"
#include "src/device/backend.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_VISIBLE = 64 };

/* The GPUs that a rank sees. */
struct view {
    int count;
    char uuids[MOST_VISIBLE][48];
};

struct matching {
    int ranks;
    const struct view *views;
    int *choices; /* -1: none yet */
    bool *moved;
};

static int holder(const struct matching *matching, const char *uuid)
{
    for (int rank = 0; rank < matching->ranks; rank++)
        if (matching->choices[rank] >= 0 &&
            strcmp(matching->views[rank].uuids[matching->choices[rank]], uuid) == 0)
            return rank;
    return -1;
}

/* A free GPU, from the one of its own number on; failing that, one whose holder can move. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the node has ranks. */
static bool seat(struct matching *matching, int rank)
{
    const struct view *view = &matching->views[rank];
    matching->moved[rank] = true;
    for (int i = 0; i < 2 * view->count; i++) {
        int gpu = (rank + i) % view->count, other = holder(matching, view->uuids[gpu]);
        if (!view->uuids[gpu][0])
            continue;
        if (other < 0 || (i >= view->count && !matching->moved[other] && seat(matching, other))) {
            matching->choices[rank] = gpu;
            return true;
        }
    }
    return false;
}

static int count_distinct(const struct view *views, int ranks)
{
    const char **seen = cm_allocate((size_t)ranks * MOST_VISIBLE + 1, sizeof *seen);
    int count = 0;
    for (const struct view *view = views; view < views + ranks; view++)
        for (int gpu = 0; gpu < view->count; gpu++)
            if (view->uuids[gpu][0] && cm_find_name(view->uuids[gpu], seen) < 0)
                seen[count++] = view->uuids[gpu];
    free(seen);
    return count;
}

/* From Slurm 23.11, the option sets only the second variable. */
static bool has_gpus_per_task(void)
{
    const char *resources = getenv("SLURM_TRES_PER_TASK");
    return getenv("SLURM_GPUS_PER_TASK") || (resources && strstr(resources, "gpu"));
}

static char *remedy(int ranks, int gpus)
{
    bool mpirun = cm_launcher()->kind != CM_SRUN;
    const char *given = getenv("SLURM_GPUS_ON_NODE"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (mpirun && has_gpus_per_task())
        return cm_format("With --gpus-per-task, mpirun's ranks on a node get one task's GPUs "
                         "between them: ask for --gpus-per-node=%d in its place, or start the "
                         "ranks with srun",
                         ranks);
    if (gpus >= ranks || (given && strtol(given, NULL, 10) >= ranks))
        return cm_format("The job has enough, but the ranks do not see them: do not set "
                         "CUDA_VISIBLE_DEVICES, and use --gpus-per-node with no --gpu-bind");
    if (getenv("SLURM_JOB_ID"))
        return cm_format("Ask for --gpus-per-node=%d, or start fewer ranks: %s%d%s", ranks,
                         mpirun ? "mpirun --map-by ppr:" : "--ntasks-per-node=", gpus,
                         mpirun ? ":node" : "");
    return cm_format("Start one rank for each GPU (mpirun -np, or --map-by ppr:%d:node)%s", gpus,
                     visible ? ", or name more in CUDA_VISIBLE_DEVICES" : "");
}

static void explain(const struct matching *matching, int rank, struct cm_error *shared)
{
    const struct view *view = &matching->views[rank];
    if (view->count == 0)
        return;
    const char *uuid = view->uuids[rank % view->count];
    int gpus = count_distinct(matching->views, matching->ranks);
    char *advice = remedy(matching->ranks, gpus);
    cm_error_set(shared, "%d ranks see %d GPU%s, so local ranks %d and %d would share %s. %s",
                 matching->ranks, gpus, gpus == 1 ? "" : "s", holder(matching, uuid), rank, uuid,
                 advice);
    free(advice);
}

static void match(struct matching *matching, struct cm_error *shared)
{
    matching->moved = cm_allocate(matching->ranks, sizeof *matching->moved);
    for (int rank = 0; rank < matching->ranks; rank++)
        matching->choices[rank] = -1;
    /* Own numbers first, so that a dead GPU does not move the later ranks up by one. */
    for (int rank = 0; rank < matching->ranks; rank++) {
        const struct view *view = &matching->views[rank];
        if (rank < view->count && view->uuids[rank][0] && holder(matching, view->uuids[rank]) < 0)
            matching->choices[rank] = rank;
    }
    for (int rank = 0; rank < matching->ranks; rank++) {
        memset(matching->moved, 0, matching->ranks * sizeof *matching->moved);
        if (matching->choices[rank] < 0 && !seat(matching, rank))
            explain(matching, rank, shared);
    }
    free(matching->moved);
}

int cm_seat_gpu(const struct cm_team *node, int visible, int *distinct, struct cm_error *shared)
{
    struct view view = {visible < MOST_VISIBLE ? visible : MOST_VISIBLE};
    for (int gpu = 0; gpu < view.count; gpu++) {
        /* What is wrong with a GPU is said by the rank that gets it. */
        struct cm_error ignored = {0};
        struct cm_device_info info = {0};
        cm_backend_ops(CM_CUDA)->describe(&(struct cm_share){gpu}, &info, &ignored);
        cm_copy_text(view.uuids[gpu], sizeof view.uuids[gpu], info.uuid);
    }
    struct view *views = cm_team_gather(node, &view, sizeof view);
    int *choices = cm_allocate(node->ranks, sizeof *choices);
    *distinct = views ? count_distinct(views, node->ranks) : 0;
    if (views)
        match(&(struct matching){node->ranks, views, choices}, shared);
    cm_team_broadcast(node, distinct, sizeof *distinct, 0);
    cm_team_broadcast(node, choices, node->ranks * sizeof *choices, 0);
    cm_team_broadcast(node, shared, sizeof *shared, 0);
    int choice = choices[node->rank];
    free(choices);
    free(views);
    return choice;
}
