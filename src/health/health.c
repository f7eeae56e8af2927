#include "config.h"

#include "src/health/health.h"

#include "src/support/text.h"

#include <math.h>

/* A port's counters come from its firmware, slowly, so a sweep of short cases skips readings. */
#define MOST_SHARE_OF_THE_TIME 0.02

static struct cm_inventory empty_inventory(void)
{
    return (struct cm_inventory){{&cm_health_table}, {&cm_port_table}};
}

void cm_inventory_free(struct cm_inventory *inventory)
{
    cm_rows_free(&inventory->gpus);
    cm_rows_free(&inventory->ports);
}

/* `gpu` says which it is. */
static struct cm_inventory take_reading(struct cm_health *health, const struct cm_health_row *gpu)
{
    struct cm_inventory inventory = empty_inventory();
    double began_s = cm_now();
    if (health->has_gpu) {
        struct cm_health_row *row = cm_rows_add(&inventory.gpus);
        *row = *gpu;
        cm_gpu_probe_read(&health->probe, row);
        row->loaded = health->loaded;
        if (health->loaded)
            row->pcie_generation = health->loaded_generation;
    }
    cm_read_ports(&health->nics, cm_host_name(), &inventory.ports);
    health->was_loaded = health->loaded;
    health->read_at_s = cm_now();
    health->reading_s = health->read_at_s - began_s;
    return inventory;
}

/* One limit serves all ranks, so there is none where their links differ. */
static double common_link_bytes_per_s(const struct cm_health *health, const struct cm_team *team)
{
    const struct cm_health_row *row = health->latest.gpus.data;
    double own = health->has_gpu
                     ? fmax(cm_pcie_bytes_per_s(row->pcie_max_generation, row->pcie_max_width), 0)
                     : 0;
    double extremes[] = {own, -own};
    cm_team_max(team, extremes, CM_LENGTH(extremes));
    return extremes[0] == -extremes[1] ? own : 0;
}

void cm_health_open(struct cm_health *health, struct cm_placement *placement)
{
    struct cm_device_info *info = &placement->device.info;
    *health = (struct cm_health){.loaded_generation = -1};
    health->has_gpu = info->backend == CM_CUDA && cm_gpu_probe_open(&health->probe, info->pci);
    if (placement->node.rank == 0)
        cm_find_nics(&health->nics);

    struct cm_health_row gpu;
    cm_row_init(&cm_health_table, &gpu);
    gpu.rank = placement->world.rank;
    cm_copy_text(gpu.host, sizeof gpu.host, cm_host_name());
    cm_copy_text(gpu.uuid, sizeof gpu.uuid, info->uuid);
    cm_copy_text(gpu.pci, sizeof gpu.pci, info->pci);
    health->latest = take_reading(health, &gpu);
    info->link_bytes_per_s = common_link_bytes_per_s(health, &placement->world);
}

void cm_health_close(struct cm_health *health)
{
    if (health->has_gpu)
        cm_gpu_probe_close(&health->probe);
    cm_inventory_free(&health->latest);
}

void cm_health_note_load(struct cm_health *health)
{
    if (!health || !health->has_gpu)
        return;
    const struct cm_health_row *row = health->latest.gpus.data;
    if (!health->loaded || health->loaded_generation < row->pcie_max_generation) {
        int64_t generation = cm_gpu_probe_generation(&health->probe);
        if (generation > health->loaded_generation)
            health->loaded_generation = generation;
    }
    health->loaded = true;
}

static bool same_row(const struct cm_table *table, const void *a, const void *b)
{
    for (const struct cm_column *column = table->columns; column->name; column++) {
        const void *left = cm_cell(a, column), *right = cm_cell(b, column);
        if (column->type == CM_REAL_COLUMN && isnan(*(const double *)left) &&
            isnan(*(const double *)right))
            continue;
        if (column->type == CM_FIXED_COLUMN ? strcmp(left, right)
                                            : memcmp(left, right, column->size))
            return false;
    }
    return true;
}

static void add_changed(const struct cm_rows *before, const struct cm_rows *now,
                        struct cm_rows *changes)
{
    for (size_t i = 0; i < now->count; i++) {
        const void *row = cm_rows_at(now, i);
        size_t match = 0;
        while (match < before->count && !same_row(now->table, cm_rows_at(before, match), row))
            match++;
        if (match == before->count)
            memcpy(cm_rows_add(changes), row, now->table->row_bytes);
    }
}

/* A card that fails outright leaves sysfs. */
static void keep_vanished(const struct cm_rows *before, struct cm_rows *now)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct cm_port_row *old = cm_rows_at(before, i);
        bool found = false;
        for (size_t j = 0; j < now->count && !found; j++) {
            const struct cm_port_row *row = cm_rows_at(now, j);
            found = row->port == old->port && strcmp(row->nic, old->nic) == 0;
        }
        if (found)
            continue;
        struct cm_port_row *row = cm_rows_add(now);
        memcpy(row->host, old->host, sizeof row->host);
        memcpy(row->nic, old->nic, sizeof row->nic);
        row->port = old->port;
        cm_copy_text(row->state, sizeof row->state, "gone");
    }
}

bool cm_health_update(struct cm_health *health, const struct cm_team *team, bool must,
                      struct cm_inventory *changes)
{
    *changes = empty_inventory();
    double votes[] = {must || health->loaded != health->was_loaded,
                      health->reading_s > MOST_SHARE_OF_THE_TIME * (cm_now() - health->read_at_s)};
    cm_team_max(team, votes, CM_LENGTH(votes));
    if (!votes[0] && votes[1])
        return false;

    struct cm_inventory now = take_reading(health, health->latest.gpus.data);
    keep_vanished(&health->latest.ports, &now.ports);
    add_changed(&health->latest.gpus, &now.gpus, &changes->gpus);
    add_changed(&health->latest.ports, &now.ports, &changes->ports);
    cm_inventory_free(&health->latest);
    health->latest = now;
    return true;
}
