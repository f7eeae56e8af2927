/* A GPU for each rank, by UUID: under a device cgroup every task calls its own GPU number 0. */
#ifndef CM_GPUS_H
#define CM_GPUS_H

#include "src/cluster/team.h"

/*
 * Collective over a node's ranks, each of which sees `visible` GPUs. Gives the number of this
 * rank's, or -1, and how many they see between them. If they cannot have one each, all get the
 * reason and its remedy in `shared`.
 */
int cm_seat_gpu(const struct cm_team *node, int visible, int *distinct, struct cm_error *shared);

#endif
