/* Where this rank runs: its node, its CPUs and its device. */
#ifndef CM_PLACEMENT_H
#define CM_PLACEMENT_H

#include "src/cluster/team.h"
#include "src/device/backend.h"

enum { CM_AUTO_BACKEND = -1 };

struct cm_placement {
    struct cm_team world, node;
    struct cm_share share;
    double clock_offset_s;
    int cramped_rank; /* the first whose threads and NCCL's have one CPU between them, or -1 */
    struct cm_device device;
};

/*
 * Collective. Chooses the back end and this rank's device, and opens it. If that fails anywhere,
 * all ranks get the same error. Either way, end with cm_placement_close.
 */
bool cm_place(struct cm_placement *, const struct cm_team *world, int backend, bool share_device,
              struct cm_error *);
void cm_placement_close(struct cm_placement *);

/* For a dry run: the device that a lone rank would get, or a typical GPU where none is present. */
bool cm_describe_device(int backend, struct cm_device_info *, struct cm_error *);

#endif
