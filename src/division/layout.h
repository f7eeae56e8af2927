/* Which ranks each node has, and where the nodes are in the network. */
#ifndef CM_LAYOUT_H
#define CM_LAYOUT_H

#include "src/cluster/placement.h"
#include "src/division/schedule.h"
#include "src/division/topology.h"

struct cm_layout {
    struct cm_nodes nodes; /* those under one switch are consecutive */
    /* This rank's. */
    int node;
    struct cm_route route;
    char *switches; /* for people; empty if they are not known */
};

/*
 * Collective. `path` is the topology.conf that the user named, or NULL to look for Slurm's own.
 * False, on all ranks, if the user's is bad input. Either way, end with cm_layout_free.
 */
bool cm_layout_find(struct cm_layout *, const struct cm_placement *, const char *path,
                    struct cm_error *);
void cm_layout_free(struct cm_layout *);

/* What a rank tells those that it is measured with. */
struct cm_end {
    int rank, node, local_rank;
    char host[64];
    struct cm_route route;
};
struct cm_end cm_layout_end(const struct cm_layout *, const struct cm_placement *);
/* 0 within a node. */
int cm_hops(const struct cm_end *, const struct cm_end *);

#endif
