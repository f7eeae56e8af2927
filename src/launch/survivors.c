#include "config.h"

#include "src/launch/survivors.h"

#include "src/cluster/gpus.h"
#include "src/cluster/roll.h"
#include "src/cluster/watch.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_SLOTS = 64 };

/* ---- Calls into the driver, which for a dead GPU may never return ---- */

/* Static, since a thread that is given up on may wake and write to it. */
static struct {
    int gpus;
    struct cm_share share;
    struct cm_device device;
} probe;

static void *count_gpus(void *unused)
{
    probe.gpus = cm_gpu_count(&probe.device.error);
    return unused;
}

static void *try_device(void *unused)
{
    cm_backend_ops(CM_CUDA)->open(&probe.share, &probe.device);
    probe.device.ops->close(&probe.device);
    return unused;
}

static bool survives(void *(*call)(void *), struct cm_absence *absence, struct cm_error *fault)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, call, NULL) != 0)
        cm_abort("cannot start a thread");
    /* Counted in turns, so that a suspension of the job is one at most. */
    int turns = 0;
    for (; turns < cm_cluster_timeout_s(); turns++) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
        if (pthread_timedjoin_np(thread, NULL, &until) == 0) {
            *fault = probe.device.error;
            return !cm_error_is_set(fault);
        }
        if (!cm_stop_signal())
            cm_watch_progress();
    }
    absence->stuck = true;
    return cm_error_set(fault, "the GPU's driver gave no answer in %d s", turns);
}

/* ---- Finding each rank's GPU ---- */

/*
 * Too few GPUs are the launch's fault where Slurm says that it gave too few, or where a node has
 * too few although none of the others has more: a mistyped line must not condemn a cluster.
 */
static bool check_launch(const struct cm_placement *placement, struct cm_error shortage,
                         struct cm_error *error)
{
    const struct cm_team *tasks = &placement->world, *node = &placement->node;
    const char *given = getenv("SLURM_GPUS_ON_NODE");
    double most = placement->node_gpus;
    cm_team_max(tasks, &most, 1);
    if ((placement->node_gpus == most && node->ranks < tasks->ranks) ||
        (given && strtol(given, NULL, 10) < node->ranks))
        *error = shortage;
    return cm_agree_naming_hosts(tasks, error);
}

static bool find_gpu(struct cm_placement *placement, struct cm_error *fault, struct cm_error *error)
{
    const struct cm_team *node = &placement->node;
    const struct cm_backend_ops *cuda = cm_backend_ops(CM_CUDA);
    struct cm_error shortage = {0};
    int visible = placement->visible_gpus;
    int gpu = cm_seat_gpu(node, visible, &placement->node_gpus, &shortage);
    bool unseated = gpu < 0 && visible > 0;
    /* One that is listed but cannot be described has a better reason than the count. */
    placement->share =
        (struct cm_share){gpu >= 0 ? gpu : node->rank, .threads = 1, .node_ranks = node->ranks};
    if (gpu >= 0 || node->rank < visible)
        cuda->describe(&placement->share, &placement->device.info, fault);
    if (cm_team_first(node, cm_error_is_set(fault)) >= 0)
        shortage = (struct cm_error){0};
    if (unseated && !cm_error_is_set(fault)) {
        placement->device.info = (struct cm_device_info){0};
        cm_error_set(fault, "the node's %d ranks see only %d GPU%s", node->ranks,
                     placement->node_gpus, placement->node_gpus == 1 ? "" : "s");
    }
    return check_launch(placement, shortage, error);
}

/* Gives the team of those that are like this rank in having a fault or none. */
static struct cm_team part_company(const struct cm_team *team, const struct cm_error *fault)
{
    return cm_team_split(team, cm_error_is_set(fault));
}

static void open_gpu(struct cm_placement *placement, struct cm_absence *absence,
                     struct cm_error *fault)
{
    struct cm_team alike = part_company(&placement->node, fault);
    if (!cm_error_is_set(fault)) {
        cm_placement_bind(placement, &alike);
        cm_watch_phase("the opening of the device");
        probe.share = placement->share;
        probe.device = placement->device;
        if (survives(try_device, absence, fault)) {
            cm_backend_ops(CM_CUDA)->open(&placement->share, &placement->device);
            *fault = placement->device.error;
        }
    }
    cm_team_free(&alike);
}

/* ---- Keeping the rails in line ---- */

struct slots {
    char pci[MOST_SLOTS][sizeof((struct cm_absent_row *)0)->pci];
};

/* The PCI addresses, by local rank, of the first node that has the most working GPUs. */
static struct slots usual_slots(const struct cm_placement *placement, const char *pci, bool fullest)
{
    struct slots slots = {0};
    const struct cm_team *node = &placement->node;
    char *gathered = cm_team_gather(node, pci, sizeof *slots.pci);
    if (gathered)
        memcpy(slots.pci, gathered,
               sizeof *slots.pci * (node->ranks < MOST_SLOTS ? node->ranks : MOST_SLOTS));
    free(gathered);
    cm_team_broadcast(&placement->world, &slots, sizeof slots,
                      cm_team_first(&placement->world, fullest));
    return slots;
}

/*
 * CUDA's numbers close the gap that a missing GPU leaves, which would put the later ones on the
 * wrong rails. So where a node has fewer than another, and at addresses that the other has too,
 * each takes the local rank that its address has there. Ranks without one get what is left over.
 */
static void line_up(const struct cm_placement *placement, bool works, struct cm_absent_row *own)
{
    const struct cm_team *node = &placement->node;
    double working = works, taken[MOST_SLOTS] = {0};
    cm_team_sum(node, &working, 1);
    double most = working;
    cm_team_max(&placement->world, &most, 1);
    struct slots usual = usual_slots(placement, own->pci, working == most);
    int slot = 0;
    while (slot < MOST_SLOTS && strcmp(usual.pci[slot], own->pci) != 0)
        slot++;
    if (working == most || node->ranks > MOST_SLOTS ||
        cm_team_first(node, own->pci[0] && slot == MOST_SLOTS) >= 0)
        return;

    if (own->pci[0])
        taken[slot] = 1;
    cm_team_sum(node, taken, MOST_SLOTS);
    int before = cm_team_count_before(node, !own->pci[0]);
    if (!own->pci[0])
        for (slot = 0; taken[slot] || before-- > 0;)
            slot++;
    own->local_rank = slot;
    cm_copy_text(own->pci, sizeof own->pci, usual.pci[slot]);
}

/* ---- Going on without the rest ---- */

static void add_row(void *rows, int rank, const void *row, size_t bytes)
{
    (void)rank;
    if (bytes)
        memcpy(cm_rows_add(rows), row, bytes);
}

static void list_absent(struct cm_placement *placement, const struct cm_error *fault,
                        struct cm_rows *rows)
{
    const struct cm_team *tasks = &placement->world;
    struct cm_absent_row own = {.local_rank = placement->node.rank, .task = tasks->rank};
    cm_copy_text(own.host, sizeof own.host, cm_host_name());
    cm_copy_text(own.uuid, sizeof own.uuid, placement->device.info.uuid);
    cm_copy_text(own.pci, sizeof own.pci, placement->device.info.pci);
    cm_copy_text(own.reason, sizeof own.reason, fault->text);
    line_up(placement, !cm_error_is_set(fault), &own);
    placement->local_rank = (int)own.local_rank;

    cm_team_collect(tasks, &own, cm_error_is_set(fault) ? sizeof own : 0, add_row, rows);
    size_t count = rows->count;
    cm_team_broadcast(tasks, &count, sizeof count, 0);
    while (rows->count < count)
        cm_rows_add(rows);
    if (count)
        cm_team_broadcast(tasks, rows->data, count * sizeof own, 0);
}

static void narrow(struct cm_placement *placement, const struct cm_error *fault)
{
    struct cm_team node = part_company(&placement->node, fault);
    cm_team_free(&placement->node);
    placement->node = node;
    placement->world = part_company(&placement->world, fault);
    placement->own_world = true;
    cm_cluster_narrow(cm_error_is_set(fault) ? NULL : &placement->world);
}

bool cm_place_survivors(struct cm_placement *placement, const struct cm_team *tasks, int asked,
                        struct cm_absence *absence, struct cm_error *error)
{
    struct cm_error fault = {0};
    *absence = (struct cm_absence){{&cm_absent_table}};
    if (asked == CM_CPU || !cm_backend_ops(CM_CUDA))
        return cm_place(placement, tasks, asked, false, error);
    cm_watch_phase("the choice of the device");
    int gpus = survives(count_gpus, absence, &fault) ? probe.gpus : 0;
    if (cm_team_first(tasks, gpus || asked == CM_CUDA || absence->stuck || cm_gpu_evidence()) < 0)
        return cm_place(placement, tasks, CM_CPU, false, error);

    cm_placement_begin(placement, tasks);
    placement->visible_gpus = gpus;
    if (!find_gpu(placement, &fault, error))
        return false;
    open_gpu(placement, absence, &fault);
    list_absent(placement, &fault, &absence->rows);
    absence->total = absence->rows.count == (size_t)tasks->ranks;
    absence->here = cm_error_is_set(&fault) && !absence->total;
    if (absence->total) {
        cm_placement_close(placement);
        return cm_place(placement, tasks, CM_CPU, false, error);
    }
    if (absence->rows.count)
        narrow(placement, &fault);
    if (!absence->here)
        cm_placement_attach_watchdog(placement);
    return true;
}

void cm_absence_free(struct cm_absence *absence)
{
    if (absence->rows.table)
        cm_rows_free(&absence->rows);
}
