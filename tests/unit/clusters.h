/*
 * Seeded clusters of GPUs that exist only as numbers. Each is put through the tests of a check, the
 * real judge, and the retests that it asks for. docs/verdict.md describes the model.
 */
#ifndef CM_TEST_CLUSTERS_H
#define CM_TEST_CLUSTERS_H

#include <stdbool.h>
#include <stdint.h>

enum fault { HEALTHY, SLOW_GPU, SLOW_CABLE, SLOW_PAIR, SLOW_LEAF, SLOW_NODE, SLOW_UPLINKS, FAULTS };

struct cluster {
    int nodes, node_gpus, leaf_nodes;
    double deviation; /* between GPUs, and between ports */
    enum fault fault;
    bool full_scan; /* level 3's, in place of level 2's */
};

/* Whether it has the parts that its fault needs. */
bool can_have_fault(const struct cluster *);
/* Of so many seeds, how many pass if healthy, or else have their fault as their only finding. */
int count_right(const struct cluster *, int seeds);

#endif
