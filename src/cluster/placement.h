/* Where this rank runs: its node, its CPUs and its device. */
#ifndef CM_PLACEMENT_H
#define CM_PLACEMENT_H

#include "src/cluster/binding.h"
#include "src/device/backend.h"

enum { CM_AUTO_BACKEND = -1 };

struct cm_placement {
    struct cm_team world, node;
    struct cm_share share;
    double clock_offset_s;
    int local_rank; /* its rail: `node.rank`, unless the node has lost a GPU */
    int tasks;      /* that were started; the world may lack some */
    bool own_world;
    int visible_gpus, node_gpus; /* that this rank sees, and that the node's see between them */
    bool gpus_shared;            /* on any node */
    struct cm_error sharing;     /* why, if they are on this one */
    struct cm_binding binding;
    struct cm_device device;
};

/*
 * Collective. Chooses the back end and this rank's device, binds the rank near it, and opens it.
 * If that fails anywhere, all ranks get the same error. Either way, end with cm_placement_close.
 */
bool cm_place(struct cm_placement *, const struct cm_team *world, int backend, bool share_device,
              struct cm_error *);
/* The same, but the device is only described: a GPU in exclusive mode stays free for a child. */
bool cm_place_unopened(struct cm_placement *, const struct cm_team *world, int backend,
                       bool share_device, struct cm_error *);
void cm_placement_close(struct cm_placement *);

/* Three of cm_place's steps. The first is collective: the teams and the clock. */
void cm_placement_begin(struct cm_placement *, const struct cm_team *world);
/* Collective over `node`. Before the device is opened, so that its host memory is near it too. */
void cm_placement_bind(struct cm_placement *, const struct cm_team *node);
/* Once the device is open, and again if the watchdog has been narrowed. */
void cm_placement_attach_watchdog(const struct cm_placement *);

/* For a dry run: the device that a lone rank would get, or a typical GPU where none is present. */
bool cm_describe_device(int backend, struct cm_device_info *, struct cm_error *);

#endif
