/* The inventory of this rank's GPU and its node's ports, at launch and as cases go by. */
#ifndef CM_HEALTH_H
#define CM_HEALTH_H

#include "src/cluster/placement.h"
#include "src/health/gpu.h"
#include "src/health/ports.h"

/* This rank's share of the two tables. Only a node's first rank has ports. */
struct cm_inventory {
    struct cm_rows gpus, ports;
};

struct cm_health {
    struct cm_inventory latest;
    int planned_cases; /* the leader's */

    bool has_gpu;
    struct cm_gpu_probe probe;
    struct cm_nics nics;
    bool loaded, was_loaded;   /* it has done timed work: by now, and by the latest reading */
    int64_t loaded_generation; /* the highest seen after such work */
    double read_at_s, reading_s;
};

/* Collective. Takes the first reading, and sets the device's `link_bytes_per_s`. */
void cm_health_open(struct cm_health *, struct cm_placement *);
void cm_health_close(struct cm_health *);

/* Call it as timed work ends, before the PCIe link has idled and shifted down. Takes NULL. */
void cm_health_note_load(struct cm_health *);

/*
 * Collective, after a case. Reads again if some rank says that it must, or if that costs little.
 * True if it did; `changes` then has the rows that differ from before. Free it either way.
 */
bool cm_health_update(struct cm_health *, const struct cm_team *, bool must,
                      struct cm_inventory *changes);
void cm_inventory_free(struct cm_inventory *);

#endif
